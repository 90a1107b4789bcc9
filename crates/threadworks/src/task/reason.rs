//! Why a task was rejected, and by which pool.
//!
//! An error such as `RunError::Rejected(RejectReason::Saturated)` is matched on its reason alone, so it has no field
//! for the pool's name or the cause. A reason is therefore a reference to its kind. Patterns and `==` look only at the
//! kind, and the reference can lead into an [`Origin`], where the error finds the rest.

use std::error::Error;
use std::sync::{Arc, PoisonError, RwLock};
use std::{fmt, io, ptr};

/// Origins are never freed, since a reason is `Copy`. Past this many, further errors do not name their pool.
const MOST_ORIGINS: usize = 1024;

static ORIGINS: RwLock<Vec<&'static Origin>> = RwLock::new(Vec::new());

/// Why a task was rejected. Compare it with one of its constants, or match on them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RejectReason(&'static Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
enum Kind {
    Saturated,
    GroupFull,
    Shutdown,
    SpawnFailed,
    ZeroPeriod,
}

/// One kind of rejection by the pools of one name, for one cause.
struct Origin {
    kind: Kind,
    pool: Arc<str>,
    cause: Option<io::Error>,
}

#[allow(non_upper_case_globals, reason = "they are used as an enum's variants are")]
impl RejectReason {
    /// The pool has no room: its queue, its weight capacity or its limit on scheduled tasks is reached, or it is
    /// [shedding](crate::Shedding). A server answers 503.
    pub const Saturated: Self = Self(&Kind::Saturated);
    /// The task's [group](crate::TaskBuilder::group) has used its share of the queue or of the weight. A server
    /// answers 429.
    pub const GroupFull: Self = Self(&Kind::GroupFull);
    /// The pool has been shut down.
    pub const Shutdown: Self = Self(&Kind::Shutdown);
    /// The task needed a new thread, and none could be started.
    ///
    /// Tasks wait while a pool's only worker is starting. If that start fails, each waiting task tries to start a
    /// worker itself. A `run` with a key gets this reason instead, because it could not retry in order.
    pub const SpawnFailed: Self = Self(&Kind::SpawnFailed);
    /// A periodic task was given a period of zero.
    pub const ZeroPeriod: Self = Self(&Kind::ZeroPeriod);
}

impl RejectReason {
    pub(crate) fn is_lack_of_room(self) -> bool {
        matches!(self, Self::Saturated | Self::GroupFull)
    }

    /// The same reason, from which an error can tell this pool and this cause.
    pub(super) fn with_origin(self, pool: Arc<str>, cause: Option<io::Error>) -> Self {
        let new = Origin { kind: *self.0, pool, cause };
        let find = |origins: &[&'static Origin]| origins.iter().copied().find(|origin| origin.is_like(&new));
        let known = find(&ORIGINS.read().unwrap_or_else(PoisonError::into_inner));
        if let Some(origin) = known {
            return Self(&origin.kind);
        }
        let mut origins = ORIGINS.write().unwrap_or_else(PoisonError::into_inner);
        match find(&origins) {
            Some(origin) => Self(&origin.kind),
            None if origins.len() == MOST_ORIGINS => self,
            None => {
                let origin = Box::leak(Box::new(new));
                origins.push(origin);
                Self(&origin.kind)
            }
        }
    }

    fn origin(self) -> Option<&'static Origin> {
        let origins = ORIGINS.read().unwrap_or_else(PoisonError::into_inner);
        origins.iter().copied().find(|origin| ptr::eq(&origin.kind, self.0))
    }

    /// Writes the message of an error that has this reason. `pool` is for an error that knows the name itself.
    pub(crate) fn describe(self, pool: Option<&str>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match pool.or_else(|| Some(&*self.origin()?.pool)) {
            Some(pool) => write!(f, "pool {pool:?} rejected the task: {self}"),
            None => write!(f, "the task was rejected: {self}"),
        }
    }
}

impl Origin {
    fn is_like(&self, other: &Self) -> bool {
        let cause = |origin: &Self| origin.cause.as_ref().map(io::Error::to_string);
        self.kind == other.kind && self.pool == other.pool && cause(self) == cause(other)
    }
}

impl fmt::Debug for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Kind::Saturated => "the pool is saturated",
            Kind::GroupFull => "its group is full",
            Kind::Shutdown => "the pool is shut down",
            Kind::SpawnFailed => "a thread could not be started",
            Kind::ZeroPeriod => "the period must be longer than zero",
        })
    }
}

impl Error for RejectReason {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.origin()?.cause.as_ref()?)
    }
}
