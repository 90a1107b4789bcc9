//! A page in Chromium, used as a person would.

use serde_json::{Value, json};

use crate::driver::Driver;
use crate::fixture::*;

/// WebDriver's codes for keys that have no character.
pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";
pub const ESCAPE: &str = "\u{E00C}";
pub const HOME: &str = "\u{E011}";
pub const RIGHT: &str = "\u{E014}";
const SELECT_ALL_AND_DELETE: &str = "\u{E009}a\u{E000}\u{E003}";

const RECORD_FAULTS: &str = "window.faults = [];
    addEventListener('error', (event) => faults.push(event.message));
    addEventListener('unhandledrejection', (event) => faults.push(event.reason.stack));
    addEventListener('securitypolicyviolation', (event) => faults.push(event.violatedDirective));";

#[derive(Clone, Copy, Debug)]
pub enum Screen {
    /// 1366 by 730.
    Laptop,
    /// 390 by 844, with touch.
    Phone,
}

/// When it is dropped, it fails the test if the page has thrown an error or broken its content policy.
pub struct Browser(Option<Driver>);

impl Browser {
    pub fn start() -> Self {
        let browser = Self(Some(Driver::borrow()));
        browser.new_tab();
        browser
    }

    pub fn at(url: &str) -> Self {
        let browser = Self::start();
        browser.open(url);
        browser
    }

    fn driver(&self) -> &Driver {
        self.0.as_ref().expect("the driver is there until the drop")
    }

    #[track_caller]
    pub fn post(&self, route: &str, body: Value) -> Value {
        self.driver().post(route, body)
    }

    /// A command of the Chrome DevTools Protocol.
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    pub fn before_each_page(&self, script: &str) {
        self.devtools("Page.addScriptToEvaluateOnNewDocument", json!({ "source": script }));
    }

    pub fn use_screen(&self, screen: Screen) {
        let (width, height, is_phone) = match screen {
            Screen::Laptop => (1366, 730, false),
            Screen::Phone => (390, 844, true),
        };
        let metrics = json!({ "width": width, "height": height, "screenWidth": width, "screenHeight": height, "deviceScaleFactor": 1, "mobile": is_phone });
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
        self.devtools("Emulation.setTouchEmulationEnabled", json!({ "enabled": is_phone }));
    }

    /// `scheme` is `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    /// Goes to a new tab, and returns the one that it leaves.
    pub fn new_tab(&self) -> Value {
        let earlier = self.driver().current_tab();
        self.switch_to(&self.post("/window/new", json!({ "type": "tab" }))["handle"]);
        self.before_each_page(RECORD_FAULTS);
        self.use_screen(Screen::Laptop);
        earlier
    }

    pub fn switch_to(&self, tab: &Value) {
        self.driver().switch_to(tab);
    }

    /// The value of a JavaScript expression, or of its promise. `$` and `$$` find one element and all.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        let helpers = "const $ = (it) => document.querySelector(it), $$ = (it) => [...document.querySelectorAll(it)];";
        self.post("/execute/sync", json!({ "script": format!("{helpers} return {expression}"), "args": [] }))
    }

    #[track_caller]
    pub fn await_true(&self, expression: &str) {
        eventually(expression, || self.eval(expression) == true);
    }

    /// The text of each match that is rendered, with its white space folded.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts = format!("$$({}).filter((it) => it.checkVisibility()).map((it) => it.textContent)", json!(selector));
        serde_json::from_value::<Vec<String>>(self.eval(&texts)).unwrap().iter().map(|text| folded(text)).collect()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join(" ")
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, text: &str) {
        eventually(&format!("{text:?} in {selector}"), || self.text(selector).contains(&folded(text)));
    }

    pub fn value(&self, selector: &str) -> Value {
        self.eval(&format!("$({})?.value", json!(selector)))
    }

    pub fn focused(&self) -> Value {
        self.eval("document.activeElement.id")
    }

    /// Waits until the element that the expression finds is there, is enabled and takes the action.
    #[track_caller]
    fn act(&self, element: &str, action: &str, body: Value) {
        let find = format!(
            "((it) => it?.matches(':disabled') ? null : (it?.scrollIntoView({{ block: 'nearest' }}), it))({element})"
        );
        eventually(&format!("{element} to take a {action}"), || {
            let found = self.eval(&find);
            let id = found.as_object().and_then(|reference| reference.values().next()?.as_str());
            id.is_some_and(|id| self.driver().command("POST", &format!("/element/{id}/{action}"), &body).is_ok())
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(&format!("$({})", json!(selector)), "click", json!({}));
    }

    /// Clicks what reloads the page, and waits for the new page. A script may fail while the old one goes.
    #[track_caller]
    pub fn click_to_reload(&self, selector: &str) {
        self.eval("window.isOld = true");
        self.click(selector);
        let script = json!({ "script": "return !window.isOld && document.readyState === 'complete'", "args": [] });
        eventually("the reload", || self.driver().command("POST", "/execute/sync", &script) == Ok(json!(true)));
    }

    #[track_caller]
    pub fn choose(&self, selector: &str, value: &str) {
        let options = json!(format!("{selector} option"));
        self.act(&format!("$$({options}).find(({{ value }}) => value === {})", json!(value)), "click", json!({}));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act(
            &format!("$({})", json!(selector)),
            "value",
            json!({ "text": format!("{SELECT_ALL_AND_DELETE}{text}") }),
        );
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keys", "actions": Value::from_iter(strokes) }] }),
        );
    }

    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        eventually(&format!("Tab to reach {selector}"), || {
            self.press(TAB);
            self.eval(&format!("document.activeElement.matches({})", json!(selector))) == true
        });
    }

    /// Scrolls to an element, and gives the `x` and `y` of its middle.
    pub fn middle_of(&self, selector: &str) -> Value {
        let element = format!("$({})", json!(selector));
        self.await_true(&format!("{element} !== null"));
        let place =
            self.eval(&format!("({element}.scrollIntoView({{ block: 'center' }}), {element}.getBoundingClientRect())"));
        let middle = |start: &str, size: &str| place[start].as_f64().unwrap() + place[size].as_f64().unwrap() / 2.0;
        json!({ "x": middle("left", "width"), "y": middle("top", "height") })
    }

    /// Touches the middle of an element with a finger.
    pub fn tap(&self, selector: &str) {
        self.swipe_up(selector, 0);
    }

    /// Puts a finger on the middle of an element, moves it up in steps of 10 pixels, and lifts it.
    pub fn swipe_up(&self, selector: &str, steps: u32) {
        let touch = |kind: &str, points: Value| {
            self.devtools("Input.dispatchTouchEvent", json!({ "type": kind, "touchPoints": points }))
        };
        let mut point = self.middle_of(selector);
        touch("touchStart", json!([point]));
        for _ in 0..steps {
            point["y"] = json!(point["y"].as_f64().unwrap() - 10.0);
            touch("touchMove", json!([point]));
        }
        touch("touchEnd", json!([]));
    }

    pub fn move_mouse_to(&self, point: &Value) {
        self.devtools("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": point["x"], "y": point["y"] }));
    }

    /// `number` is 2 for the second click of a double click.
    pub fn click_at(&self, point: &Value, number: u32) {
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({ "type": kind, "x": point["x"], "y": point["y"], "button": "left", "clickCount": number });
            self.devtools("Input.dispatchMouseEvent", event);
        }
    }

    /// Waits until all of an element is in the window, below the bar at the top.
    #[track_caller]
    pub fn await_in_view(&self, selector: &str) {
        let is_in_view = "(box) => box?.top >= $('.top').offsetHeight && box.bottom <= innerHeight";
        self.await_true(&format!("({is_in_view})($({})?.getBoundingClientRect())", json!(selector)));
    }

    /// Waits until the page has had this many more answers to its polls.
    pub fn await_polls(&self, more: u64) {
        self.eval("performance.clearResourceTimings()");
        let polls = "performance.getEntriesByType('resource').filter(({ name }) => name.includes('console/state'))";
        self.await_true(&format!("{polls}.length >= {more}"));
    }
}

fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Drop for Browser {
    fn drop(&mut self) {
        let script = json!({ "script": "return [window.faults ?? [], document.body.innerText]", "args": [] });
        let page = self.driver().command("POST", "/execute/sync", &script).unwrap_or_default();
        if std::thread::panicking() {
            eprintln!("The page's faults: {}\nIts text: {}", page[0], folded(page[1].as_str().unwrap_or_default()));
        } else {
            self.0.take().unwrap().give_back();
            assert_eq!(page[0], json!([]));
        }
    }
}
