//! The answer of `GET /api/fleet`: every replica, and each pool summed over the live ones.
//!
//! Its cost grows with the number of pools in the whole fleet. To go far beyond 10,000, page `instances` and have one
//! replica keep the sums in the store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::format::{Buckets, MOST_REPLICAS, PoolSnapshot, Profile};
use super::roster::{Replica, Roster};
use crate::api::{self, Counts, Differing, LongTask, Quantiles, Recent, Refused, Setup, Sum, Values};
use crate::changes::commonest;
use crate::settings::Uptake;

/// One pool of one live replica, with that replica's name.
type Held<'a> = (&'a str, &'a PoolSnapshot);

/// The replicas that have the very same profile for a pool. There are usually few such sets, so they are compared.
type Alike<'a> = (&'a Profile, Vec<&'a str>);

/// Only the pools that `pool` and `instance` name are given in full.
pub fn replicas(roster: &Roster, sums: &[Sum], pool: Option<&str>, instance: Option<&str>) -> Vec<api::Replica> {
    let differing: BTreeSet<_> = sums.iter().flat_map(|sum| &sum.differing).map(|odd| odd.instance.as_str()).collect();
    let view = |replica: &Arc<Replica>| {
        let Replica { seen_at, snapshot, fault, .. } = &**replica;
        let (mut pools, mut long_tasks) = (Vec::new(), Vec::new());
        let is_in_focus =
            |name: &str| pool.is_none_or(|it| it == name) && instance.is_none_or(|it| it == replica.name());
        for (name, it) in snapshot.pools.iter().filter(|(name, _)| is_in_focus(name)) {
            pools.push(api::Pool {
                name: name.clone(),
                setup: Arc::clone(&it.profile.setup),
                activity: it.activity.clone(),
            });
            long_tasks
                .extend(it.long_tasks.iter().map(|worker| LongTask { pool: name.clone(), worker: worker.clone() }));
        }
        api::Replica {
            name: replica.name().to_owned(),
            seen_at: seen_at.to_string(),
            silent_seconds: roster.now.since(*seen_at).as_secs_f64(),
            stale: roster.is_stale(replica),
            differs: differing.contains(replica.name()),
            console_url: snapshot.console_url.clone(),
            last_change: snapshot.last_change,
            warnings: snapshot.warnings.clone(),
            error: fault.clone(),
            pools,
            long_tasks,
        }
    };
    roster.replicas.iter().map(view).collect()
}

pub fn sums(roster: &Roster) -> Vec<Sum> {
    let mut holders = BTreeMap::<&str, Vec<_>>::new();
    for replica in roster.live() {
        for (name, pool) in &replica.snapshot.pools {
            holders.entry(name).or_default().push((replica.name(), pool));
        }
    }
    holders.into_iter().map(|(name, holders)| sum(name, &holders)).collect()
}

fn sum(name: &str, holders: &[Held<'_>]) -> Sum {
    let (mut stats, mut alarms, mut refused) = (Counts::default(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let (mut sets, mut places) = (Vec::<Alike<'_>>::new(), BTreeMap::new());
    for &(instance, pool) in holders {
        stats.add(&pool.activity.stats);
        for alarm in &pool.activity.alarms {
            alarms.entry(alarm.clone()).or_default().push(instance.to_owned());
        }
        for (&change, uptake) in &pool.profile.uptake {
            if let Uptake::Refused { cause } = uptake {
                refused.push(Refused { instance: instance.to_owned(), change, cause: cause.clone() });
            }
        }
        let place = *places.entry(Arc::as_ptr(&pool.profile)).or_insert_with(|| {
            sets.push((&pool.profile, Vec::new()));
            sets.len() - 1
        });
        sets[place].1.push(instance);
    }
    Sum {
        name: name.to_owned(),
        instance_count: holders.len(),
        settings: usual_settings(&sets, |setup, key| setup.settings.get(key)),
        differing: differing(&sets),
        refused,
        stats,
        recent: recent(holders),
        alarms,
        warnings: sets.iter().flat_map(|(profile, _)| profile.setup.warnings.iter().cloned()).collect(),
    }
}

/// Where replicas are evenly split, a value that was set by hand loses.
fn usual_settings<'a>(sets: &[Alike<'a>], value: fn(&'a Setup, &str) -> Option<&'a Value>) -> Values {
    let mut votes = BTreeMap::<_, Vec<_>>::new();
    for (Profile { setup, .. }, instances) in sets {
        for key in setup.settings.keys() {
            let is_by_hand = setup.provenance.get(key).is_some_and(|provenance| provenance.by_hand);
            let weight = (2 * MOST_REPLICAS - usize::from(is_by_hand)) * instances.len();
            votes.entry(key).or_default().extend(value(setup, key).map(|value| (value, weight)));
        }
    }
    votes.into_iter().filter_map(|(key, votes)| Some((key.clone(), commonest(votes)?.clone()))).collect()
}

/// Each replica's sizer follows its own load, so a setting that it has moved counts with the value of the layers.
fn intended<'a>(setup: &'a Setup, key: &str) -> Option<&'a Value> {
    setup.provenance.get(key).filter(|it| it.by_sizer).map(|it| &it.value).or(setup.settings.get(key))
}

fn differing(sets: &[Alike<'_>]) -> Vec<Differing> {
    let (usual, mut differing) = (usual_settings(sets, intended), Vec::new());
    for (Profile { setup, .. }, instances) in sets {
        let own = setup.settings.keys().filter_map(|key| Some((key, intended(setup, key)?)));
        let odd = own.filter(|&(key, value)| usual.get(key) != Some(value));
        let settings: Values = odd.map(|(key, value)| (key.clone(), value.clone())).collect();
        if !settings.is_empty() {
            differing.extend(
                instances.iter().map(|&name| Differing { instance: name.to_owned(), settings: settings.clone() }),
            );
        }
    }
    differing.sort_by(|one, other| one.instance.cmp(&other.instance));
    differing
}

fn recent(holders: &[Held<'_>]) -> Recent {
    let each = || holders.iter().map(|(_, pool)| &pool.activity.recent);
    let total = |rate: fn(&Recent) -> Option<f64>| each().filter_map(rate).reduce(|sum, rate| sum + rate);
    let ages = each().filter_map(|recent| Some((recent.oldest_queued_seconds?, &recent.oldest_queued_accuracy)));
    let oldest = ages.max_by(|one, other| one.0.total_cmp(&other.0));
    let waits = Quantiles::of(&Buckets::merge(holders.iter().map(|(_, pool)| &pool.recent_waits)));
    Recent {
        finished_per_second: total(|recent| recent.finished_per_second),
        refused_per_second: total(|recent| recent.refused_per_second),
        shed_per_second: total(|recent| recent.shed_per_second),
        patience_seconds: each().filter_map(|recent| recent.patience_seconds).reduce(f64::max),
        expired_per_second: total(|recent| recent.expired_per_second),
        timed_out_per_second: total(|recent| recent.timed_out_per_second),
        cancelled_per_second: total(|recent| recent.cancelled_per_second),
        wait_p50_seconds: waits.p50_seconds,
        wait_p99_seconds: waits.p99_seconds,
        oldest_queued_seconds: oldest.map(|(age, _)| age),
        oldest_queued_accuracy: oldest.and_then(|(_, accuracy)| accuracy.clone()),
    }
}
