//! The layer of environment variables, such as `SHOP_POOLS_ORDERS_MAX_THREADS`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::patch::Patch;
use super::table::{Key, THREADS};
use crate::spelling::quoted;

#[derive(Debug, Default)]
pub struct Environment {
    /// What each variable's name starts with, such as `SHOP_POOLS_`.
    start: String,
    /// By the pool's name as a variable spells it.
    pools: BTreeMap<String, Patch>,
    /// The pools that each variable may be for. `A_GROUP_QUEUE_CAPACITY` reads as a key of `A`, and as one of `A_GROUP`.
    readings: BTreeSet<Vec<String>>,
}

impl Environment {
    /// The error names the variable.
    pub fn read(prefix: &str, variables: Vec<(OsString, OsString)>) -> Result<Self, String> {
        let prefix = prefix.trim_end_matches('_');
        if prefix.is_empty() || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(format!("the environment prefix {} must be letters, digits and underscores", quoted(prefix)));
        }
        let mut environment = Self { start: format!("{}_POOLS_", spell(prefix)), ..Self::default() };
        for (name, value) in variables {
            let name = name.to_string_lossy();
            if let Some(rest) = spell(&name).strip_prefix(&environment.start) {
                let outcome = environment.set(rest, &value.to_string_lossy());
                outcome.map_err(|problem| format!("the environment variable {}: {problem}", quoted(&name)))?;
            }
        }
        Ok(environment)
    }

    fn set(&mut self, pool_and_key: &str, value: &str) -> Result<(), String> {
        let split = |key: &'static str| Some((pool_and_key.strip_suffix(&spell(key))?.strip_suffix('_')?, key));
        let mut readings: Vec<_> = Key::all().map(Key::name).filter_map(split).collect();
        readings.sort();
        // Only as a last resort, or `A_MAX_THREADS` would also be for a pool `A_MAX`.
        if readings.is_empty() {
            readings.extend(split(THREADS));
        }
        if readings.is_empty() {
            let keys: Vec<_> = Key::names().map(spell).collect();
            return Err(format!("expected {}, a pool's name, and then one of {}", self.start, keys.join(", ")));
        }
        self.readings.insert(readings.iter().map(|&(pool, _)| pool.to_owned()).collect());
        for (pool, key) in readings {
            self.pools.entry(pool.to_owned()).or_default().set_named(key, &value.into())?;
        }
        Ok(())
    }

    pub fn patch(&self, pool: &str) -> Patch {
        self.pools.get(&spell(pool)).cloned().unwrap_or_default()
    }

    /// Warns of variables that are for none of `pools`, or for two.
    pub fn warnings<'a>(&self, pools: impl Iterator<Item = &'a str>) -> Vec<String> {
        if self.pools.is_empty() {
            return Vec::new();
        }
        let known: Vec<_> = pools.map(spell).collect();
        let warning = |pools: &Vec<String>| {
            let start = &self.start;
            match pools.iter().filter(|pool| known.contains(pool)).collect::<Vec<_>>()[..] {
                [] => Some(format!("the variables {start}{}_* match no registered pool", pools[0])),
                [_] => None,
                [one, .., other] => Some(format!("a variable {start}{other}_* sets both pool {one} and pool {other}")),
            }
        };
        self.readings.iter().filter_map(warning).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// In capitals, with an underscore for all but letters and digits.
fn spell(name: &str) -> String {
    name.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_")
}
