//! For tests that limit or measure their whole process.

use std::process::Command;
use std::{env, fs, thread};

const IS_CHILD: &str = "THREADWORKS_TEST_IS_CHILD";

/// Runs the calling test again, alone in a child process that has these `variables`, and calls `test` only there.
#[track_caller]
pub fn in_own_process(variables: &[(&str, &str)], test: impl FnOnce()) {
    if env::var_os(IS_CHILD).is_some() {
        crate::support::exit_if_hung();
        return test();
    }
    let name = thread::current().name().expect("the harness names a thread after its test").to_owned();
    let child = Command::new(env::current_exe().unwrap())
        .args([&name, "--exact", "--include-ignored", "--nocapture"])
        .env(IS_CHILD, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    eprint!("{}", String::from_utf8_lossy(&child.stderr));
    assert!(child.status.success() && report.contains(" 1 passed"), "the child ended with {}:{report}", child.status);
}

/// The memory of this process, in bytes.
#[allow(dead_code)]
pub struct Memory {
    pub mapped: usize,
    pub resident: usize,
}

pub fn memory() -> Memory {
    // SAFETY: `sysconf` only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let statm = fs::read_to_string("/proc/self/statm").unwrap();
    let mut sizes = statm.split_whitespace().map(|pages| pages.parse::<usize>().unwrap() * page);
    Memory { mapped: sizes.next().unwrap(), resident: sizes.next().unwrap() }
}
