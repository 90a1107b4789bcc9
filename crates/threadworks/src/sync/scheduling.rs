//! How each system schedules a thread: what a new thread inherits, and how to give way to other threads.

pub(super) use system::{Inherited, lower_priority};

#[cfg(all(target_os = "linux", not(threadworks_loom)))]
mod system {
    /// This leaves a worker a tenth of a busy CPU. At nice 19 the other threads are woken hardly sooner, and a worker
    /// that loses its CPU with a lock in hand holds them up several times as long.
    const ADDED_NICE: i32 = 10;

    #[derive(PartialEq, Eq)]
    pub struct Inherited {
        nice: i32,
        policy: i32,
        /// A bit for each CPU that the thread may run on. Linux has at most 8,192.
        cpus: Box<[u64; 128]>,
    }

    impl Inherited {
        pub fn of_this_thread() -> Option<Self> {
            let mut cpus = Box::new([0; 128]);
            // SAFETY: the set is as large as is said. The other calls take no pointer, and zero is the calling thread. A
            // call that is not allowed fails alike on every thread.
            unsafe {
                libc::sched_getaffinity(0, size_of_val(&*cpus), cpus.as_mut_ptr().cast());
                Some(Self { nice: libc::getpriority(libc::PRIO_PROCESS, 0), policy: libc::sched_getscheduler(0), cpus })
            }
        }
    }

    pub fn lower_priority() -> bool {
        // The nice value of a real-time thread has no effect.
        let own = Inherited::of_this_thread().filter(|own| !matches!(own.policy, libc::SCHED_FIFO | libc::SCHED_RR));
        // SAFETY: it takes no pointer. Linux keeps a nice value for each thread, and takes one above 19 for 19.
        own.is_some_and(|own| unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, own.nice + ADDED_NICE) } == 0)
    }
}

#[cfg(all(target_os = "macos", not(threadworks_loom)))]
mod system {
    unsafe extern "C" {
        safe fn qos_class_self() -> u32;
        safe fn pthread_set_qos_class_self_np(class: u32, relative_priority: i32) -> i32;
    }

    /// The class below this one is kept to the efficiency cores, and its disk access is throttled hard.
    const QOS_CLASS_UTILITY: u32 = 0x11;

    /// The quality-of-service class.
    #[derive(PartialEq, Eq)]
    pub struct Inherited(u32);

    impl Inherited {
        pub fn of_this_thread() -> Option<Self> {
            Some(Self(qos_class_self()))
        }
    }

    pub fn lower_priority() -> bool {
        pthread_set_qos_class_self_np(QOS_CLASS_UTILITY, 0) == 0
    }
}

/// Each thread starts with the process's priority here, and the model has no priorities.
#[cfg(any(not(any(target_os = "linux", target_os = "macos")), threadworks_loom))]
mod system {
    #[derive(PartialEq, Eq)]
    pub struct Inherited;

    impl Inherited {
        pub fn of_this_thread() -> Option<Self> {
            None
        }
    }

    #[cfg(windows)]
    pub fn lower_priority() -> bool {
        use std::os::windows::raw::HANDLE;

        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn GetCurrentThread() -> HANDLE;
            fn SetThreadPriority(thread: HANDLE, priority: i32) -> i32;
        }
        const THREAD_PRIORITY_LOWEST: i32 = -2;
        // SAFETY: the handle stands for the calling thread, and is always valid.
        unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_LOWEST) != 0 }
    }

    #[cfg(not(windows))]
    pub fn lower_priority() -> bool {
        false
    }
}
