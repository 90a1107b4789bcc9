//! What a new thread inherits from the thread that starts it: its priority and its CPUs.

#[derive(PartialEq, Eq)]
pub(crate) struct Inherited {
    nice: i32,
    policy: i32,
    /// A bit for each CPU that the thread may run on. Linux has at most 8,192.
    cpus: Box<[u64; 128]>,
}

impl Inherited {
    /// `None` on a system where each thread starts with the process's, and under loom.
    #[cfg(all(target_os = "linux", not(threadworks_loom)))]
    pub fn of_this_thread() -> Option<Self> {
        let mut cpus = Box::new([0; 128]);
        // SAFETY: the set is as large as is said. The other calls take no pointer, and zero is the calling thread. A call
        // that is not allowed fails alike on every thread.
        unsafe {
            libc::sched_getaffinity(0, size_of_val(&*cpus), cpus.as_mut_ptr().cast());
            Some(Self { nice: libc::getpriority(libc::PRIO_PROCESS, 0), policy: libc::sched_getscheduler(0), cpus })
        }
    }

    #[cfg(not(all(target_os = "linux", not(threadworks_loom))))]
    pub fn of_this_thread() -> Option<Self> {
        None
    }
}
