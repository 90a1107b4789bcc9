//! The callbacks and webhooks, each with a thread of its own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::announcement::Announcement;
use super::mailbox::Mailbox;
use crate::alarm::{AlarmStatus, Notice};
use crate::background::{Deadline, Panics, Thread};
use crate::changes::Change;
use crate::error::Error;
use crate::identity::Identity;

const THREAD: &str = "tw-ops-notify";
const RECENT_KEPT: usize = 200;

pub type Callback = Box<dyn FnMut(&Notice) + Send>;
type Deliver = Box<dyn FnMut(&Announcement) -> Result<(), String> + Send>;

/// What an outlet wants to hear of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Interest {
    Alarms,
    AlarmsAndChanges,
}

/// A callback or a webhook.
pub struct Outlet {
    pub(super) name: String,
    pub(super) interest: Interest,
    pub(super) deliver: Deliver,
}

impl Outlet {
    pub fn callback(number: usize, mut callback: Callback) -> Self {
        let deliver = Box::new(move |announcement: &Announcement| {
            if let Some(notice) = announcement.notice() {
                callback(notice);
            }
            Ok(())
        });
        Self { name: format!("callback {number}"), interest: Interest::Alarms, deliver }
    }
}

#[derive(Debug)]
struct Running {
    name: String,
    interest: Interest,
    mailbox: Arc<Mailbox>,
    thread: Thread,
}

/// Each outlet's thread ends once this is closed or dropped, and its announcements are through.
#[derive(Debug, Default)]
pub struct Outlets {
    running: Vec<Running>,
    recent: Mutex<VecDeque<Notice>>,
    undelivered: Arc<AtomicU64>,
    panics: Arc<Panics>,
}

impl Outlets {
    pub fn start(all: Vec<Outlet>, panics: &Arc<Panics>) -> Result<Self, Error> {
        let mut outlets = Self::default();
        outlets.panics = Arc::clone(panics);
        for Outlet { name, interest, mut deliver } in all {
            let mailbox = Arc::new(Mailbox::default());
            let (own_name, own_mailbox) = (name.clone(), Arc::clone(&mailbox));
            let (undelivered, panics) = (Arc::clone(&outlets.undelivered), Arc::clone(panics));
            let thread = Thread::spawn(THREAD, move || {
                own_mailbox.serve(|announcement| {
                    let outcome = panics.survive(THREAD, || deliver(announcement));
                    if let Err(problem) = outcome.unwrap_or_else(|| Err("it panicked".to_owned())) {
                        panics.survive(THREAD, || report_loss(&undelivered, &own_name, &problem));
                    }
                });
            })?;
            outlets.running.push(Running { name, interest, mailbox, thread });
        }
        Ok(outlets)
    }

    /// Tells the log and the API, which speak for this process alone.
    pub fn record_alarm(&self, notice: &Notice) {
        let (pool, alarm) = (notice.pool(), notice.kind().name());
        self.panics.survive(THREAD, || match notice.status() {
            AlarmStatus::Firing => tracing::warn!(?pool, alarm, "{notice}"),
            AlarmStatus::Recovered | AlarmStatus::Closed => tracing::info!(?pool, alarm, "{notice}"),
        });
        let mut recent = self.recent.lock();
        recent.truncate(RECENT_KEPT - 1);
        recent.push_front(notice.clone());
    }

    /// Tells the callbacks and webhooks.
    pub fn send_alarm(&self, notice: &Notice) {
        for outlet in &self.running {
            self.put(outlet, Announcement::of_alarm(notice.clone()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn announce_change(&self, change: &Arc<Change>, identity: &Arc<Identity>) {
        for outlet in self.running.iter().filter(|outlet| outlet.interest == Interest::AlarmsAndChanges) {
            self.put(outlet, Announcement::of_change(change, identity));
        }
    }

    fn put(&self, outlet: &Running, announcement: Announcement) {
        if outlet.mailbox.put(announcement).is_err() {
            report_loss(&self.undelivered, &outlet.name, "too many notices wait for it");
        }
    }

    /// Lets the outlets finish until the deadline. Returns how many announcements they still had then.
    pub fn close(&self, deadline: Deadline) -> usize {
        self.running.iter().for_each(|outlet| outlet.mailbox.close());
        self.running.iter().for_each(|outlet| outlet.thread.wait(deadline));
        let unfinished = self.running.iter().map(|outlet| outlet.mailbox.unfinished()).sum();
        if unfinished > 0 {
            tracing::warn!("notices still on their way, which are lost if the program exits now: {unfinished}");
        }
        unfinished
    }

    /// The latest notices, oldest first.
    #[cfg(feature = "server")]
    pub fn recent(&self) -> Vec<Notice> {
        self.recent.lock().iter().rev().cloned().collect()
    }

    pub fn undelivered(&self) -> u64 {
        self.undelivered.load(Ordering::SeqCst)
    }
}

impl Drop for Outlets {
    fn drop(&mut self) {
        self.running.iter().for_each(|outlet| outlet.mailbox.close());
    }
}

fn report_loss(undelivered: &AtomicU64, outlet: &str, problem: &str) {
    undelivered.fetch_add(1, Ordering::SeqCst);
    tracing::warn!("an alarm notice did not reach {outlet}: {problem}");
}
