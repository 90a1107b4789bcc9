//! The alarms and figures of job queues.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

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

fn dead_letters(count: u64, age_of_newest: Duration) -> JobQueueStats {
    let mut stats = JobQueueStats::new(0, None, count);
    stats.last_dead_letter_at = Some(SystemTime::now() - age_of_newest);
    stats
}

#[test]
fn a_dead_letter_from_just_before_the_start_raises_the_alarm_until_it_is_ten_minutes_old() {
    let stats = dead_letters(3, Duration::from_secs(590));
    let queue = Watched::new(served(), stats.clone());
    assert_eq!(queue.next_after(Ok(stats.clone())), (AlarmKind::DeadLetters, AlarmStatus::Firing));
    assert_eq!(queue.next_after(Ok(stats)), (AlarmKind::DeadLetters, AlarmStatus::Recovered));
}

#[test]
fn a_dead_letter_raises_the_alarm_though_others_were_purged_meanwhile() {
    let queue = Watched::new(served(), dead_letters(7, HOUR));
    let after_purge = dead_letters(2, Duration::ZERO);
    assert_eq!(queue.next_after(Ok(after_purge)), (AlarmKind::DeadLetters, AlarmStatus::Firing));
    assert_eq!(get(&queue.ops, "/api/alarms")["firing"][0]["value"], 1.0);
}

#[test]
fn a_dead_letter_that_came_before_the_store_could_first_be_read_raises_the_alarm() {
    let (builder, notices) = with_notices(served());
    let ops = builder.start().unwrap();
    let mut failures = ["no disk"].into_iter();
    let stats = dead_letters(1, Duration::ZERO);
    ops.register_job_queue("mail", move || failures.next().map_or(Ok(stats.clone()), Err)).unwrap();
    assert_eq!(notices.recv_timeout(DEADLINE).unwrap().kind(), AlarmKind::DeadLetters);
}

#[test]
fn an_alarm_of_a_job_queue_that_cannot_fire_is_warned_of() {
    let queue = Watched::new(served().alarm(Alarm::store_down().hold(Duration::MAX)), JobQueueStats::default());
    let warnings = get(&queue.ops, "/api/instance")["warnings"].to_string();
    assert!(warnings.contains("mail") && warnings.contains("the store_down alarm cannot fire"), "{warnings}");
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
    assert_eq!(queue.notices.recv_timeout(DEADLINE).unwrap().status().to_string(), "closed");
}

#[test]
fn the_config_sets_the_alarms_of_one_queue() {
    let stats = JobQueueStats::new(1, Some(Duration::from_secs(2)), 0);
    let queue = Watched::new(served(), stats.clone());
    assert!(queue.ops.apply_config("[pools.mail.alarms.job_wait]").unwrap_err().message().contains("for job queues"));
    queue.ops.apply_config("[job_queues.mail.alarms.job_wait]\nthreshold = '1s'").unwrap();
    assert_eq!(queue.next_after(Ok(stats)), (AlarmKind::JobWait, AlarmStatus::Firing));
}
