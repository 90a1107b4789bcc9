//! Background threads.

use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::Error;

pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    let started = thread::Builder::new().name(name.to_owned()).spawn(body);
    started.map_err(|cause| Error::io(format_args!("start the thread {name}"), &cause))
}

/// A thread that calls a closure at once and then once a period. Dropping it stops the thread without waiting.
#[derive(Debug)]
pub struct Ticker {
    stop: Sender<Infallible>,
    thread: JoinHandle<()>,
}

impl Ticker {
    pub fn start(name: &str, period: Duration, mut tick: impl FnMut() + Send + 'static) -> Result<Self, Error> {
        let (stop, stopped) = mpsc::channel();
        let thread = spawn(name, move || {
            loop {
                let began = Instant::now();
                tick();
                // A slow tick still earns a rest, so that the thread never spins.
                let rest = period.saturating_sub(began.elapsed()).max(period / 2);
                if stopped.recv_timeout(rest) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        })?;
        Ok(Self { stop, thread })
    }

    /// Stops the thread and waits for it.
    pub fn join(self) {
        drop(self.stop);
        // A panic there has been through the panic hook already.
        let _ = self.thread.join();
    }
}
