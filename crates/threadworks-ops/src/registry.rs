//! The pools and job queues, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use threadworks::{PoolHandle, RunState};

use crate::alarm::PoolWatch;
use crate::error::Error;
use crate::history::History;
use crate::jobs::{JobQueue, JobQueueStats};
use crate::spelling::quoted;

pub const MOST_POOLS: usize = 1000;
const MOST_JOB_QUEUES: usize = 100;
const LONGEST_NAME: usize = 256;

/// A pool, and what has been seen of it.
#[derive(Debug)]
pub struct Entry {
    pub pool: PoolHandle,
    pub history: Mutex<History>,
    pub watch: Mutex<PoolWatch>,
    /// The version of its last change that the log holds.
    pub logged_version: Mutex<u64>,
}

#[derive(Debug, Default)]
pub struct Registry {
    pools: RwLock<BTreeMap<String, Arc<Entry>>>,
    job_queues: Mutex<BTreeMap<String, JobQueue>>,
}

impl Registry {
    /// Adds all of the pools or none. The name of a pool that was shut down is free again.
    pub fn add_pools(&self, added: &[PoolHandle]) -> Result<(), String> {
        let mut pools = self.pools.write();
        let mut next = pools.clone();
        for pool in added {
            check_name("pool", pool.name())?;
            let entry = Entry {
                pool: pool.clone(),
                history: Mutex::new(History::new(pool)),
                watch: Mutex::new(PoolWatch::new(&pool.stats())),
                logged_version: Mutex::new(0),
            };
            let earlier = next.insert(pool.name().to_owned(), Arc::new(entry));
            if earlier.is_some_and(|earlier| earlier.pool.state() == RunState::Running) {
                return Err(format!("a pool named {} is registered already", quoted(pool.name())));
            }
        }
        if next.len() > MOST_POOLS {
            return Err(format!("at most {MOST_POOLS} pools can be registered"));
        }
        let replaced = std::mem::replace(&mut *pools, next);
        // The last handle to a pool drops its hooks, which are the user's code.
        drop(pools);
        drop(replaced);
        Ok(())
    }

    pub fn remove_pool(&self, name: &str) -> Option<Arc<Entry>> {
        self.pools.write().remove(name)
    }

    pub fn pool(&self, name: &str) -> Option<Arc<Entry>> {
        self.pools.read().get(name).cloned()
    }

    /// In order of name.
    pub fn pools(&self) -> Vec<Arc<Entry>> {
        self.pools.read().values().cloned().collect()
    }

    pub fn add_job_queue(&self, name: String, start: impl FnOnce() -> Result<JobQueue, Error>) -> Result<(), Error> {
        check_name("job queue", &name).map_err(Error::Invalid)?;
        let mut queues = self.job_queues.lock();
        if queues.contains_key(&name) {
            return Err(Error::Invalid(format!("a job queue named {} is registered already", quoted(&name))));
        }
        if queues.len() == MOST_JOB_QUEUES {
            return Err(Error::Invalid(format!("at most {MOST_JOB_QUEUES} job queues can be registered")));
        }
        queues.insert(name, start()?);
        Ok(())
    }

    pub fn remove_job_queue(&self, name: &str) -> Option<JobQueue> {
        self.job_queues.lock().remove(name)
    }

    pub fn clear_job_queues(&self) {
        self.job_queues.lock().clear();
    }

    /// Each queue's name and last answer, in order of name.
    pub fn job_queues(&self) -> Vec<(String, Result<JobQueueStats, String>)> {
        self.job_queues.lock().iter().map(|(name, queue)| (name.clone(), queue.latest())).collect()
    }
}

pub fn check_name(of: &str, name: &str) -> Result<(), String> {
    if matches!(name, "" | "." | "..") {
        return Err(format!("a {of} cannot be named {}, which no URL can address", quoted(name)));
    }
    if name.len() > LONGEST_NAME {
        return Err(format!("the {of} name {} is longer than {LONGEST_NAME} bytes", quoted(name)));
    }
    Ok(())
}
