//! What Linux says that a thread of this process is doing. Elsewhere nothing is known.

use serde::{Deserialize, Serialize};

/// Parts of the names of kernel functions, with what a thread that sleeps in one is waiting for. The first match counts.
const WAITS: &[(&[&str], &str)] = &[
    (&["futex"], "lock-or-channel"),
    (&["nanosleep"], "sleep"),
    (&["poll", "select"], "poll"),
    (&["sk_wait", "sk_stream", "skb_wait", "unix_", "inet_", "tcp_", "wait_woken"], "socket"),
    (&["pipe"], "pipe"),
    (&["locks_", "flock", "setlk"], "file-lock"),
    (&["io_schedule", "folio_wait", "wait_on_page", "jbd2", "rq_qos_wait", "submit_bio"], "disk"),
    (&["do_wait", "kernel_wait"], "child-process"),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OsState {
    /// It is on a CPU, or waits only for one.
    OnCpu,
    #[serde(other)]
    Blocked,
}

/// The kernel function in which a thread sleeps, and what its name suggests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    kind: String,
    function: String,
}

pub fn os_state(thread_id: u32) -> Option<OsState> {
    let stat = std::fs::read(format!("/proc/self/task/{thread_id}/stat")).ok()?;
    // The state follows the thread's name, which is in parentheses and may hold any bytes.
    let name_end = stat.iter().rposition(|&byte| byte == b')')?;
    stat.get(name_end + 2).map(|&state| if state == b'R' { OsState::OnCpu } else { OsState::Blocked })
}

pub fn waits_in(thread_id: u32) -> Option<Wait> {
    let function = std::fs::read_to_string(format!("/proc/self/task/{thread_id}/wchan")).ok()?.trim().to_owned();
    // The kernel writes 0 for a thread that runs, and where it will not tell.
    if matches!(function.as_str(), "" | "0") {
        return None;
    }
    let known = WAITS.iter().find(|(parts, _)| parts.iter().any(|part| function.contains(part)));
    Some(Wait { kind: known.map_or("other", |(_, kind)| kind).to_owned(), function })
}
