//! How the fleet's store is.

use std::time::SystemTime;

use parking_lot::Mutex;

#[cfg(feature = "server")]
use crate::{api, spelling::write_time};

#[derive(Debug)]
pub struct StoreHealth {
    /// Without its password.
    address: String,
    health: Mutex<Health>,
}

#[derive(Debug, Default)]
struct Health {
    reached_at: Option<SystemTime>,
    trouble: Option<String>,
    warnings: Vec<String>,
}

impl StoreHealth {
    pub fn new(address: String) -> Self {
        Self { address, health: Mutex::default() }
    }

    /// Takes in how the last exchange with the store went. Trouble is logged when it begins and when it ends.
    pub fn report(&self, outcome: Result<(), String>) {
        let mut health = self.health.lock();
        if outcome.is_ok() {
            health.reached_at = Some(SystemTime::now());
        }
        let earlier = std::mem::replace(&mut health.trouble, outcome.clone().err());
        drop(health);
        match (earlier, outcome) {
            (None, Err(trouble)) => tracing::warn!("{}", self.describe(&trouble)),
            (Some(_), Ok(())) => tracing::info!("the fleet's store {} works again", self.address),
            _ => {}
        }
    }

    /// Reports trouble, unless the first exchange has ended by now.
    pub fn report_if_unanswered(&self) {
        let mut health = self.health.lock();
        if health.reached_at.is_none() && health.trouble.is_none() {
            let warning = self.describe(health.trouble.insert("it has not answered yet".to_owned()));
            drop(health);
            tracing::warn!("{warning}");
        }
    }

    /// Replaces the warnings about the fleet, and logs those that are new.
    pub fn set_warnings(&self, warnings: Vec<String>) {
        let earlier = std::mem::replace(&mut self.health.lock().warnings, warnings.clone());
        for warning in warnings.iter().filter(|warning| !earlier.contains(warning)) {
            tracing::warn!("{warning}");
        }
    }

    fn describe(&self, trouble: &str) -> String {
        format!("the fleet's store {} cannot be used, so the pools keep their settings: {trouble}", self.address)
    }

    pub fn cause_of_trouble(&self) -> Option<String> {
        self.health.lock().trouble.clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        let Health { trouble, warnings, .. } = &*self.health.lock();
        trouble.iter().map(|trouble| self.describe(trouble)).chain(warnings.clone()).collect()
    }

    #[cfg(feature = "server")]
    pub fn view(&self) -> api::Store {
        let Health { reached_at, trouble, .. } = &*self.health.lock();
        let (address, reached_at) = (self.address.clone(), reached_at.map(write_time));
        api::Store { address, up: trouble.is_none(), reached_at, error: trouble.clone() }
    }
}
