//! The alarms and figures of job queues.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use threadworks_ops::{Alarm, AlarmKind, AlarmStatus, JobQueueStats, Notice, Ops, OpsBuilder};

use crate::fixture::*;

const HOUR: Duration = Duration::from_secs(3600);

/// A program with a queue named `mail`, which answers what the test tells it to.
struct Watched {
    ops: Ops,
    answer: Arc<Mutex<Result<JobQueueStats, &'static str>>>,
    notices: Receiver<Notice>,
}

impl Watched {
    fn new(builder: OpsBuilder, first: JobQueueStats) -> Self {
        let (builder, notices) = with_notices(builder);
        let (ops, answer) = (builder.start().unwrap(), Arc::new(Mutex::new(Ok(first))));
        let current = Arc::clone(&answer);
        ops.register_job_queue("mail", move || current.lock().unwrap().clone()).unwrap();
        eventually("the first answer", || get(&ops, "/api/job-queues")[0]["error"].is_null());
        Self { ops, answer, notices }
    }

    fn next_after(&self, answer: Result<JobQueueStats, &'static str>) -> (AlarmKind, AlarmStatus) {
        *self.answer.lock().unwrap() = answer;
        let notice = self.notices.recv_timeout(DEADLINE).unwrap();
        assert_eq!(notice.job_queue(), Some("mail"));
        (notice.kind(), notice.status())
    }
}

#[test]
fn only_a_new_dead_letter_raises_the_alarm_and_dealing_with_it_ends_it() {
    let queue = Watched::new(served(), JobQueueStats::new(0, None, 7));
    assert_eq!(queue.next_after(Ok(JobQueueStats::new(0, None, 8))), (AlarmKind::DeadLetters, AlarmStatus::Firing));
    assert_eq!(get(&queue.ops, "/api/alarms")["firing"][0]["value"], 1.0);
    assert_eq!(queue.next_after(Ok(JobQueueStats::default())), (AlarmKind::DeadLetters, AlarmStatus::Recovered));
}

#[test]
fn a_due_job_that_waits_raises_the_alarm_and_a_delayed_one_does_not() {
    let mut stats = JobQueueStats::new(1, Some(10 * HOUR), 0);
    stats.oldest_due_age = None;
    let queue = Watched::new(served(), stats.clone());
    assert!(queue.ops.metrics().contains("threadworks_job_queue_oldest_due_seconds{queue=\"mail\"} 0\n"));
    stats.oldest_due_age = Some(HOUR);
    assert_eq!(queue.next_after(Ok(stats)), (AlarmKind::JobWait, AlarmStatus::Firing));
    assert_eq!(get(&queue.ops, "/api/alarms")["notices"][0]["value"], 3600.0);
}

#[test]
fn a_paused_queue_says_so_and_its_jobs_raise_no_alarm() {
    let mut stats = JobQueueStats::new(1, Some(HOUR), 0);
    let queue = Watched::new(served(), stats.clone());
    assert_eq!(queue.next_after(Ok(stats.clone())), (AlarmKind::JobWait, AlarmStatus::Firing));
    stats.is_paused = true;
    assert_eq!(queue.next_after(Ok(stats)), (AlarmKind::JobWait, AlarmStatus::Recovered));
    assert_eq!(get(&queue.ops, "/api/job-queues")[0]["paused"], true);
    for sample in ["paused{queue=\"mail\"} 1\n", "oldest_due_seconds{queue=\"mail\"} 0\n"] {
        assert!(queue.ops.metrics().contains(sample), "{sample}");
    }
}

#[test]
fn a_store_that_is_down_raises_its_alarm_and_ends_no_other() {
    let waiting = JobQueueStats::new(1, Some(HOUR), 0);
    let queue = Watched::new(served().alarm(Alarm::store_down().hold(MOMENT)), waiting.clone());
    assert_eq!(queue.next_after(Ok(waiting.clone())), (AlarmKind::JobWait, AlarmStatus::Firing));
    assert_eq!(queue.next_after(Err("no disk")), (AlarmKind::StoreDown, AlarmStatus::Firing));
    assert_eq!(queue.next_after(Ok(waiting.clone())), (AlarmKind::StoreDown, AlarmStatus::Recovered));
    assert!(queue.ops.unregister_job_queue("mail"));
    assert_eq!(queue.next_after(Ok(waiting)), (AlarmKind::JobWait, AlarmStatus::Recovered));
}

#[test]
fn the_config_sets_the_alarms_of_one_queue() {
    let stats = JobQueueStats::new(1, Some(Duration::from_secs(2)), 0);
    let queue = Watched::new(served(), stats.clone());
    assert!(queue.ops.apply_config("[pools.mail.alarms.job_wait]").unwrap_err().message().contains("for job queues"));
    queue.ops.apply_config("[job_queues.mail.alarms.job_wait]\nthreshold = '1s'").unwrap();
    assert_eq!(queue.next_after(Ok(stats)), (AlarmKind::JobWait, AlarmStatus::Firing));
}
