//! All replicas, from their snapshots.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use threadworks::operators::Limits;

use super::format::{Decoder, FORGOTTEN_AFTER, Handler, MOST_REPLICAS, PoolSnapshot, Profile, Snapshot};
use super::store::{Found, Record};
use crate::changes::Holder;
use crate::identity::Process;
use crate::settings::{Layers, Override, Tuning};
use crate::spelling::{check_name, read_count};
use crate::time::Timestamp;

/// A replica writes a snapshot each second. It is stale after this long without one.
const STALE_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Replica {
    pub process: Process,
    pub seen_at: Timestamp,
    /// Empty if there is a `fault`.
    pub snapshot: Snapshot,
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    /// The time by which replicas are judged.
    pub now: Timestamp,
    /// In order of name.
    pub replicas: Vec<Arc<Replica>>,
    /// How many there are past the limit.
    pub left_out: usize,
}

impl Replica {
    fn new(instance: String, seen_at: Timestamp, snapshot: Snapshot, fault: Option<String>) -> Arc<Self> {
        Arc::new(Self { process: Process { instance, run: snapshot.run }, seen_at, snapshot, fault })
    }

    pub fn name(&self) -> &str {
        &self.process.instance
    }

    /// Its pool, as that will be once it has caught up with the fleet's `overrides`.
    pub fn holder(&self, pool: &str, overrides: &[Override], now: Timestamp) -> Option<Holder> {
        let PoolSnapshot { profile, activity, .. } = self.snapshot.pools.get(pool)?;
        let Profile { setup, layers, by_hand, handler, .. } = &**profile;
        let ceiling = |key| setup.ceilings.get(key).and_then(|it| read_count(it.as_ref()?).ok()).unwrap_or(usize::MAX);
        let mut limits = Limits { has_handler: *handler == Handler::Present, ..Limits::default() };
        (limits.ceilings.max_threads, limits.ceilings.queue_capacity) =
            (ceiling("max_threads"), ceiling("queue_capacity"));
        let mut tuning = Tuning::new(self.process.clone(), limits, Layers::read(layers)).ok()?;
        tuning.add_by_hand(by_hand.clone());
        let seen = overrides.iter().filter(|it| it.change <= self.snapshot.last_change);
        tuning.seen = seen.map(|it| it.at).max().unwrap_or_default();
        tuning.follow(overrides, now, |_| false);
        Some(Holder { tuning, setup: Arc::clone(setup), counts: activity.stats.clone() })
    }
}

impl Roster {
    /// Past the limit, it keeps the replicas that were seen last.
    pub fn decode(Found { now, mut records }: Found) -> Self {
        records.retain(|it| now.since(it.written_at) < FORGOTTEN_AFTER && check_name("replica", &it.key).is_ok());
        records.sort_by_key(|record| Reverse(record.written_at));
        let left_out = records.len().saturating_sub(MOST_REPLICAS);
        let mut decoder = Decoder::default();
        let replica = |Record { key, written_at, value, .. }| {
            let (snapshot, fault) = match decoder.decode(&value) {
                Ok(snapshot) => (snapshot, None),
                Err(fault) => (Snapshot::default(), Some(format!("its snapshot cannot be read: {fault}"))),
            };
            Replica::new(key, written_at, snapshot, fault)
        };
        let mut replicas: Vec<_> = records.into_iter().take(MOST_REPLICAS).map(replica).collect();
        replicas.sort_by(|one, other| one.name().cmp(other.name()));
        Self { now, replicas, left_out }
    }

    /// The same replicas at a later time, with this one as it is then.
    pub fn with_own(&self, name: &str, snapshot: Snapshot, now: Timestamp) -> Self {
        let mut roster = Self { now, ..self.clone() };
        roster.replicas.retain(|replica| replica.name() != name && now.since(replica.seen_at) < FORGOTTEN_AFTER);
        let place = roster.replicas.partition_point(|replica| replica.name() < name);
        roster.replicas.insert(place, Replica::new(name.to_owned(), now, snapshot, None));
        roster
    }

    pub fn replica(&self, name: &str) -> Option<&Replica> {
        self.replicas.binary_search_by(|replica| replica.name().cmp(name)).ok().map(|place| &*self.replicas[place])
    }

    pub fn is_stale(&self, replica: &Replica) -> bool {
        self.now.since(replica.seen_at) >= STALE_AFTER
    }

    pub fn live(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().map(Arc::as_ref).filter(|replica| !self.is_stale(replica))
    }

    /// The live replicas that have this pool.
    pub fn holders(&self, pool: &str) -> impl Iterator<Item = (&Replica, &PoolSnapshot)> {
        self.live().filter_map(move |replica| Some((replica, replica.snapshot.pools.get(pool)?)))
    }
}

/// The last roster that was read, and when.
#[derive(Debug, Default)]
pub struct LastRoster(Mutex<Option<(Arc<Roster>, Instant)>>);

impl LastRoster {
    pub fn within(&self, age: Duration) -> Option<Arc<Roster>> {
        self.0.lock().as_ref().filter(|(_, read)| read.elapsed() < age).map(|(roster, _)| Arc::clone(roster))
    }

    pub fn replace(&self, roster: Roster) -> Arc<Roster> {
        let roster = Arc::new(roster);
        let _earlier = self.0.lock().replace((Arc::clone(&roster), Instant::now()));
        roster
    }

    /// Frees its memory, if nobody has asked for it lately.
    pub fn drop_if_old(&self) {
        let _old = self.0.lock().take_if(|(_, read)| read.elapsed() >= FORGOTTEN_AFTER);
    }
}
