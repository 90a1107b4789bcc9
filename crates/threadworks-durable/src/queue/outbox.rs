//! The results that the store has yet to record.

use std::sync::Arc;

use crate::job::Job;
use crate::store::backend::{Action, Claim, Settlement};

#[derive(Default)]
pub(super) struct Outbox {
    waiting: Vec<Settlement>,
    /// Those of the exchange that is under way.
    sent: Arc<Vec<Settlement>>,
}

impl Outbox {
    pub fn push(&mut self, settlement: Settlement) {
        self.waiting.push(settlement);
    }

    pub fn release(&mut self, claims: impl IntoIterator<Item = Claim>) {
        self.waiting.extend(claims.into_iter().map(|claim| Settlement { claim, action: Action::Release }));
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.sent.is_empty()
    }

    /// Gives all that wait to an exchange.
    pub fn send(&mut self) -> Arc<Vec<Settlement>> {
        self.sent = Arc::new(std::mem::take(&mut self.waiting));
        Arc::clone(&self.sent)
    }

    /// Takes those of an exchange that has succeeded.
    pub fn take_sent(&mut self) -> Vec<Settlement> {
        Arc::unwrap_or_clone(std::mem::take(&mut self.sent))
    }

    /// Keeps those of an exchange that has failed for the next.
    pub fn keep_sent(&mut self) {
        let sent = self.take_sent();
        self.waiting.splice(..0, sent);
    }

    /// Takes out the jobs that `is_chosen`, also from an exchange that is under way and may yet store them.
    pub fn withdraw(&mut self, is_chosen: impl Fn(&Settlement) -> bool) -> Vec<Job> {
        let lists = [Arc::make_mut(&mut self.sent), &mut self.waiting];
        let chosen = lists.into_iter().flat_map(|list| list.extract_if(.., |settlement| is_chosen(settlement)));
        chosen.map(|settlement| settlement.claim.job).collect()
    }
}
