//! The layers that are in force, and the moments at which they are applied.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
#[cfg(feature = "server")]
use threadworks::operators::Maker;
use threadworks::{PoolHandle, ThreadPool};

use super::plan::{Inputs, Owned, Plan};
use super::{admit, fleet};
use crate::alarm::Rules;
use crate::alarms::Alarms;
use crate::api::{Effect, Layer};
use crate::background::Panics;
use crate::changes::{Change, ChangeLog, InForce, Kind};
use crate::config::{self, CheckedFile, ConfigStatus, Content, Document, Ending, Fault, FirstConfig, Source};
use crate::entry::Entry;
use crate::error::{Error, FileError};
use crate::identity::Identity;
use crate::registry::Registry;
use crate::settings::{Environment, Key, Tuning, advice};
use crate::time::Clock;
#[cfg(feature = "server")]
use crate::{changes::Draft, entry::Cause, request::NotDone};

const RETRY_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Reconciler {
    pub registry: Arc<Registry>,
    pub environment: Environment,
    pub clock: Arc<Clock>,
    identity: Arc<Identity>,
    alarms: Arc<Alarms>,
    log: Arc<ChangeLog>,
    panics: Arc<Panics>,
    /// The alarm rules that code set, which the config's go over.
    code_rules: Rules,
    /// Held while any pool is changed, added or removed, so that what was checked still holds.
    state: Mutex<State>,
    status: Mutex<Option<ConfigStatus>>,
}

#[derive(Debug, Default)]
struct State {
    source: Option<Source>,
    applied: Version,
    /// The latest version, if it is well formed but the pools could not take it, and when it was last tried.
    waiting: Option<(Version, Instant)>,
    /// There is none until the fleet's store has been read.
    fleet: Option<Arc<InForce>>,
    owned: Vec<Owned>,
    closed: bool,
}

/// One version of the config.
#[derive(Debug, Default)]
struct Version {
    document: Document,
    ending: Ending,
}

impl State {
    fn parse(&self, content: &Content) -> Result<Version, Fault> {
        let text = content.as_ref().map_err(Fault::clone)?;
        let document = Document::parse(text)?;
        self.applied.ending.require_of(text)?;
        let ending = match (Ending::of(text), &self.source) {
            // Only a file can be read while it is being written, so only there is a final digit suspect.
            (ending @ Ending::Mark, _) | (ending, Some(Source::File(_))) => ending,
            _ => Ending::Digit,
        };
        Ok(Version { document, ending })
    }
}

impl Reconciler {
    pub fn new(
        identity: &Arc<Identity>,
        environment: Environment,
        alarms: &Arc<Alarms>,
        log: &Arc<ChangeLog>,
        panics: &Arc<Panics>,
    ) -> Self {
        Self {
            registry: Arc::default(),
            environment,
            clock: Arc::default(),
            identity: Arc::clone(identity),
            alarms: Arc::clone(alarms),
            log: Arc::clone(log),
            panics: Arc::clone(panics),
            code_rules: alarms.rules.read().clone(),
            state: Mutex::default(),
            status: Mutex::default(),
        }
    }

    /// Registers the first pools and applies the layers to them. If that fails, they are as they were.
    pub fn start(&self, pools: &[PoolHandle], config: &FirstConfig) -> Result<(), Error> {
        for pool in pools {
            self.insert(&self.admit(pool)?);
        }
        let mut state = self.state.lock();
        if let FirstConfig::Required { source, name, content } = config {
            state.source = Some(source.clone());
            let in_source = |fault: Fault| Error::Config(fault.in_file(name));
            let version = state.parse(content).map_err(in_source)?;
            self.apply(&mut state, &version.document, true).map_err(in_source)?;
            state.applied = version;
            self.report(source, None);
        } else {
            self.apply(&mut state, &Document::default(), true).map_err(|fault| Error::Invalid(fault.message))?;
        }
        #[cfg(feature = "config-url")]
        if let FirstConfig::Absent(source, fault) = config {
            state.source = Some(source.clone());
            self.report(source, Some(fault.clone().in_file(source.location())));
        }
        Ok(())
    }

    /// Makes the entry for a pool from code, if its name is free.
    fn admit(&self, pool: &PoolHandle) -> Result<Arc<Entry>, Error> {
        self.registry.check_vacancy(pool.name()).map_err(Error::Invalid)?;
        Ok(Arc::new(admit::entry_for(pool, &self.identity)))
    }

    /// Returns the entry that it replaces.
    fn insert(&self, entry: &Arc<Entry>) -> Option<Arc<Entry>> {
        self.log.watch(&entry.pool);
        self.registry.insert_pool(Arc::clone(entry))
    }

    fn inputs<'a>(&'a self, state: &'a State, config: &'a Document, are_first: bool) -> Inputs<'a> {
        let (fleet, source) = (state.fleet.as_deref(), state.source.as_ref());
        let Self { environment, identity, .. } = self;
        Inputs { config, source, environment, fleet, identity, now: self.clock.now(), are_first }
    }

    pub fn register(&self, pool: &PoolHandle) -> Result<Arc<Entry>, Error> {
        let mut state = self.state.lock();
        let entry = self.admit(pool)?;
        let plan = Plan::for_pools(self.inputs(&state, &state.applied.document, true), vec![Arc::clone(&entry)]);
        plan.and_then(Plan::commit).map_err(|fault| match &state.source {
            Some(source) if fault.line.is_some() => Error::Config(fault.in_file(source.location())),
            _ => Error::Invalid(fault.message),
        })?;
        let replaced = self.insert(&entry);
        if let Some(unclaimed) = replaced.as_ref().filter(|replaced| replaced.is_unclaimed()) {
            state.owned.retain(|owned| !Arc::ptr_eq(&owned.entry, unclaimed));
        }
        // The last handle to a pool drops its hooks, which are the user's code.
        drop(state);
        if let Some(replaced) = replaced {
            self.alarms.announce(&replaced.watch, |watch| watch.close("the pool was replaced"));
        }
        Ok(entry)
    }

    /// Returns whether there was a pool of this name.
    pub fn unregister(&self, name: &str) -> bool {
        let state = self.state.lock();
        let Some(removed) = self.registry.remove_pool(name) else { return false };
        self.log.unwatch(name);
        drop(state);
        self.alarms.announce(&removed.watch, |watch| watch.close("the pool was unregistered"));
        true
    }

    /// Makes and logs a change for this process, which `draft` works out from its id and from the pool as it is then.
    #[cfg(feature = "server")]
    pub fn change(
        &self,
        entry: &Entry,
        (author, reason): (&str, &str),
        draft: impl FnOnce(u64, &Tuning) -> Result<Draft, NotDone>,
    ) -> Result<(Arc<Change>, Vec<String>), NotDone> {
        let (_state, mut warnings) = (self.state.lock(), Vec::new());
        let change = self.log.add_made(|id| {
            entry.retune(&Cause::new(Maker::Request, author, reason), |tuning| {
                let draft = draft(id, tuning)?;
                (*tuning, warnings) = (tuning.after(&draft.sets, draft.change.at)?, draft.warnings);
                Ok::<_, NotDone>(draft.change)
            })
        })?;
        Ok((change, warnings))
    }

    /// Puts a new version of the fleet's layer in force.
    #[cfg(feature = "fleet")]
    pub fn follow_fleet(&self, in_force: &Arc<InForce>) {
        let mut state = self.state.lock();
        let has_joined = state.fleet.replace(Arc::clone(in_force)).is_some();
        for entry in self.registry.pools().iter().filter(|_| !state.closed) {
            fleet::follow(entry, in_force, has_joined, self.clock.now());
        }
    }

    /// Ends the changes whose time is over, and tries again what the pools could not take.
    pub fn keep_up(&self) {
        let Some(mut state) = self.state.try_lock().filter(|state| !state.closed) else { return };
        let (in_force, now) = (state.fleet.clone().unwrap_or_default(), self.clock.now());
        for entry in self.registry.pools().iter().filter(|entry| fleet::is_behind(entry, &in_force, now)) {
            fleet::follow(entry, &in_force, true, now);
        }
        if let Some((version, _)) = state.waiting.take_if(|(_, tried)| tried.elapsed() >= RETRY_PERIOD)
            && let Some(source) = state.source.clone()
        {
            // The outcome is in the config's status.
            let _ = self.guarded(&source, || self.try_version(&mut state, version));
        }
    }

    /// Applies a new version of the config. If it cannot be applied, the last good one stays in force.
    pub fn offer(&self, source: &Source, content: &Content) -> Result<(), FileError> {
        let mut state = self.state.lock();
        if state.closed {
            return Ok(());
        }
        let own = state.source.get_or_insert_with(|| source.clone());
        if own != source {
            let message = format!("this program takes its config from {}", own.location().display());
            return Err(Fault::new(message).in_file(source.location()));
        }
        state.waiting = None;
        self.guarded(source, || {
            let version = state.parse(content)?;
            self.try_version(&mut state, version)
        })
    }

    /// Reports how `attempt` went, even if it panics.
    fn guarded(&self, source: &Source, attempt: impl FnOnce() -> Result<(), Fault>) -> Result<(), FileError> {
        let outcome = self.panics.survive("tw-ops-config", attempt);
        let outcome = outcome.unwrap_or_else(|| Err(Fault::new("applying it panicked; see the program's log")));
        let outcome = outcome.map_err(|fault| fault.in_file(source.location()));
        self.report(source, outcome.clone().err());
        outcome
    }

    fn try_version(&self, state: &mut State, version: Version) -> Result<(), Fault> {
        let outcome = self.apply(state, &version.document, false);
        match outcome {
            Ok(()) => state.applied = version,
            Err(_) => state.waiting = Some((version, Instant::now())),
        }
        outcome
    }

    fn apply(&self, state: &mut State, config: &Document, are_first: bool) -> Result<(), Fault> {
        let plan = Plan::new(self.inputs(state, config, are_first), &self.registry, &state.applied.document)?;
        let built = plan.commit()?;
        *self.alarms.rules.write() = config.rules_over(&self.code_rules);
        for owned in built {
            let (pool, settings) = (owned.pool.name().to_owned(), owned.pool.settings());
            self.insert(&owned.entry);
            state.owned.push(owned);
            tracing::info!(?pool, "built a pool from the config");
            if let Some(source) = state.source.as_ref().filter(|_| !are_first) {
                let effect = |key: Key| (key.to_string(), Effect { to: key.write(&settings), ..Effect::default() });
                let (author, reason, effects) =
                    (source.name().to_owned(), source.reason(), Key::all().map(effect).collect());
                self.log.add(Change { kind: Kind::Built, pool, author, reason, effects, ..Change::default() });
            }
        }
        Ok(())
    }

    pub fn config_status(&self) -> Option<ConfigStatus> {
        self.status.lock().clone()
    }

    /// Sets the config's status. A fault is logged when it first appears, and so is its end.
    fn report(&self, source: &Source, error: Option<FileError>) {
        let mut status = self.status.lock();
        let (loaded_at, earlier_error) = status.take().map_or((None, None), |it| (it.loaded_at, it.error));
        let loaded_at = if error.is_none() { Some(SystemTime::now()) } else { loaded_at };
        *status = Some(ConfigStatus { source: source.clone(), loaded_at, error: error.clone() });
        drop(status);
        match error {
            _ if error == earlier_error => {}
            Some(error) => tracing::error!("{error}; the last good settings stay in force"),
            None => tracing::info!("{} is applied again", source.location().display()),
        }
    }

    /// What [`offer`](Self::offer) would answer now, with nothing changed.
    pub fn check(&self, text: &[u8]) -> Result<CheckedFile, FileError> {
        self.check_content(&config::decode(text)).map_err(|fault| fault.in_file("the config"))
    }

    fn check_content(&self, content: &Content) -> Result<CheckedFile, Fault> {
        let state = self.state.lock();
        let document = state.parse(content)?.document;
        let plan = Plan::new(self.inputs(&state, &document, false), &self.registry, &state.applied.document)?;
        let rules = document.rules_over(&self.code_rules);
        CheckedFile::new(&document, |table| {
            let Some(Tuning { settings, resolved, .. }) = plan.outcome(&table.name) else { return Ok(Vec::new()) };
            let mut warnings = [advice::warnings(settings), rules.warnings(&table.name, settings)].concat();
            let outweighed = table.patch.unlike(&resolved.settings).only(|key| resolved.layer(key) == Layer::Fleet);
            warnings.extend(outweighed.keys().map(|key| format!("{key} has no effect while the fleet sets it")));
            match self.registry.pool(&table.name) {
                None => warnings.push("the program has no pool of this name, and would build one".to_owned()),
                Some(entry) if entry.is_unclaimed() => warnings.push("no code has asked for this pool".to_owned()),
                Some(_) => {}
            }
            Ok(warnings)
        })
    }

    /// Stops following the config, and gives up the pools that it built, in the order in which it did.
    pub fn close(&self) -> Vec<ThreadPool> {
        let mut state = self.state.lock();
        state.closed = true;
        state.waiting = None;
        state.owned.drain(..).map(|owned| owned.pool).collect()
    }
}
