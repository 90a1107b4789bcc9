//! What each alarm of a job queue measures.

use std::time::Duration;

use super::kind::{AlarmKind, Threshold};
use super::reading::{Reading, RecentRise, counted};
use crate::job_stats::JobQueueStats;
use crate::spelling::quoted;

/// As long as the default silence, so that a dead letter that comes during a silence is announced at its end.
const DEAD_LETTER_WINDOW: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub struct JobReader {
    /// It counts from the first answer: the dead letters that were there before are not new.
    dead_letters: Option<RecentRise>,
}

impl JobReader {
    pub fn look(&mut self, answer: &Result<JobQueueStats, String>) -> JobLook {
        match answer {
            Ok(stats) => {
                let first = || RecentRise::new(DEAD_LETTER_WINDOW, stats.dead_letters);
                let risen = self.dead_letters.get_or_insert_with(first).advance(stats.dead_letters);
                // Those that someone has retried or purged are dealt with.
                JobLook::Up { new_dead_letters: risen.min(stats.dead_letters), due_wait: stats.due_wait() }
            }
            Err(cause) => JobLook::Down(cause.clone()),
        }
    }
}

/// A job queue at one moment.
#[derive(Clone, Debug)]
pub enum JobLook {
    Up { new_dead_letters: u64, due_wait: Option<Duration> },
    Down(String),
}

impl JobLook {
    /// A queue that is down gives no reading of its jobs.
    pub fn read(&self, kind: AlarmKind, threshold: Threshold) -> Option<Reading> {
        let (value, detail) = match (kind, self) {
            (AlarmKind::StoreDown, Self::Down(cause)) => (1.0, format!("it cannot be read: {}", quoted(cause))),
            (AlarmKind::StoreDown, Self::Up { .. }) => (0.0, "it can be read".to_owned()),
            (AlarmKind::DeadLetters, &Self::Up { new_dead_letters: count, .. }) => {
                let minutes = DEAD_LETTER_WINDOW.as_secs() / 60;
                (count as f64, format!("{} in the last {minutes} minutes", counted(count, "new dead letter")))
            }
            (AlarmKind::JobWait, Self::Up { due_wait: Some(wait), .. }) => {
                (wait.as_secs_f64(), format!("a due job has waited {:.2} s", wait.as_secs_f64()))
            }
            (AlarmKind::JobWait, Self::Up { due_wait: None, .. }) => (0.0, "no due job is waiting".to_owned()),
            _ => return None,
        };
        Some(Reading { value, threshold: threshold.value(0), detail })
    }
}
