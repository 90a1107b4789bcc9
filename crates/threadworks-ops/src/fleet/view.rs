//! The answer of `GET /api/fleet`: every replica, and each pool summed over the live ones.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use threadworks_sizing::AutoSizer;

use super::format::{Basis, Buckets, PoolSnapshot, Receipt};
use super::roster::{Holder, Replica, Roster, commonest, vote};
use crate::pool_view::{Activity, CeilingsView, Counts, Quantiles, Recent, Setup};
use crate::worker_view::WorkerView;

/// Which pools are given in full under `instances`. The sums are always of all.
#[derive(Debug, Default, Deserialize)]
pub struct Focus {
    pool: Option<String>,
    instance: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct View<'a> {
    pools: Vec<Sum<'a>>,
    instances: Vec<Instance<'a>>,
    left_out: usize,
}

impl<'a> View<'a> {
    pub fn of(roster: &'a Roster, focus: &Focus) -> Self {
        let mut holders = BTreeMap::<&str, Vec<_>>::new();
        for replica in roster.live() {
            for (name, pool) in &replica.snapshot.pools {
                holders.entry(name).or_default().push(Holder { replica, pool });
            }
        }
        let pools: Vec<_> = holders.into_iter().map(|(name, holders)| Sum::of(name, &holders)).collect();
        let differing: BTreeSet<_> = pools.iter().flat_map(|pool| &pool.differing).map(|odd| odd.instance).collect();
        let mut rendered = Rendered::new();
        let instance = |replica: &'a Arc<Replica>| {
            let Replica { name, seen_at, snapshot, fault } = &**replica;
            let is_in_focus = |pool: &String| {
                focus.pool.as_ref().is_none_or(|it| it == pool) && focus.instance.as_ref().is_none_or(|it| it == name)
            };
            let pools = snapshot.pools.iter().filter(|(name, _)| is_in_focus(name));
            let long_tasks =
                pools.clone().flat_map(|(pool, it)| it.long_tasks.iter().map(|worker| LongTask { pool, worker }));
            Instance {
                name,
                seen_at: seen_at.to_string(),
                silent_seconds: roster.now.since(*seen_at).as_secs_f64(),
                stale: roster.is_stale(replica),
                differs: differing.contains(name.as_str()),
                console_url: snapshot.console_url.as_deref(),
                last_change: snapshot.last_change,
                warnings: &snapshot.warnings,
                error: fault.as_deref(),
                long_tasks: long_tasks.collect(),
                pools: pools.map(|(name, pool)| ReplicaPool::of(name, pool, &mut rendered)).collect(),
            }
        };
        Self { instances: roster.replicas.iter().map(instance).collect(), pools, left_out: roster.left_out }
    }
}

#[derive(Debug, Serialize)]
struct Instance<'a> {
    name: &'a str,
    seen_at: String,
    silent_seconds: f64,
    stale: bool,
    differs: bool,
    console_url: Option<&'a str>,
    last_change: u64,
    warnings: &'a [String],
    error: Option<&'a str>,
    pools: Vec<ReplicaPool<'a>>,
    long_tasks: Vec<LongTask<'a>>,
}

/// A task that may be stuck.
#[derive(Debug, Serialize)]
struct LongTask<'a> {
    pool: &'a str,
    #[serde(flatten)]
    worker: &'a WorkerView,
}

/// A pool as `/api/pools` gives it.
#[derive(Debug, Serialize)]
struct ReplicaPool<'a> {
    name: &'a str,
    state: &'a str,
    settings: Rc<RawValue>,
    provenance: Rc<RawValue>,
    ceilings: &'a CeilingsView,
    thread_priority: &'a Option<String>,
    warnings: &'a [String],
    #[serde(flatten)]
    activity: &'a Activity,
}

/// The JSON of each basis's settings and provenance. They are most of the answer, so they are written once and copied.
type Rendered = BTreeMap<*const Basis, [Rc<RawValue>; 2]>;

impl<'a> ReplicaPool<'a> {
    fn of(name: &'a str, pool: &'a PoolSnapshot, rendered: &mut Rendered) -> Self {
        let Setup { state, settings, provenance, ceilings, thread_priority, warnings } = &pool.basis.setup;
        let render =
            || [to_raw_value(settings), to_raw_value(provenance)].map(|json| json.expect("keys are text").into());
        let [settings, provenance] = rendered.entry(Arc::as_ptr(&pool.basis)).or_insert_with(render).clone();
        Self { name, state, settings, provenance, ceilings, thread_priority, warnings, activity: &pool.activity }
    }
}

/// One pool of all live replicas.
#[derive(Debug, Serialize)]
struct Sum<'a> {
    name: &'a str,
    instance_count: usize,
    settings: BTreeMap<&'a str, &'a Value>,
    differing: Vec<Differing<'a>>,
    refused: Vec<Refused<'a>>,
    stats: Counts,
    recent: Recent,
    alarms: BTreeMap<&'a str, Vec<&'a str>>,
    warnings: BTreeSet<&'a str>,
}

#[derive(Debug, Serialize)]
struct Differing<'a> {
    instance: &'a str,
    settings: BTreeMap<&'a str, &'a Value>,
}

#[derive(Debug, Serialize)]
struct Refused<'a> {
    instance: &'a str,
    change: u64,
    cause: &'a str,
}

/// The replicas that have the very same basis for a pool. There are usually few, so settings are compared by these.
struct Cohort<'a> {
    basis: &'a Basis,
    instances: Vec<&'a str>,
}

impl<'a> Sum<'a> {
    fn of(name: &'a str, holders: &[Holder<'a>]) -> Self {
        let mut stats = Counts::default();
        let mut alarms = BTreeMap::<_, Vec<_>>::new();
        for Holder { replica, pool } in holders {
            stats.add(&pool.activity.stats);
            for alarm in &pool.activity.alarms {
                alarms.entry(alarm.as_str()).or_default().push(replica.name.as_str());
            }
        }
        let cohorts = cohorts(holders);
        Self {
            name,
            instance_count: holders.len(),
            settings: usual_settings(&cohorts, |basis, key| basis.setup.settings.get(key)),
            differing: differing(&cohorts),
            refused: holders.iter().flat_map(refused).collect(),
            stats,
            recent: recent(holders),
            alarms,
            warnings: cohorts.iter().flat_map(|cohort| &cohort.basis.setup.warnings).map(String::as_str).collect(),
        }
    }
}

/// In the order of their first replicas.
fn cohorts<'a>(holders: &[Holder<'a>]) -> Vec<Cohort<'a>> {
    let (mut cohorts, mut places) = (Vec::new(), BTreeMap::new());
    for Holder { replica, pool } in holders {
        let place = *places.entry(Arc::as_ptr(&pool.basis)).or_insert_with(|| {
            cohorts.push(Cohort { basis: &pool.basis, instances: Vec::new() });
            cohorts.len() - 1
        });
        cohorts[place].instances.push(replica.name.as_str());
    }
    cohorts
}

fn usual_settings<'a>(
    cohorts: &[Cohort<'a>],
    value: fn(&'a Basis, &str) -> Option<&'a Value>,
) -> BTreeMap<&'a str, &'a Value> {
    let mut votes = BTreeMap::<_, Vec<_>>::new();
    for Cohort { basis, instances } in cohorts {
        for key in basis.setup.settings.keys() {
            let weight = vote(basis, key) * instances.len();
            votes.entry(key.as_str()).or_default().extend(value(basis, key).map(|value| (value, weight)));
        }
    }
    votes.into_iter().filter_map(|(key, votes)| Some((key, commonest(votes)?))).collect()
}

/// Each replica's sizer follows its own load, so a setting that it has moved counts with the value of the layers.
fn intended<'a>(basis: &'a Basis, key: &str) -> Option<&'a Value> {
    let by_sizer = basis.setup.provenance.get(key).filter(|it| it.changed_by.as_deref() == Some(AutoSizer::AUTHOR));
    by_sizer.map(|provenance| &provenance.value).or(basis.setup.settings.get(key))
}

fn differing<'a>(cohorts: &[Cohort<'a>]) -> Vec<Differing<'a>> {
    let usual = usual_settings(cohorts, intended);
    let mut differing = Vec::new();
    for Cohort { basis, instances } in cohorts {
        let own = basis.setup.settings.keys().filter_map(|key| Some((key.as_str(), intended(basis, key)?)));
        let settings: BTreeMap<_, _> = own.filter(|(key, value)| usual.get(key) != Some(value)).collect();
        if !settings.is_empty() {
            differing.extend(instances.iter().map(|instance| Differing { instance, settings: settings.clone() }));
        }
    }
    differing.sort_by_key(|odd| odd.instance);
    differing
}

fn refused<'a>(holder: &Holder<'a>) -> impl Iterator<Item = Refused<'a>> + use<'a> {
    let instance = &holder.replica.name;
    holder.pool.basis.receipts.iter().filter_map(|(&change, receipt)| match receipt {
        Receipt::Refused { cause } => Some(Refused { instance, change, cause }),
        Receipt::Applied | Receipt::Unknown => None,
    })
}

fn recent(holders: &[Holder<'_>]) -> Recent {
    let each = || holders.iter().map(|holder| &holder.pool.activity.recent);
    let total = |rate: fn(&Recent) -> Option<f64>| each().filter_map(rate).reduce(|sum, rate| sum + rate);
    let ages = each().filter_map(|recent| Some((recent.oldest_queued_seconds?, &recent.oldest_queued_accuracy)));
    let oldest = ages.max_by(|one, other| one.0.total_cmp(&other.0));
    let waits = Quantiles::of(&Buckets::merge(holders.iter().map(|holder| &holder.pool.recent_waits)));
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
