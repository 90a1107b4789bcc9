//! Automatic sizing against the best fixed size, under a load that moves from waiting to CPU-bound to a limited back
//! end.
//!
//! The fixed sizes are measured first. One pool then runs through all three loads without a pause, with its queue kept
//! full. The exit status says whether every target was met.

mod load;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use threadworks::{Growth, ThreadPool};
use threadworks_sizing::{AutoSizer, available_cores};

use load::{Feed, Kind};

const TARGET: f64 = 0.9;
const WITHIN_SECONDS: usize = 10;
const SECOND: Duration = Duration::from_secs(1);

/// Automatic sizing against the best fixed size.
#[derive(Debug, Parser)]
struct Options {
    /// Seconds under each load
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(11..=600))]
    seconds: u32,
    /// The sizer's upper bound [default: 64 for each core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(2..=10_000))]
    bound: Option<u16>,
    /// The pool's growth order
    #[arg(long, default_value_t = Growth::QueueFirst)]
    growth: Growth,
    /// Print each move with its reason
    #[arg(long)]
    moves: bool,
}

/// Tasks a second over the next `time`.
fn throughput(pool: &ThreadPool, time: Duration) -> f64 {
    let (started, before) = (Instant::now(), pool.stats().completed);
    thread::sleep(time);
    (pool.stats().completed - before) as f64 / started.elapsed().as_secs_f64()
}

/// The best of several sizes around the one that theory expects, and its throughput.
fn best_fixed(kind: Kind, cores: usize) -> anyhow::Result<(usize, f64)> {
    let mut best = (0, 0.0);
    for factor in [1.0, 1.25, 1.5, 2.0, 3.0] {
        let threads = (kind.expected_size(cores) as f64 * factor).ceil() as usize;
        let pool = ThreadPool::builder().threads(threads).unbounded_queue().build()?;
        let _feed = Feed::start(&pool, kind, 2 * threads)?;
        thread::sleep(SECOND / 5);
        let rate = throughput(&pool, SECOND);
        if rate > best.1 {
            best = (threads, rate);
        }
    }
    Ok(best)
}

fn main() -> anyhow::Result<ExitCode> {
    let options = Options::parse();
    let cores = available_cores().ceil() as usize;
    let bound = options.bound.map_or((64 * cores).min(10_000), usize::from);
    let fixed = Kind::ALL.into_iter().map(|kind| best_fixed(kind, cores)).collect::<anyhow::Result<Vec<_>>>()?;

    let pool = ThreadPool::builder().core_threads(1).max_threads(2).growth(options.growth).unbounded_queue().build()?;
    let feed = Feed::start(&pool, Kind::ALL[0], 2 * bound)?;
    let _sizer = AutoSizer::builder(1..=bound).start(&pool)?;
    println!("{} cores, bounds 1 to {bound}, {} s under each load\n", available_cores(), options.seconds);
    println!("| Load | Best fixed size | 90% of it after | From then on | Most threads | Threads at the end |");
    println!("| --- | --- | --- | --- | --- | --- |");

    let (mut met, mut version, mut details) = (true, 0, Vec::new());
    for (kind, (best_size, best_rate)) in Kind::ALL.into_iter().zip(fixed) {
        feed.switch_to(kind);
        let first_size = pool.settings().max_threads;
        let shares: Vec<f64> = (0..options.seconds).map(|_| throughput(&pool, SECOND) / best_rate).collect();
        let moves = pool.changes_since(version);
        version = moves.last().map_or(version, |change| change.version);
        let most = moves.iter().map(|change| change.after.max_threads).fold(first_size, usize::max);

        // The first second at the target counts only if the seconds from there on average the target too.
        let from = |second: usize| shares[second..].iter().sum::<f64>() / (shares.len() - second) as f64;
        let reached = (0..shares.len()).find(|&second| shares[second] >= TARGET && from(second) >= TARGET);
        met &= reached.is_some_and(|second| second < WITHIN_SECONDS) && (kind == Kind::Waiting || most < bound);
        let (after, then) = reached.map_or(("never".into(), "-".into()), |second| {
            (format!("{} s", second + 1), format!("{:.0}%", 100.0 * from(second)))
        });
        let last = pool.settings().max_threads;
        println!("| {kind} | {best_size} threads, {best_rate:.0} tasks/s | {after} | {then} | {most} | {last} |");

        let each_second: Vec<_> = shares.iter().map(|share| format!("{:.0}", 100.0 * share)).collect();
        details.push(format!("{kind}, % of the best in each second: {}", each_second.join(" ")));
        for change in moves.iter().filter(|_| options.moves) {
            details.push(format!(
                "  core {}, max {}: {}",
                change.after.core_threads, change.after.max_threads, change.reason
            ));
        }
    }
    println!("\n{}\n\n{}", details.join("\n"), if met { "Every target was met." } else { "A target was missed." });
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
