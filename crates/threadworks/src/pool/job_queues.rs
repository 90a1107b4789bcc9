//! What `threadworks-durable` needs of a pool, for tasks that fetch their job only once they run.
//!
//! This is no part of the public interface, and may change in any release.

use std::time::Duration;

use super::PoolHandle;
use super::launch::launch_up_to;
use crate::sync::Stamp;
use crate::task::{bring_timeout_forward, catch, watch_for_request};

/// Runs `code`, and says whether the calling task saw a request to cancel meanwhile.
pub fn watch_for_cancel<R>(code: impl FnOnce() -> R) -> (std::thread::Result<R>, bool) {
    let (result, has_seen_request) = watch_for_request(|| catch(code));
    (result.map_err(|panic| panic.into_payload()), has_seen_request)
}

/// Has the calling task of `pool` time out `time` from now. It must have been submitted with a longer timeout.
pub fn shorten_timeout(pool: &PoolHandle, time: Duration) {
    let at = Stamp::after(time);
    if bring_timeout_forward(at) {
        pool.shared().front.timeouts.ring_by(at);
    }
}

/// Gives the pool's rate a start back, for a task that found nothing to do.
pub fn refund_start(pool: &PoolHandle) {
    pool.shared().visit(|dispatch| dispatch.refund_start());
}

/// Starts a worker, up to `max_threads`, if a task waits for one. A queue-first pool would wait for a full queue.
pub fn add_worker(pool: &PoolHandle) {
    launch_up_to(pool.shared(), 1, |dispatch| dispatch.reserve_for_backlog(usize::MAX));
}
