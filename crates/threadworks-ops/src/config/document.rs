//! A config's tables, each value with its line.
//!
//! The text may be a file of secrets that was given by mistake. So a message repeats a key only if it is a known one or
//! a misspelling of one, and a value only if its key is known.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::syntax::{self, TABLES};
use super::{Fault, shape};
use crate::alarm::{AlarmKind, RulePatch, Rules, Scope};
use crate::settings::{Key, Patch, Problem};
use crate::spelling::{MOST_POOLS, check_name, quoted};

#[derive(Debug)]
pub struct PoolTable {
    pub name: String,
    pub patch: Patch,
    line: usize,
    key_lines: BTreeMap<Key, usize>,
}

impl PoolTable {
    /// Places `problem` at the first of its keys that the table has, or else at the table.
    pub fn fault(&self, problem: &Problem) -> Fault {
        let line = problem.keys.iter().find_map(|key| self.key_lines.get(key)).unwrap_or(&self.line);
        Fault::at(*line, about_pool(&self.name, &problem.message))
    }
}

fn about_pool(name: &str, problem: &str) -> String {
    format!("pool {}: {problem}", quoted(name))
}

#[derive(Debug, Default)]
pub struct Document {
    pools: Vec<PoolTable>,
    /// Each pool's place in `pools`.
    places: BTreeMap<String, usize>,
    alarms: Vec<(Scope, AlarmKind, RulePatch)>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        shape::check(text)?;
        let root = DeTable::parse(text).map_err(|error| syntax::explain(text, &error))?;
        if root.get_ref().is_empty() {
            let message = "the file is empty; it needs a [pools.NAME] table, or a bare [pools]";
            return Err(Fault::at(1, message));
        }
        let mut document = Self::default();
        let source = Source { text, newlines: text.match_indices('\n').map(|(offset, _)| offset).collect() };
        for item in items(&source, root.get_ref()) {
            match item.key {
                "pools" => item.children()?.iter().try_for_each(|pool| document.read_pool(pool))?,
                "alarms" => document.read_alarms(&Scope::All, &item)?,
                "job_queues" => item.children()?.iter().try_for_each(|queue| document.read_job_queue(queue))?,
                _ => {
                    let hint = "the file holds [pools.NAME], [alarms.NAME] and [job_queues.NAME] tables";
                    return Err(item.unknown("key", TABLES, hint));
                }
            }
        }
        Ok(document)
    }

    fn read_pool(&mut self, pool: &Item<'_>) -> Result<(), Fault> {
        let items = pool.children()?;
        check_name("pool", pool.key).map_err(|problem| pool.fault(problem))?;
        if self.pools.len() == MOST_POOLS {
            return Err(pool.fault(format!("the file names more than {MOST_POOLS} pools")));
        }
        let (mut patch, mut key_lines) = (Patch::default(), BTreeMap::new());
        for item in items {
            if item.key == "alarms" {
                self.read_alarms(&Scope::Pool(pool.key.to_owned()), &item)?;
                continue;
            }
            let at_item = |problem: String| item.fault(about_pool(pool.key, &problem));
            let Ok(keys) = Key::meant_by(item.key) else {
                let hint = format!("the settings are {}", Key::names().collect::<Vec<_>>().join(", "));
                let names = || Key::names().chain(["alarms"]);
                let fault = item.unknown("key", names(), &hint);
                // Under a bare `[pools]`, the first half of someone's dotted key would pass for a pool's name.
                return Err(if item.resembles(names()) { at_item(fault.message) } else { fault });
            };
            patch.set_named(item.key, &item.value()).map_err(at_item)?;
            key_lines.extend(keys.into_iter().map(|key| (key, item.line())));
        }
        self.places.insert(pool.key.to_owned(), self.pools.len());
        self.pools.push(PoolTable { name: pool.key.to_owned(), patch, line: pool.line(), key_lines });
        Ok(())
    }

    fn read_job_queue(&mut self, queue: &Item<'_>) -> Result<(), Fault> {
        let items = queue.children()?;
        check_name("job queue", queue.key).map_err(|problem| queue.fault(problem))?;
        for item in items {
            if item.key != "alarms" {
                return Err(item.unknown("key", ["alarms"], "a job queue has only alarms"));
            }
            self.read_alarms(&Scope::JobQueue(queue.key.to_owned()), &item)?;
        }
        Ok(())
    }

    fn read_alarms(&mut self, scope: &Scope, alarms: &Item<'_>) -> Result<(), Fault> {
        for alarm in alarms.children()? {
            let Some(kind) = AlarmKind::all().find(|kind| kind.name() == alarm.key) else {
                let names: Vec<_> = AlarmKind::all().map(AlarmKind::name).collect();
                let hint = format!("the alarms are {}", names.join(", "));
                return Err(alarm.unknown("alarm", names, &hint));
            };
            scope.check(kind).map_err(|problem| alarm.fault(problem))?;
            let mut patch = RulePatch::default();
            for item in alarm.children()? {
                let unknown =
                    || item.unknown("key", RulePatch::KEYS, "an alarm has threshold, hold, silence and enabled");
                let outcome = patch.set(kind, item.key, &item.value()).ok_or_else(unknown)?;
                outcome.map_err(|problem| item.fault(format!("alarm {kind}: {}: {problem}", item.key)))?;
            }
            self.alarms.push((scope.clone(), kind, patch));
        }
        Ok(())
    }

    /// In the order of the text.
    pub fn pools(&self) -> &[PoolTable] {
        &self.pools
    }

    pub fn pool(&self, name: &str) -> Option<&PoolTable> {
        self.places.get(name).map(|&place| &self.pools[place])
    }

    /// A fault of this pool, with a line if the pool has a table.
    pub fn fault(&self, pool: &str, problem: &Problem) -> Fault {
        self.pool(pool).map_or_else(|| Fault::new(about_pool(pool, &problem.message)), |table| table.fault(problem))
    }

    /// The rules in force when this document's alarms go over `lower`.
    pub fn rules_over(&self, lower: &Rules) -> Rules {
        let mut rules = lower.clone();
        for (scope, kind, patch) in &self.alarms {
            rules.set(scope, *kind, *patch);
        }
        rules
    }
}

struct Source<'a> {
    text: &'a str,
    newlines: Vec<usize>,
}

/// A key and its value, somewhere in `source`.
struct Item<'a> {
    source: &'a Source<'a>,
    key: &'a str,
    offset: usize,
    value: &'a Spanned<DeValue<'a>>,
}

/// In the order of the file, so that the first fault in it is the one reported.
fn items<'a>(source: &'a Source<'a>, table: &'a DeTable<'a>) -> Vec<Item<'a>> {
    let mut items: Vec<_> =
        table.iter().map(|(key, value)| Item { source, key: key.get_ref(), offset: key.span().start, value }).collect();
    items.sort_by_key(|item| item.offset);
    items
}

impl Item<'_> {
    fn line(&self) -> usize {
        1 + self.source.newlines.partition_point(|&newline| newline < self.offset)
    }

    fn fault(&self, message: String) -> Fault {
        Fault::at(self.line(), message)
    }

    fn resembles(&self, names: impl IntoIterator<Item = &'static str>) -> bool {
        let key = self.key.to_lowercase();
        // The lengths are compared first, since a key can be a megabyte long.
        let is_near = |name: &str| key.len() <= 2 * name.len() && strsim::osa_distance(&key, name) <= name.len() / 3;
        names.into_iter().any(is_near)
    }

    /// The fault of a key that is none of `names`.
    fn unknown(&self, what: &str, names: impl IntoIterator<Item = &'static str>, hint: &str) -> Fault {
        let key = if self.resembles(names) { format!(" {}", quoted(self.key)) } else { String::new() };
        self.fault(format!("unknown {what}{key}; {hint}"))
    }

    fn children(&self) -> Result<Vec<Item<'_>>, Fault> {
        match self.value.get_ref() {
            DeValue::Table(table) => Ok(items(self.source, table)),
            _ => Err(self.fault("this must be a table, such as [pools.NAME] or [alarms.NAME]".to_owned())),
        }
    }

    /// What JSON cannot hold, such as `inf`, is passed on as the text it was written with.
    fn value(&self) -> Value {
        let value = Value::deserialize(ValueDeserializer::from(self.value.clone()));
        value.ok().filter(|value| !value.is_null()).unwrap_or_else(|| self.source.text.get(self.value.span()).into())
    }
}
