//! Applying a file to all of its pools or to none.

use std::collections::BTreeMap;

use threadworks::{PoolHandle, Settings, ThreadPool};

use super::Fault;
use super::document::{Document, PoolTable};
use crate::hub::Hub;
use crate::patch::Patch;

const AUTHOR: &str = "file";

/// What the file has done so far.
#[derive(Debug, Default)]
pub(super) struct Applied {
    /// Each pool's table as last applied. A table that still reads the same is not applied again, so editing one pool
    /// does not undo what the API or code did to another.
    tables: BTreeMap<String, Patch>,
    built: Vec<ThreadPool>,
}

impl Applied {
    pub fn apply(&mut self, hub: &Hub, document: &Document, reason: &str) -> Result<(), Fault> {
        let _editing = hub.editing.lock();
        let (mut edits, mut built) = (Vec::new(), Vec::new());
        for table in document.pools.iter().filter(|table| self.tables.get(&table.name) != Some(&table.patch)) {
            if let Some(entry) = hub.registry.pool(&table.name) {
                let mut settings = entry.pool.settings();
                table.patch.apply_to(&mut settings);
                settings.validate().map_err(|error| table.fault(&error))?;
                edits.push((table, entry.pool.clone()));
            } else {
                built.push(table.patch.build(&table.name).map_err(|error| table.fault(&error))?);
            }
        }

        let handles: Vec<_> = built.iter().map(|pool| pool.handle()).collect();
        hub.registry.add_pools(&handles).map_err(|message| Fault { line: None, message })?;
        if let Err(fault) = reconfigure_all(edits, reason) {
            for pool in &handles {
                hub.registry.remove_pool(pool.name());
            }
            return Err(fault);
        }

        document.set_alarms(&mut hub.rules.write());
        self.tables.extend(document.pools.iter().map(|table| (table.name.clone(), table.patch.clone())));
        self.built.append(&mut built);
        for pool in &handles {
            tracing::info!(pool = ?pool.name(), "built a pool from the config file");
            hub.log_warnings(pool);
        }
        Ok(())
    }
}

/// Every edit has been validated, so a pool refuses one only if it lacks a custom handler or if code has changed it
/// this very moment. Edits that need a handler go first, and those made before a refusal are undone.
fn reconfigure_all(mut edits: Vec<(&PoolTable, PoolHandle)>, reason: &str) -> Result<(), Fault> {
    edits.sort_by_key(|(table, _)| !table.patch.needs_handler());
    let mut done: Vec<(PoolHandle, Settings)> = Vec::new();
    for (table, pool) in edits {
        let before = pool.settings();
        if let Err(error) = pool.reconfigure_as(AUTHOR, reason, |settings| table.patch.apply_to(settings)) {
            for (pool, before) in done {
                // The pool has held these settings before, so it accepts them.
                let _ = pool.reconfigure_as(AUTHOR, "undone, as the rest of the file failed", |now| *now = before);
            }
            return Err(table.fault(&error));
        }
        done.push((pool, before));
    }
    Ok(())
}
