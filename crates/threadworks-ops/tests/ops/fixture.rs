use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Mutex, Once, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;
use threadworks::{PoolHandle, TaskHandle, ThreadPool};
use threadworks_ops::{Notice, Ops, OpsBuilder};

pub const TOKEN: &str = "s3cret-t0ken";
pub const BEARER: (&str, &str) = ("Authorization", "Bearer s3cret-t0ken");
pub const ODD_NAME: &str = "a\"b'\\/<img src=x><!here>&\n订单";
/// The log's writer panics over a line that holds this.
pub const BREAKS_THE_LOG: &str = "breaks-the-log";
pub const MOMENT: Duration = Duration::from_millis(50);
pub const DEADLINE: Duration = Duration::from_secs(30);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < DEADLINE, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn pool(name: &str) -> ThreadPool {
    ThreadPool::builder().name(name).threads(1).queue_capacity(2).timing(true).build().unwrap()
}

/// A task that runs until this is dropped.
pub struct Stuck(TaskHandle<()>);

impl Stuck {
    pub fn on(pool: &PoolHandle) -> Self {
        Self(pool.task().name(ODD_NAME).submit(|| _ = threadworks::sleep(Duration::MAX)).unwrap())
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// A timed pool with one thread and no queue, whose submitters wait for room.
pub fn pool_without_a_queue(name: &str) -> ThreadPool {
    let builder = ThreadPool::builder().name(name).threads(1).queue_capacity(0);
    builder.rejection(threadworks::Rejection::Block).timing(true).build().unwrap()
}

pub fn served() -> OpsBuilder {
    log();
    Ops::builder().listen("127.0.0.1:0").token("alice", TOKEN)
}

/// Collects every notice.
pub fn with_notices(builder: OpsBuilder) -> (OpsBuilder, mpsc::Receiver<Notice>) {
    let (sender, notices) = mpsc::channel();
    (builder.on_alarm(move |notice| _ = sender.send(notice.clone())), notices)
}

pub fn url(ops: &Ops, route: &str) -> String {
    format!("http://{}{route}", ops.local_addr().unwrap())
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(DEADLINE));
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let mut response = config.build().new_agent().run(request.body(body).unwrap()).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

pub fn get_text(ops: &Ops, route: &str) -> String {
    let (status, body) = send("GET", &url(ops, route), &[BEARER], "");
    assert_eq!(status, 200, "{body}");
    body
}

pub fn get(ops: &Ops, route: &str) -> Value {
    serde_json::from_str(&get_text(ops, route)).unwrap()
}

pub fn patch(ops: &Ops, pool: &str, body: &str) -> (u16, String) {
    send("PATCH", &url(ops, &format!("/api/pools/{pool}")), &[BEARER], body)
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        assert!(!String::from_utf8_lossy(bytes).contains(BREAKS_THE_LOG), "the test has asked for this panic");
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// All that any test has sent to `tracing`.
pub fn log() -> String {
    static INSTALL: Once = Once::new();
    INSTALL
        .call_once(|| tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(|| LogWriter).init());
    String::from_utf8_lossy(&LOG.lock().unwrap()).into_owned()
}

/// Serves an app of the test's own until dropped.
pub struct App {
    pub url: String,
    stop: tokio::task::AbortHandle,
}

impl Drop for App {
    fn drop(&mut self) {
        self.stop.abort();
    }
}

impl App {
    pub fn serve(router: axum::Router) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = runtime.spawn(axum::serve(listener, router).into_future());
        let stop = server.abort_handle();
        std::thread::spawn(move || runtime.block_on(server));
        Self { url, stop }
    }
}

/// Keeps 20 callers at a small pool for half a second. Each gives up before its task is done.
pub fn give_up_on(pool: &PoolHandle) {
    let mut calls = VecDeque::new();
    for _ in 0..100 {
        calls.push_front(pool.run(|| _ = threadworks::sleep(DEADLINE)).start());
        calls.truncate(20);
        std::thread::sleep(Duration::from_millis(5));
    }
}
