//! The shedding rule: a pure function of the callers that give up, and of what a new task would wait behind.
//!
//! **When it starts.** A caller that leaves while its task is queued costs the pool nothing, and one whose task was simply
//! too long is not the queue's fault. The harm of a standing queue is that tasks start shortly before their callers leave.
//! A task is *wasted* if its caller leaves while it runs, and has spent most of its time waiting for it to start. Shedding
//! starts once a good part of the tasks are. The longest that the callers who left had waited is the *patience*.
//!
//! **What it refuses.** A task whose expected wait is more than a part of what the patience leaves beside the task's own
//! time. The rest is for tasks that are longer than the mean, and for a back end that slows down. Callers may become
//! more patient, and nothing else would show it, so the wait that is allowed grows slowly until some give up again. A
//! party, which is a group or all the tasks without one, may wait twice as long if it is not among the loud ones.
//!
//! **When it ends.** Nobody gives up while shedding works, so the refusals must tell whether it is still needed. Each adds
//! the time that its task would have kept the queue standing, and the time with no queue is taken off again. It also ends
//! when nothing has been refused for a while, although a queue may still be draining.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::sync::Stamp;

/// A queue is *standing* once every caller that has given up for this long has found tasks in it.
const STANDING_TIME: Duration = Duration::from_millis(100);
/// Fewer wasted tasks than this may be chance.
const FEWEST_WASTED: u64 = 8;
/// The pool lets one task in this many be wasted.
const TOLERATED_WASTE: u64 = 10;
/// A task may wait for one part in this many of the time that its caller has to spare.
const PARTS_OF_SPARE_TIME: u32 = 3;
/// That wait doubles after this many times the patience, and no sooner than `SHORTEST_DOUBLING`. The second doubling
/// passes the patience, and to learn that again wastes about one patience of the pool's time, which is 1%.
const PATIENCES_TO_DOUBLE: u32 = 50;
const SHORTEST_DOUBLING: Duration = Duration::from_secs(10);
/// Shedding ends after at most this long with no queue.
const LONGEST_HOLD: Duration = Duration::from_secs(2);
/// Time with a queue counts this many times less towards the end, so that a backlog of other work cannot put it off.
const SLOWER_WITH_QUEUE: u32 = 8;

/// A caller of `run` has dropped its future before it had an answer.
#[derive(Clone, Copy, Debug)]
pub(super) struct GiveUp {
    /// At least this long after it submitted the task.
    pub waited: Duration,
    /// For how much of that time its task had run, if it had started.
    pub ran: Option<Duration>,
    /// The pool's counts at that moment. `ended` is of the tasks that have ever run.
    pub queued: usize,
    pub active: usize,
    pub ended: u64,
}

/// What the pool can tell of a task that would have to wait.
#[derive(Clone, Copy, Debug)]
pub(super) struct Forecast {
    /// How long tasks like it take.
    pub task_time: Duration,
    /// The tasks that are to start before it, of those that it cannot pass.
    pub ahead: usize,
    /// The time from one of those starts to the next.
    pub interval: Duration,
}

/// The callers that have given up since the last verdict, while there was a queue.
#[derive(Clone, Copy)]
struct Evidence {
    since: Stamp,
    until: Stamp,
    ended_before: u64,
    wasted: u64,
    longest_wait: Duration,
}

#[derive(Clone, Copy)]
struct Overload {
    patience: Duration,
    learned: Stamp,
    /// How much time with no queue would end it, as of `at`.
    hold: Duration,
    at: Stamp,
    has_queue: bool,
    last_refusal: Stamp,
}

#[derive(Default)]
pub(super) struct Shedder {
    evidence: Option<Evidence>,
    overload: Option<Overload>,
    refusals: Refusals,
}

impl Shedder {
    /// `None` unless the pool is shedding.
    pub fn patience(&self) -> Option<Duration> {
        self.overload.map(|overload| overload.patience)
    }

    /// If this starts the shedding, it returns how long tasks have lately taken.
    pub fn note_give_up(&mut self, now: Stamp, give_up: GiveUp) -> Option<Duration> {
        let fresh =
            Evidence { since: now, until: now, ended_before: give_up.ended, wasted: 0, longest_wait: Duration::ZERO };
        if give_up.queued == 0 {
            self.evidence = None;
            return None;
        }
        let is_of_this_queue =
            |old: &Evidence| now.since(old.until) <= old.longest_wait.max(give_up.waited) + STANDING_TIME;
        let Evidence { since, ended_before, wasted, longest_wait, .. } =
            self.evidence.filter(is_of_this_queue).unwrap_or(fresh);
        let is_wasted = give_up.ran.is_some_and(|ran| ran <= give_up.waited / 2);
        let (wasted, patience) = (wasted + u64::from(is_wasted), longest_wait.max(give_up.waited));
        let (length, ended) = (now.since(since), give_up.ended - ended_before);
        if length < STANDING_TIME || wasted < FEWEST_WASTED || ended < give_up.active as u64 {
            self.evidence = Some(Evidence { since, until: now, ended_before, wasted, longest_wait: patience });
            return None;
        }
        self.evidence = Some(fresh);

        let task_time = length.mul_f64(give_up.active as f64 / ended.max(1) as f64);
        // A caller that would not wait for two tasks has little to hope from a shorter queue, and others may be content.
        let is_wasteful = wasted * TOLERATED_WASTE >= ended && patience >= 2 * task_time;
        let serves_hardly_anyone = 4 * wasted >= 3 * ended;
        if !is_wasteful && !serves_hardly_anyone {
            return None;
        }
        let former = self.overload.replace(Overload {
            patience,
            learned: now,
            hold: LONGEST_HOLD,
            at: now,
            has_queue: true,
            last_refusal: now,
        });
        former.is_none().then_some(task_time)
    }

    /// Call it whenever the queue may have emptied or begun, while the pool is shedding.
    pub fn note_queue(&mut self, now: Stamp, has_queue: bool) {
        let is_needed = |overload: &Overload| now.since(overload.last_refusal) < overload.patience.max(LONGEST_HOLD);
        self.overload = self.overload.filter(is_needed);
        let Some(overload) = self.overload else { return };
        let passed = now.since(overload.at) / if overload.has_queue { SLOWER_WITH_QUEUE } else { 1 };
        self.overload = overload.hold.checked_sub(passed).map(|hold| Overload { hold, at: now, has_queue, ..overload });
    }

    /// Whether to refuse a task of this party. The first in a line is always let in, so that no worker is left without work.
    pub fn refuses(&mut self, party: u64, Forecast { task_time, ahead, interval }: Forecast) -> bool {
        let Some(overload) = &mut self.overload else { return false };
        let period = overload.patience.saturating_mul(PATIENCES_TO_DOUBLE).max(SHORTEST_DOUBLING);
        let doublings = overload.at.since(overload.learned).div_duration_f64(period) as u32;
        let doublings = doublings + u32::from(!self.refusals.is_loud(party));
        let at_first = interval.max(overload.patience.saturating_sub(task_time) / PARTS_OF_SPARE_TIME);
        let wait = interval.saturating_mul(u32::try_from(ahead + 1).unwrap_or(u32::MAX));
        let is_late = wait > at_first.saturating_mul(2_u32.saturating_pow(doublings));
        if is_late {
            overload.hold = overload.hold.saturating_add(interval).min(LONGEST_HOLD);
            overload.last_refusal = overload.at;
            self.refusals.add(party);
        }
        is_late
    }
}

/// Each party's count of recent refusals. The pool keeps nothing else of a group that has no tasks.
#[derive(Default)]
struct Refusals {
    by_party: BTreeMap<u64, usize>,
    total: usize,
}

impl Refusals {
    /// At this total, every count is halved.
    const MOST: usize = 1024;

    /// Whether it has at least half as many as the mean.
    fn is_loud(&self, party: u64) -> bool {
        self.by_party.get(&party).is_some_and(|count| 2 * count * self.by_party.len() >= self.total)
    }

    fn add(&mut self, party: u64) {
        if self.total == Self::MOST {
            self.by_party.values_mut().for_each(|count| *count /= 2);
            self.by_party.retain(|_, count| *count > 0);
            self.total = self.by_party.values().sum();
        }
        *self.by_party.entry(party).or_default() += 1;
        self.total += 1;
    }
}
