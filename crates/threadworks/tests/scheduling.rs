//! What one thread's priority and CPUs mean for other threads.
#![cfg(all(target_os = "linux", not(threadworks_loom)))]

#[path = "support/own_process.rs"]
#[allow(dead_code)]
mod own_process;
#[path = "support/mod.rs"]
mod support;

use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{fs, mem, thread};

use own_process::in_own_process;
use support::eventually;
use threadworks::{Builder, PoolHandle, ThreadPool, ThreadPriority};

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
        if thread::available_parallelism().unwrap().get() == 1 {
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

fn priority_and_cpus() -> (i32, Vec<usize>) {
    // SAFETY: it takes no pointer.
    (unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }, allowed_cpus())
}

fn move_this_thread_to_the_background() {
    // SAFETY: it takes no pointer.
    assert_eq!(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) }, 0);
    pin_this_thread_to(allowed_cpus()[0]);
}

/// Root could raise a thread's priority again, which a service cannot.
fn give_up_root() {
    const NOBODY: libc::uid_t = 65534;
    // SAFETY: it takes no pointer. It fails, as it may, if this is not root.
    unsafe { libc::setuid(NOBODY) };
}

fn with_factory(builder: Builder) -> Builder {
    builder.thread_factory(|worker| thread::Builder::new().spawn(move || worker.run()))
}

#[test]
fn a_worker_has_the_priority_and_the_cpus_of_its_pool_whoever_starts_it() {
    in_own_process(&[], || {
        give_up_root();
        let background = ThreadPool::builder().threads(1).on_thread_start(move_this_thread_to_the_background);
        let background = background.build().unwrap();
        for builder in [ThreadPool::builder(), with_factory(ThreadPool::builder())] {
            let pool = builder.build().unwrap();
            let other = pool.handle();
            let both = background.submit(move || (priority_and_cpus().0, other.submit(priority_and_cpus).unwrap()));
            let (submitters_nice, task) = both.unwrap().join().unwrap();
            assert_eq!((submitters_nice, task.join().unwrap()), (19, priority_and_cpus()));
        }
    });
}

#[test]
fn the_timer_thread_has_them_too() {
    in_own_process(&[], || {
        give_up_root();
        let (pool, (report, reported)) = (ThreadPool::single(), mpsc::channel());
        // The timer starts the callback's thread, which so shows what the timer has.
        let task = move || {
            let _guard = threadworks::on_cancel(move || report.send(priority_and_cpus()));
            threadworks::sleep(support::DEADLINE).unwrap_err();
        };
        thread::scope(|threads| {
            threads.spawn(|| {
                move_this_thread_to_the_background();
                pool.task().timeout(Duration::from_millis(50)).execute(task).unwrap();
            });
        });
        assert_eq!(reported.recv().unwrap(), priority_and_cpus());
    });
}

#[test]
fn a_pool_that_is_built_in_the_background_stays_there() {
    in_own_process(&[], || {
        let _foreground = ThreadPool::single();
        let build = || {
            move_this_thread_to_the_background();
            (ThreadPool::single(), priority_and_cpus())
        };
        let (pool, of_builder) = thread::spawn(build).join().unwrap();
        assert_eq!(pool.submit(priority_and_cpus).unwrap().join().unwrap(), of_builder);
    });
}

#[test]
fn a_factory_that_stands_in_for_a_background_thread_and_submits_is_refused_and_does_not_hang() {
    in_own_process(&[], || {
        static OWN: OnceLock<PoolHandle> = OnceLock::new();
        let (report, reported) = mpsc::channel();
        let builder = ThreadPool::builder().threads(1).thread_factory(move |worker| {
            report.send(OWN.get().unwrap().execute(|| ()).is_err()).unwrap();
            thread::Builder::new().spawn(move || worker.run())
        });
        let pool = builder.build().unwrap();
        OWN.set(pool.handle()).unwrap();
        move_this_thread_to_the_background();
        pool.submit(|| ()).unwrap().join().unwrap();
        assert!(reported.recv().unwrap());
    });
}

#[test]
fn pools_share_one_thread_for_this_which_goes_with_the_last_of_them() {
    in_own_process(&[], || {
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let pools = [(); 10].map(|()| ThreadPool::single());
        assert_eq!(threads(), before + 1);
        let handles = pools.map(|pool| pool.handle());
        eventually("it is gone", || threads() == before);
        drop(handles);
    });
}

fn background() -> Builder {
    ThreadPool::builder().threads(1).thread_priority(ThreadPriority::Background)
}

fn background_nice() -> i32 {
    i32::min(nice() + 10, 19)
}

fn nice() -> i32 {
    priority_and_cpus().0
}

#[test]
fn background_workers_need_no_privilege_and_hand_their_priority_to_no_other_pool() {
    in_own_process(&[], || {
        give_up_root();
        for builder in [background(), with_factory(background())] {
            let (pool, earlier) = (builder.build().unwrap(), ThreadPool::single());
            let task = move || {
                let (plain, made) = (ThreadPool::single(), with_factory(ThreadPool::builder()).build().unwrap());
                (nice(), [earlier, plain, made].map(|other| other.submit(nice).unwrap().join().unwrap()))
            };
            assert_eq!(pool.submit(task).unwrap().join().unwrap(), (background_nice(), [nice(); 3]));
            assert_eq!([pool.thread_priority(), pool.workers()[0].priority], [ThreadPriority::Background; 2]);
        }
    });
}

#[test]
fn a_normal_worker_never_waits_for_a_callback_that_runs_in_the_background() {
    in_own_process(&[], || {
        give_up_root();
        let (normal, (report, reported), armed) = (ThreadPool::single(), mpsc::channel(), support::Latch::new(1));
        let arm = armed.clone();
        let task = normal.submit(move || {
            let _guard = threadworks::on_cancel(move || report.send(nice()));
            arm.count_down();
            threadworks::sleep(support::DEADLINE).unwrap_err();
        });
        armed.wait();
        background().build().unwrap().execute(move || _ = task.unwrap().cancel()).unwrap();
        assert_eq!(reported.recv().unwrap(), nice());
    });
}

/// Has the system refuse `setpriority` to this thread and those that it starts, as a sandbox may.
fn forbid_changes_of_priority() {
    let step = |code: u32, skip_unless, k| libc::sock_filter { code: code as u16, jt: 0, jf: skip_unless, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, mem::offset_of!(libc::seccomp_data, nr) as u32),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_setpriority as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter points at as many steps as it says, and the system copies them.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const filter), 0);
    }
}

#[test]
fn where_the_priority_cannot_be_lowered_the_pool_runs_on_and_its_workers_say_so() {
    in_own_process(&[], || {
        forbid_changes_of_priority();
        let pool = background().build().unwrap();
        assert_eq!(pool.submit(nice).unwrap().join().unwrap(), nice());
        assert_eq!(
            (pool.thread_priority(), pool.workers()[0].priority),
            (ThreadPriority::Background, ThreadPriority::Normal)
        );
    });
}

#[test]
fn a_pool_that_is_built_as_a_background_pool_terminates_is_normal() {
    in_own_process(&[], || {
        let ((report, reported), gate) = (mpsc::channel(), support::Gate::new());
        let hook = move || report.send((nice(), ThreadPool::single().submit(nice).unwrap().join().unwrap())).unwrap();
        let pool = background().on_terminated(hook).build().unwrap();
        pool.execute(gate.task()).unwrap();
        pool.shutdown();
        gate.open();
        assert_eq!(reported.recv().unwrap(), (background_nice(), nice()));
    });
}
