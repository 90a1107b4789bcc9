//! Having one pool follow the fleet's layer and the clock.

use threadworks::operators::Maker;

use crate::changes::InForce;
use crate::entry::{Cause, Entry};
use crate::settings::{Key, Problem, Tuning};
use crate::time::Timestamp;

pub(super) const AUTHOR: &str = "fleet";

pub(super) fn is_behind(entry: &Entry, in_force: &InForce, now: Timestamp) -> bool {
    let overrides = in_force.of(entry.pool.name());
    entry.peek(|tuning| tuning.expired(now).is_some() || overrides.iter().any(|it| it.at > tuning.seen))
}

/// A process that has not yet joined the fleet was in nobody's view, so nobody could expect the values of its layers.
pub(super) fn follow(entry: &Entry, in_force: &InForce, has_joined: bool, now: Timestamp) {
    let is_local = |key: Key| match entry.causes().get(&key).map(|cause| cause.maker) {
        Some(Maker::Code | Maker::Request) => true,
        Some(Maker::Layer) => has_joined,
        Some(Maker::Sizer | Maker::Default | Maker::Fleet) | None => false,
    };
    let name = entry.pool.name();
    let outcome = entry.retune(&entry.peek(|tuning| cause(tuning, in_force, name, now)), |tuning| {
        tuning.follow(in_force.of(name), now, is_local);
        Ok::<_, Problem>(())
    });
    if let Err(problem) = outcome {
        tracing::debug!(pool = ?name, "a change is not applied yet, and will be tried again: {}", problem.message);
    }
}

fn cause(tuning: &Tuning, in_force: &InForce, pool: &str, now: Timestamp) -> Cause {
    let newest = in_force.of(pool).iter().rfind(|it| it.at > tuning.seen && it.scope.includes(&tuning.process));
    match (newest.and_then(|it| in_force.changes.get(&it.change)), tuning.expired(now)) {
        (Some(change), _) if change.scope.is_process() => Cause::new(Maker::Request, &change.author, &change.reason),
        (Some(change), _) => {
            let colon = if change.reason.is_empty() { "" } else { ": " };
            let reason = format!("change {}, by {}{colon}{}", change.id, change.author, change.reason);
            Cause::new(Maker::Fleet, AUTHOR, &reason)
        }
        (None, Some(own)) if own.scope.is_process() => {
            Cause::new(Maker::Layer, "expiry", &format!("change {} has expired", own.change))
        }
        (None, Some(_)) => Cause::new(Maker::Fleet, AUTHOR, "a change of the fleet has expired"),
        (None, None) => Cause::new(Maker::Fleet, AUTHOR, ""),
    }
}
