//! The least of executors. It polls a future only after a wake-up, so one that is lost is a hang.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use crate::rig::Rig;

struct Signal {
    woken: AtomicBool,
    thread: Thread,
    rig: Arc<Rig>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.thread.unpark();
        self.rig.misbehave();
    }
}

pub struct Polled<F> {
    future: F,
    signal: Arc<Signal>,
    polls: usize,
}

fn signal(rig: &Arc<Rig>, woken: bool) -> Arc<Signal> {
    Arc::new(Signal { woken: AtomicBool::new(woken), thread: thread::current(), rig: Arc::clone(rig) })
}

impl<F: Future + Unpin> Polled<F> {
    pub fn new(future: F, rig: &Arc<Rig>) -> Self {
        Self { future, signal: signal(rig, true), polls: 0 }
    }

    pub fn polls(&self) -> usize {
        self.polls
    }

    pub fn is_woken(&self) -> bool {
        self.signal.woken.load(SeqCst)
    }

    pub fn wait_until_woken(&self) {
        while !self.is_woken() {
            thread::park();
        }
    }

    /// Each poll has a new waker, and only the newest counts.
    pub fn poll(&mut self) -> Poll<F::Output> {
        self.polls += 1;
        self.signal = signal(&self.signal.rig, false);
        Pin::new(&mut self.future).poll(&mut Context::from_waker(&Waker::from(Arc::clone(&self.signal))))
    }

    pub fn finish(mut self) -> F::Output {
        loop {
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
            self.wait_until_woken();
        }
    }
}
