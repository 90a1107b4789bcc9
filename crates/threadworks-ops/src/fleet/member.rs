//! This process as a replica: it follows the layer, and shows itself to the others.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use threadworks::PoolHandle;

use super::connection::{Connection, Turn};
use super::format::{Buckets, FleetLayer, Handler, PoolSnapshot, PoolTimings, Profile, Snapshot, Timings};
use super::layer_copy::LayerCopy;
use super::store::StoreError;
use crate::api::Worker;
use crate::describe::{activity, running_workers};
use crate::entry::Entry;
use crate::identity::Process;
use crate::status::Status;
use crate::store_health::StoreHealth;

/// A replica shares this many tasks of each pool, of those that have run for this long.
const MOST_LONG_TASKS: usize = 3;
const LONG: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Member {
    pub status: Arc<Status>,
    pub process: Process,
    pub health: Arc<StoreHealth>,
    pub connection: Connection,
    pub layer: LayerCopy,
    #[cfg(feature = "server")]
    pub last_roster: super::roster::LastRoster,
    /// The layer that the pools have.
    followed: Mutex<Arc<FleetLayer>>,
}

impl Member {
    pub fn new(status: &Arc<Status>, health: Arc<StoreHealth>, connection: Connection) -> Self {
        let (status, process) = (Arc::clone(status), status.identity.process());
        Self {
            status,
            process,
            health,
            connection,
            layer: LayerCopy::default(),
            #[cfg(feature = "server")]
            last_roster: Default::default(),
            followed: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.process.instance
    }

    pub fn refresh(&self, turn: &mut Turn<'_>) -> Result<(), StoreError> {
        self.layer.refresh(turn, &self.process)
    }

    /// Applies the layer, if it is new.
    pub fn follow(&self) {
        let mut followed = self.followed.lock();
        if let Some(layer) = self.layer.get().filter(|layer| !Arc::ptr_eq(layer, &followed)) {
            self.status.reconciler.follow_fleet(&layer.in_force);
            *followed = layer;
        }
    }

    pub fn last_change(&self) -> u64 {
        self.followed.lock().last_change
    }

    pub fn snapshot(&self) -> Snapshot {
        let pool = |entry: Arc<Entry>| (entry.pool.name().to_owned(), self.pool_snapshot(&entry));
        Snapshot {
            run: self.process.run,
            console_url: self.status.identity.console_link(None),
            // Read first, so that the pools are at least as far as the snapshot says.
            last_change: self.last_change(),
            last_own_change: self.status.log.last_id(),
            warnings: self.status.warnings(),
            pools: self.status.registry.pools().into_iter().map(pool).collect(),
        }
    }

    fn pool_snapshot(&self, entry: &Entry) -> PoolSnapshot {
        let tuning = entry.tuning();
        let handler = if tuning.limits.has_handler { Handler::Present } else { Handler::Missing };
        let setup = Arc::new(self.status.setup(entry));
        let (layers, by_hand) = (tuning.layers.write(), tuning.by_hand().to_vec());
        let profile = Arc::new(Profile { setup, layers, by_hand, handler, uptake: tuning.uptake() });
        let recent_waits = Buckets::of(entry.history.lock().recent_waits());
        PoolSnapshot { profile, activity: activity(entry), recent_waits, long_tasks: long_tasks(&entry.pool) }
    }

    pub fn timings(&self) -> Timings {
        let of_pool = |entry: Arc<Entry>| {
            let history = entry.history.lock();
            let (wait, run) = (Buckets::of(&history.timings().wait), Buckets::of(&history.timings().run));
            (entry.pool.name().to_owned(), PoolTimings { wait, run })
        };
        Timings { pools: self.status.registry.pools().into_iter().map(of_pool).collect() }
    }
}

/// What a replica shows the others of the tasks that may be stuck.
fn long_tasks(pool: &PoolHandle) -> Vec<Worker> {
    let longest = running_workers(pool).into_iter().take(MOST_LONG_TASKS);
    longest.filter(|worker| worker.running_for >= Some(LONG)).map(Worker::of).collect()
}
