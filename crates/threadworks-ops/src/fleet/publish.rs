//! Each process's own changes, as it adds them to the log that all replicas share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::connection::Turn;
use super::format::encode;
use super::store::{Keys, Put, Shelf, StoreError};
use crate::changes::{Change, Kind};

/// Of each shelf.
pub const KEPT: u64 = 1000;
pub const PUBLISHED: [Shelf; 2] = [Shelf::ProcessLog, Shelf::CodeLog];

/// The records for those of a process's own changes that its fleet is to see.
///
/// Code can change a pool all the time, so only its latest change to each is kept. What a config or a sizer does is
/// the same on every replica, or a matter of one replica's load.
pub fn to_publish(changes: &[Arc<Change>], instance: &str) -> Vec<Put> {
    let (mut records, mut by_code) = (Vec::new(), BTreeMap::new());
    for change in changes.iter().map(Arc::as_ref) {
        match change.kind {
            Kind::Request | Kind::Action(_) => {
                records.push(Put::new(Shelf::ProcessLog, change.id.to_string(), encode(change)))
            }
            Kind::Code => _ = by_code.insert(format!("{instance}:{}", change.pool), change),
            Kind::Automatic | Kind::Fleet | Kind::Built | Kind::Missed(_) => {}
        }
    }
    records.extend(by_code.into_iter().map(|(key, change)| Put::new(Shelf::CodeLog, key, encode(change))));
    records
}

/// Removes the oldest of what the processes have published.
pub fn trim_published(turn: &mut Turn<'_>) -> Result<(), StoreError> {
    for shelf in PUBLISHED {
        let found = turn.read(std::slice::from_ref(&shelf), Keys::All)?;
        let mut ages: Vec<_> = found.records.iter().map(|record| found.now.since(record.written_at)).collect();
        ages.sort();
        if let Some(&age) = ages.get(KEPT as usize) {
            turn.remove_older(&shelf, age)?;
        }
    }
    Ok(())
}
