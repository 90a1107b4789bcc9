//! The outage on several replicas: one notice, a fix that misses most of them, and one that reaches all.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use threadworks_ops::api::{Changed, Fleet};

use super::replica::{Replica, Setup};
use super::story::{announce_fix, wait_until};
use crate::operate::client::pool_route;
use crate::operate::fleet::{self, BRIEF_VIEW};
use crate::operate::render::say;
use crate::operate::{changes, revert};

/// A fleet waits a moment for more replicas before it sends its notice.
const TIME_FOR_THE_NOTICE: Duration = Duration::from_secs(3);

pub fn tell(setup: &Setup, replicas: &[Replica]) -> Result<()> {
    let (Replica { client, orders, address, .. }, route) = (&replicas[0], pool_route("orders"));
    let firing = || {
        let orders = client.get::<Fleet>(BRIEF_VIEW)?.pools.into_iter().find(|pool| pool.name == "orders");
        anyhow::Ok(orders.and_then(|mut pool| pool.alarms.remove("queue_wait")).unwrap_or_default().len())
    };
    let show_fleet = || {
        say("\n$ threadworks status --all");
        fleet::say_view(&client.get(BRIEF_VIEW)?);
        say("");
        anyhow::Ok(())
    };
    say("");
    if !wait_until(|| Ok(firing()? >= replicas.len()))? {
        say("No queue-wait alarm has fired on all replicas under these settings.");
    }
    sleep(TIME_FOR_THE_NOTICE);

    say("\nA fix through one replica's own route reaches only that replica, which the fleet flags:");
    client.patch::<Changed>(&route, &announce_fix(&route, orders))?;
    wait_until(|| Ok(firing()? < replicas.len()))?;
    show_fleet()?;

    say("The same fix through the fleet's route reaches them all:");
    let route = fleet::pool_route("orders");
    let change = changes::settled(client, client.patch(&route, &announce_fix(&route, orders))?);
    changes::say_change(&change);
    if !wait_until(|| Ok(firing()? == 0))? {
        say("The alarm still fires.");
    }
    show_fleet()?;

    let newcomer = Replica::start_another(setup, replicas.len() + 1)?;
    let (name, core_threads) = (Replica::name(replicas.len() + 1), newcomer.orders.settings().core_threads);
    say(format_args!("A deploy adds {name}. Its code says 2 core threads, and it starts with {core_threads}.\n"));

    say(format_args!("$ threadworks revert {}", change.id));
    let preview = revert::preview(client, change.id)?;
    changes::say_preview(change.id, &preview);
    changes::say_change(&revert::carry_out(client, change.id, preview, "the demo is over".to_owned())?);
    say(format_args!("\nThe console was at http://{address}/. To keep it up and fix the outage yourself, run:"));
    say(format_args!("  threadworks demo --replicas {} --stay", replicas.len()));
    Ok(())
}
