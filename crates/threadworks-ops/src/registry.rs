//! The pools and job queues, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use threadworks::{PoolHandle, RunState};

use crate::entry::{Demand, Entry};
use crate::error::Error;
use crate::jobs::JobQueue;
use crate::spelling::{MOST_POOLS, check_name, quoted};

const MOST_JOB_QUEUES: usize = 100;

/// Only the reconciler adds and removes pools, under its lock, so what it has checked still holds when it inserts.
#[derive(Debug, Default)]
pub struct Registry {
    pools: RwLock<BTreeMap<String, Arc<Entry>>>,
    job_queues: RwLock<BTreeMap<String, Arc<JobQueue>>>,
}

impl Registry {
    /// Checks that a pool from code may have this name. It may replace one that is shut down or unclaimed.
    pub fn check_vacancy(&self, name: &str) -> Result<(), String> {
        check_name("pool", name)?;
        match self.pool(name) {
            None => self.check_room(1),
            Some(holder) if holder.pool.state() != RunState::Running || holder.is_unclaimed() => Ok(()),
            Some(_) => Err(format!("a pool named {} is registered already", quoted(name))),
        }
    }

    pub fn check_room(&self, more_pools: usize) -> Result<(), String> {
        if self.pools.read().len() + more_pools > MOST_POOLS {
            return Err(format!("at most {MOST_POOLS} pools can be registered"));
        }
        Ok(())
    }

    /// Returns the entry that it replaces.
    pub fn insert_pool(&self, entry: Arc<Entry>) -> Option<Arc<Entry>> {
        self.pools.write().insert(entry.pool.name().to_owned(), entry)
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

    /// Notes the demand under the lock, so that a pool which has been replaced unclaimed stays unclaimed.
    pub fn hand_out(&self, name: &str) -> Option<PoolHandle> {
        self.pools.read().get(name).map(|entry| entry.hand_out(Demand::AskedByName))
    }

    pub fn hand_out_all(&self) -> Vec<PoolHandle> {
        self.pools.read().values().map(|entry| entry.hand_out(Demand::Listed)).collect()
    }

    pub fn add_job_queue(&self, name: &str, start: impl FnOnce() -> Result<JobQueue, Error>) -> Result<(), Error> {
        check_name("job queue", name).map_err(Error::Invalid)?;
        let mut queues = self.job_queues.write();
        if queues.contains_key(name) {
            return Err(Error::Invalid(format!("a job queue named {} is registered already", quoted(name))));
        }
        if queues.len() == MOST_JOB_QUEUES {
            return Err(Error::Invalid(format!("at most {MOST_JOB_QUEUES} job queues can be registered")));
        }
        queues.insert(name.to_owned(), Arc::new(start()?));
        Ok(())
    }

    #[cfg(any(feature = "server", feature = "fleet"))]
    pub fn job_queue(&self, name: &str) -> Option<Arc<JobQueue>> {
        self.job_queues.read().get(name).cloned()
    }

    pub fn remove_job_queue(&self, name: &str) -> Option<Arc<JobQueue>> {
        self.job_queues.write().remove(name)
    }

    pub fn take_job_queues(&self) -> Vec<Arc<JobQueue>> {
        std::mem::take(&mut *self.job_queues.write()).into_values().collect()
    }

    /// In order of name.
    pub fn job_queues(&self) -> Vec<Arc<JobQueue>> {
        self.job_queues.read().values().cloned().collect()
    }
}
