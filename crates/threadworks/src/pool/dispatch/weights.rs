//! The weight of the accepted tasks that have not ended, for the pool and for each group.
//!
//! A job has its weight from its acceptance until it ends. A lack of room for weight is one more way for the pool to be
//! saturated, and one more thing that can be in a blocked job's way.

use std::collections::BTreeMap;

use crate::settings::Settings;
use crate::task::{KeyId, Needs, RejectReason};

/// What a capacity applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Capacity {
    Group(KeyId),
    Pool,
}

impl Capacity {
    /// The weight capacities that a task with these needs counts towards, its group's first.
    pub fn for_weight(needs: Needs) -> impl Iterator<Item = Self> {
        [needs.group.map(Self::Group), Some(Self::Pool)].into_iter().flatten().filter(move |_| needs.weight > 0)
    }

    /// Why a task is refused for which this has no room.
    pub fn reason(self) -> RejectReason {
        if self == Self::Pool { RejectReason::Saturated } else { RejectReason::GroupFull }
    }

    pub fn covers(self, needs: Needs) -> bool {
        Self::for_weight(needs).any(|capacity| capacity == self)
    }
}

/// The sums are wider than a weight, since some tasks are accepted past a capacity, as they are past a full queue.
#[derive(Default)]
pub(super) struct Weights(BTreeMap<Capacity, u128>);

impl Weights {
    fn sum(&self, capacity: Capacity) -> u128 {
        self.0.get(&capacity).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.sum(Capacity::Pool).try_into().unwrap_or(u64::MAX)
    }

    pub fn add(&mut self, needs: Needs) {
        for capacity in Capacity::for_weight(needs) {
            *self.0.entry(capacity).or_default() += u128::from(needs.weight);
        }
    }

    pub fn remove(&mut self, needs: Needs) {
        for capacity in Capacity::for_weight(needs) {
            match self.sum(capacity) - u128::from(needs.weight) {
                0 => self.0.remove(&capacity),
                rest => self.0.insert(capacity, rest),
            };
        }
    }

    /// How much must go before this weight fits. One that is heavier than the capacity fits once all else has gone.
    pub fn excess(&self, capacity: Capacity, weight: u64, settings: &Settings) -> u128 {
        let limit = if capacity == Capacity::Pool { settings.weight_capacity } else { settings.group_weight_capacity };
        self.sum(capacity).saturating_sub(limit.saturating_sub(weight).into())
    }
}
