//! What one worker's CPU affinity means for other threads.
#![cfg(all(target_os = "linux", not(threadworks_loom)))]

#[path = "support/own_process.rs"]
#[allow(dead_code)]
mod own_process;
#[path = "support/mod.rs"]
mod support;

use std::{fs, mem};

use own_process::in_own_process;
use support::eventually;
use threadworks::ThreadPool;

const JOINS: u64 = 50;

fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeros is an empty set, whose size is passed with it, and each index is within it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

fn pin_this_thread_to(cpu: usize) {
    // SAFETY: as in `allowed_cpus`, which gave the index.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}

fn sleeps_of_this_thread() -> u64 {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")).unwrap();
    count.trim().parse().unwrap()
}

#[test]
fn a_pinned_worker_does_not_turn_spinning_off() {
    in_own_process(&[], || {
        let &[first, second, ..] = allowed_cpus().as_slice() else { return };
        if std::thread::available_parallelism().unwrap().get() == 1 {
            return;
        }
        let pool = ThreadPool::builder().threads(1).on_thread_start(move || pin_this_thread_to(first)).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        pin_this_thread_to(second);
        eventually("most joins end while this thread spins", || {
            let before = sleeps_of_this_thread();
            (0..JOINS).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
            sleeps_of_this_thread() - before < JOINS / 10
        });
    });
}
