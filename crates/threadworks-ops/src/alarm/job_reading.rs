//! What each alarm of a job queue measures.

use std::time::{Duration, SystemTime};

use super::kind::{AlarmKind, Threshold};
use super::reading::{NoReading, Reading, RecentCount, counted};
use crate::job_stats::JobQueueStats;
use crate::spelling::quoted;

/// As long as the default silence, so that a dead letter that comes during a silence is announced at its end.
const DEAD_LETTER_WINDOW: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct JobReader {
    started: SystemTime,
    /// The number of dead letters in the last answer.
    total: Option<u64>,
    /// A dead letter is new if it died after this.
    newest: SystemTime,
    recent: RecentCount,
}

impl JobReader {
    pub fn start() -> Self {
        let started = SystemTime::now();
        Self { started, total: None, newest: started - DEAD_LETTER_WINDOW, recent: RecentCount::default() }
    }

    pub fn look(&mut self, answer: &Result<JobQueueStats, String>) -> JobLook {
        match answer {
            Ok(stats) => JobLook::Up { new_dead_letters: self.new_dead_letters(stats), due_wait: stats.due_wait() },
            Err(cause) => JobLook::Down(cause.clone()),
        }
    }

    /// A lower bound. The total does not show dead letters from before the first answer, nor those that took the place
    /// of purged ones. The time of the newest shows that there was at least one.
    fn new_dead_letters(&mut self, stats: &JobQueueStats) -> u64 {
        let earlier_total = self.total.replace(stats.dead_letters).unwrap_or(stats.dead_letters);
        let (mut count, mut life) = (stats.dead_letters.saturating_sub(earlier_total), DEAD_LETTER_WINDOW);
        if let Some(died) = stats.last_dead_letter_at.filter(|&died| died > self.newest) {
            self.newest = died;
            count = count.max(1);
            life = life.saturating_sub(self.started.duration_since(died).unwrap_or_default());
        }
        // Those that someone has retried or purged are dealt with.
        self.recent.add(count, life).min(stats.dead_letters)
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
    pub fn read(&self, kind: AlarmKind, threshold: Threshold) -> Result<Reading, NoReading> {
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
            _ => return Err(NoReading::Unknown),
        };
        Ok(Reading { value, threshold: threshold.value(0), detail })
    }
}
