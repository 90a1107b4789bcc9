//! One open connection.
//!
//! The `redis` crate's own is not used. Its time limits are for each read, so a call has no end. Its TLS takes rustls's
//! default provider, and panics in a program that has none or two.

use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use redis::{ConnectionLike, ErrorKind, Parser, RedisResult, Value};
use socket2::{Domain, SockAddr, Socket, Type};
use threadworks_tls::rustls::pki_types::ServerName;
use threadworks_tls::rustls::{self, ClientConfig, ClientConnection};

use super::address::{Address, Server};
use crate::deadline::Deadline;

/// It is dropped at its first error.
pub(super) struct Connection {
    socket: TimedSocket,
    tls: Option<ClientConnection>,
    parser: Parser,
    database: i64,
}

/// A socket whose reads and writes end at a deadline.
struct TimedSocket {
    socket: Socket,
    deadline: Deadline,
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

impl Connection {
    /// Tries each of the server's addresses, and gives the last one's failure if none works.
    pub fn open(address: &Address, deadline: &mut Deadline) -> RedisResult<Self> {
        let candidates: Vec<SockAddr> = match &address.server {
            Server::Tcp { host, port, .. } => deadline.resolve(host, *port)?.into_iter().map(Into::into).collect(),
            Server::Unix(path) => vec![SockAddr::unix(path)?],
        };
        let mut result = Err(io::Error::other("its host has no address").into());
        for (number, candidate) in (1..).zip(&candidates) {
            let is_last = number == candidates.len();
            result = deadline.attempt(None, is_last, |deadline| Self::open_at(candidate, address, deadline));
            if !result.as_ref().is_err_and(redis::RedisError::is_io_error) {
                break;
            }
        }
        result
    }

    fn open_at(candidate: &SockAddr, address: &Address, deadline: Deadline) -> RedisResult<Self> {
        let socket = Socket::new(candidate.domain(), Type::STREAM, None)?;
        socket.connect_timeout(candidate, deadline.remaining()?)?;
        if candidate.domain() != Domain::UNIX {
            socket.set_tcp_nodelay(true)?;
        }
        let mut socket = TimedSocket { socket, deadline };
        let tls = match &address.server {
            Server::Tcp { host, tls: Some(config), .. } => Some(shake_hands(&mut socket, host, config)?),
            _ => None,
        };
        let mut connection = Self { socket, tls, parser: Parser::new(), database: address.database };
        if let Some(password) = &address.password {
            match redis::cmd("AUTH").arg(&address.user).arg(password).exec(&mut connection) {
                // The server's own words may quote the password.
                Err(cause) if cause.to_string().contains(password) || cause.code() == Some("WRONGPASS") => {
                    return Err((ErrorKind::AuthenticationFailed, "the server refused AUTH").into());
                }
                result => result?,
            }
        }
        if address.database != 0 {
            redis::cmd("SELECT").arg(address.database).exec(&mut connection)?;
        }
        Ok(connection)
    }

    pub fn set_deadline(&mut self, deadline: Deadline) {
        self.socket.deadline = deadline;
    }

    /// Sends commands, and reads `count` replies.
    fn exchange(&mut self, commands: &[u8], count: usize) -> RedisResult<Vec<Value>> {
        let stream: &mut dyn Stream = match &mut self.tls {
            Some(tls) => &mut rustls::Stream::new(tls, &mut self.socket),
            None => &mut self.socket,
        };
        stream.write_all(commands)?;
        stream.flush()?;
        (0..count).map(|_| self.parser.parse_value(&mut *stream)).collect()
    }
}

fn shake_hands(socket: &mut TimedSocket, host: &str, config: &Arc<ClientConfig>) -> io::Result<ClientConnection> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let mut tls = ClientConnection::new(Arc::clone(config), name).map_err(io::Error::other)?;
    let Err(cause) = tls.complete_io(socket) else { return Ok(tls) };
    Err(io::Error::other(match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(tls_error) => threadworks_tls::explain(tls_error),
        // A Redis that does not speak TLS waits in silence, or hangs up.
        None => format!("it did not complete a TLS handshake ({cause}); if the port is not for TLS, write redis://"),
    }))
}

impl ConnectionLike for Connection {
    fn req_packed_command(&mut self, command: &[u8]) -> RedisResult<Value> {
        Ok(self.exchange(command, 1)?.remove(0))
    }

    fn req_packed_commands(&mut self, commands: &[u8], skip: usize, count: usize) -> RedisResult<Vec<Value>> {
        Ok(self.exchange(commands, skip + count)?.split_off(skip))
    }

    fn get_db(&self) -> i64 {
        self.database
    }

    fn check_connection(&mut self) -> bool {
        redis::cmd("PING").exec(self).is_ok()
    }

    /// Between two calls a server has nothing to say, unless it hangs up.
    fn is_open(&self) -> bool {
        let socket = &self.socket.socket;
        let look = socket.set_nonblocking(true).and_then(|()| socket.peek(&mut [MaybeUninit::uninit()]));
        look.is_err_and(|cause| cause.kind() == io::ErrorKind::WouldBlock) && socket.set_nonblocking(false).is_ok()
    }
}

impl Drop for Connection {
    /// Without a farewell, Redis logs an error for each TLS connection that ends.
    fn drop(&mut self) {
        if let Some(tls) = &mut self.tls
            && self.socket.socket.set_nonblocking(true).is_ok()
        {
            tls.send_close_notify();
            let _ = tls.write_tls(&mut self.socket.socket);
        }
    }
}

impl TimedSocket {
    fn transfer(&mut self, mut step: impl FnMut(&mut Socket, Duration) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            // The system takes a limit that rounds to zero for no limit.
            let limit = self.deadline.remaining()?.max(Duration::from_millis(1));
            match step(&mut self.socket, limit) {
                Ok(bytes) => {
                    self.deadline.note_progress(bytes);
                    return Ok(bytes);
                }
                Err(cause) if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                Err(cause) => return Err(cause),
            }
        }
    }
}

impl Read for TimedSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transfer(|socket, limit| socket.set_read_timeout(Some(limit)).and_then(|()| socket.read(buffer)))
    }
}

impl Write for TimedSocket {
    /// A blocking write returns only once all is sent, so a small part at a time shows the progress.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = &bytes[..bytes.len().min(64 << 10)];
        self.transfer(|socket, limit| socket.set_write_timeout(Some(limit)).and_then(|()| socket.write(part)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
