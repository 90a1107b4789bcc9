//! The file's tables, each value with its line.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use threadworks::ConfigError;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::Fault;
use super::text::line_of;
use crate::alarm::{AlarmKind, RulePatch, Rules};
use crate::patch::Patch;
use crate::registry::{MOST_POOLS, check_name};
use crate::spelling::quoted;

#[derive(Debug)]
pub(super) struct PoolTable {
    pub name: String,
    pub patch: Patch,
    pub line: usize,
    pub key_lines: BTreeMap<String, usize>,
}

impl PoolTable {
    pub fn fault(&self, error: &ConfigError) -> Fault {
        let line = self.key_lines.get(error.field()).unwrap_or(&self.line);
        Fault::at(*line, format!("pool {}: {error}", quoted(&self.name)))
    }
}

#[derive(Debug, Default)]
pub(super) struct Document {
    pub pools: Vec<PoolTable>,
    alarms: Vec<(Option<String>, AlarmKind, RulePatch)>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let root = DeTable::parse(text).map_err(|error| syntax_fault(text, &error))?;
        if root.get_ref().is_empty() {
            let message = "the file is empty; it needs a [pools.NAME] table, or a bare [pools]";
            return Err(Fault::at(1, message));
        }
        let mut document = Self::default();
        let source = Source { text, newlines: text.match_indices('\n').map(|(offset, _)| offset).collect() };
        for item in items(&source, root.get_ref()) {
            match item.key {
                "pools" => item.children()?.iter().try_for_each(|pool| document.read_pool(pool))?,
                "alarms" => document.read_alarms(None, &item)?,
                key => {
                    let tables = "[pools.NAME] and [alarms.NAME]";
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
                self.read_alarms(Some(pool.key), &item)?;
                continue;
            }
            let set = patch.set(item.key, &item.value());
            set.map_err(|problem| item.fault(format!("pool {}: {problem}", quoted(pool.key))))?;
            key_lines.insert(item.key.to_owned(), item.line());
        }
        self.pools.push(PoolTable { name: pool.key.to_owned(), patch, line: pool.line(), key_lines });
        Ok(())
    }

    fn read_alarms(&mut self, pool: Option<&str>, alarms: &Item<'_>) -> Result<(), Fault> {
        for alarm in alarms.children()? {
            let kind = AlarmKind::named(alarm.key).map_err(|problem| alarm.fault(problem))?;
            let mut patch = RulePatch::default();
            for item in alarm.children()? {
                let set = patch.set(kind, item.key, &item.value());
                set.map_err(|problem| item.fault(format!("alarm {kind}: {problem}")))?;
            }
            self.alarms.push((pool.map(str::to_owned), kind, patch));
        }
        Ok(())
    }

    pub fn set_alarms(&self, rules: &mut Rules) {
        for (pool, kind, patch) in &self.alarms {
            rules.set(pool.as_deref(), *kind, *patch);
        }
    }
}

fn syntax_fault(text: &str, error: &toml::de::Error) -> Fault {
    let line = error.span().map(|span| line_of(text, span.start));
    let source = line.and_then(|line| text.lines().nth(line - 1)).map(str::trim).filter(|source| !source.is_empty());
    let place = source.map(|source| format!(" in {}", quoted(source))).unwrap_or_default();
    Fault { line, message: format!("{}{place}", error.message()) }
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
