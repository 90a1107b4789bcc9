//! Proof that every task ran once, gathered without making the workers contend.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

/// Written by one thread only, so it needs no read-modify-write.
#[derive(Default)]
#[repr(align(128))]
struct Sheet {
    tasks: AtomicU64,
    sum: AtomicU64,
}

static SHEETS: Mutex<Vec<&'static Sheet>> = Mutex::new(Vec::new());

thread_local!(static OWN: &'static Sheet = {
    let sheet: &'static Sheet = Box::leak(Box::default());
    SHEETS.lock().unwrap().push(sheet);
    sheet
});

/// All that an empty task does.
#[inline]
pub fn mark(number: u64) {
    OWN.with(|sheet| {
        sheet.sum.store(sheet.sum.load(Relaxed) + number, Relaxed);
        sheet.tasks.store(sheet.tasks.load(Relaxed) + 1, Release);
    });
}

fn totals() -> (u64, u64) {
    let sheets = SHEETS.lock().unwrap();
    let tasks = sheets.iter().map(|sheet| sheet.tasks.load(Acquire)).sum();
    (tasks, sheets.iter().map(|sheet| sheet.sum.load(Relaxed)).sum())
}

/// Calls `submit`, which must have each of `0..tasks` marked once, and waits for that.
pub fn checked(tasks: u64, submit: impl FnOnce()) {
    let (tasks_before, sum_before) = totals();
    submit();
    let waiting = Instant::now();
    while totals().0 < tasks_before + tasks {
        assert!(waiting.elapsed() < PATIENCE, "tasks were lost");
        std::thread::sleep(Duration::from_micros(200));
    }
    assert_eq!(totals(), (tasks_before + tasks, sum_before + sum_below(tasks)), "the wrong tasks ran");
}

pub fn sum_below(end: u64) -> u64 {
    end * (end - 1) / 2
}
