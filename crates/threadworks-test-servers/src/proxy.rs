//! A bad network.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, Instant};
use std::{fmt, thread};

/// What the network does to all traffic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// How late each reply is.
    pub delay: Duration,
    /// The most that one connection carries in each direction.
    pub bytes_per_second: Option<u32>,
    /// Connections are accepted, and nothing gets through until this ends.
    pub is_black_hole: bool,
}

/// What becomes of a connection, in place of passing on a part of a reply.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Both ends are hung up on.
    Cut,
    /// It carries nothing more, and the server is never told, not even when the client hangs up.
    Stall,
}

type Judge = dyn FnMut(&[u8]) -> Option<Fault> + Send;

/// Stands before a server on loopback. It ends, with all its connections, when it is dropped.
pub struct Proxy {
    port: u16,
    server_port: u16,
    network: Arc<Network>,
}

#[derive(Default)]
struct Network {
    conditions: Mutex<Conditions>,
    judge: Mutex<Option<Box<Judge>>>,
    connections: Mutex<Vec<Weak<Connection>>>,
    is_closed: AtomicBool,
}

struct Connection {
    client: TcpStream,
    server: TcpStream,
    is_stalled: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Reply,
}

impl Proxy {
    /// Starts one that passes all on to a port of 127.0.0.1.
    pub fn before(server_port: u16) -> Self {
        let (listener, network) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Network::default()));
        let (port, shared) = (listener.local_addr().unwrap().port(), Arc::clone(&network));
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.is_closed.load(SeqCst)) {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) {
                    shared.join(client, server);
                }
            }
        });
        Self { port, server_port, network }
    }

    /// Its own port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A URL of the server, made to lead through the proxy.
    pub fn reroute(&self, url: &str) -> String {
        url.replace(&format!(":{}", self.server_port), &format!(":{}", self.port))
    }

    /// Changes the conditions, also for the connections that are open.
    pub fn set(&self, conditions: Conditions) {
        *self.network.conditions.lock().unwrap() = conditions;
    }

    /// Has `judge` look at each part of each reply.
    pub fn judge_replies(&self, judge: impl FnMut(&[u8]) -> Option<Fault> + Send + 'static) {
        *self.network.judge.lock().unwrap() = Some(Box::new(judge));
    }

    /// Has each open connection meet the fault that `choose` gives, if any.
    pub fn break_connections(&self, mut choose: impl FnMut() -> Option<Fault>) {
        for connection in self.network.connections.lock().unwrap().iter().filter_map(Weak::upgrade) {
            if let Some(fault) = choose() {
                connection.suffer(fault);
            }
        }
    }
}

impl Network {
    fn join(self: &Arc<Self>, client: TcpStream, server: TcpStream) {
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        let connection = Arc::new(Connection { client, server, is_stalled: AtomicBool::new(false) });
        self.connections.lock().unwrap().push(Arc::downgrade(&connection));
        for direction in [Direction::Request, Direction::Reply] {
            let (network, connection) = (Arc::clone(self), Arc::clone(&connection));
            thread::spawn(move || network.carry(&connection, direction));
        }
    }

    fn carry(&self, connection: &Connection, direction: Direction) {
        let Connection { client, server, .. } = connection;
        let (mut from, mut to) = if direction == Direction::Request { (client, server) } else { (server, client) };
        // Parts are read while earlier ones are delayed, so that their delays do not add up.
        let (parts, in_transit) = mpsc::sync_channel::<(Instant, Vec<u8>)>(4);
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(length @ 1..) = from.read(&mut buffer)
                    && parts.send((Instant::now(), buffer[..length].to_vec())).is_ok()
                {}
            });
            for (arrived, part) in in_transit {
                let Conditions { delay, bytes_per_second, .. } = *self.conditions.lock().unwrap();
                if direction == Direction::Reply {
                    if let Some(fault) = self.judge.lock().unwrap().as_mut().and_then(|judge| judge(&part)) {
                        connection.suffer(fault);
                    }
                    thread::sleep(delay.saturating_sub(arrived.elapsed()));
                }
                if let Some(rate) = bytes_per_second {
                    thread::sleep(Duration::from_secs(part.len() as u64) / rate);
                }
                self.wait_while_silent(connection);
                if to.write_all(&part).is_err() {
                    break;
                }
            }
            self.wait_while_silent(connection);
            connection.suffer(Fault::Cut);
        });
    }

    fn wait_while_silent(&self, connection: &Connection) {
        let is_silent = || connection.is_stalled.load(SeqCst) || self.conditions.lock().unwrap().is_black_hole;
        while is_silent() && !self.is_closed.load(SeqCst) {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Connection {
    fn suffer(&self, fault: Fault) {
        match fault {
            Fault::Cut => _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both)),
            Fault::Stall => self.is_stalled.store(true, SeqCst),
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.break_connections(|| Some(Fault::Cut));
        self.network.is_closed.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("port", &self.port).finish_non_exhaustive()
    }
}
