//! Drives the example over loopback, with a slow back end that stalls until it is released.

#[path = "../examples/web.rs"]
#[expect(dead_code, reason = "the tests bring their own back ends and stop signal in place of `main`")]
mod web;

use std::cell::OnceCell;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use threadworks::ThreadPool;
use tokio::sync::oneshot;
use web::BackEnd;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Probe {
    entered: AtomicUsize,
    /// How many of the slow calls may return.
    released: AtomicUsize,
    log: Mutex<Vec<u8>>,
}

impl Write for &Probe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.log.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

thread_local!(static PROBE: OnceCell<Arc<Probe>> = const { OnceCell::new() });

fn stalled_report(id: u32) -> String {
    let probe = PROBE.with(|probe| Arc::clone(probe.get().unwrap()));
    let turn = probe.entered.fetch_add(1, SeqCst);
    eventually("the back end is released", || probe.released.load(SeqCst) > turn);
    format!("report {id}")
}

fn price(id: u32) -> String {
    format!("price {}", 100 / id)
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

struct Service {
    address: SocketAddr,
    probe: Arc<Probe>,
    reports: ThreadPool,
    ctrl_c: Option<oneshot::Sender<()>>,
    server: JoinHandle<()>,
}

impl Service {
    /// The slow back end has four threads and this queue.
    fn start(queue: usize, grace: Duration) -> Self {
        let probe = Arc::new(Probe::default());
        let (shared, log) = (Arc::clone(&probe), Arc::clone(&probe));
        let reports = ThreadPool::builder().name("reports").threads(4).queue_capacity(queue);
        let reports =
            reports.on_thread_start(move || _ = PROBE.with(|probe| probe.set(shared.clone()))).build().unwrap();
        let slow = BackEnd { pool: reports.handle(), call: stalled_report };

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (ctrl_c, stop)) = (listener.local_addr().unwrap(), oneshot::channel());
        let server = thread::spawn(move || {
            let _logging = tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log).finish());
            let prices = ThreadPool::builder().name("prices").build().unwrap();
            let fast = BackEnd { pool: prices.handle(), call: price };
            runtime.block_on(web::serve(listener, [slow, fast], stop, grace)).unwrap();
        });
        Self { address, probe, reports, ctrl_c: Some(ctrl_c), server }
    }

    fn send(&self, path: &str) -> TcpStream {
        let mut client = TcpStream::connect(self.address).unwrap();
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        client
            .write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").as_bytes())
            .unwrap();
        client
    }

    /// Returns once the pool holds them all and four are in the back end.
    fn ask_for_reports(&self, clients: u64) -> Vec<TcpStream> {
        let connections = (0..clients).map(|_| self.send("/report/1")).collect();
        eventually("all are accepted", || self.reports.stats().accepted == clients && self.entered() == 4);
        connections
    }

    fn entered(&self) -> usize {
        self.probe.entered.load(SeqCst)
    }

    fn release(&self) {
        self.probe.released.store(usize::MAX, SeqCst);
    }

    fn press_ctrl_c(&mut self) {
        self.ctrl_c.take();
        eventually("the pool shuts down", || self.reports.state() > threadworks::RunState::Running);
    }

    #[track_caller]
    fn assert_logged(&self, text: &str) {
        let log = String::from_utf8(self.probe.log.lock().unwrap().clone()).unwrap();
        assert!(log.contains(text), "{log}");
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.release();
    }
}

/// The status and the body.
fn reply(mut client: TcpStream) -> String {
    let mut response = String::new();
    client.read_to_string(&mut response).unwrap();
    format!("{} {}", &response[9..12], response.split_once("\r\n\r\n").unwrap().1.trim())
}

#[test]
fn forty_clients_that_hang_up_on_a_stalled_back_end_cost_it_four_calls() {
    let service = Service::start(64, PATIENCE);
    let clients = service.ask_for_reports(40);
    assert_eq!(reply(service.send("/price/5")), "200 price 20");
    drop(clients);
    eventually("the queued calls are cancelled", || service.reports.stats().cancelled == 36);

    // The four abandoned calls keep their slots, so a new client waits.
    let patient = service.send("/report/2");
    eventually("it is queued", || service.reports.stats().queued == 1);
    assert_eq!(reply(service.send("/price/5")), "200 price 20");
    assert_eq!(service.entered(), 4);
    service.release();
    assert_eq!(reply(patient), "200 report 2");
    assert_eq!((service.entered(), service.reports.stats().largest), (5, 4));
}

#[test]
fn overload_is_answered_with_503_while_the_back_end_is_still_stalled() {
    let service = Service::start(2, PATIENCE);
    let _clients = service.ask_for_reports(6);
    assert_eq!(reply(service.send("/report/2")), "503 the task was refused: the pool is saturated");
    assert_eq!(reply(service.send("/price/5")), "200 price 20");
}

#[test]
fn a_panic_is_answered_with_500_and_the_service_carries_on() {
    let service = Service::start(2, PATIENCE);
    assert_eq!(reply(service.send("/price/0")), "500 it failed");
    assert_eq!(reply(service.send("/price/5")), "200 price 20");
}

#[test]
fn the_work_is_logged_in_the_span_of_its_request() {
    let service = Service::start(2, PATIENCE);
    for id in [4, 5] {
        reply(service.send(&format!("/price/{id}")));
        service.assert_logged(&format!("INFO request{{pool=\"prices\" id={id}}}: web::web: calling the back end"));
    }
}

#[test]
fn ctrl_c_lets_accepted_requests_finish() {
    let mut service = Service::start(2, PATIENCE);
    let clients = service.ask_for_reports(6);
    service.press_ctrl_c();
    service.release();
    clients.into_iter().for_each(|client| assert_eq!(reply(client), "200 report 1"));
    eventually("the server stops", || service.server.is_finished());
    service.assert_logged("stopped pool=\"reports\" never_started=0 still_running=0");
}

#[test]
fn ctrl_c_gives_up_at_the_deadline_and_says_what_was_left() {
    let mut service = Service::start(3, Duration::from_millis(50));
    let _clients = service.ask_for_reports(7);
    service.press_ctrl_c();
    eventually("the server stops", || service.server.is_finished());
    service.assert_logged("stopped pool=\"reports\" never_started=3 still_running=4");
}
