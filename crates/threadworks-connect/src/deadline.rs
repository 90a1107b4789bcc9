//! How long a call to a server may take.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::TIMEOUT;

/// A call has [`TIMEOUT`] anew each time that it has sent or received this many bytes. So a large job gets through a
/// slow link, and a small call cannot be drawn out by a trickle.
const PROGRESS_BYTES: usize = 16 << 10;
/// How long an address is given to answer while there are others to try.
const TRY_NEXT_ADDRESS_AFTER: Duration = Duration::from_secs(2);

/// When a call is given up on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    at: Instant,
    bytes_since_extension: usize,
}

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self { at: Instant::now() + time, bytes_since_extension: 0 }
    }

    pub fn at(&self) -> Instant {
        self.at
    }

    /// The time that is left, or a `TimedOut` error if none is.
    pub fn remaining(&self) -> io::Result<Duration> {
        let left = self.at.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
    }

    pub fn note_progress(&mut self, bytes: usize) {
        self.bytes_since_extension += bytes;
        if self.bytes_since_extension >= PROGRESS_BYTES {
            *self = Self { at: self.at.max(Instant::now() + TIMEOUT), bytes_since_extension: 0 };
        }
    }

    /// Runs an attempt to connect to one address. An attempt with a time of its own, which is `connect_timeout` or
    /// that of an address that is not the last, takes nothing from this deadline.
    pub fn attempt<T>(&mut self, connect_timeout: Option<Duration>, is_last: bool, work: impl FnOnce(Self) -> T) -> T {
        let Some(own_time) = connect_timeout.or((!is_last).then_some(TRY_NEXT_ADDRESS_AFTER)) else {
            return work(*self);
        };
        let began = Instant::now();
        let result = work(Self::after(own_time));
        self.at += began.elapsed();
        result
    }

    /// Looks a host up. The system's resolver takes no time limit, so it runs on a thread that can be left behind.
    pub fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = host.parse::<IpAddr>() {
            return Ok(vec![(address, port).into()]);
        }
        let ((found, answer), name) = (mpsc::channel(), (host.to_owned(), port));
        let look_up = move || found.send(name.to_socket_addrs().map(Iterator::collect));
        thread::Builder::new().name("store-lookup".to_owned()).spawn(look_up)?;
        answer.recv_timeout(self.remaining()?).unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
    }
}
