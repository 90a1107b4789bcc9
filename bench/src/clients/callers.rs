//! Callers that come on a timetable, whatever the pool does, and leave when their patience ends. Times are in seconds.

use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::pools::Pool;
use crate::java::Jdk;

pub const WORKERS: usize = 8;
pub const TASK_TIME: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Call {
    pub at: f64,
    pub patience: f64,
    pub tenant: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Outcome {
    Served,
    Refused,
    GaveUp,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct End {
    pub outcome: Outcome,
    pub at: f64,
}

/// How each call ended, on each of [`Pool::each`] and then on the JDK. The tasks only sleep, so all play at once.
pub fn play_on_each(calls: &[Call], jdk: Option<&Jdk>) -> anyhow::Result<Vec<Vec<End>>> {
    let pools = Pool::each(WORKERS)?;
    thread::scope(|threads| {
        let mut players = Vec::from(pools.map(|pool| threads.spawn(|| play(pool, calls))));
        players.extend(jdk.map(|jdk| threads.spawn(|| play_on_jdk(jdk, calls))));
        players.into_iter().map(|player| player.join().expect("a player does not panic")).collect()
    })
}

fn play(pool: Pool, calls: &[Call]) -> anyhow::Result<Vec<End>> {
    let pool = Arc::new(pool);
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        let (start, mut callers) = (Instant::now(), Vec::new());
        for &Call { at, patience, tenant } in calls {
            sleep_until(start + Duration::from_secs_f64(at)).await;
            let pool = Arc::clone(&pool);
            callers.push(tokio::spawn(async move {
                let call = pool.run(tenant, || thread::sleep(TASK_TIME));
                let outcome = match timeout(Duration::from_secs_f64(patience), call).await {
                    Ok(true) => Outcome::Served,
                    Ok(false) => Outcome::Refused,
                    Err(_) => Outcome::GaveUp,
                };
                End { outcome, at: start.elapsed().as_secs_f64() }
            }));
        }
        let mut ends = Vec::new();
        for caller in callers {
            ends.push(caller.await?);
        }
        Ok(ends)
    })
}

fn play_on_jdk(jdk: &Jdk, calls: &[Call]) -> anyhow::Result<Vec<End>> {
    let mut command = jdk.class("Callers");
    command.args([WORKERS, TASK_TIME.as_nanos() as usize, calls.len()].map(|number| number.to_string()));
    let mut java = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = java.stdin.take().context("java has no input")?;
    for call in calls {
        writeln!(input, "{:.0} {:.0}", call.at * 1e9, call.patience * 1e9)?;
    }
    drop(input);
    Ok(serde_json::from_slice(&java.wait_with_output()?.stdout)?)
}
