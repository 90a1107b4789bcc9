//! This process's latest changes, in memory.
//!
//! Code and sizers change a pool directly, so each use of the log first takes in what the pools have recorded.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use threadworks::PoolHandle;
use threadworks::operators::{self, Maker};

use super::change::{Change, Kind};
use crate::api::Effect;
use crate::identity::Process;
use crate::settings::{Override, Patch, Scope};
use crate::stamp::Stamp;
use crate::time::Timestamp;

const KEPT: usize = 4096;

#[derive(Debug)]
pub struct ChangeLog {
    scope: Scope,
    /// Its ids are above this.
    pub base: u64,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    last_id: u64,
    kept: VecDeque<Arc<Change>>,
    /// By name, each with the version of the last of its changes that was taken in.
    pools: BTreeMap<String, (PoolHandle, u64)>,
}

impl ChangeLog {
    /// A fleet's changes count from 1, and a replica must number its own while the store is away. So in a fleet each
    /// process counts from a random number of thirteen digits.
    pub fn new(process: &Process, is_in_fleet: bool) -> Self {
        let base = if is_in_fleet { (1e9 + 9e9 * Stamp::random().as_share()) as u64 * 1000 } else { 0 };
        let state = Mutex::new(State { last_id: base, kept: VecDeque::new(), pools: BTreeMap::new() });
        Self { scope: Scope::Process(process.clone()), base, state }
    }

    /// It takes the place of a pool of the same name.
    pub fn watch(&self, pool: &PoolHandle) {
        self.current().pools.insert(pool.name().to_owned(), (pool.clone(), 0));
    }

    pub fn unwatch(&self, name: &str) {
        self.current().pools.remove(name);
    }

    /// Logs what has just happened in this process.
    pub fn add(&self, change: Change) -> Arc<Change> {
        self.current().push(Change { at: Timestamp::of_this_host(), scope: self.scope.clone(), ..change })
    }

    #[cfg(feature = "fleet")]
    pub fn last_id(&self) -> u64 {
        self.current().last_id
    }

    /// Oldest first.
    pub fn after(&self, id: u64) -> Vec<Arc<Change>> {
        let kept = &self.current().kept;
        kept.range(kept.partition_point(|change| change.id <= id)..).cloned().collect()
    }

    fn current(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let by_pool = state.pools.values_mut().map(|(pool, version)| self.news_of(pool, version));
        let mut by_pool: Vec<_> = by_pool.filter(|news| !news.is_empty()).collect();
        // A merge by time rather than a sort, so that a clock set back cannot reorder one pool's changes.
        while let Some(earliest) = by_pool.iter_mut().filter(|news| !news.is_empty()).min_by_key(|news| news[0].at)
            && let Some(change) = earliest.pop_front()
        {
            state.push(change);
        }
        state
    }

    /// The pool keeps only its latest changes, so the first of these may mark a gap.
    fn news_of(&self, pool: &PoolHandle, version: &mut u64) -> VecDeque<Change> {
        let mut news = VecDeque::new();
        for made in pool.changes_since(*version) {
            let scope = self.scope.clone();
            let blank = Change { at: made.at.into(), pool: pool.name().to_owned(), scope, ..Change::default() };
            let missed = made.version - std::mem::replace(version, made.version) - 1;
            if missed > 0 {
                news.push_back(gap(missed, blank.clone()));
            }
            let kind = match operators::maker(&made) {
                Maker::Code => Kind::Code,
                Maker::Sizer | Maker::Layer => Kind::Automatic,
                Maker::Fleet => Kind::Fleet,
                // A request is logged as it is made, and that a watched pool is timed is no news.
                Maker::Request | Maker::Default => continue,
            };
            let (mut effects, mut replaced) = (BTreeMap::new(), Vec::new());
            for key in Patch::between(&made.before, &made.after).keys() {
                effects.insert(key.to_string(), Effect { from: key.write(&made.before), to: key.write(&made.after) });
                replaced.push(Override::new(key, key.write(&made.before), &self.scope));
            }
            news.push_back(Change { kind, author: made.author, reason: made.reason, effects, replaced, ..blank });
        }
        news
    }
}

#[cfg(feature = "server")]
impl ChangeLog {
    /// Logs the change that `make` makes, if it does. It is given the id that the change will have.
    pub fn add_made<E>(&self, make: impl FnOnce(u64) -> Result<Change, E>) -> Result<Arc<Change>, E> {
        let mut state = self.current();
        let change = make(state.last_id + 1)?;
        Ok(state.push(change))
    }

    pub fn find(&self, id: u64) -> Option<Arc<Change>> {
        let kept = &self.current().kept;
        kept.binary_search_by_key(&id, |change| change.id).ok().map(|place| Arc::clone(&kept[place]))
    }
}

/// The entry for `count` changes that were lost, at the time and in the pool of `blank`.
pub(super) fn gap(count: u64, blank: Change) -> Change {
    let reason = format!("a gap: {count} of the changes came too fast to be recorded");
    Change { kind: Kind::Missed(count), author: "threadworks".to_owned(), reason, ..blank }
}

impl State {
    fn push(&mut self, change: Change) -> Arc<Change> {
        self.last_id += change.width();
        if self.kept.len() == KEPT {
            self.kept.pop_front();
        }
        let change = Arc::new(Change { id: self.last_id, ..change });
        self.kept.push_back(Arc::clone(&change));
        change
    }
}
