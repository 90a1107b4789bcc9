//! A registered pool, and what is known about it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use threadworks::operators::{self, ImposedBounds, Maker};
use threadworks::{PoolHandle, Settings};

use crate::alarm::{PoolReader, Watch};
use crate::api::{Counts, Layer};
use crate::history::History;
use crate::identity::Identity;
use crate::settings::{Key, Patch, Problem, Tuning, advice};

#[derive(Debug)]
pub struct Entry {
    pub pool: PoolHandle,
    pub origin: Origin,
    pub history: Mutex<History>,
    pub reader: Mutex<PoolReader>,
    pub watch: Mutex<Watch>,
    /// Its warnings, as the program's log last gave them.
    pub logged_warnings: Mutex<Vec<String>>,
    /// As of the last [`retune`](Self::retune).
    tuning: Mutex<Tuning>,
    /// The version of the last of the pool's changes that was read, and who has changed each key last.
    causes: Mutex<(u64, BTreeMap<Key, Cause>)>,
    sizer_bounds: Mutex<Option<ImposedBounds>>,
}

/// Who makes a change to a pool, and why.
#[derive(Clone, Debug)]
pub struct Cause {
    pub maker: Maker,
    pub author: String,
    pub reason: String,
}

impl Cause {
    pub fn new(maker: Maker, author: &str, reason: &str) -> Self {
        Self { maker, author: author.to_owned(), reason: reason.to_owned() }
    }
}

/// Who built a pool.
#[derive(Debug)]
pub enum Origin {
    /// With the settings that code gave it.
    Code(Patch),
    Config(Mutex<Built>),
}

/// The state of a pool that the config built.
#[derive(Debug)]
pub struct Built {
    pub at: Instant,
    /// Its table in the last config that had one.
    pub table: Patch,
    pub listing: Listing,
    pub demand: Demand,
}

/// Whether the config still has a pool's table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listing {
    Present,
    LeftOut,
}

/// How much interest code has shown in a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    /// Code has no handle to it.
    None,
    /// Code has a handle from a list of all pools.
    Listed,
    AskedByName,
}

impl Entry {
    pub fn new(pool: &PoolHandle, origin: Origin, tuning: Tuning, identity: &Arc<Identity>) -> Self {
        Self {
            pool: pool.clone(),
            origin,
            history: Mutex::new(History::new(pool)),
            reader: Mutex::new(PoolReader::new(&pool.stats())),
            watch: Mutex::new(Watch::new(pool.name(), identity)),
            logged_warnings: Mutex::default(),
            sizer_bounds: Mutex::new(sizer_bounds(pool, &tuning)),
            tuning: Mutex::new(tuning),
            causes: Mutex::default(),
        }
    }

    /// With whatever code or a sizer has set meanwhile.
    pub fn tuning(&self) -> Tuning {
        self.tuning_with(&self.pool.settings())
    }

    fn tuning_with(&self, live: &Settings) -> Tuning {
        let mut tuning = self.tuning.lock().clone();
        tuning.absorb(live);
        tuning
    }

    /// Reads the part of its tuning that only [`retune`](Self::retune) changes.
    pub fn peek<T>(&self, read: impl FnOnce(&Tuning) -> T) -> T {
        read(&self.tuning.lock())
    }

    /// The one way in which this crate changes a pool. Only the reconciler calls it, under its lock.
    ///
    /// `step` runs inside the pool's own edit, so not even code or a sizer can come between what it reads and sets.
    pub fn retune<T, E: From<Problem>>(
        &self,
        cause: &Cause,
        step: impl FnOnce(&mut Tuning) -> Result<T, E>,
    ) -> Result<T, E> {
        let (mut outcome, counts) = (None, Counts::of(&self.pool.stats()));
        let edit = |settings: &mut Settings| {
            let mut tuning = self.tuning_with(settings);
            let stepped = step(&mut tuning);
            outcome = Some(stepped.map(|value| (value, std::mem::replace(settings, tuning.settings.clone()), tuning)));
        };
        operators::reconfigure(&self.pool, cause.maker, &cause.author, &cause.reason, edit).map_err(Problem::from)?;
        let (value, before, tuning) = outcome.expect("a pool runs an edit before it accepts it")?;
        let hint = advice::about_raised_maximum(&before, &tuning.settings, &counts);
        *self.sizer_bounds.lock() = sizer_bounds(&self.pool, &tuning);
        *self.tuning.lock() = tuning;
        // A request gets it in its answer.
        if let Some(hint) = hint.filter(|_| cause.maker != Maker::Request) {
            tracing::warn!(pool = ?self.pool.name(), "{hint}");
        }
        Ok(value)
    }

    /// Who has changed each setting last, as far as the pool remembers.
    pub fn causes(&self) -> BTreeMap<Key, Cause> {
        let (version, causes) = &mut *self.causes.lock();
        read_causes(&self.pool, version, causes);
        causes.clone()
    }

    pub fn built(&self) -> Option<&Mutex<Built>> {
        match &self.origin {
            Origin::Code(_) => None,
            Origin::Config(built) => Some(built),
        }
    }

    /// A handle for the program's code.
    pub fn hand_out(&self, demand: Demand) -> PoolHandle {
        if let Some(built) = self.built() {
            let mut built = built.lock();
            built.demand = built.demand.max(demand);
        }
        self.pool.clone()
    }

    /// Whether the config built it and no code can have used it.
    pub fn is_unclaimed(&self) -> bool {
        self.built().is_some_and(|built| built.lock().demand == Demand::None)
    }

    /// Warns of a pool that the config built and that the program, or the config, has no use for.
    pub fn origin_warning(&self) -> Option<&'static str> {
        let built = self.built()?.lock();
        if built.listing == Listing::LeftOut {
            Some("the config no longer names this pool: it keeps its settings, but a restart will not build it")
        } else if built.demand < Demand::AskedByName && self.pool.stats().accepted == 0 {
            Some("the config built this pool, but no code has asked for it; check its name")
        } else {
            None
        }
    }
}

/// Brings `causes`, which are as of `version` of the pool's settings, up to date.
pub fn read_causes(pool: &PoolHandle, version: &mut u64, causes: &mut BTreeMap<Key, Cause>) {
    for change in pool.changes_since(*version) {
        if change.version > std::mem::replace(version, change.version) + 1 {
            causes.clear();
        }
        let cause = Cause::new(operators::maker(&change), &change.author, &change.reason);
        causes.extend(Patch::between(&change.before, &change.after).keys().map(|key| (key, cause.clone())));
    }
}

/// A `core_threads` that the fleet sets is the lower bound of the pool's automatic sizer, and a `max_threads` the
/// upper.
fn sizer_bounds(pool: &PoolHandle, Tuning { resolved, .. }: &Tuning) -> Option<ImposedBounds> {
    let if_set = |key, count| (resolved.layer(key) == Layer::Fleet).then_some(count);
    let least = if_set(Key::CORE_THREADS, resolved.settings.core_threads);
    let most = if_set(Key::MAX_THREADS, resolved.settings.max_threads);
    least.or(most).map(|_| ImposedBounds::new(pool, least, most))
}
