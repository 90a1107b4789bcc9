//! The thread that talks to the store for all of a queue's workers.
//!
//! It does not run on the pool, so leases are renewed and results recorded however busy the pool is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use threadworks::RunState;

use super::outage::{Demand, OutageLog};
use super::permits::Handover;
use super::poison::{ALONE, Event, Load, PoisonSlot};
use super::prefetch::Prefetch;
use super::retry::Retry;
use super::shared::Shared;
use super::state::{Phase, State};
use crate::error::Error;
use crate::store::Store;
use crate::store::backend::{Listener, Presence, Reply, Request, Session, Want};

/// Other processes' jobs are found by looking: soon after any work, and then less and less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_LINGER: Duration = Duration::from_millis(2);
/// The longest that a prefetched job waits for a worker, if the lease allows.
const LONGEST_PREFETCH: Duration = Duration::from_secs(1);

pub(super) struct Dispatcher {
    shared: Arc<Shared>,
    store: Store,
    session: Box<dyn Session>,
    retry: Retry,
    outage_log: OutageLog,
    /// How many workers the last exchange served, and until when the next waits for them to come back.
    served_workers: usize,
    linger_until: Instant,
}

impl Dispatcher {
    pub fn new(shared: &Arc<Shared>, store: &Store, retry: Retry, claim_ahead: usize) -> Result<Self, Error> {
        let listener: Arc<dyn Listener> = Arc::<Shared>::clone(shared);
        let (session, outage_log) = (store.session(Arc::downgrade(&listener))?, OutageLog::new(store));
        shared.state.lock().prefetch = Prefetch::new(claim_ahead, LONGEST_PREFETCH.min(2 * session.heartbeat()));
        let (shared, store) = (Arc::clone(shared), store.clone());
        Ok(Self { shared, store, session, retry, outage_log, served_workers: 0, linger_until: Instant::now() })
    }

    pub fn run(mut self) {
        let shared = Arc::clone(&self.shared);
        let longest_pause = LONGEST_PAUSE.min(self.session.heartbeat());
        let (mut pause, mut next_due) = (SHORTEST_PAUSE, None);
        let mut state = shared.state.lock();
        loop {
            let limit = next_due.map_or(pause, |due: Duration| due.min(pause));
            shared.wake_dispatcher.wait_while_for(&mut state, |state| !has_work(state) && !is_over(state), limit);
            if is_over(&state) {
                drop(state);
                return self.outage_log.end_outage();
            }
            let is_busy = has_work(&state) && !self.outage_log.is_failing();
            pause = if is_busy { SHORTEST_PAUSE } else { (pause * 2).min(longest_pause) };
            self.linger(&mut state);
            next_due = self.exchange(&mut state);
        }
    }

    /// Workers that were just given short jobs come straight back. Without a short wait for them, they split into
    /// groups that take turns, and each exchange serves only a part of them.
    fn linger(&self, state: &mut MutexGuard<'_, State>) {
        state.awaited_workers = Some(self.served_workers);
        self.shared.wake_dispatcher.wait_while_until(state, |state| state.awaits_more_workers(), self.linger_until);
        state.awaited_workers = None;
    }

    /// One round with the store, during which the lock is released. Returns the time until a delayed job is due.
    pub fn exchange(&mut self, state: &mut MutexGuard<'_, State>) -> Option<Duration> {
        let pool_state = MutexGuard::unlocked(state, || self.shared.pool.state());
        let is_open = state.is_open() && pool_state == RunState::Running;
        let presence = if is_open || state.permits.running() == 0 { Presence::Staying } else { Presence::Leaving };
        if !is_open || state.prefetch.has_stale_job() {
            state.release_prefetched_jobs();
            state.store.note_wasted_claims();
        }
        let (began, last_request, settlements) = (Instant::now(), state.permits.last_request(), state.outbox.send());
        let (want, slot) = if is_open { choose(state, began) } else { (Want::NOTHING, None) };
        let request = Request {
            settlements: &settlements,
            want,
            presence,
            poison_after: self.retry.poison_after(),
            longest_wait: self.retry.longest_wait(),
            keep_outcomes: self.store.keep_outcomes(),
            count_up_to: state.permits.most(),
        };
        state.store.begin_exchange(want, presence, self.store.writer().ended(), began);
        let was_paused = state.store.is_paused();
        let result = MutexGuard::unlocked(state, || self.call_store(&request, was_paused));
        drop(settlements);

        let now = Instant::now();
        let Reply { claims, ready, poison, next_due, .. } = record(state, result);
        state.prefetch.add(claims, now);
        if state.store.is_paused() {
            state.release_prefetched_jobs();
            self.shared.store_waiting_jobs(state);
        }
        let handovers = state.answer_requests();
        state.permits.refuse_requests_through(last_request);
        if let (Some(slot), [(_, claim)]) = (slot, &handovers[..]) {
            let crashes_left = self.retry.max_crashes().saturating_sub(claim.crashes);
            state.isolation.poison_job_started(claim.job.id, crashes_left, slot, now);
        }
        let load = Load { poison, ready, running: state.jobs_in_hand() };
        let event = state.isolation.update(load, now).filter(|_| is_open);
        if !state.is_open() || !state.isolation.lets_jobs_start() {
            state.release_prefetched_jobs();
        }
        self.served_workers = (handovers.len() + state.permits.asking()).max(state.prefetch.len());
        self.linger_until = now + (now - began).min(LONGEST_LINGER);
        self.shared.wake_feeder_if_needed(state);
        self.shared.progress.notify_all();
        MutexGuard::unlocked(state, || self.hand_over(handovers, event));
        next_due
    }

    fn call_store(&mut self, request: &Request<'_>, was_paused: bool) -> Result<Reply, Error> {
        let none_if_paused =
            |reply: Reply| if reply.is_paused { Reply { ready: 0, poison: 0, ..reply } } else { reply };
        let result = self.session.exchange(request).map(none_if_paused);
        let demand = if request.only_looks() { Demand::Read } else { Demand::Write };
        match &result {
            Err(error) => self.outage_log.failed(error, demand),
            // With no job to claim and no result to record, no write is left that could show a recovery.
            Ok(reply) if reply.ready + reply.poison == 0 => self.outage_log.succeeded(Demand::Write),
            Ok(_) => self.outage_log.succeeded(demand),
        }
        if let Ok(Reply { is_paused, .. }) = result
            && is_paused != was_paused
        {
            tracing::info!(store = %self.store, "{} is {}", self.store, if is_paused { "paused" } else { "resumed" });
        }
        result
    }

    fn hand_over(&self, handovers: Vec<Handover>, event: Option<Event>) {
        for (request, claim) in handovers {
            // A worker waits for as long as its request may be answered, so this cannot fail.
            let _ = request.send(claim);
        }
        let store = &self.store;
        match event {
            Some(Event::Found(jobs)) => tracing::warn!(
                %store,
                jobs,
                "jobs that were running when their process died are suspected poison jobs: others are held back for a \
                 few seconds at a time, so that each can run alone"
            ),
            Some(Event::NoLongerAlone(job)) => tracing::warn!(
                %store,
                %job,
                "suspected poison job {job} still runs after {ALONE:?} alone, so other jobs now start beside it"
            ),
            None => {}
        }
    }
}

/// What to ask the store for. A poison job comes with the slot that it needs.
fn choose(state: &mut State, now: Instant) -> (Want, Option<PoisonSlot>) {
    let workers = state.permits.asking();
    if state.isolation.lets_jobs_start() {
        let room = state.prefetch.room(now);
        return (Want::Ordinary(if workers + state.store.ready() > 0 { workers + room } else { 0 }), None);
    }
    let slot = if workers > 0 && state.poison_job_may_start() { PoisonSlot::take() } else { None };
    (if slot.is_some() { Want::Poison } else { Want::NOTHING }, slot)
}

/// In an outage work waits for the next timed try, or the thread would spin.
fn has_work(state: &State) -> bool {
    state.store.outage().is_none()
        && (state.store.is_stale() || state.permits.asking() > 0 || state.outbox.has_waiting())
}

/// A queue that has stopped leaves the store's consumers as soon as it holds no job.
fn is_over(state: &State) -> bool {
    let has_nothing_to_tell = match state.phase {
        Phase::Open(_) => false,
        Phase::Closing => state.outbox.is_empty() && !state.store.may_have_unseen_claims(),
        Phase::Closed => state.outbox.is_empty() || state.store.outage().is_some(),
    };
    has_nothing_to_tell && state.permits.running() == 0
}

/// Notes how an exchange has ended. One that has failed reads as a store with no job ready.
fn record(state: &mut State, result: Result<Reply, Error>) -> Reply {
    state.store.end_exchange(result.as_ref());
    let Ok(reply) = result else {
        state.outbox.keep_sent();
        state.permits.refuse_all_requests();
        state.release_prefetched_jobs();
        return Reply { poison: state.isolation.waiting_poison_jobs(), ..Reply::default() };
    };
    for settlement in state.outbox.take_sent().iter().filter(|settlement| settlement.claim.position.is_none()) {
        state.unstored.forget(&settlement.claim.job);
    }
    reply
}
