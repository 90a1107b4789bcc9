//! The log that all replicas share: the changes made through the store, and what each process has published of its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::connection::{Connection, Turn};
use super::format::{FleetLayer, decode};
use super::layer_copy::read_log;
use super::publish::{KEPT, PUBLISHED};
use super::roster::Roster;
use super::store::{Keys, Shelf, StoreError};
use crate::api::{LogEntry, State};
use crate::changes::{Change, Kind};
use crate::settings::{Scope, Uptake, unhidden};

/// So many changes are read in one turn at the store.
const BATCH: usize = 100;

/// The newest first.
fn published(turn: &mut Turn<'_>) -> Result<impl Iterator<Item = Arc<Change>> + use<>, StoreError> {
    let mut records = turn.read(&PUBLISHED, Keys::All)?.records;
    records.sort_by_key(|record| Reverse(record.written_at));
    Ok(records.into_iter().filter_map(|record| decode(&record.value).ok().map(Arc::new)))
}

fn of_the_fleet(turn: &mut Turn<'_>, layer: &FleetLayer, ids: &[u64]) -> Result<Vec<Arc<Change>>, StoreError> {
    let in_force = &layer.in_force.changes;
    let logged = read_log(turn, ids.iter().copied().filter(|id| !in_force.contains_key(id)))?;
    Ok(ids.iter().filter_map(|id| in_force.get(id).or(logged.get(id)).cloned()).collect())
}

pub fn find(turn: &mut Turn<'_>, layer: &FleetLayer, id: u64) -> Result<Option<Arc<Change>>, StoreError> {
    if id <= layer.last_change {
        return Ok(of_the_fleet(turn, layer, &[id])?.pop());
    }
    Ok(published(turn)?.find(|change| change.id == id))
}

/// At least the newest `most` entries, oldest first.
pub fn read(
    connection: &Connection,
    most: usize,
    layer: &FleetLayer,
    roster: &Roster,
) -> Result<Vec<LogEntry>, StoreError> {
    let oldest_kept = layer.last_change.saturating_sub(KEPT) + 1;
    let older_in_force = layer.in_force.changes.range(..oldest_kept).map(|(&id, _)| id);
    let ids: Vec<_> = older_in_force.chain(oldest_kept..=layer.last_change).collect();
    let published = published(&mut connection.turn()?)?;
    let mut changes: Vec<_> = published.take(most).collect();
    for ids in ids[ids.len().saturating_sub(most)..].chunks(BATCH) {
        changes.extend(of_the_fleet(&mut connection.turn()?, layer, ids)?);
    }
    changes.sort_by_key(|change| (change.at, change.id));
    let mut entries = Vec::new();
    for changes in changes.chunks(BATCH) {
        let receipts = receipts(connection, changes)?;
        entries.extend(changes.iter().zip(&receipts).map(|(change, receipts)| entry(change, receipts, layer, roster)));
    }
    Ok(entries)
}

/// For each change, what version 1 of the store has recorded of each replica.
fn receipts(connection: &Connection, changes: &[Arc<Change>]) -> Result<Vec<BTreeMap<String, Uptake>>, StoreError> {
    let mut receipts = vec![BTreeMap::new(); changes.len()];
    if changes.iter().any(|change| change.has_receipts) {
        let shelves: Vec<_> = changes.iter().map(|change| Shelf::Receipts(change.stamp)).collect();
        for record in connection.turn()?.read(&shelves, Keys::All)?.records {
            receipts[record.shelf].extend(decode(&record.value).map(|uptake| (record.key, uptake)));
        }
    }
    Ok(receipts)
}

/// One change as the API gives it, with what the snapshots of the live replicas say of it.
pub fn entry(change: &Change, receipts: &BTreeMap<String, Uptake>, layer: &FleetLayer, roster: &Roster) -> LogEntry {
    let mut uptake: BTreeMap<_, _> = receipts.iter().map(|(name, uptake)| (name.as_str(), uptake)).collect();
    let mut pending = Vec::new();
    for (replica, pool) in roster.holders(&change.pool).filter(|(replica, _)| change.scope.includes(&replica.process)) {
        let (name, snapshot) = (&replica.process.instance, &replica.snapshot);
        let last_seen = if change.id <= layer.last_change { snapshot.last_change } else { snapshot.last_own_change };
        if let Some(said) = pool.profile.uptake.get(&change.id) {
            uptake.insert(name, said);
        } else if last_seen < change.id && matches!(change.kind, Kind::Request) && !receipts.contains_key(name) {
            pending.push(name.clone());
        }
    }
    let is_in_layer = || unhidden(layer.in_force.of(&change.pool)).any(|it| it.change == change.id);
    let state = match &change.scope {
        Scope::Process(process) => match roster.replica(&process.instance).filter(|it| it.process == *process) {
            Some(own) => {
                let has_it =
                    own.snapshot.pools.get(&change.pool).is_some_and(|it| it.profile.uptake.contains_key(&change.id));
                if has_it || !pending.is_empty() { State::InForce } else { State::Replaced }
            }
            None => State::Ended,
        },
        Scope::All | Scope::Instances(_) if layer.in_force.changes.contains_key(&change.id) && is_in_layer() => {
            State::InForce
        }
        _ => State::Replaced,
    };
    let mut entry = change.entry(state, uptake, roster.now);
    entry.standing.pending = pending;
    entry
}

/// Removes what has been pushed out of the log by the change from the layer `before` to the one `after`.
pub fn trim(turn: &mut Turn<'_>, before: &FleetLayer, after: &FleetLayer) -> Result<(), StoreError> {
    let Some(newest) = after.last_change.checked_sub(KEPT) else { return Ok(()) };
    let old = before.in_force.changes.range(..newest).map(|(&id, _)| id).chain([newest]);
    for (id, change) in read_log(turn, old.filter(|id| !after.in_force.changes.contains_key(id)))? {
        turn.remove(&Shelf::Receipts(change.stamp), Keys::All)?;
        turn.remove(&Shelf::Log, Keys::Only(&[&id.to_string()]))?;
    }
    Ok(())
}
