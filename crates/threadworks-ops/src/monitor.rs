//! The thread that looks at every pool four times a second.

use std::sync::Arc;
use std::time::Duration;

use crate::error::Error;
use crate::hub::Hub;
use crate::ticker::Ticker;

const PERIOD: Duration = Duration::from_millis(250);

pub fn start(hub: Arc<Hub>) -> Result<Ticker, Error> {
    Ticker::start("tw-ops-monitor", PERIOD, move || {
        let entries = hub.registry.pools();
        hub.gather_changes(&entries);
        for entry in entries {
            let (settings, stats) = (entry.pool.settings(), entry.pool.stats());
            entry.history.lock().sample_if_due(&entry.pool, &settings, &stats);
            let notices = entry.watch.lock().check(&entry.pool, &settings, &stats, &hub.rules.read());
            for notice in notices {
                hub.outlets.announce(notice);
            }
        }
    })
}
