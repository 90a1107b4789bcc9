//! Values for some of a pool's settings: what a table of the config, a request or a change holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::Value;
use threadworks::{Growth, Settings};

use super::overrides::Override;
use super::problem::Problem;
use super::table::{Key, THREADS};
use crate::api::Values;

/// Read once, since the default thread counts follow the CPUs, which can change while the program runs.
pub(super) static DEFAULTS: LazyLock<Settings> = LazyLock::new(Settings::default);

#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    keys: BTreeSet<Key>,
    /// Every field that `keys` does not name has its default.
    values: Settings,
    /// Both sizes were given at once, as `threads`.
    has_threads: bool,
}

impl Default for Patch {
    fn default() -> Self {
        Self { keys: BTreeSet::new(), values: DEFAULTS.clone(), has_threads: false }
    }
}

impl Patch {
    /// The values that `settings` has for `keys`.
    pub fn of(settings: &Settings, keys: impl IntoIterator<Item = Key>) -> Self {
        let mut patch = Self { keys: keys.into_iter().collect(), ..Self::default() };
        for key in &patch.keys {
            key.copy(settings, &mut patch.values);
        }
        patch
    }

    /// What turns `before` into `after`.
    pub fn between(before: &Settings, after: &Settings) -> Self {
        Self::of(after, Key::all().filter(|key| key.differs(before, after)))
    }

    /// The values of those overrides that give one.
    pub(super) fn of_overrides(overrides: &BTreeMap<Key, &Override>) -> Result<Self, Problem> {
        let mut patch = Self::default();
        for (&key, it) in overrides.iter().filter(|(_, it)| !it.value.is_null()) {
            patch.set(key, &it.value)?;
        }
        Ok(patch)
    }

    /// Reads one key's value, in place of any that it has.
    pub fn set(&mut self, key: Key, value: &Value) -> Result<(), Problem> {
        let outcome = key.read(value, &mut self.values).map(|()| _ = self.keys.insert(key));
        outcome.map_err(|problem| Problem { message: format!("{key}: {problem}"), keys: vec![key] })
    }

    /// Reads a value for the name that a user has typed. The error gives that name.
    pub fn set_named(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let keys = Key::meant_by(name)?;
        let is_threads = name == THREADS;
        let given_size = keys.iter().find(|key| Key::SIZES.contains(key) && self.keys.contains(key));
        if let Some(key) = given_size.filter(|_| is_threads != self.has_threads) {
            return Err(format!("{key} cannot be given beside {THREADS}, which sets both sizes"));
        }
        self.has_threads |= is_threads;
        keys.into_iter().try_for_each(|key| self.read(key, value)).map_err(|problem| format!("{name}: {problem}"))
    }

    fn read(&mut self, key: Key, value: &Value) -> Result<(), String> {
        if self.keys.insert(key) { key.read(value, &mut self.values) } else { Err("it is given twice".to_owned()) }
    }

    /// The growth that goes with the way in which this gives `core_threads`, if it does.
    pub fn implied_growth(&self) -> Option<Growth> {
        let growth = if self.has_threads { Growth::ThreadsFirst } else { Growth::QueueFirst };
        self.keys.contains(&Key::CORE_THREADS).then_some(growth)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.keys.iter().copied()
    }

    pub fn apply_to(&self, settings: &mut Settings) {
        for key in self.keys() {
            key.copy(&self.values, settings);
        }
    }

    /// The part of this that `settings` does not agree with.
    pub fn unlike(&self, settings: &Settings) -> Self {
        self.only(|key| key.differs(&self.values, settings))
    }

    pub fn only(&self, wanted: impl Fn(Key) -> bool) -> Self {
        Self::of(&self.values, self.keys().filter(|&key| wanted(key)))
    }

    /// This, with the values of `lower` for the keys that it does not have.
    #[cfg(any(feature = "server", fuzzing))]
    pub fn over(&self, lower: &Self) -> Self {
        let mut values = lower.values.clone();
        self.apply_to(&mut values);
        Self::of(&values, self.keys().chain(lower.keys()))
    }

    pub fn write(&self, key: Key) -> Value {
        key.write(&self.values)
    }

    pub fn to_json(&self) -> Values {
        self.keys().map(|key| (key.to_string(), self.write(key))).collect()
    }
}
