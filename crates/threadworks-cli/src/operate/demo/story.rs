//! The outage and its fix, in one process.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use threadworks::PoolHandle;
use threadworks_ops::api::{ChangeRequest, Changed, Pool};

use super::load::Load;
use super::replica::{CALLER_PATIENCE, Replica};
use crate::operate::client::pool_route;
use crate::operate::render::{say, seconds, table};

const WINDOW: Duration = Duration::from_secs(2);
const LONGEST_PHASE: Duration = Duration::from_secs(8);

/// Returns whether it came to hold in time.
pub fn wait_until(mut holds: impl FnMut() -> Result<bool>) -> Result<bool> {
    let deadline = Instant::now() + LONGEST_PHASE;
    while Instant::now() < deadline {
        if holds()? {
            return Ok(true);
        }
        sleep(Duration::from_millis(100));
    }
    Ok(false)
}

/// Says what the fix is, as a request to `route`, and returns its body.
pub fn announce_fix(route: &str, orders: &PoolHandle) -> ChangeRequest {
    let max_threads = orders.settings().max_threads.max(32);
    say(format_args!("PATCH  /api/{route}  core_threads=8 max_threads={max_threads} growth=threads-first"));
    let settings = [("core_threads", "8"), ("max_threads", &max_threads.to_string()), ("growth", "threads-first")]
        .map(|(key, value)| (key.to_owned(), value.into()));
    ChangeRequest {
        settings: settings.into(),
        reason: "the long queue hid max_threads".to_owned(),
        ..ChangeRequest::default()
    }
}

pub fn tell(Replica { client, orders, address, .. }: &Replica, load: &Load) -> Result<()> {
    let route = pool_route("orders");
    let fires = || anyhow::Ok(client.get::<Pool>(&route)?.activity.alarms.iter().any(|alarm| alarm == "queue_wait"));
    say("");
    if !wait_until(fires)? {
        say("No queue-wait alarm has fired under these settings.");
    }
    let before = measure(orders, load);

    client.patch::<Changed>(&route, &announce_fix(&route, orders))?;
    if !wait_until(|| Ok(!fires()?))? {
        say("The alarm still fires.");
    }
    let after = measure(orders, load);

    let rows = before.into_iter().zip(after).map(|((label, before), (_, after))| [label.to_owned(), before, after]);
    say(format_args!("\n{}\n", table(["orders", "before", "after"], rows)));
    say(format_args!("The console was at http://{address}/. To keep it up and fix the outage yourself, run:"));
    say("  threadworks demo --stay");
    Ok(())
}

fn measure(pool: &PoolHandle, load: &Load) -> [(&'static str, String); 7] {
    load.take_waits();
    let (began, earlier) = (Instant::now(), pool.stats());
    sleep(WINDOW);
    let (waits, stats) = (load.take_waits(), pool.stats());
    let per_second = |count: u64| format!("{:.0}", count as f64 / began.elapsed().as_secs_f64());
    let late = waits.count() - waits.count_up_to(CALLER_PATIENCE);
    [
        ("threads", stats.workers.to_string()),
        ("queued", stats.queued.to_string()),
        ("completed per second", per_second(stats.completed - earlier.completed)),
        ("rejected per second", per_second(stats.rejected - earlier.rejected)),
        ("wait p50", seconds(Some(waits.quantile(0.5).as_secs_f64()))),
        ("wait p99", seconds(Some(waits.quantile(0.99).as_secs_f64()))),
        ("callers timed out", format!("{}%", 100 * late / waits.count().max(1))),
    ]
}
