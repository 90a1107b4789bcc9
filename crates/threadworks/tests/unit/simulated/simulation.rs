//! Plays streams of calls against a pool, one event after another.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;

use super::load::{Call, Outcome, Record, Stream, exponential};
use crate::pool::dispatch::{Dispatch, Ended, Metering};
use crate::pool::perform::{Performer, perform};
use crate::pool::status::WorkerStatus;
use crate::sync::SIMULATED_TIME;
use crate::task::{Ending, Job, Needs, Runner};
use crate::{Builder, Run, ThreadPool};

enum Event {
    Call { stream: usize },
    GiveUp { call: usize },
    TaskEnd { call: usize, worker: Arc<WorkerStatus>, job: Job, needs: Needs, metering: Metering },
    Resize { threads: usize },
}

pub struct Simulation {
    /// To drop it in a panic would be to wait for workers that nobody plays.
    pool: ManuallyDrop<ThreadPool>,
    random: Rng,
    now: f64,
    events: BTreeMap<(Duration, usize), Event>,
    events_made: usize,
    idle_workers: Vec<Arc<WorkerStatus>>,
    calls: Vec<Call>,
    futures: BTreeMap<usize, Run<()>>,
    /// A task does nothing but tell which call it is for.
    started: (mpsc::Sender<usize>, mpsc::Receiver<usize>),
}

impl Simulation {
    /// The pool must have a fixed size, and no setting that needs a timer thread.
    pub fn new(builder: Builder) -> Self {
        SIMULATED_TIME.set(Some(Duration::ZERO));
        let (events, idle_workers, calls, futures) = Default::default();
        let (pool, random, started) = (ManuallyDrop::new(builder.build().unwrap()), Rng::with_seed(1), mpsc::channel());
        let mut simulation =
            Self { pool, random, now: 0.0, events, events_made: 0, idle_workers, calls, futures, started };
        simulation.add_workers();
        simulation
    }

    pub fn resize_at(mut self, time: f64, threads: usize) -> Self {
        self.plan(time, Event::Resize { threads });
        self
    }

    /// Goes on until every call has ended.
    pub fn play(mut self, streams: &[Stream]) -> Record {
        for (stream, Stream { during, .. }) in streams.iter().enumerate() {
            self.plan(during.start, Event::Call { stream });
        }
        while let Some(((time, _), event)) = self.events.pop_first() {
            SIMULATED_TIME.set(Some(time));
            self.now = time.as_secs_f64();
            match event {
                Event::Call { stream } => self.call(stream, &streams[stream]),
                Event::GiveUp { call } => self.end_call(call, Outcome::GaveUp),
                Event::TaskEnd { call, worker, job, needs, metering } => {
                    worker.end_task();
                    self.visit(|dispatch| {
                        dispatch.finish(Ended { ending: Ending::Completed, task: job.header(), needs })
                    });
                    if metering == Metering::Begun {
                        self.visit(Dispatch::end_metering);
                    }
                    self.idle_workers.push(worker);
                    self.end_call(call, Outcome::Served);
                }
                Event::Resize { threads } => {
                    let mut settings = self.pool.settings();
                    (settings.core_threads, settings.max_threads) = (threads, threads);
                    self.visit(|dispatch| dispatch.apply(settings));
                    self.add_workers();
                }
            }
            self.give_out_tasks(streams);
        }
        self.pool.shutdown();
        self.give_out_tasks(streams);
        drop(ManuallyDrop::into_inner(self.pool));
        Record(self.calls)
    }

    fn visit<R>(&self, visit: impl FnOnce(&mut Dispatch) -> R) -> R {
        self.pool.shared().visit(visit)
    }

    fn plan(&mut self, time: f64, event: Event) {
        self.events_made += 1;
        self.events.insert((Duration::from_secs_f64(time), self.events_made), event);
    }

    fn add_workers(&mut self) {
        while let Some(reservation) = self.visit(Dispatch::reserve_core) {
            let worker = Arc::new(WorkerStatus::new("simulated", reservation.number));
            self.visit(|dispatch| {
                dispatch.roster.begin_launch(&reservation, &worker);
                dispatch.launched(reservation);
            });
            worker.set_idle();
            self.idle_workers.push(worker);
        }
    }

    fn call(&mut self, index: usize, stream: &Stream) {
        let next = self.now + exponential(&mut self.random, 1.0 / stream.per_second);
        if next < stream.during.end {
            self.plan(next, Event::Call { stream: index });
        }
        let (call, started, mut task) = (self.calls.len(), self.started.0.clone(), self.pool.task());
        if !stream.groups.is_empty() {
            task = task.group(self.random.u32(stream.groups.clone()));
        }
        if let Some(key) = stream.key {
            task = task.key(key);
        }
        let mut future = task.run(move || started.send(call).unwrap());
        self.calls.push(Call { stream: index, made: self.now, ran: 0.0..0.0, end: None });
        if let Poll::Ready(result) = Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop())) {
            assert!(result.unwrap_err().is_overload());
            self.calls[call].end = Some((Outcome::Refused, self.now));
        } else {
            self.futures.insert(call, future);
            let patience = (stream.patience)(&mut self.random, self.now);
            self.plan(self.now + patience, Event::GiveUp { call });
        }
    }

    /// A call ends only once.
    fn end_call(&mut self, call: usize, outcome: Outcome) {
        if self.futures.remove(&call).is_some() {
            self.calls[call].end = Some((outcome, self.now));
        }
    }

    fn give_out_tasks(&mut self, streams: &[Stream]) {
        while let Some(worker) = self.idle_workers.pop() {
            match self.visit(|dispatch| dispatch.next_for(&worker, None)) {
                Some((job, metering)) => self.start_task(worker, job, metering, streams),
                None if worker.has_retired() => self.visit(|dispatch| dispatch.roster.worker_gone(worker.number)),
                None => return self.idle_workers.push(worker),
            }
        }
    }

    fn start_task(&mut self, worker: Arc<WorkerStatus>, mut job: Job, metering: Metering, streams: &[Stream]) {
        let runner = Runner { signal: &worker.cancel_signal, report: &|panic| panic!("{panic}") };
        let needs = perform(&Performer { pool: self.pool.shared(), worker: Some(&worker), runner }, &mut job).needs;
        let call = self.started.1.try_recv().expect("a task whose caller has left is not given out");
        let end = self.now + (streams[self.calls[call].stream].task_time)(&mut self.random, self.now);
        self.calls[call].ran = self.now..end;
        self.plan(end, Event::TaskEnd { call, worker, job, needs, metering });
    }
}
