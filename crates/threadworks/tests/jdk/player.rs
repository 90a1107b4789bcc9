//! Plays a script against this crate's pool, and describes it in the words of `Oracle.java`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use threadworks::{RunState, Task, ThreadPool};

use crate::script::{Script, Step};

#[derive(Default)]
struct Board {
    /// Closures that have neither started nor been dropped.
    queued: BTreeSet<usize>,
    /// For each running task, its gate. It is sent the channel on which to say whether it was asked to stop.
    running: BTreeMap<usize, Sender<Sender<bool>>>,
    ran_on_caller: Vec<usize>,
}

struct Queued(usize, Arc<Mutex<Board>>);

impl Drop for Queued {
    fn drop(&mut self) {
        self.1.lock().unwrap().queued.remove(&self.0);
    }
}

pub struct Player {
    pool: ThreadPool,
    board: Arc<Mutex<Board>>,
    next_id: usize,
    /// The JDK does not count these as completed.
    caller_runs: u64,
}

impl Player {
    pub fn new(script: &Script) -> Self {
        let builder = ThreadPool::builder().core_threads(script.core).max_threads(script.max).keep_alive(Duration::MAX);
        let pool = builder.queue_capacity(script.capacity).rejection(script.policy).build().unwrap();
        Self { pool, board: Arc::default(), next_id: 0, caller_runs: 0 }
    }

    pub fn play(&mut self, step: Step) -> String {
        match step {
            Step::Submit => self.submit(),
            Step::Finish(choice) => self.finish(choice),
            Step::Shutdown => {
                self.pool.shutdown();
                "shut down".to_owned()
            }
            Step::ShutdownNow => {
                self.pool.shutdown_now().into_iter().for_each(Task::run);
                format!("returned {:?}", self.take_ran_on_caller())
            }
        }
    }

    fn take_ran_on_caller(&self) -> Vec<usize> {
        std::mem::take(&mut self.board.lock().unwrap().ran_on_caller)
    }

    fn submit(&mut self) -> String {
        let (id, board, caller) = (self.next_id, Arc::clone(&self.board), thread::current().id());
        self.next_id += 1;
        board.lock().unwrap().queued.insert(id);
        let queued = Queued(id, Arc::clone(&board));
        let result = self.pool.execute(move || {
            drop(queued);
            if thread::current().id() == caller {
                return board.lock().unwrap().ran_on_caller.push(id);
            }
            let (gate, opening) = mpsc::channel();
            board.lock().unwrap().running.insert(id, gate);
            opening.recv().unwrap().send(threadworks::is_cancelled()).unwrap();
        });
        match result {
            Err(rejected) => format!("refused as {:?}", rejected.reason()),
            Ok(()) if self.take_ran_on_caller() == [id] => {
                self.caller_runs += 1;
                "ran on the caller".to_owned()
            }
            Ok(()) => "accepted".to_owned(),
        }
    }

    fn finish(&self, choice: usize) -> String {
        let mut board = self.board.lock().unwrap();
        let Some(&id) = board.running.keys().cycle().nth(choice) else { return "nothing runs".to_owned() };
        let (answer, asked_to_stop) = mpsc::channel();
        board.running.remove(&id).unwrap().send(answer).unwrap();
        format!("finished {id}{}", if asked_to_stop.recv().unwrap() { ", asked to stop" } else { "" })
    }

    pub fn state(&self) -> String {
        let (board, stats) = (self.board.lock().unwrap(), self.pool.stats());
        let phase = match self.pool.state() {
            RunState::Running => "open",
            RunState::Terminated => "terminated",
            _ => "closing",
        };
        format!(
            "running {:?}, queued {:?}, active {}, waiting {}, workers {}, largest {}, completed {}, {phase}",
            Vec::from_iter(board.running.keys()),
            Vec::from_iter(&board.queued),
            stats.active,
            stats.queued,
            stats.workers,
            stats.largest,
            stats.completed - self.caller_runs,
        )
    }
}
