//! The shedding rule: a pure function of the callers that give up, and of what a new task would wait behind.
//!
//! **When it starts.** A caller that leaves while its task is queued costs the pool nothing, and may have had any reason.
//! The harm of a standing queue is that tasks start just before their callers leave. So shedding starts once a good part
//! of the tasks that start are *wasted* in that way, or no task ends at all while most callers leave. The longest that
//! those callers waited is the *patience*.
//!
//! **What it refuses.** A task whose expected wait is more than a part of what the patience leaves beside the task's own
//! time. The rest is for tasks that are longer than the mean, and for a back end that slows down.
//!
//! **When it ends.** Nobody gives up while shedding works, so the refusals must tell whether it is still needed. Each adds
//! the time that its task would have kept the queue standing, and the time with no queue is taken off again. It also ends
//! when nothing has been refused for a while, although a queue may still be draining.

use std::time::Duration;

use crate::sync::Stamp;

/// A queue is *standing* once every caller that has given up for this long has left others behind in it.
const STANDING_TIME: Duration = Duration::from_millis(100);
/// Fewer wasted tasks than this may be chance.
const FEWEST_WASTED: u64 = 8;
/// The pool lets one task in this many be wasted.
const TOLERATED_WASTE: u64 = 10;
/// A task may wait for one part in this many of the time that its caller has to spare.
const PARTS_OF_SPARE_TIME: u32 = 3;
/// Shedding ends after at most this long with no queue.
const LONGEST_HOLD: Duration = Duration::from_secs(2);
/// Time with a queue counts this many times less towards the end, so that a backlog of other work cannot put it off.
const SLOWER_WITH_QUEUE: u32 = 8;

/// A caller of `run` has dropped its future before it had an answer.
#[derive(Clone, Copy, Debug)]
pub(super) struct GiveUp {
    /// At least this long after it submitted the task.
    pub waited: Duration,
    pub had_started: bool,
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
    ended_before: u64,
    gave_up: u64,
    wasted: u64,
    longest_wait: Duration,
}

#[derive(Clone, Copy)]
struct Overload {
    patience: Duration,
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
}

impl Shedder {
    /// `None` unless the pool is shedding.
    pub fn patience(&self) -> Option<Duration> {
        self.overload.map(|overload| overload.patience)
    }

    /// If this starts the shedding, it returns how long tasks have lately taken.
    pub fn note_give_up(&mut self, now: Stamp, give_up: GiveUp) -> Option<Duration> {
        let fresh =
            Evidence { since: now, ended_before: give_up.ended, gave_up: 0, wasted: 0, longest_wait: Duration::ZERO };
        if give_up.queued == 0 {
            self.evidence = None;
            return None;
        }
        let evidence = self.evidence.get_or_insert(fresh);
        evidence.gave_up += 1;
        evidence.wasted += u64::from(give_up.had_started);
        evidence.longest_wait = evidence.longest_wait.max(give_up.waited);

        let Evidence { since, ended_before, gave_up, wasted, longest_wait: patience } = *evidence;
        let (length, ended) = (now.since(since), give_up.ended - ended_before);
        let has_waste = wasted >= FEWEST_WASTED && ended >= give_up.active as u64;
        let have_most_left = gave_up >= 2 * (give_up.queued as u64 + FEWEST_WASTED);
        if length < STANDING_TIME || !(has_waste || have_most_left) {
            return None;
        }
        self.evidence = Some(fresh);

        let task_time = length.mul_f64(give_up.active as f64 / ended.max(1) as f64);
        // A caller that would not wait for two tasks has little to hope from a shorter queue, and others may be content.
        let is_wasteful = has_waste && wasted * TOLERATED_WASTE >= ended && patience >= 2 * task_time;
        let serves_hardly_anyone = 4 * wasted >= 3 * ended;
        if !is_wasteful && !serves_hardly_anyone {
            return None;
        }
        let former = self.overload.replace(Overload {
            patience,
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

    /// Whether to refuse the task. The first in a line is always let in, so that no worker is left without work.
    pub fn refuses(&mut self, Forecast { task_time, ahead, interval }: Forecast) -> bool {
        let Some(overload) = &mut self.overload else { return false };
        let wait = interval.saturating_mul(u32::try_from(ahead + 1).unwrap_or(u32::MAX));
        let is_late = ahead > 0 && wait > overload.patience.saturating_sub(task_time) / PARTS_OF_SPARE_TIME;
        if is_late {
            overload.hold = overload.hold.saturating_add(interval).min(LONGEST_HOLD);
            overload.last_refusal = overload.at;
        }
        is_late
    }
}
