//! Starts, waits for and kills child processes, as each system allows.

#[cfg(unix)]
pub(super) use groups::Children;
#[cfg(not(unix))]
pub(super) use polled::Children;

/// Each child leads a process group, so that its descendants die with it.
#[cfg(unix)]
mod groups {
    use std::collections::HashSet;
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, ExitStatus};

    use parking_lot::Mutex;
    use rustix::io::retry_on_intr;
    use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
    use wait4::Wait4;

    use crate::meter::Usage;
    use crate::system::process_waited_for_cpu;

    #[derive(Default)]
    pub struct Children {
        /// A child is taken out before it is reaped, so no id here can have passed to another process.
        unreaped: Mutex<HashSet<Pid>>,
    }

    /// The child is signalled by itself too, in case it has left its group. Either may be gone, which is no error.
    fn kill(pid: Pid) {
        let _ = kill_process_group(pid, Signal::KILL);
        let _ = kill_process(pid, Signal::KILL);
    }

    impl Children {
        pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
            let child = command.process_group(0).spawn()?;
            let pid = Pid::from_child(&child);
            self.unreaped.lock().insert(pid);
            // Cancellation comes before `kill_all`, so a child that was listed too late for that is caught here.
            if threadworks::is_cancelled() {
                kill(pid);
            }
            Ok(child)
        }

        pub fn wait(&self, child: Child, usage: Option<&mut Usage>) -> io::Result<ExitStatus> {
            let pid = Pid::from_child(&child);
            let exited = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
            self.unreaped.lock().remove(&pid);
            exited?;
            // Whatever it left running in the background.
            let _ = kill_process_group(pid, Signal::KILL);
            let waited_for_cpu = usage.as_ref().and_then(|_| process_waited_for_cpu(child.id()));
            let ended = child.wait4()?;
            if let Some(usage) = usage {
                (usage.cpu, usage.waited_for_cpu) = (ended.rusage.utime + ended.rusage.stime, waited_for_cpu);
            }
            Ok(ended.status)
        }

        pub fn kill_all(&self) {
            self.unreaped.lock().iter().copied().for_each(kill);
        }
    }
}

/// Each task watches its own child, and kills it when the task is cancelled. Descendants are out of reach.
#[cfg(not(unix))]
mod polled {
    use std::io;
    use std::process::{Child, Command, ExitStatus};
    use std::time::Duration;

    use wait_timeout::ChildExt;
    use wait4::Wait4;

    use crate::meter::Usage;

    #[derive(Default)]
    pub struct Children {}

    impl Children {
        pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
            command.spawn()
        }

        pub fn wait(&self, mut child: Child, usage: Option<&mut Usage>) -> io::Result<ExitStatus> {
            while child.wait_timeout(Duration::from_millis(20))?.is_none() {
                if threadworks::is_cancelled() {
                    child.kill()?;
                }
            }
            let ended = child.wait4()?;
            if let Some(usage) = usage {
                usage.cpu = ended.rusage.utime + ended.rusage.stime;
            }
            Ok(ended.status)
        }

        pub fn kill_all(&self) {}
    }
}
