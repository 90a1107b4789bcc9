//! Working out what a request would do on each replica, and whether it may be made. Nothing here has any effect.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::Value;
use threadworks::Settings;

use super::change::Change;
use crate::api::{Counts, Effect, Outcome, Preview, Setup, Values};
use crate::request::{NotDone, Request};
use crate::settings::{Expected, Key, Override, Problem, Scope, Tuning, advice, released, unhidden};
use crate::spelling::{listed, quoted};
use crate::stamp::Stamp;
use crate::time::Timestamp;

/// A message gives at most so many causes, or so many replicas' values.
const MOST_DETAILS: usize = 3;

/// A request, with who makes it and what it is about.
#[derive(Debug)]
pub struct Order {
    pub author: String,
    pub pool: String,
    pub scope: Scope,
    pub intent: Intent,
    pub request: Request,
}

#[derive(Debug)]
pub enum Intent {
    Set,
    Revert(Arc<Change>),
}

impl Intent {
    pub fn revert(change: Arc<Change>) -> Result<Self, NotDone> {
        if !change.set_a_value() {
            let id = change.id;
            return Err(NotDone::refused(format!(
                "entry {id} of the log replaced no setting, so it cannot be reverted"
            )));
        }
        Ok(Self::Revert(change))
    }
}

/// The pool, as one replica has it.
#[derive(Debug)]
pub struct Holder {
    pub tuning: Tuning,
    pub setup: Arc<Setup>,
    pub counts: Counts,
}

/// A change that is ready to be made.
#[derive(Debug)]
pub struct Draft {
    pub change: Change,
    /// What it puts in force.
    pub sets: Vec<Override>,
    pub preview: Preview,
    pub warnings: Vec<String>,
}

/// What the change does to one holder.
struct Step<'a> {
    holder: &'a Holder,
    after: Result<Tuning, Problem>,
}

impl Order {
    /// The change with this id and time, which is later than `now` if the clock has gone back since the last one.
    /// `fleet` has the fleet's overrides for the pool, and `holders` are live.
    pub fn draft(
        &self,
        (id, at): (u64, Timestamp),
        now: Timestamp,
        fleet: &[Override],
        holders: &[Holder],
    ) -> Result<Draft, NotDone> {
        let expires_at = self.request.expires_in.map(|life| now.plus(life));
        let sets = self.overrides(now, expires_at)?.into_iter().map(|it| Override { change: id, at, ..it });
        let mut sets: Vec<_> = sets.collect();
        let keys: BTreeSet<_> = sets.iter().map(|it| it.key.clone()).collect();
        let concerned = holders.iter().filter(|holder| self.scope.includes(&holder.tuning.process));
        let steps: Vec<_> = concerned.map(|holder| Step::new(holder, &sets, now)).collect();
        let replaced = match &steps[..] {
            [only] if self.scope.is_process() => {
                let by_hand = concerning(only.holder.tuning.by_hand(), &keys, &Scope::All, now);
                by_hand.into_iter().map(|it| Override { scope: self.scope.clone(), ..it }).collect()
            }
            _ => concerning(fleet, &keys, &self.scope, now),
        };

        self.check_expected(&steps, &replaced)?;
        let preview = self.preview(&steps, &keys);
        let warnings = self.warnings(&steps)?;
        if self.request.confirm.as_ref().is_some_and(|confirm| *confirm != preview.confirm) {
            return Err(NotDone::Outdated(preview));
        }
        for set in sets.iter_mut().filter(|set| self.request.depends_on(&set.key)) {
            set.expected = expected(&set.key, &steps);
        }

        let effect = |key: &String| {
            let from = usual(key, steps.iter().map(|step| &step.holder.tuning));
            (key.clone(), Effect { from, to: usual(key, steps.iter().flat_map(|step| &step.after)) })
        };
        let change = Change {
            id,
            stamp: Stamp::random(),
            at,
            pool: self.pool.clone(),
            author: self.author.clone(),
            reason: self.request.reason.clone(),
            scope: self.scope.clone(),
            effects: keys.iter().map(effect).collect(),
            released: released(&sets),
            replaced,
            expires_at,
            reverts: if let Intent::Revert(change) = &self.intent { Some(change.id) } else { None },
            ..Change::default()
        };
        Ok(Draft { change, sets, preview, warnings })
    }

    fn overrides(&self, now: Timestamp, expires_at: Option<Timestamp>) -> Result<Vec<Override>, NotDone> {
        let Intent::Revert(change) = &self.intent else {
            let set = |(key, value): (&Key, &Value)| Override {
                expires_at,
                ..Override::new(key, value.clone(), &self.scope)
            };
            return Ok(self.request.values.iter().map(set).collect());
        };
        if change.has_expired(now) {
            return Err(NotDone::refused(format!("change {} has expired, which has undone it already", change.id)));
        }
        // It gives the keys back to the lower layers, and then sets what was replaced.
        let releases = change.effects.keys().map(|key| Override::new(key, Value::Null, &self.scope));
        Ok(releases.chain(change.replaced.iter().filter(|it| !it.has_expired(now)).cloned()).collect())
    }

    /// On the replicas that the change would alter, or else on all that it is for. Of one that is not live, only the
    /// values that were set for it by name are known.
    fn check_expected(&self, steps: &[Step<'_>], replaced: &[Override]) -> Result<(), NotDone> {
        let (alters_any, mut current) = (steps.iter().any(Step::alters), BTreeMap::<_, Values>::new());
        for step in steps.iter().filter(|step| step.alters() || !alters_any) {
            let unexpected = self.request.expected_on(step.name()).unlike(&step.holder.tuning.settings);
            let values = unexpected.keys().map(|key| (key.to_string(), self.steady_value(step, key)));
            current.insert(step.name().to_owned(), values.collect());
        }
        for it in replaced.iter().filter(|it| !it.value.is_null()) {
            let Scope::Instances(names) = &it.scope else { continue };
            for name in names.iter().filter(|name| steps.iter().all(|step| step.name() != *name)) {
                current.entry(name.clone()).or_default().insert(it.key.clone(), it.value.clone());
            }
        }
        let mut details = Vec::new();
        for (name, values) in &mut current {
            let expected = self.request.expected_on(name).to_json();
            values.retain(|key, value| expected.get(key).is_some_and(|wanted| wanted != value));
            let place = if self.scope.is_process() { String::new() } else { format!(" on {}", quoted(name)) };
            details.extend(values.iter().map(|(key, value)| format!("{key} is {value}{place}, not {}", expected[key])));
        }
        current.retain(|_, values| !values.is_empty());
        if current.is_empty() {
            return Ok(());
        }
        details.truncate(MOST_DETAILS);
        Err(NotDone::Unexpected { message: format!("the pool is not as expected: {}", details.join("; ")), current })
    }

    /// Each replica's sizer moves all the time, so to the fleet a setting that it has moved has the value of the
    /// layers.
    fn steady_value(&self, step: &Step<'_>, key: Key) -> Value {
        let Holder { tuning, setup, .. } = step.holder;
        let is_sized = !self.scope.is_process() && setup.provenance.get(key.name()).is_some_and(|it| it.by_sizer);
        key.write(if is_sized { &tuning.resolved.settings } else { &tuning.settings })
    }

    fn preview(&self, steps: &[Step<'_>], keys: &BTreeSet<String>) -> Preview {
        let (mut outcomes, mut hasher) = (Vec::<Outcome>::new(), DefaultHasher::new());
        for step in steps {
            let (before, mut changes) = (&step.holder.tuning.settings, BTreeMap::new());
            if let Ok(Tuning { settings: after, .. }) = &step.after {
                for key in Key::all().filter(|key| keys.contains(key.name()) || key.differs(before, after)) {
                    (step.name(), key.name(), self.steady_value(step, key), key.write(after)).hash(&mut hasher);
                    changes.insert(key.to_string(), Effect { from: key.write(before), to: key.write(after) });
                }
            }
            let refused = step.after.as_ref().err().map(|problem| problem.message.clone());
            match outcomes.iter_mut().find(|alike| alike.changes == changes && alike.refused == refused) {
                Some(alike) => alike.instances.push(step.name().to_owned()),
                None => outcomes.push(Outcome { instances: vec![step.name().to_owned()], changes, refused }),
            }
        }
        Preview { pool: self.pool.clone(), outcomes, confirm: format!("{:016x}", hasher.finish()) }
    }

    /// Of the replicas that would not take it, and of what it cannot help. It is an error if none would take it.
    fn warnings(&self, steps: &[Step<'_>]) -> Result<Vec<String>, NotDone> {
        let (mut refusing, mut keys, mut hints) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), BTreeSet::new());
        for step @ Step { holder, after } in steps {
            match after {
                Ok(after) => hints.extend(new_warnings(&holder.tuning.settings, &after.settings, &holder.counts)),
                Err(problem) if self.scope.is_process() => return Err(problem.clone().into()),
                Err(problem) => {
                    refusing.entry(&problem.message).or_default().push(step.name());
                    keys.clone_from(&problem.keys);
                }
            }
        }
        let causes =
            refusing.iter().take(MOST_DETAILS).map(|(cause, names)| format!("on {}, as {cause}", listed(names)));
        let cause = match (steps, &self.intent) {
            _ if steps.iter().any(|step| step.after.is_ok()) => {
                return Ok(causes.map(|cause| format!("not taken {cause}")).chain(hints).collect());
            }
            ([], _) if self.scope.is_process() => "the process that it is for has ended, or is silent".to_owned(),
            // A change that has brought its replicas down can be reverted while none of them is up.
            ([], Intent::Revert(_)) => return Ok(Vec::new()),
            ([], Intent::Set) => format!("those that it names are stale, or have no pool {}", quoted(&self.pool)),
            _ => causes.collect::<Vec<_>>().join("; "),
        };
        Err(Problem { message: format!("no live replica could take this change: {cause}"), keys }.into())
    }
}

impl<'a> Step<'a> {
    fn new(holder: &'a Holder, sets: &[Override], now: Timestamp) -> Self {
        let after = if sets.iter().any(|it| holder.setup.settings.contains_key(&it.key)) {
            holder.tuning.after(sets, now)
        } else {
            let names: Vec<_> = sets.iter().map(|it| &it.key).collect();
            Err(Problem { message: format!("its release has no setting {}", listed(&names)), keys: Vec::new() })
        };
        Self { holder, after }
    }

    fn name(&self) -> &'a str {
        &self.holder.tuning.process.instance
    }

    fn alters(&self) -> bool {
        self.after.as_ref().is_ok_and(|after| after.settings != self.holder.tuning.settings)
    }
}

/// What `overrides` say now of these keys, within a scope.
fn concerning(overrides: &[Override], keys: &BTreeSet<String>, scope: &Scope, now: Timestamp) -> Vec<Override> {
    let narrow =
        |it: &Override| Some(Override { scope: it.scope.in_common_with(scope)?, expected: None, ..it.clone() });
    let current = overrides.iter().filter(|it| keys.contains(&it.key) && !it.has_expired(now));
    unhidden(&current.filter_map(narrow).collect::<Vec<_>>()).cloned().collect()
}

/// The warnings that a change brings with it. `stats` is from the time of the change.
fn new_warnings(before: &Settings, after: &Settings, stats: &Counts) -> Vec<String> {
    let (known, mut new) = (advice::warnings(before), advice::warnings(after));
    new.retain(|warning| !known.contains(warning));
    new.extend(advice::about_raised_maximum(before, after, stats));
    new
}

fn expected(key: &str, steps: &[Step<'_>]) -> Option<Expected> {
    let shown = || steps.iter().filter_map(|step| Some((step.name(), step.holder.setup.settings.get(key)?)));
    let usual = commonest(shown().map(|(_, value)| (value, 1)))?;
    let on = shown().filter(|(_, value)| *value != usual).map(|(name, value)| (name.to_owned(), value.clone()));
    Some(Expected { usual: usual.clone(), on: on.collect() })
}

fn usual<'a>(name: &str, tunings: impl Iterator<Item = &'a Tuning>) -> Value {
    commonest(tunings.filter_map(|tuning| Some((Key::find(name)?.write(&tuning.settings), 1)))).unwrap_or_default()
}

/// The value with the most votes, and of those the first.
pub fn commonest<T: Hash + Eq>(votes: impl IntoIterator<Item = (T, usize)>) -> Option<T> {
    let mut totals = HashMap::new();
    for (place, (value, weight)) in votes.into_iter().enumerate() {
        totals.entry(value).or_insert((0, Reverse(place))).0 += weight;
    }
    totals.into_iter().max_by_key(|&(_, rank)| rank).map(|(value, _)| value)
}
