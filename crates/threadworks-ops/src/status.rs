//! The parts of this process that the routes and the background threads read, and the warnings that it logs.

use std::sync::Arc;

use crate::alarms::Alarms;
use crate::background::Panics;
use crate::changes::ChangeLog;
use crate::entry::Entry;
use crate::identity::Identity;
use crate::reconcile::Reconciler;
use crate::registry::Registry;
use crate::settings::advice;
use crate::spelling::quoted;
#[cfg(feature = "fleet")]
use crate::store_health::StoreHealth;

/// It reads these parts, each of which owns its state.
#[derive(Debug)]
pub struct Status {
    pub identity: Arc<Identity>,
    pub panics: Arc<Panics>,
    pub registry: Arc<Registry>,
    pub alarms: Arc<Alarms>,
    pub log: Arc<ChangeLog>,
    pub reconciler: Arc<Reconciler>,
    #[cfg(feature = "fleet")]
    pub store_health: Option<Arc<StoreHealth>>,
}

impl Status {
    pub fn pool_warnings(&self, entry: &Entry) -> Vec<String> {
        let settings = entry.pool.settings();
        let mut warnings = advice::warnings(&settings);
        warnings.extend(advice::about_priority(&entry.pool));
        warnings.extend(self.alarms.rules.read().warnings(entry.pool.name(), &settings));
        warnings.extend(entry.origin_warning().map(str::to_owned));
        entry.peek(|tuning| {
            for (change, cause) in tuning.refusals() {
                warnings.push(format!("the fleet's change {change} is not applied: {cause}"));
            }
            for it in tuning.ignored() {
                let (change, key) = (it.change, quoted(&it.key));
                warnings.push(format!("the fleet's change {change} sets {key}, which this release ignores"));
            }
        });
        warnings
    }

    /// Tells the program's log of each warning when it appears.
    pub fn log_new_warnings(&self, entry: &Entry) {
        let warnings = self.pool_warnings(entry);
        let logged = std::mem::replace(&mut *entry.logged_warnings.lock(), warnings.clone());
        for warning in warnings.iter().filter(|warning| !logged.contains(warning)) {
            tracing::warn!(pool = ?entry.pool.name(), "{warning}");
        }
    }

    pub fn environment_warnings(&self) -> Vec<String> {
        self.reconciler.environment.warnings(self.registry.pools().iter().map(|entry| entry.pool.name()))
    }
}
