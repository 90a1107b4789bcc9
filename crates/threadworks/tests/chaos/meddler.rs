//! The thread that watches, reconfigures and shuts down the pool while the submitters work.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use threadworks::{RunState, Settings, Stats, Task, ThreadPool};

use crate::audit::{self, outcomes};
use crate::ledger::{Act, GROUPS, Ledger, STOPPABLE, Told};
use crate::plan::{self, Closing, Twist, micros};
use crate::process;

pub fn meddle(
    ledger: &Arc<Ledger>,
    mut owner: Option<ThreadPool>,
    rng: &mut Rng,
    submitters_are_done: impl Fn() -> bool,
) {
    let (plan, pool) = (&ledger.plan, &ledger.pool);
    let mut last = (pool.state(), pool.stats());
    while !submitters_are_done() {
        thread::sleep(micros(rng, 600));
        last = inspect(ledger, last);
        let shelved = std::mem::take(&mut *ledger.rig.shelf.lock().unwrap());
        run_or_drop(ledger, rng, shelved);
        let stoppable = pool.workers().into_iter().filter(|worker| worker.task.as_deref() == Some(STOPPABLE));
        stoppable.filter_map(|worker| worker.task_id).for_each(|task| _ = pool.cancel_running(task));
        if plan.has(Twist::Reconfiguration) {
            reconfigure(ledger, rng);
        }
        if let Some(owner) = owner.take_if(|_| ledger.began.elapsed() >= plan.closing.1) {
            close(ledger, rng, owner);
        }
    }
    if let Some(owner) = owner {
        close(ledger, rng, owner);
    }
    let shelved = std::mem::take(&mut *ledger.rig.shelf.lock().unwrap());
    run_or_drop(ledger, rng, shelved);
}

/// What must hold at every instant. Under load a count may be off by one task for each worker, but no counter goes back.
fn inspect(ledger: &Ledger, (last_state, last): (RunState, Stats)) -> (RunState, Stats) {
    let (plan, pool) = (&ledger.plan, &ledger.pool);
    let (state, stats) = (pool.state(), pool.stats());
    assert!(state >= last_state, "the state went from {last_state} back to {state}");
    assert!(stats.accepted >= last.accepted && outcomes(&stats) >= outcomes(&last), "{last:?} became {stats:?}");
    assert!(
        outcomes(&stats) + (stats.queued + stats.scheduled) as u64 <= stats.accepted + stats.workers as u64,
        "{stats:?}"
    );
    // Under a limit, a task may wait for the timer thread to let it go or to start its worker.
    let Settings { group_threads, weight_capacity, group_weight_capacity, .. } = plan.settings;
    let has_limit = group_threads != usize::MAX || weight_capacity.min(group_weight_capacity) != u64::MAX;
    let may_wait_alone = plan.may_have_rate() || (has_limit && !plan.can_start_threads());
    assert!(stats.queued == 0 || stats.workers > 0 || may_wait_alone, "tasks wait without a worker: {stats:?}");
    let groups = pool.longest_waiting_groups(GROUPS + 1);
    assert!(groups.len() <= GROUPS && groups.iter().all(|group| group.queued > 0), "{groups:?}");
    let most = if plan.keeps_its_settings() { plan.settings.max_threads } else { plan::MOST_THREADS };
    assert!(stats.active <= stats.workers && stats.largest <= most, "{stats:?}");
    assert!(
        !plan.keeps_its_capacity() || stats.queued <= plan.settings.queue_capacity.saturating_add(stats.workers),
        "{stats:?}"
    );
    let mut names: Vec<_> = pool.workers().into_iter().map(|worker| worker.name).collect();
    assert!(names.iter().all(|name| name.starts_with("chaos-")), "{names:?}");
    let workers = names.len();
    names.dedup();
    assert_eq!(names.len(), workers, "two workers share a name");
    let (timed, later) = (pool.timings().all.run.count(), pool.stats());
    assert!(timed <= later.accepted + later.workers as u64, "{timed} tasks were timed: {later:?}");
    if let Some(threads) = process::os_threads() {
        audit::os_threads(threads);
    }
    (state, stats)
}

fn reconfigure(ledger: &Ledger, rng: &mut Rng) {
    let (pool, wanted) = (&ledger.pool, plan::settings(rng));
    assert_eq!(pool.reconfigure(|settings| *settings = wanted.clone()).unwrap(), wanted);
    pool.reconfigure(|settings| (settings.queue_capacity, settings.max_threads) = (7, 0)).unwrap_err();
    assert_eq!(pool.settings(), wanted);
    if rng.u8(..4) == 0 {
        pool.prestart_core_threads();
    }
}

/// Closes the pool, perhaps with a task that is due and that the timer thread has had no time to see.
fn close(ledger: &Arc<Ledger>, rng: &mut Rng, owner: ThreadPool) {
    if !ledger.plan.has(Twist::ZeroDelays) {
        return shut_down(ledger, rng, owner);
    }
    let token = ledger.issue(Act::Return);
    let id = token.id;
    ledger.scheduling(id, Duration::ZERO);
    let due = ledger.pool.schedule(Duration::ZERO, move || token.run());
    shut_down(ledger, rng, owner);
    match due {
        Ok(handle) => ledger.resolved(id, handle.join()),
        Err(_) => ledger.tell(id, Told::Refused),
    }
}

fn shut_down(ledger: &Ledger, rng: &mut Rng, owner: ThreadPool) {
    let how = ledger.plan.closing.0;
    if matches!(how, Closing::Shutdown | Closing::OneThenTheOther) {
        ledger.pool.shutdown();
    }
    if matches!(how, Closing::ShutdownNow | Closing::OneThenTheOther) {
        let tasks = ledger.pool.shutdown_now();
        tasks.iter().for_each(|_| _ = ledger.handed_back.bump());
        run_or_drop(ledger, rng, tasks);
    }
    // As a drop, but the meddler has more to do than wait.
    owner.shutdown_background();
}

fn run_or_drop(ledger: &Ledger, rng: &mut Rng, tasks: Vec<Task>) {
    for task in tasks {
        if rng.bool() { ledger.rig.run_loose(task) } else { drop(task) }
    }
}
