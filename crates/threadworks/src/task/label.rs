//! A task's options. Most tasks have none, and carry no label.

use std::borrow::Cow;

use super::context::Captured;
use super::{KeyId, KeyLease};
use crate::sync::Stamp;

pub(crate) type Name = Cow<'static, str>;

/// What a submitter does when the pool is saturated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Patience {
    /// What the rejection policy says, but any wait for room ends at this time.
    Policy(Stamp),
    /// Waits for room until this time, whatever the policy.
    Wait(Stamp),
    /// Takes the refusal, whatever the policy.
    Refuse,
}

impl Patience {
    pub const POLICY: Self = Self::Policy(Stamp::NEVER);
}

/// Dropping one runs user code: the key's destructor and the context's.
pub(crate) struct Label {
    pub name: Option<Name>,
    pub priority: i32,
    pub key: Option<KeyLease>,
    pub expires: Stamp,
    pub context: Vec<Captured>,
}

impl Label {
    #[inline]
    pub fn key(&self) -> Option<KeyId> {
        self.key.as_ref().map(KeyLease::id)
    }
}

impl Default for Label {
    fn default() -> Self {
        Self { name: None, priority: 0, key: None, expires: Stamp::NEVER, context: Vec::new() }
    }
}
