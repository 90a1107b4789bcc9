//! Background threads, which outlive a panic and can be waited for with a deadline.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::Error;

/// The end of a wait. Unlike an `Instant`, it can be `Duration::MAX` away.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    set_at: Instant,
    length: Duration,
}

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self { set_at: Instant::now(), length }
    }

    pub fn remaining(self) -> Duration {
        self.length.saturating_sub(self.set_at.elapsed())
    }
}

/// The panics that background work has survived, by the name of its thread.
#[derive(Debug, Default)]
pub struct Panics(Mutex<BTreeMap<&'static str, u64>>);

impl Panics {
    /// Runs `work`. If it panics, that is counted and logged, and the result is `None`.
    pub fn survive<T>(&self, thread: &'static str, work: impl FnOnce() -> T) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work)).ok();
        if outcome.is_none() {
            *self.0.lock().entry(thread).or_default() += 1;
            // The logger is the program's own code, and may be what panicked.
            let _ = catch_unwind(|| tracing::error!("the thread {thread} panicked, and carries on"));
        }
        outcome
    }

    pub fn total(&self) -> u64 {
        self.0.lock().values().sum()
    }

    #[cfg(any(feature = "server", feature = "fleet"))]
    pub fn warnings(&self) -> Vec<String> {
        let warning = |(thread, count)| format!("panics on the thread {thread}: {count}; see the program's log");
        self.0.lock().iter().map(warning).collect()
    }
}

/// A running thread. Dropping this leaves it running.
#[derive(Debug)]
pub struct Thread {
    /// Disconnects once the thread's closure and all that it holds have been dropped.
    ended: Mutex<Receiver<Infallible>>,
}

impl Thread {
    pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<Self, Error> {
        let (running, ended) = mpsc::channel();
        let started = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let _running = running;
            body();
        });
        started.map_err(|cause| Error::io(format_args!("start the thread {name}"), &cause))?;
        Ok(Self { ended: Mutex::new(ended) })
    }

    pub fn wait(&self, deadline: Deadline) {
        // Nothing is ever sent, so this returns when the thread ends or the time is up.
        let _ = self.ended.lock().recv_timeout(deadline.remaining());
    }
}

/// A thread that calls a closure at once and then once a period. Dropping it stops the thread without waiting.
#[derive(Debug)]
pub struct Ticker {
    bell: Bell,
    thread: Thread,
}

/// Has a [`Ticker`] tick before its time.
#[derive(Clone, Debug)]
pub struct Bell(Sender<Signal>);

#[derive(Debug)]
enum Signal {
    /// The sender is dropped after the tick.
    #[cfg_attr(
        not(all(feature = "server", feature = "fleet")),
        expect(dead_code, reason = "only a request to a fleet rings")
    )]
    Tick(Sender<Infallible>),
    Stop,
}

#[cfg(all(feature = "server", feature = "fleet"))]
impl Bell {
    /// Returns whether a whole tick has been made by the deadline.
    pub fn ring(&self, deadline: Deadline) -> bool {
        let (ticking, ticked) = mpsc::channel();
        self.0.send(Signal::Tick(ticking)).is_ok()
            && ticked.recv_timeout(deadline.remaining()) != Err(mpsc::RecvTimeoutError::Timeout)
    }
}

impl Ticker {
    pub fn start(
        name: &'static str,
        period: Duration,
        panics: &Arc<Panics>,
        mut tick: impl FnMut() + Send + 'static,
    ) -> Result<Self, Error> {
        let ((bell, signals), panics) = (mpsc::channel(), Arc::clone(panics));
        let thread = Thread::spawn(name, move || {
            let mut waiting = Vec::new();
            loop {
                let began = Instant::now();
                panics.survive(name, &mut tick);
                waiting.clear();
                // A slow tick still earns a rest, so that the thread never spins.
                let rest = period.saturating_sub(began.elapsed()).max(period / 2);
                for signal in signals.recv_timeout(rest).into_iter().chain(signals.try_iter()) {
                    let Signal::Tick(waiter) = signal else { return };
                    waiting.push(waiter);
                }
            }
        })?;
        Ok(Self { bell: Bell(bell), thread })
    }

    #[cfg(all(feature = "server", feature = "fleet"))]
    pub fn bell(&self) -> Bell {
        self.bell.clone()
    }

    /// Stops the thread and waits for it.
    pub fn stop(self, deadline: Deadline) {
        _ = self.bell.0.send(Signal::Stop);
        self.thread.wait(deadline);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        _ = self.bell.0.send(Signal::Stop);
    }
}
