//! Making room for a suspect, a job that was running at several crashes in a row.
//!
//! A suspect runs with no other job beside it, so that the next crash has one possible cause. New jobs are held back
//! until the running ones end. One long job must not stall the queue that way, so a pause that does not succeed is
//! called off, and tried again later for twice as long.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Jobs flow for this many times as long as they were held back.
const REST_FACTOR: u32 = 10;

static TURN_IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The right to run a suspect. There is one for the whole process, since a crash makes suspects in all its queues.
pub(super) struct Turn(());

impl Turn {
    pub fn is_free() -> bool {
        !TURN_IS_TAKEN.load(SeqCst)
    }

    pub fn take() -> Option<Self> {
        if TURN_IS_TAKEN.swap(true, SeqCst) { None } else { Some(Self(())) }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        TURN_IS_TAKEN.store(false, SeqCst);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Isolation {
    /// No suspect waits.
    Off,
    /// A suspect waits, and no stored job starts.
    Pausing { since: Instant, length: Duration },
    /// A suspect waits, and other jobs start as usual.
    Resting { since: Instant, last_pause: Duration },
    /// A suspect is being claimed, or runs.
    Alone,
}

impl Isolation {
    /// The state after a look at the store, with no suspect running.
    pub fn after_seeing(self, suspects: usize, now: Instant) -> Self {
        match self {
            _ if suspects == 0 => Self::Off,
            Self::Off | Self::Alone => Self::Pausing { since: now, length: FIRST_PAUSE },
            Self::Pausing { since, length } if now >= since + length => {
                Self::Resting { since: now, last_pause: length }
            }
            Self::Resting { since, last_pause } if now >= since + last_pause * REST_FACTOR => {
                Self::Pausing { since: now, length: last_pause * 2 }
            }
            unchanged => unchanged,
        }
    }

    pub fn has_waiting_suspect(self) -> bool {
        matches!(self, Self::Pausing { .. } | Self::Resting { .. })
    }

    pub fn lets_jobs_start(self) -> bool {
        matches!(self, Self::Off | Self::Resting { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_that_fails_is_called_off_and_tried_again_for_longer() {
        let start = Instant::now();
        let mut isolation = Isolation::Off;
        let mut paused_at = Vec::new();
        for second in 0..37 {
            isolation = isolation.after_seeing(1, start + Duration::from_secs(second));
            if !isolation.lets_jobs_start() {
                paused_at.push(second);
            }
        }
        assert_eq!(paused_at, [0, 11, 12, 33, 34, 35, 36]);
        assert_eq!(isolation.after_seeing(0, start), Isolation::Off);
    }
}
