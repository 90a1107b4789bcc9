//! This replica's copy of the fleet's layer.
//!
//! It changes only during a turn at the store, so it never goes back to what an older read has found.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::connection::Turn;
use super::format::{FleetLayer, decode_change, encode};
use super::store::{Keys, Put, Shelf, StoreError, Written};
use crate::changes::Change;
use crate::identity::Process;
use crate::stamp::Stamp;

/// A small record that changes with the layer. It is what replicas poll, and what guards the layer's replacement.
const STAMP: &str = "stamp";
const LAYER: &str = "layer";

#[derive(Debug, Default)]
pub struct LayerCopy(RwLock<Known>);

#[derive(Clone, Debug, Default)]
struct Known {
    layer: Option<Arc<FleetLayer>>,
    /// The store's stamp when it held `layer`.
    stamp: Option<Vec<u8>>,
    /// Why the layer that is in the store now cannot be read.
    fault: Option<String>,
}

impl LayerCopy {
    /// The last layer that could be read.
    pub fn get(&self) -> Option<Arc<FleetLayer>> {
        self.0.read().layer.clone()
    }

    /// As a sentence.
    pub fn fault(&self) -> Option<String> {
        let sentence = |fault| format!("the fleet's settings cannot be read, so the pools keep theirs: {fault}");
        self.0.read().fault.as_ref().map(sentence)
    }

    /// Takes in what the store holds. If that has lost changes, as a Redis without persistence does, it puts them back.
    pub fn refresh(&self, turn: &mut Turn<'_>, own: &Process) -> Result<(), StoreError> {
        let Known { layer: earlier, stamp, fault } = self.0.read().clone();
        if earlier.is_some() && fault.is_none() && turn.read_one(Shelf::Layer, STAMP)?.value(STAMP) == stamp.as_deref()
        {
            return Ok(());
        }
        let (earlier, found) = (earlier.unwrap_or_default(), turn.read(&[Shelf::Layer], Keys::Only(&[STAMP, LAYER]))?);
        let mut layer = match found.value(LAYER).map(FleetLayer::decode).transpose() {
            Ok(layer) => layer.unwrap_or_default(),
            Err(fault) => {
                self.0.write().fault = Some(fault);
                return Ok(());
            }
        };
        add_changes(turn, &mut layer, &earlier)?;
        let stamp = found.value(STAMP);
        if !layer.restore(&earlier, own, found.now) {
            *self.0.write() = Known { layer: Some(Arc::new(layer)), stamp: stamp.map(Vec::from), fault: None };
        } else if self.write(turn, stamp, layer)? == Written::All {
            tracing::warn!("the fleet's store had lost changes, and this replica has put back those in force");
        }
        Ok(())
    }

    /// Stores `next`, unless the store has moved on since [`refresh`](Self::refresh).
    #[cfg(feature = "server")]
    pub fn advance(&self, turn: &mut Turn<'_>, next: FleetLayer) -> Result<Written, StoreError> {
        let seen = self.0.read().stamp.clone();
        self.write(turn, seen.as_deref(), next)
    }

    fn write(&self, turn: &mut Turn<'_>, seen: Option<&[u8]>, mut layer: FleetLayer) -> Result<Written, StoreError> {
        let stamp = Stamp::random().to_string().into_bytes();
        let mut records =
            vec![Put::new(Shelf::Layer, STAMP, stamp.clone()), Put::new(Shelf::Layer, LAYER, encode(&layer))];
        for id in std::mem::take(&mut layer.unlogged) {
            let change = layer.in_force.changes.get(&id);
            records.extend(change.map(|change| Put::new(Shelf::Log, id.to_string(), encode(&**change))));
        }
        let written = turn.replace(seen, &records)?;
        if written == Written::All {
            *self.0.write() = Known { layer: Some(Arc::new(layer)), stamp: Some(stamp), fault: None };
        }
        Ok(written)
    }
}

/// Gives a layer the log's entries for its overrides, so that this replica can put them back if the store loses them.
fn add_changes(turn: &mut Turn<'_>, layer: &mut FleetLayer, earlier: &FleetLayer) -> Result<(), StoreError> {
    let mut wanted: BTreeMap<_, _> = layer.overrides().map(|it| (it.change, it.at)).collect();
    let changes = &mut Arc::make_mut(&mut layer.in_force).changes;
    let known = earlier.in_force.changes.iter().filter(|(id, change)| wanted.get(id) == Some(&change.at));
    changes.extend(known.map(|(&id, change)| (id, Arc::clone(change))));
    wanted.retain(|id, _| !changes.contains_key(id));
    changes.extend(read_log(turn, wanted.into_keys())?);
    Ok(())
}

/// Those of the changes that the store's log has, and that can be read.
pub fn read_log(
    turn: &mut Turn<'_>,
    ids: impl IntoIterator<Item = u64>,
) -> Result<BTreeMap<u64, Arc<Change>>, StoreError> {
    let keys: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    if keys.is_empty() {
        return Ok(BTreeMap::new());
    }
    let found = turn.read(&[Shelf::Log], Keys::Only(&keys.iter().map(String::as_str).collect::<Vec<_>>()))?;
    let changes = found.records.iter().filter_map(|record| decode_change(&record.value).ok());
    Ok(changes.map(|change| (change.id, Arc::new(change))).collect())
}
