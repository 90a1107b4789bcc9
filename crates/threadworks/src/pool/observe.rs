//! Seeing what a pool is doing, and stopping a task that is seen to be stuck.

use super::PoolHandle;
use crate::settings::ThreadPriority;
use crate::stats::{Accuracy, GroupInfo, Stats, TaskId, Timings, WorkerInfo};
use crate::sync::Stamp;

const MOST_GROUPS_LISTED: usize = 1000;
/// How many groups are read in one visit to the pool's lock, so that no task waits long for that.
const GROUPS_AT_ONCE: usize = 256;

impl PoolHandle {
    /// The gauges and counters.
    pub fn stats(&self) -> Stats {
        self.shared().visit(|dispatch| dispatch.stats())
    }

    /// The priority that the pool was built with. [`workers`](Self::workers) shows what each worker has been given.
    pub fn thread_priority(&self) -> ThreadPriority {
        self.shared().config.thread_priority
    }

    /// What each worker is doing, in the order of their numbers.
    pub fn workers(&self) -> Vec<WorkerInfo> {
        let (statuses, timed_since) = self
            .shared()
            .visit(|dispatch| (dispatch.roster.statuses().cloned().collect::<Vec<_>>(), dispatch.timed_since()));
        statuses.iter().filter_map(|status| status.info(timed_since, &self.shared().keys)).collect()
    }

    /// Asks the task with this id, from [`workers`](Self::workers), to cancel. Returns whether the task was still
    /// running. The request never reaches a later task. If the task sees the request, its handle returns
    /// [`Interrupted`](crate::TaskError::Interrupted).
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = threadworks::ThreadPool::single();
    /// let stuck = pool.submit(|| threadworks::sleep(Duration::MAX))?;
    /// for task in pool.workers().iter().filter_map(|worker| worker.task_id) {
    ///     pool.cancel_running(task);
    /// }
    /// assert!(matches!(stuck.join(), Err(threadworks::TaskError::Interrupted)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel_running(&self, task: TaskId) -> bool {
        self.shared().visit(|dispatch| dispatch.cancel_running(task))
    }

    /// The groups whose oldest task has waited longest, longest first. Returns at most `most` groups, and never more
    /// than 1,000.
    ///
    /// It looks at every group that has tasks, so call it for a display, not for each task.
    pub fn longest_waiting_groups(&self, most: usize) -> Vec<GroupInfo> {
        let (pool, most) = (self.shared(), most.min(MOST_GROUPS_LISTED));
        let (mut groups, mut last) = (Vec::new(), None);
        loop {
            let some = pool.visit(|dispatch| dispatch.groups_after(last, GROUPS_AT_ONCE));
            let Some(newest) = some.last() else { break };
            last = Some(newest.name.id);
            groups.extend(some.into_iter().filter(|group| group.load.waiting() > 0));
            // Those that only wait for keys come last.
            groups.sort_by_key(|group| group.oldest.map_or(u64::MAX, |(serial, _)| serial));
            groups.truncate(most);
        }
        let (timed_since, now) = (pool.visit(|dispatch| dispatch.timed_since()), Stamp::now());
        let shown = groups.into_iter().filter_map(|group| {
            Some(GroupInfo {
                group: pool.keys.label(group.name)?,
                queued: group.load.waiting(),
                running: group.load.running,
                waited: group.oldest.zip(timed_since).map(|((_, oldest), since)| now.since(oldest.max(since))),
            })
        });
        shown.collect()
    }

    /// Histograms of queue wait and run time. They are empty unless [`Settings::timing`](crate::Settings::timing) is
    /// or has been on.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::builder().timing(true).build()?;
    /// pool.task().name("resize").submit(|| ())?.join()?;
    /// assert_eq!(pool.timings().by_name["resize"].run.count(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn timings(&self) -> Timings {
        let (statuses, oldest) = self
            .shared()
            .visit(|dispatch| (dispatch.roster.statuses().cloned().collect::<Vec<_>>(), dispatch.oldest_waiting()));
        self.shared().timings.collect(&statuses);
        Timings {
            oldest_queued: oldest.map(|(since, _)| Stamp::now().since(since)),
            oldest_queued_accuracy: oldest.map_or(Accuracy::Exact, |(_, accuracy)| accuracy),
            ..self.shared().timings.total()
        }
    }
}
