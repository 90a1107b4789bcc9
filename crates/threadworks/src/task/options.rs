//! What a task may have besides its closure. A task with none of it carries no `Options`.

use std::any::Any;
use std::borrow::Cow;
use std::hash::Hash;
use std::num::NonZeroU64;
use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::key::KeyLease;
use super::runtime::Runtime;
use super::trace::Trace;
use super::{KeyId, KeyName, KeyTable};
use crate::sync::Stamp;
use crate::text::clip;

const MAX_NAME_BYTES: usize = 256;

/// What a submitter does when the pool is saturated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenFull {
    /// What the rejection policy says.
    Policy,
    /// Waits for room until this time, whatever the policy.
    Wait(Stamp),
    /// As `Wait`, but none is refused for coming from the pool's own worker. The wait also ends if the submitter is a
    /// task that is asked to cancel.
    Batch(Stamp),
    /// As `Batch`, but the wait has no end: each task of a scope runs.
    Scope,
    /// Takes the refusal, whatever the policy.
    Refuse,
    /// As `Refuse`, but it counts no rejection, since the submitter has another way to submit the task.
    Withdraw,
}

/// A task's name. Cloning one allocates nothing.
#[derive(Clone, Debug)]
pub(crate) enum Name {
    Static(&'static str),
    Shared(Arc<str>),
}

impl Name {
    #[inline]
    pub fn new(name: Cow<'static, str>) -> Self {
        match name {
            Cow::Borrowed(name) => Self::Static(clip(name, MAX_NAME_BYTES)),
            Cow::Owned(name) => Self::Shared(clip(&name, MAX_NAME_BYTES).into()),
        }
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Static(name) => name,
            Self::Shared(name) => name,
        }
    }
}

/// What a task must get before it can start, and gives back when it ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Needs {
    /// One of this group's threads.
    pub group: Option<KeyId>,
    pub key: Option<KeyId>,
    /// It has this from the moment that it is accepted.
    pub weight: u64,
}

impl Needs {
    /// Whether only the holder of the pool's lock can give them and take them back.
    #[inline(always)]
    pub fn are_under_lock(&self) -> bool {
        self.group.is_some() || self.weight > 0
    }
}

/// Dropping these may run user code: the destructors of the key, the group and the context, and the subscriber's.
///
/// They take 128 bytes with `tracing`, and are copied several times. Eight bytes more make a task a tenth slower.
#[derive(Default)]
pub(crate) struct Options {
    pub name: Option<Name>,
    pub priority: i32,
    pub needs: Needs,
    pub expires: Stamp,
    /// In nanoseconds, which take half the room of a `Duration`.
    timeout: Option<NonZeroU64>,
    /// Where the options were begun. Those that only carry context have none.
    pub location: Option<&'static Location<'static>>,
    pub(super) trace: Option<Trace>,
    pub(super) runtime: Option<Runtime>,
    pub(super) owned: Option<Box<UserValues>>,
}

/// Captured context. Calling it restores the context and returns the guard that undoes that.
pub(super) type Captured = Box<dyn FnOnce() -> Box<dyn Any> + Send>;

/// Values of the user's own types, which need an allocation anyway.
#[derive(Default)]
pub(super) struct UserValues {
    key: Option<KeyLease>,
    group: Option<KeyLease>,
    pub context: Vec<Captured>,
}

impl Options {
    pub fn at(location: &'static Location<'static>) -> Self {
        Self { location: Some(location), ..Self::default() }
    }

    pub fn set_key<K: Hash + Eq + Send + 'static>(&mut self, key: K, table: &KeyTable) {
        self.needs.key = Some(self.number(key, table, |owned| &mut owned.key));
    }

    pub fn set_group<G: Hash + Eq + Send + 'static>(&mut self, group: G, table: &KeyTable) {
        self.needs.group = Some(self.number(group, table, |owned| &mut owned.group));
    }

    /// Turns a key or a group into its number. The lease, if it needs one, replaces that in `field`.
    fn number<K: Hash + Eq + Send + 'static>(
        &mut self,
        value: K,
        table: &KeyTable,
        field: impl FnOnce(&mut UserValues) -> &mut Option<KeyLease>,
    ) -> KeyId {
        let Some(id) = KeyId::of_integer(&value) else {
            return field(self.owned.get_or_insert_default()).insert(table.lease(value)).name.id;
        };
        if let Some(owned) = &mut self.owned {
            *field(owned) = None;
        }
        id
    }

    pub fn group_name(&self) -> Option<KeyName> {
        let (id, lease) = (self.needs.group?, self.owned.as_ref().and_then(|owned| owned.group.as_ref()));
        Some(lease.map_or(KeyName::of_integer(id), |lease| lease.name))
    }

    /// A time of centuries is taken as none.
    pub fn set_timeout(&mut self, time: Duration) {
        self.timeout = u64::try_from(time.as_nanos().max(1)).ok().and_then(NonZeroU64::new);
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout.map(|nanos| Duration::from_nanos(nanos.get()))
    }

    /// Whether the task needs the pool's timer thread.
    pub fn has_time_limit(&self) -> bool {
        self.expires != Stamp::NEVER || self.timeout.is_some()
    }

    /// The same options, without any context, for one more run of a series.
    pub fn for_another_run(&self) -> Self {
        let leases = self.owned.as_ref().map(|owned| {
            Box::new(UserValues { key: owned.key.clone(), group: owned.group.clone(), context: Vec::new() })
        });
        Self { name: self.name.clone(), trace: None, runtime: None, owned: leases, ..*self }
    }

    /// The task has come from another pool, and its key and group must now be told apart from this pool's.
    pub fn move_to(&mut self, table: &KeyTable) {
        let Some(owned) = &mut self.owned else { return };
        for (lease, id) in [(&mut owned.key, &mut self.needs.key), (&mut owned.group, &mut self.needs.group)] {
            if let Some(lease) = lease {
                *lease = table.lease_again(lease);
                *id = Some(lease.name.id);
            }
        }
    }
}
