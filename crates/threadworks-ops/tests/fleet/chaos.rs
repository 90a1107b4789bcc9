//! Replicas in processes of their own, which are killed, frozen and added while changes are made and the store restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::{Value, json};

use crate::fixture::*;
use crate::place::{Place, Start};
use crate::program::*;
use crate::replica::*;

on_every_store! {
    live_replicas_converge_and_the_log_is_whole,
}

const KEYS: [&str; 2] = ["max_threads", "queue_capacity"];

struct Process {
    running: Running,
    url: String,
}

impl Process {
    fn start(place: &Place, name: &str) -> Self {
        let (running, url) = start_child(&mut this_binary(), &format!("{name} {}", place.address()));
        Self { running, url }
    }

    fn freeze(&self, place: &Place) {
        // A process that is frozen while it holds a file's lock stops all writers, which is an outage of the store.
        let is_file = place.server().is_none();
        if is_file {
            place.go_away();
        }
        let pid = Pid::from_child(&self.running.0);
        kill_process(pid, Signal::STOP).unwrap();
        waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
        if is_file {
            place.come_back();
        }
    }

    fn thaw(&self) {
        kill_process(Pid::from_child(&self.running.0), Signal::CONT).unwrap();
    }

    fn get(&self, route: &str) -> Value {
        serde_json::from_str(&send("GET", &format!("{}{route}", self.url), &[BEARER], "").1).unwrap()
    }
}

/// What the senders were told, by each change's reason. A change that got no clear answer is in neither.
#[derive(Default)]
struct Answers {
    made: BTreeMap<String, u64>,
    refused: BTreeSet<String>,
}

fn send_changes(sender: u64, urls: &Mutex<Vec<String>>, answers: &Mutex<Answers>, stop: &AtomicBool) {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.timeout_global(Some(Duration::from_secs(1))).build().new_agent();
    let mut random = fastrand::Rng::with_seed(sender);
    let began = std::time::Instant::now();
    for number in 0.. {
        // The log keeps a thousand.
        if stop.load(Ordering::SeqCst) || answers.lock().made.len() > 900 || began.elapsed() > 10 * DEADLINE {
            return;
        }
        let url = random.choice(urls.lock().iter()).unwrap().clone();
        let reason = format!("{sender}-{number}");
        let body = json!({ KEYS[random.usize(..2)]: random.usize(5..500), "reason": reason }).to_string();
        let request = agent.patch(format!("{url}/api/fleet/pools/orders")).header(BEARER.0, BEARER.1);
        match request.send(body).and_then(|mut answer| Ok((answer.status().as_u16(), answer.body_mut().read_to_vec()?)))
        {
            Ok((200, change)) => {
                let id = serde_json::from_slice::<Value>(&change).unwrap()["id"].as_u64().unwrap();
                answers.lock().made.insert(reason, id);
            }
            Ok((503, _)) => _ = answers.lock().refused.insert(reason),
            Ok((504, _)) | Err(_) => {}
            Ok((status, answer)) => panic!("{status}: {}", String::from_utf8_lossy(&answer)),
        }
        // Slower as the log fills, so that a slow machine does not use it up early.
        let made = answers.lock().made.len() as u64;
        std::thread::sleep(Duration::from_millis(random.u64(..20 + made)));
    }
}

/// Stops the senders, also when the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn live_replicas_converge_and_the_log_is_whole(start: Start) {
    if let Some(argument) = child_argument() {
        let (name, address) = argument.split_once(' ').unwrap();
        let replica = Replica::unchecked(member(address, name), orders());
        return report(&url(&replica.ops, ""));
    }
    let place = start();
    let [steady, killed, frozen] = ["steady", "killed", "frozen"].map(|name| Process::start(&place, name));
    let urls = Mutex::new([&steady, &killed, &frozen].map(|process| process.url.clone()).to_vec());
    let (answers, stop) = (Mutex::new(Answers::default()), AtomicBool::new(false));
    let await_changes = || {
        let made = answers.lock().made.len();
        eventually("more changes to be made", || answers.lock().made.len() >= made + 10);
    };
    let add = |name| {
        let process = Process::start(&place, name);
        urls.lock().push(process.url.clone());
        process
    };
    let is_stale = |name: &str| {
        let view = steady.get("/api/fleet?pool=");
        view["store"]["up"] == true
            && view["instances"].as_array().unwrap().iter().any(|it| it["name"] == name && it["stale"] == true)
    };

    let added = std::thread::scope(|scope| {
        let _stop = Stop(&stop);
        for sender in 0..3 {
            let (urls, answers, stop) = (&urls, &answers, &stop);
            scope.spawn(move || send_changes(sender, urls, answers, stop));
        }
        await_changes();
        urls.lock().retain(|url| *url != killed.url);
        drop(killed);
        frozen.freeze(&place);
        let early = add("early");
        await_changes();
        eventually("both to be flagged", || is_stale("killed") && is_stale("frozen"));

        place.go_away();
        let blind = add("blind");
        eventually("the outage to show", || steady.get("/api/instance")["fleet"]["up"] == false);
        place.come_back();
        await_changes();
        frozen.thaw();
        let reborn = add("killed");
        await_changes();
        place.go_away();
        place.come_back();
        await_changes();
        [early, blind, reborn]
    });

    // A change whose sender gave up may still be on its way, so the log is read again each time.
    let mut log = Vec::new();
    eventually("every replica to have what the log adds up to", || {
        let Value::Array(entries) = steady.get("/api/fleet/changes") else { return false };
        log = entries;
        let last = |key| log.iter().rev().map(|change| &change["changes"][key]["to"]).find(|to| !to.is_null()).unwrap();
        let has_all =
            |process: &Process| KEYS.iter().all(|key| process.get("/api/pools/orders")["settings"][key] == *last(key));
        let applied = log.last().unwrap()["applied"] == json!(["blind", "early", "frozen", "killed", "steady"]);
        applied && added.iter().chain([&steady, &frozen]).all(has_all)
    });
    let logged: BTreeMap<_, _> =
        log.iter().map(|it| (it["reason"].as_str().unwrap(), it["id"].as_u64().unwrap())).collect();
    assert_eq!(
        logged.values().copied().collect::<BTreeSet<_>>(),
        (1..=log.len() as u64).collect(),
        "a gap or a repeat"
    );
    let Answers { made, refused } = answers.into_inner();
    for (reason, id) in &made {
        assert_eq!(logged.get(reason.as_str()), Some(id), "change {reason} was confirmed");
    }
    assert!(refused.iter().all(|reason| !logged.contains_key(reason.as_str())), "a refused change was made");
    println!("{} changes, of which {} were confirmed; {} were refused", log.len(), made.len(), refused.len());
}
