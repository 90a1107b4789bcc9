//! Working out what a config would do to the pools, and then doing it, for every pool or for none.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use threadworks::ThreadPool;
use threadworks::operators::{Limits, Maker};

use super::fleet;
use crate::api::Layer;
use crate::changes::InForce;
use crate::config::{Document, Fault, PoolTable, Source};
use crate::entry::{Built, Cause, Demand, Entry, Listing, Origin};
use crate::identity::Identity;
use crate::registry::Registry;
use crate::settings::{Environment, Key, Layers, Patch, Problem, Tuning};
use crate::time::Timestamp;

pub(super) struct Inputs<'a> {
    pub config: &'a Document,
    pub source: Option<&'a Source>,
    pub environment: &'a Environment,
    pub fleet: Option<&'a InForce>,
    pub identity: &'a Arc<Identity>,
    pub now: Timestamp,
    /// Whether the pools are being registered.
    pub are_first: bool,
}

pub(super) struct Plan<'a> {
    inputs: Inputs<'a>,
    /// The registered pools and those that are to be built, each with what it is to become.
    edits: Vec<(Arc<Entry>, Tuning)>,
    builds: Vec<(&'a PoolTable, Tuning)>,
}

/// A pool that the config built, and that the reconciler therefore shuts down.
#[derive(Debug)]
pub(super) struct Owned {
    pub entry: Arc<Entry>,
    pub pool: ThreadPool,
}

impl<'a> Plan<'a> {
    /// For going from the config `applied` to that of `inputs`.
    pub fn new(inputs: Inputs<'a>, registry: &Registry, applied: &Document) -> Result<Self, Fault> {
        let mut plan = Self::for_pools(inputs, registry.pools())?;
        for table in plan.inputs.config.pools().iter().filter(|table| registry.pool(&table.name).is_none()) {
            // An unchanged table with no pool is that of a pool which code has unregistered.
            if applied.pool(&table.name).is_none_or(|earlier| earlier.patch != table.patch) {
                plan.builds.push((table, plan.inputs.fresh(table).map_err(|problem| table.fault(&problem))?));
            }
        }
        registry.check_room(plan.builds.len()).map_err(Fault::new)?;
        Ok(plan)
    }

    pub fn for_pools(inputs: Inputs<'a>, entries: Vec<Arc<Entry>>) -> Result<Self, Fault> {
        let edit = |entry: Arc<Entry>| {
            let mut tuning = entry.tuning();
            inputs.step(&entry, &mut tuning).map_err(|problem| inputs.config.fault(entry.pool.name(), &problem))?;
            Ok((entry, tuning))
        };
        Ok(Self { edits: entries.into_iter().map(edit).collect::<Result<_, _>>()?, builds: Vec::new(), inputs })
    }

    pub fn outcome(&self, pool: &str) -> Option<&Tuning> {
        let edited = self.edits.iter().map(|(entry, tuning)| (entry.pool.name(), tuning));
        let built = self.builds.iter().map(|(table, tuning)| (table.name.as_str(), tuning));
        edited.chain(built).find(|(name, _)| *name == pool).map(|(_, tuning)| tuning)
    }

    /// Every edit has been checked, so a pool refuses one only if code has changed it this very moment, or if it cannot
    /// start a thread that it needs. The edits before that one are then undone.
    pub fn commit(self) -> Result<Vec<Owned>, Fault> {
        let Self { inputs, edits, builds } = self;
        // A new pool has no workers yet, so dropping it again undoes its building.
        let built = builds.into_iter().map(|(table, tuning)| inputs.build(table, tuning)).collect::<Result<_, _>>()?;
        let mut done = Vec::new();
        for (entry, outcome) in &edits {
            let cause = inputs.cause(entry, outcome);
            let step = |tuning: &mut Tuning| {
                let before = tuning.clone();
                inputs.step(entry, tuning).map(|()| before)
            };
            match entry.retune(&cause, step) {
                Ok(before) => done.push((entry, cause, before)),
                Err(problem) => {
                    done.into_iter().for_each(undo);
                    return Err(inputs.config.fault(entry.pool.name(), &problem));
                }
            }
        }
        for (entry, _) in &edits {
            let Some(mut built) = entry.built().map(Mutex::lock) else { continue };
            match inputs.config.pool(entry.pool.name()) {
                Some(table) => (built.table, built.listing) = (table.patch.clone(), Listing::Present),
                None => built.listing = Listing::LeftOut,
            }
        }
        Ok(built)
    }
}

fn undo((entry, cause, before): (&Arc<Entry>, Cause, Tuning)) {
    let cause = Cause { reason: "undone, as the rest of the config failed".to_owned(), ..cause };
    if let Err(problem) = entry.retune(&cause, |tuning| Ok::<_, Problem>(std::mem::replace(tuning, before))) {
        tracing::error!(pool = ?entry.pool.name(), "cannot undo part of a rejected config: {}", problem.message);
    }
}

impl Inputs<'_> {
    fn step(&self, entry: &Entry, tuning: &mut Tuning) -> Result<(), Problem> {
        let name = entry.pool.name();
        let table = self.config.pool(name).map(|table| table.patch.clone());
        let (code, table) = match &entry.origin {
            Origin::Code(code) => (code.clone(), table.unwrap_or_default()),
            Origin::Config(built) => (Patch::default(), table.unwrap_or_else(|| built.lock().table.clone())),
        };
        if self.are_first {
            self.join_fleet(name, tuning);
        }
        tuning.set_layers(Layers::new(code, table, self.environment.patch(name)), self.are_first)
    }

    fn fresh(&self, table: &PoolTable) -> Result<Tuning, Problem> {
        let layers = Layers::new(Patch::default(), table.patch.clone(), self.environment.patch(&table.name));
        let mut tuning = Tuning::new(self.identity.process(), Limits::default(), layers)?;
        self.join_fleet(&table.name, &mut tuning);
        Ok(tuning)
    }

    /// No change is new to a pool that comes after it, so one for this process does not pass on to a successor.
    fn join_fleet(&self, pool: &str, tuning: &mut Tuning) {
        if let Some(overrides) = self.fleet.map(|fleet| fleet.of(pool)) {
            tuning.seen = overrides.last().map(|it| it.at).unwrap_or_default();
            tuning.follow(overrides, self.now, |_| false);
        }
    }

    fn build(&self, table: &PoolTable, tuning: Tuning) -> Result<Owned, Fault> {
        let pool = ThreadPool::builder().name(&table.name).settings(tuning.settings.clone()).build();
        let pool = pool.map_err(|error| table.fault(&error.into()))?;
        let built =
            Built { at: Instant::now(), table: table.patch.clone(), listing: Listing::Present, demand: Demand::None };
        let entry = Entry::new(&pool, Origin::Config(Mutex::new(built)), tuning, self.identity);
        Ok(Owned { entry: Arc::new(entry), pool })
    }

    /// The change log names the layer that all the new values are from, or else the config's source.
    fn cause(&self, entry: &Entry, Tuning { settings, resolved, .. }: &Tuning) -> Cause {
        let is_default_timing = |key| self.are_first && key == Key::TIMING && resolved.layer(key) == Layer::Default;
        let changed = Patch::between(&entry.pool.settings(), settings).only(|key| !is_default_timing(key));
        let only_from = |layer| changed.keys().all(|key| resolved.layer(key) == layer);
        match self.source {
            _ if self.are_first && only_from(Layer::Default) => Cause::new(Maker::Default, "default", ""),
            _ if only_from(Layer::Fleet) => Cause::new(Maker::Fleet, fleet::AUTHOR, ""),
            _ if only_from(Layer::Environment) => Cause::new(Maker::Layer, "environment", ""),
            Some(source) => Cause::new(Maker::Layer, source.name(), &source.reason()),
            // It only puts back what the program's code had set.
            None => Cause::new(Maker::Layer, "registration", ""),
        }
    }
}
