//! Helper threads, which run the user code that the timer thread would otherwise have to: the destructors of expired
//! tasks, wakers, and the thread factory. The timer starts another whenever those that it has are held up.

use std::sync::Arc;

use super::dispatch::{Dispatch, Errand, HelperLocal, HelperStep};
use super::threads::thread_name;
use super::{Shared, guest};
use crate::sync::{Stamp, park_until};
use crate::task::ThreadRole;

/// Starts a helper that the dispatch has counted. A pool that can get no helper at all has the caller do one errand.
pub(super) fn start_helper(pool: &Arc<Shared>) {
    let shared = Arc::clone(pool);
    if pool.threads.spawn(thread_name(&pool.config.name, "helper"), move || help(&shared)).is_err() {
        if let Some(errand) = pool.visit(Dispatch::helper_failed) {
            run_errand(pool, errand);
        }
    }
}

fn help(pool: &Arc<Shared>) {
    ThreadRole::Auxiliary(pool.config.id).set();
    let mut helper = HelperLocal::new();
    loop {
        let now = Stamp::now();
        match pool.visit(|dispatch| dispatch.helper_step(&mut helper, now)) {
            HelperStep::Run(errand) => run_errand(pool, errand),
            HelperStep::Sleep(until) => park_until(until),
            HelperStep::Exit => break,
        }
    }
    pool.report_all(pool.threads.join_finished());
    pool.visit(|dispatch| dispatch.roster.auxiliary_gone());
}

fn run_errand(pool: &Arc<Shared>, errand: Errand) {
    match errand {
        Errand::Chore(chore) => pool.do_chore(chore),
        Errand::End(job, ending) => guest::end_unstarted(pool, job, ending),
    }
}
