//! The contract that every store meets.

use std::path::Path;
use std::sync::Weak;
use std::time::{Duration, SystemTime};

use super::records::{DeadLetter, DeathCause, JobStatus, Reading, StoredJob};
use crate::error::{Error, ErrorKind};
use crate::job::{Added, Job, JobId, NewJob};

/// How long a store may take to answer, or to come free.
pub(crate) const STORE_TIMEOUT: Duration = threadworks_connect::TIMEOUT;

/// A claim ends with the job that brings it to this many bytes, so that it gets through a slow link in good time.
pub(crate) const CLAIM_BYTES: usize = 1 << 20;
/// A recurring job's last tick that lies further ahead than this was added while the clock was wrong, and is forgotten.
/// After a smaller step back, no tick runs a second time.
pub(crate) const CLOCK_WAS_WRONG: Duration = Duration::from_secs(3 * 3600);

/// A consumer tells a server that it is there about three times in this time.
#[cfg(any(feature = "postgres", feature = "redis"))]
pub(crate) const CONSUMER_COUNTS_FOR: Duration = Duration::from_secs(10);
/// The most queues that a server is asked to list.
#[cfg(any(feature = "postgres", feature = "redis"))]
pub(crate) const MOST_QUEUES: usize = 10_000;

/// A place that keeps jobs. Each call is atomic.
pub(crate) trait Backend: Send + Sync {
    /// Names the store in messages. It holds no password.
    fn name(&self) -> &str;

    /// The queue's name, if it has one.
    fn queue(&self) -> Option<&str>;

    /// Another queue on the same connections. It asks nothing of the store yet.
    fn sibling(&self, queue: &str) -> Result<Box<dyn Backend>, Error>;

    /// The queue's name in `threadworks.enqueue`, if the store has that function.
    #[cfg(feature = "postgres")]
    fn queue_in_sql(&self) -> Option<&str> {
        None
    }

    /// Brings the store to the newest format, and makes it on a server that has none. Only reading works before that.
    fn migrate(&self) -> Result<(), Error>;

    /// Refuses a server whose settings are known to lose acknowledged jobs.
    fn check_durability(&self) -> Result<(), Error>;

    /// Durably stores `jobs`, in their order, and says for each what became of it.
    fn append(&self, jobs: &[NewJob], room: Room) -> Result<Vec<Result<Added, Error>>, Error>;

    /// Joins the store's consumers. A store that can tell of other processes' jobs tells `listener`.
    fn session(&self, lease: Duration, listener: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error>;

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error>;

    /// Removes a job that is waiting or delayed, frees its unique key, and says whether there was one. Its outcome is
    /// kept for `keep_outcome`, or for as long as the queue's consumers keep theirs if that is longer.
    fn cancel(&self, id: JobId, keep_outcome: Duration) -> Result<bool, Error>;

    /// While the queue is paused, an exchange claims nothing.
    fn set_paused(&self, is_paused: bool) -> Result<(), Error>;

    /// Up to `limit` jobs that are waiting, delayed or running.
    fn jobs(&self, status: JobStatus, limit: usize) -> Result<Vec<StoredJob>, Error>;

    /// The clock that decides what is due.
    #[cfg_attr(not(feature = "recurring"), expect(dead_code))]
    fn now(&self) -> Result<SystemTime, Error>;

    /// Makes `schedule` that of the recurring job `name`, and says since when it has been, in any process.
    #[cfg_attr(not(feature = "recurring"), expect(dead_code))]
    fn adopt_schedule(&self, name: &str, schedule: &str) -> Result<SystemTime, Error>;

    /// Takes the same time whatever the backlog.
    fn read(&self) -> Result<Reading, Error>;

    fn dead_letter(&self, id: JobId) -> Result<Option<DeadLetter>, Error>;

    /// Up to `limit` dead letters that lie beyond `after`, oldest first.
    fn dead_letters(&self, after: Position, limit: usize) -> Result<Vec<(Position, DeadLetter)>, Error>;

    /// The position of the newest dead letter.
    fn last_dead_letter(&self) -> Result<Option<Position>, Error>;

    /// Takes letters off the dead-letter list, and says how many.
    fn dispose(&self, letters: Letters, disposal: Disposal) -> Result<u64, Error>;

    /// Writes the store as of one moment to a new file.
    fn backup_to(&self, path: &Path) -> Result<(), Error>;
}

/// How far an append may fill the store.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub max_jobs: u64,
    pub fit: Fit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    AsManyAsFit,
    AllOrNone,
}

impl Room {
    /// The least room that an append of `count` jobs needs in order to store any.
    pub fn least_for(self, count: usize) -> u64 {
        if self.fit == Fit::AllOrNone { count as u64 } else { 1 }
    }

    /// Reads a server's word for a job: `stored`, `full`, or the id of the job that it is a duplicate of.
    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub fn read_outcome(self, new: &NewJob, word: &str, store: &str) -> Result<Added, Error> {
        match word {
            "stored" => Ok(Added::new(new.job.id)),
            "full" => Err(self.refusal(store)),
            first => Ok(Added::duplicate_of(JobId::from_stored(first.as_bytes()))),
        }
    }

    pub fn refusal(self, store: &str) -> Error {
        let verb = if self.fit == Fit::AllOrNone { "would exceed" } else { "has reached" };
        Error::new(ErrorKind::Full, format!("the backlog of {store} {verb} max_jobs ({})", self.max_jobs))
    }
}

/// Is told when jobs have been added, which spares it the wait for its next look at the store.
pub(crate) trait Listener: Send + Sync {
    fn jobs_added(&self);
}

/// One consumer's link to a store. The jobs it claims are its own until it settles them or dies.
pub(crate) trait Session: Send {
    /// Settles, then claims, then looks ahead, all or nothing. It also keeps this consumer's claims alive and frees
    /// those of dead ones. Settling a claim a second time does nothing, so a failed exchange can be repeated.
    /// Whatever a failed exchange claimed is released by the next one that succeeds.
    fn exchange(&mut self, request: &Request<'_>) -> Result<Reply, Error>;

    /// The longest that may pass between two exchanges.
    fn heartbeat(&self) -> Duration;
}

pub(crate) struct Request<'a> {
    pub settlements: &'a [Settlement],
    pub want: Want,
    pub presence: Presence,
    /// A job that has been through this many crashes in a row is taken for a poison job.
    pub poison_after: u32,
    /// A job whose backoff ends further ahead than this is brought forward.
    pub longest_wait: Duration,
    /// For how long the store remembers a job that has succeeded.
    pub keep_outcomes: Duration,
    /// `Reply::ready` need not count further than this.
    #[cfg_attr(
        not(any(feature = "sqlite", feature = "postgres")),
        allow(dead_code, reason = "Redis counts exactly at no cost")
    )]
    pub count_up_to: usize,
}

impl Request<'_> {
    /// Whether it settles nothing and claims nothing.
    pub fn only_looks(&self) -> bool {
        self.settlements.is_empty() && self.want == Want::NOTHING
    }
}

/// What it means if a consumer's process ends while it holds jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    /// It crashed, which is counted for each of its jobs.
    #[default]
    Staying,
    /// It was shutting down, and its jobs are released. A consumer that has said so claims no more.
    Leaving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Want {
    /// At most this many jobs, none of them a poison job.
    Ordinary(usize),
    /// One of the poison jobs with the most crashes, if there is any.
    Poison,
}

impl Want {
    pub const NOTHING: Self = Self::Ordinary(0);

    pub fn count(self) -> usize {
        match self {
            Self::Ordinary(count) => count,
            Self::Poison => 1,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub claims: Vec<Claim>,
    /// Ordinary jobs that could be claimed now.
    pub ready: usize,
    /// Poison jobs that could be claimed now.
    pub poison: usize,
    /// How long until a delayed job is due.
    pub next_due: Option<Duration>,
    /// If so, nothing was claimed, and the counts mean nothing.
    pub is_paused: bool,
}

/// A job in this process's hands. `job.attempts` does not yet count the run that it is claimed for.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub job: Job,
    /// Where the store keeps it; `None` for a job that is only in memory.
    pub position: Option<Position>,
    /// The key that it is the first of.
    #[cfg_attr(not(any(feature = "redis", feature = "sqlite")), allow(dead_code, reason = "PostgreSQL looks it up"))]
    pub key: Option<String>,
    /// The unique key that it keeps until it has ended.
    #[cfg_attr(not(any(feature = "redis", feature = "sqlite")), allow(dead_code, reason = "PostgreSQL looks it up"))]
    pub held_key: Option<String>,
    /// How many of its holders in a row have died.
    pub crashes: u32,
    /// How long ago a consumer first failed to decode it, if none has succeeded since.
    pub undecodable_for: Option<Duration>,
}

impl Claim {
    pub fn unstored(job: Job) -> Self {
        Self { job, position: None, key: None, held_key: None, crashes: 0, undecodable_for: None }
    }
}

/// A place in a store: a row number, or the two halves of a stream entry's id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Position(pub u64, pub u64);

/// What is to become of a claimed job. The store takes its counts from `claim.job`, and forgets its crashes.
#[derive(Clone, Debug)]
pub(crate) struct Settlement {
    pub claim: Claim,
    pub action: Action,
}

impl Settlement {
    /// Whether it brings the store a job that was only in memory, and has not succeeded.
    pub fn adds_job(&self) -> bool {
        self.claim.position.is_none() && !matches!(self.action, Action::Complete)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// It has succeeded. That counts even if another consumer has taken it over since.
    Complete,
    /// It goes back through no fault of its own, and keeps its turn.
    Release,
    /// It has failed, and joins the end of the backlog after a backoff.
    Retry {
        after: Duration,
    },
    /// As `Retry`, but the handler chose the wait, so it is never shortened.
    Postpone {
        after: Duration,
    },
    /// As `Retry`, and the store notes the time if this is the first failure to decode the job.
    RetryUndecodable {
        after: Duration,
    },
    DeadLetter {
        cause: DeathCause,
        error: String,
    },
}

impl Action {
    /// What a server's script calls it.
    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub fn name(&self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Release => "release",
            Self::Retry { .. } => "retry",
            Self::Postpone { .. } => "postpone",
            Self::RetryUndecodable { .. } => "retry-undecodable",
            Self::DeadLetter { .. } => "dead-letter",
        }
    }

    /// How long until the job is due again.
    pub fn wait(&self) -> Duration {
        match self {
            Self::Retry { after } | Self::Postpone { after } | Self::RetryUndecodable { after } => *after,
            Self::Complete | Self::Release | Self::DeadLetter { .. } => Duration::ZERO,
        }
    }

    pub fn death(&self) -> Option<(DeathCause, &str)> {
        match self {
            Self::DeadLetter { cause, error } => Some((*cause, error)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Letters {
    Named(JobId),
    /// The oldest `limit` of those at or before a position.
    Through {
        last: Position,
        limit: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disposal {
    Retry,
    Purge,
}

/// What opening does where there is no store yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Fail,
}

pub(crate) fn check_queue_name(name: &str) -> Result<(), Error> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    if (1..=100).contains(&name.len()) && name.chars().all(is_plain) {
        return Ok(());
    }
    Err(Error::invalid("a queue's name is 1 to 100 ASCII letters, digits, `-`, `_`, `.` or `:`"))
}

pub(crate) fn foreign(store: &str) -> Error {
    Error::new(ErrorKind::Incompatible, format!("{store} holds data that is not a threadworks job store"))
}

pub(crate) fn other_version(store: &str, version: impl std::fmt::Display, newest_known: i64) -> Error {
    let message = format!(
        "{store} has format version {version}, and this program reads none after {newest_known}: use a newer release"
    );
    Error::new(ErrorKind::Incompatible, message)
}

pub(crate) fn missing(store: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no job store at {store}"))
}
