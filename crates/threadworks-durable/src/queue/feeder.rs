//! The thread that offers permits to the pool as it has room.

use std::sync::Arc;
use std::time::Duration;

use threadworks::{Growth, RejectReason, RunState, job_queues};

use super::permit::Permit;
use super::shared::Shared;

/// How often a resize or a shutdown of the pool is looked for, while jobs wait.
const WATCH_EVERY: Duration = Duration::from_millis(100);
const WATCH_IDLE_EVERY: Duration = Duration::from_secs(1);
/// Long, because a submitter that gives up goes to the back of the pool's line.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(60);

/// A queue stops with its pool, so that it does not count as a consumer while it can run no job.
pub(super) fn feed(shared: &Arc<Shared>) {
    offer_permits(shared);
    shared.stop();
}

/// Returns when the queue has stopped, or the pool takes no more tasks.
fn offer_permits(shared: &Arc<Shared>) {
    let pool = &shared.pool;
    loop {
        let (settings, pool_state) = (pool.settings(), pool.state());
        let mut state = shared.state.lock();
        if !state.is_open() || pool_state >= RunState::Stop {
            return;
        }
        // Ready jobs were counted no further than there was room for.
        if state.permits.fit_to(&settings) {
            state.store.mark_stale();
            shared.wake_dispatcher.notify_one();
        }

        let needs_worker = if state.wants_permit() {
            let permit = Permit::for_stored_job(shared, &mut state);
            drop(state);
            match submit(shared, permit) {
                Ok(()) | Err(RejectReason::Saturated) => {}
                Err(RejectReason::Shutdown) => return,
                Err(_) => std::thread::sleep(WATCH_EVERY),
            }
            true
        } else {
            let pause = if state.startable() + state.unstored.waiting() > 0 { WATCH_EVERY } else { WATCH_IDLE_EVERY };
            shared.wake_feeder.wait_for(&mut state, pause);
            // The pool's rate may have let one go meanwhile.
            let needs_worker = state.permits.any_waits_for_worker();
            drop(state);
            needs_worker
        };
        // The backlog is in the store, so it never fills the pool's queue, which is what such a pool grows on.
        if needs_worker && settings.growth == Growth::QueueFirst && settings.core_threads < settings.max_threads {
            job_queues::add_worker(pool);
        }
    }
}

fn submit(shared: &Shared, permit: Permit) -> Result<(), RejectReason> {
    let (task, number) = (shared.task().wait_for_room(WAIT_FOR_ROOM), permit.number);
    let handle = task.submit(move || permit.run()).map_err(|refusal| refusal.reason())?;
    shared.tasks.set_handle(number, handle);
    Ok(())
}
