//! A config's tables, each value with its line.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::{Fault, shape, syntax};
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
                key => {
                    let tables = "[pools.NAME], [alarms.NAME] and [job_queues.NAME]";
                    return Err(item.fault(format!("unknown key {}; the file holds {tables} tables", quoted(key))));
                }
            }
        }
        Ok(document)
    }

    fn read_pool(&mut self, pool: &Item<'_>) -> Result<(), Fault> {
        check_name("pool", pool.key).map_err(|problem| pool.fault(problem))?;
        if self.pools.len() == MOST_POOLS {
            return Err(pool.fault(format!("the file names more than {MOST_POOLS} pools")));
        }
        let (mut patch, mut key_lines) = (Patch::default(), BTreeMap::new());
        for item in pool.children()? {
            if item.key == "alarms" {
                self.read_alarms(&Scope::Pool(pool.key.to_owned()), &item)?;
                continue;
            }
            let at_item = |problem: String| item.fault(about_pool(pool.key, &problem));
            patch.set_named(item.key, &item.value()).map_err(at_item)?;
            key_lines.extend(Key::meant_by(item.key).map_err(at_item)?.into_iter().map(|key| (key, item.line())));
        }
        self.places.insert(pool.key.to_owned(), self.pools.len());
        self.pools.push(PoolTable { name: pool.key.to_owned(), patch, line: pool.line(), key_lines });
        Ok(())
    }

    fn read_job_queue(&mut self, queue: &Item<'_>) -> Result<(), Fault> {
        check_name("job queue", queue.key).map_err(|problem| queue.fault(problem))?;
        for item in queue.children()? {
            if item.key != "alarms" {
                return Err(item.fault(format!("unknown key {}; a job queue has only alarms", quoted(item.key))));
            }
            self.read_alarms(&Scope::JobQueue(queue.key.to_owned()), &item)?;
        }
        Ok(())
    }

    fn read_alarms(&mut self, scope: &Scope, alarms: &Item<'_>) -> Result<(), Fault> {
        for alarm in alarms.children()? {
            let kind = AlarmKind::named(alarm.key).map_err(|problem| alarm.fault(problem))?;
            scope.check(kind).map_err(|problem| alarm.fault(problem))?;
            let mut patch = RulePatch::default();
            for item in alarm.children()? {
                let set = patch.set(kind, item.key, &item.value());
                set.map_err(|problem| item.fault(format!("alarm {kind}: {problem}")))?;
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

    fn children(&self) -> Result<Vec<Item<'_>>, Fault> {
        match self.value.get_ref() {
            DeValue::Table(table) => Ok(items(self.source, table)),
            other => Err(self.fault(format!(
                "{} must be a table such as [pools.NAME] or [alarms.NAME], not this {}",
                quoted(self.key),
                other.type_str()
            ))),
        }
    }

    /// What JSON cannot hold, such as `inf`, is passed on as the text it was written with.
    fn value(&self) -> Value {
        let value = Value::deserialize(ValueDeserializer::from(self.value.clone()));
        value.ok().filter(|value| !value.is_null()).unwrap_or_else(|| self.source.text.get(self.value.span()).into())
    }
}
