//! A thread that uses the pool in every way that it can be used.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::Instant;

use fastrand::Rng;
use threadworks::{
    PeriodicHandle, PoolHandle, RejectReason, Rejected, Run, RunError, RunState, TaskBuilder, TaskHandle, TaskSet,
};

use crate::audit;
use crate::futures::Polled;
use crate::ledger::{Act, GROUPS, KEYS, Ledger, Mark, STOPPABLE, Token, Told, Turn, Value};
use crate::plan::{Factory, HEAVIEST, Move, Twist, micros, pick};

/// Moves made after the pool is seen to be shut down.
const LATE_MOVES: u32 = 5;
const MOST_HANDLES: usize = 64;
const MOST_PARKED: usize = 64;
const CHAIN: Act = Act::Chain { links: 2_000 };

pub struct Submitter<'a> {
    ledger: &'a Arc<Ledger>,
    pool: &'a PoolHandle,
    number: u8,
    rng: Rng,
    handles: VecDeque<(usize, TaskHandle<Value>)>,
    /// Futures that have been polled once, oldest first.
    parked: VecDeque<(usize, Polled<Run<Value>>)>,
    series: Option<(usize, PeriodicHandle)>,
}

impl<'a> Submitter<'a> {
    pub fn new(ledger: &'a Arc<Ledger>, number: usize, rng: Rng) -> Self {
        let (handles, parked) = (VecDeque::new(), VecDeque::new());
        Self { ledger, pool: &ledger.pool, number: number as u8, rng, handles, parked, series: None }
    }

    pub fn work(mut self) {
        let (ledger, mut late_moves) = (self.ledger, 0);
        while late_moves < LATE_MOVES && !ledger.is_over() {
            late_moves += u32::from(self.pool.state() != RunState::Running);
            match pick(&mut self.rng, &ledger.plan.moves) {
                Move::Burst => (0..self.rng.usize(1..200)).for_each(|_| self.execute()),
                Move::Submit => (0..self.rng.usize(1..20)).for_each(|_| self.submit()),
                Move::Cancel => self.cancel(),
                Move::Await => self.await_newest(),
                Move::Interrupt => self.interrupt(),
                Move::Run => self.run_futures(),
                Move::Park => (0..self.rng.usize(1..8)).for_each(|_| self.park_future()),
                Move::Scope => self.scope(),
                Move::Map => self.map(),
                Move::Schedule => self.schedule(),
                Move::Repeat => self.repeat(),
                Move::Set => self.set(),
                Move::WaitIdle => self.wait_idle(),
            }
        }
        self.end_series();
        while !self.handles.is_empty() {
            self.settle_oldest();
        }
        while !self.parked.is_empty() {
            self.settle_parked();
        }
    }

    fn sometimes(&mut self, twist: Twist, one_in: u32) -> bool {
        self.ledger.plan.has(twist) && self.rng.u32(..one_in) == 0
    }

    fn token(&mut self, except: &[Act]) -> Token {
        let act = match () {
            () if self.sometimes(Twist::Panics, 16) => {
                pick(&mut self.rng, &[Act::Panic, Act::PanicInDestructor, Act::ReturnValueThatPanics])
            }
            () if self.sometimes(Twist::Naps, 32) => pick(&mut self.rng, &[Act::Nap, Act::Yield, Act::Yield]),
            () if self.sometimes(Twist::Children, 16) => Act::JoinChild,
            () if self.sometimes(Twist::Chains, 64) => CHAIN,
            () if self.sometimes(Twist::SlowCallbacks, 64) => Act::SlowDestructor,
            () if self.sometimes(Twist::WorkerState, 8) => Act::UseState,
            () => Act::Return,
        };
        self.ledger.issue(if except.contains(&act) { Act::Return } else { act })
    }

    /// `None` is a task without options, which takes a shorter path through the pool.
    fn options(&mut self, token: &mut Token) -> Option<TaskBuilder<'a>> {
        let (pool, plan, mut options) = (self.pool, &self.ledger.plan, None);
        let mut add = |option: &mut dyn FnMut(TaskBuilder<'a>) -> TaskBuilder<'a>| {
            options = Some(option(options.take().unwrap_or_else(|| pool.task())));
        };
        if plan.has(Twist::HotKey) || self.sometimes(Twist::Keys, 2) {
            let key = if plan.has(Twist::HotKey) { 0 } else { self.rng.u8(..KEYS as u8) };
            token.turn = Some(Turn { key, after_others_of: Some(self.number) });
            add(&mut |task| task.key(key));
        }
        if self.sometimes(Twist::Labels, 2) {
            add(&mut |task| task.name(pick(&mut self.rng, &["a", "b", "c"])).priority(self.rng.i32(-2..=2)));
        }
        if plan.has(Twist::Groups) && self.rng.u8(..4) > 0 {
            let group = *token.group.insert(self.rng.u8(..GROUPS as u8));
            add(&mut |task| task.group(u32::from(group)));
        }
        if self.sometimes(Twist::Weights, 2) {
            add(&mut |task| task.weight(self.rng.u64(..=HEAVIEST)));
        }
        if self.sometimes(Twist::Timeouts, 16) {
            self.ledger.mark(token.id, Mark::MayTimeOut);
            token.act = pick(&mut self.rng, &[token.act, token.act, Act::Guard, Act::Hang, Act::AwaitSleepers]);
            add(&mut |task| task.name(STOPPABLE).timeout(plan.delay(&mut self.rng, 200)));
        }
        if self.sometimes(Twist::Expiry, 4) {
            self.ledger.mark(token.id, Mark::MayExpire);
            add(&mut |task| task.expire_after(plan.delay(&mut self.rng, 400)));
        }
        if self.sometimes(Twist::Patience, 8) {
            add(&mut |task| task.wait_for_room(plan.delay(&mut self.rng, 200)));
        }
        options
    }

    fn check_reason(&self, reason: RejectReason) {
        let plausible = match reason {
            RejectReason::Shutdown => self.pool.state() != RunState::Running,
            RejectReason::SpawnFailed => self.ledger.plan.factory == Factory::Flaky,
            RejectReason::GroupFull => self.ledger.plan.has(Twist::Groups),
            other => other == RejectReason::Saturated,
        };
        assert!(plausible, "a task was refused as {reason:?} without cause");
    }

    fn refused<F>(&self, id: usize, rejected: Rejected<F>) {
        self.check_reason(rejected.reason());
        let closure = rejected.into_inner();
        assert!(!self.ledger.record(id).has(Mark::Dropped), "refused task {id} came back without its captures");
        self.ledger.rig.attempt(|| drop(closure));
        self.ledger.tell(id, Told::Refused);
    }

    fn execute(&mut self) {
        let mut token = self.token(&[]);
        let (id, options) = (token.id, self.options(&mut token));
        if self.rng.u8(..8) == 0 {
            let ballast = [id; 8];
            self.execute_closure(id, options, move || {
                assert_eq!(ballast, [token.id; 8]);
                token.run_for_effect();
            });
        } else {
            self.execute_closure(id, options, move || token.run_for_effect());
        }
    }

    fn execute_closure(&mut self, id: usize, options: Option<TaskBuilder<'_>>, task: impl FnOnce() + Send + 'static) {
        let impatient = self.sometimes(Twist::Patience, 8);
        let result = self.ledger.submitting(id, || match options {
            Some(options) if impatient => options.try_execute(task),
            Some(options) => options.execute(task),
            None if impatient => self.pool.try_execute(task),
            None => self.pool.execute(task),
        });
        result.map_or_else(|rejected| self.refused(id, rejected), |()| self.ledger.tell(id, Told::Accepted));
    }

    fn submit(&mut self) {
        let mut token = self.token(&[]);
        let (id, options) = (token.id, self.options(&mut token));
        let task = move || token.run();
        let result = self.ledger.submitting(id, || match options {
            Some(options) => options.submit(task),
            None => self.pool.submit(task),
        });
        self.keep(id, result);
    }

    fn keep<F>(&mut self, id: usize, result: Result<TaskHandle<Value>, Rejected<F>>) {
        match result {
            Ok(handle) => self.handles.push_back((id, handle)),
            Err(rejected) => self.refused(id, rejected),
        }
        if self.handles.len() > MOST_HANDLES {
            self.settle_oldest();
        }
    }

    fn settle_oldest(&mut self) {
        let Some((id, handle)) = self.handles.pop_front() else { return };
        match self.rng.u8(..8) {
            0 => return self.ledger.tell(id, Told::Accepted),
            1 => _ = handle.wait_timeout(micros(&mut self.rng, 50)),
            _ => {}
        }
        self.ledger.resolved(id, handle.join());
    }

    fn cancel(&mut self) {
        self.submit();
        let index = self.rng.usize(..=self.handles.len()).saturating_sub(1);
        self.handles.remove(index).into_iter().for_each(|(id, handle)| self.cancel_and_join(id, handle));
    }

    fn cancel_and_join(&self, id: usize, handle: TaskHandle<Value>) {
        let cancelled = self.ledger.cancel(id, || handle.cancel());
        assert!(!cancelled || handle.is_finished(), "task {id} was cancelled, yet has not ended");
        self.ledger.resolved(id, handle.join());
        assert_eq!(self.ledger.record(id).told.get() == Some(&Told::Cancelled), cancelled, "task {id}");
    }

    fn await_newest(&mut self) {
        self.submit();
        let Some((id, handle)) = self.handles.pop_back() else { return };
        let mut future = Polled::new(handle, &self.ledger.rig);
        match future.poll() {
            Poll::Ready(result) => self.ledger.resolved(id, result),
            Poll::Pending if self.rng.bool() => self.ledger.tell(id, Told::Accepted),
            Poll::Pending => self.ledger.resolved(id, future.finish()),
        }
    }

    fn interrupt(&mut self) {
        let token = self.ledger.issue(Act::SleepUntilCancelled);
        let id = token.id;
        match self.pool.try_submit(move || token.run()) {
            Ok(handle) => {
                handle.wait_timeout(micros(&mut self.rng, 60));
                self.cancel_and_join(id, handle);
            }
            Err(rejected) => self.refused(id, rejected),
        }
    }

    fn future(&mut self) -> (usize, Polled<Run<Value>>) {
        let mut token = self.token(&[]);
        let (id, options) = (token.id, self.options(&mut token));
        if !self.ledger.plan.always_waits_for_room() {
            token.turn = token.turn.map(|turn| Turn { after_others_of: None, ..turn });
        }
        let task = move || token.run();
        let future = match options {
            Some(options) => options.run(task),
            None => self.pool.run(task),
        };
        (id, Polled::new(future, &self.ledger.rig))
    }

    /// A pool that needs a second poll to make progress hangs one of the submitter's later moves.
    fn park_future(&mut self) {
        let (id, mut future) = self.future();
        match self.ledger.submitting(id, || future.poll()) {
            Poll::Ready(result) => {
                self.ran(id, result);
                self.ledger.rig.attempt(|| drop(future));
            }
            Poll::Pending => self.parked.push_back((id, future)),
        }
        if self.parked.len() > MOST_PARKED {
            self.settle_parked();
        }
    }

    /// Drops or awaits any one parked future, while the others stay unpolled.
    fn settle_parked(&mut self) {
        let ledger = self.ledger;
        let Some((id, mut future)) = self.parked.remove(self.rng.usize(..self.parked.len())) else { return };
        if self.rng.u8(..4) == 0 {
            ledger.mark(id, Mark::MayBeCancelled);
            ledger.tell(id, Told::Nothing);
        } else {
            loop {
                future.wait_until_woken();
                match ledger.submitting(id, || future.poll()) {
                    Poll::Ready(result) => break self.ran(id, result),
                    Poll::Pending => audit::pending(&ledger.plan, id, future.polls()),
                }
            }
        }
        ledger.rig.attempt(|| drop(future));
    }

    /// Drives a few `run` futures side by side, and drops some of them at any stage.
    fn run_futures(&mut self) {
        let ledger = self.ledger;
        let mut futures: VecDeque<_> = (0..self.rng.usize(1..8)).map(|_| self.future()).collect();
        let gives_up = self.rng.bool();
        while let Some((id, mut future)) = futures.pop_front() {
            if gives_up && self.rng.u8(..4) == 0 {
                ledger.mark(id, Mark::MayBeCancelled);
                ledger.tell(id, Told::Nothing);
            } else {
                if future.is_woken() && self.sometimes(Twist::HotKey, 2) {
                    thread::sleep(micros(&mut self.rng, 300));
                }
                match if future.is_woken() { ledger.submitting(id, || future.poll()) } else { Poll::Pending } {
                    Poll::Ready(result) => self.ran(id, result),
                    Poll::Pending => {
                        audit::pending(&ledger.plan, id, future.polls());
                        futures.push_back((id, future));
                        while !gives_up && !futures.iter().any(|(_, future)| future.is_woken()) {
                            thread::park();
                        }
                        continue;
                    }
                }
            }
            ledger.rig.attempt(|| drop(future));
        }
    }

    fn ran(&self, id: usize, result: Result<Value, RunError>) {
        match result {
            Ok(value) => self.ledger.resolved(id, Ok(value)),
            Err(RunError::Task(error)) => self.ledger.resolved(id, Err(error)),
            Err(RunError::Rejected(reason)) => {
                self.check_reason(reason);
                self.ledger.tell(id, Told::Refused);
            }
            Err(other) => panic!("an error that this test does not know: {other:?}"),
        }
    }

    /// Each task writes to the submitter's own memory, which is freed as soon as the scope returns.
    fn scope(&mut self) {
        let (ledger, pool) = (self.ledger, self.pool);
        let tokens: Vec<_> = (0..self.rng.usize(1..40)).map(|_| self.token(&[])).collect();
        let mut slots: Vec<_> = tokens.iter().map(|token| (token.id, 0)).collect();
        let body_panics = self.sometimes(Twist::Panics, 8);
        ledger.rig.attempt(|| {
            pool.scope(|scope| {
                let mut handles = Vec::new();
                for (token, (id, visits)) in tokens.into_iter().zip(&mut slots) {
                    let task = move || {
                        *visits += 1;
                        token.run()
                    };
                    match scope.submit(task) {
                        Ok(handle) => handles.push((*id, handle)),
                        Err(rejected) => {
                            self.check_reason(rejected.reason());
                            ledger.tell(*id, Told::Refused);
                        }
                    }
                }
                for (id, handle) in handles {
                    match self.rng.u8(..4) {
                        0 => ledger.resolved(id, handle.join()),
                        1 if ledger.cancel(id, || handle.cancel()) => ledger.resolved(id, handle.join()),
                        _ => ledger.tell(id, Told::Accepted),
                    }
                }
                if body_panics {
                    ledger.rig.throw();
                }
            });
        });
        for (id, visits) in slots {
            let record = ledger.record(id);
            assert!(record.has(Mark::Dropped), "task {id} outlived its scope");
            assert_eq!(visits, u8::from(record.has(Mark::Ran)), "task {id}");
        }
    }

    /// Takes some of the newest tasks' results as they come, and leaves the rest for the set to cancel.
    fn set(&mut self) {
        (0..self.rng.usize(1..12)).for_each(|_| self.submit());
        let (ledger, mut set) = (self.ledger, TaskSet::new());
        for (id, handle) in self.handles.split_off(self.handles.len() / 2) {
            ledger.mark(id, Mark::MayBeCancelled);
            ledger.tell(id, Told::Accepted);
            set.push(handle);
        }
        for _ in 0..self.rng.usize(..=set.len()) {
            let result = if self.rng.bool() {
                set.join_next()
            } else {
                Polled::new(Box::pin(set.join_next_async()), &ledger.rig).finish()
            };
            ledger.read(result.expect("a set lost a result"), None);
        }
    }

    fn map(&mut self) {
        let (ledger, pool) = (self.ledger, self.pool);
        let (items, window, in_order) = (self.rng.usize(1..200), self.rng.usize(1..64), self.rng.bool());
        let wanted = if self.rng.u8(..4) == 0 { self.rng.usize(..items) } else { usize::MAX };
        let mut ids = Vec::new();
        let input = (0..items).map(|_| {
            // A refused item is dropped inside `next`, where a panic would end the map.
            let token = self.token(&[Act::PanicInDestructor]);
            ledger.mark(token.id, Mark::MayBeCancelled);
            ids.push(token.id);
            token
        });
        let map = pool.map(input, Token::run).window(window);
        let mut results: Vec<_> = if in_order { map } else { map.unordered() }.take(wanted).collect();

        let refused = matches!(results.last(), Some(Err(RunError::Rejected(_))));
        if let Some(refusal) = refused.then(|| results.pop()).flatten() {
            self.ran(ids.pop().unwrap(), refusal);
        } else if results.len() < ids.len() {
            ledger.tell(ids.pop().unwrap(), Told::Nothing);
        }
        assert!(wanted < items || results.len() == ids.len(), "a map lost or made up a result");
        let mut results = results.into_iter();
        for id in ids {
            match results.next() {
                Some(result) if in_order => self.ran(id, result),
                result => {
                    let unpack = |error| if let RunError::Task(error) = error { error } else { panic!("{error}") };
                    result.into_iter().for_each(|result| _ = ledger.read(result.map_err(unpack), None));
                    ledger.tell(id, Told::Accepted);
                }
            }
        }
    }

    fn schedule(&mut self) {
        let (mut token, delay) = (self.token(&[]), self.ledger.plan.delay(&mut self.rng, 1000));
        let (id, due) = (token.id, Instant::now() + delay);
        let options = self.options(&mut token);
        if let Some(turn) = &mut token.turn {
            turn.after_others_of = None;
        }
        self.ledger.scheduling(id, delay);
        let task = move || {
            assert!(Instant::now() >= due, "task {id} ran early");
            token.run()
        };
        let result = match options {
            Some(options) => options.schedule(delay, task),
            None => self.pool.schedule(delay, task),
        };
        self.keep(id, result);
    }

    fn repeat(&mut self) {
        self.end_series();
        let token = self.token(&[Act::PanicInDestructor]);
        let (id, first, period) = (token.id, self.ledger.plan.delay(&mut self.rng, 50), micros(&mut self.rng, 200));
        let period = period + std::time::Duration::from_micros(20);
        self.ledger.mark(id, Mark::Periodic);
        let task = move || token.tick();
        let result = if self.rng.bool() {
            self.pool.schedule_at_fixed_rate(first, period, task)
        } else {
            self.pool.schedule_with_fixed_delay(first, period, task)
        };
        match result {
            Ok(series) => self.series = Some((id, series)),
            Err(rejected) => self.refused(id, rejected),
        }
    }

    fn end_series(&mut self) {
        let Some((id, series)) = self.series.take() else { return };
        assert!(self.pool.state() == RunState::Running || series.is_finished(), "series {id} outlived a shutdown");
        if !self.ledger.cancel(id, || series.cancel()) {
            self.ledger.late_cancels.bump();
        }
        assert!(series.is_finished());
        self.ledger.tell(id, Told::Accepted);
    }

    fn wait_idle(&mut self) {
        self.end_series();
        self.pool.wait_idle();
        for (id, handle) in &self.handles {
            let was_due = self.ledger.record(*id).has(Mark::Due);
            assert!(!was_due || handle.is_finished(), "task {id} was due, yet wait_idle did not wait for it");
        }
    }
}
