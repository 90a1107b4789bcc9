//! A user's own `WorkQueue`, well or badly behaved.

use std::collections::BTreeSet;
use threadworks::{Rejection, TaskError, Ticket, WorkQueue};

use crate::{assert_balanced, held, reporting, sized, support::*};

#[derive(Default)]
struct NewestFirst(BTreeSet<Ticket>);

impl WorkQueue for NewestFirst {
    fn push(&mut self, ticket: Ticket) {
        self.0.insert(ticket);
    }

    fn pop(&mut self) -> Option<Ticket> {
        self.0.pop_last()
    }

    fn remove(&mut self, ticket: Ticket) {
        assert!(self.0.remove(&ticket), "told to remove a ticket that it does not hold");
    }

    fn victim(&self) -> Option<Ticket> {
        self.0.iter().copied().min_by_key(Ticket::priority)
    }
}

#[test]
fn a_custom_queue_chooses_the_order_and_the_victim_and_the_pool_keeps_the_capacity() {
    let (builder, panics) = reporting(sized(1, 1, 4).queue(NewestFirst::default()));
    let ((pool, gate), log) = (held(builder.rejection(Rejection::DiscardOldest)), Log::new());
    let submit = |n, priority| pool.task().priority(priority).submit(log.task(n)).unwrap();
    let [_, victim, cancelled, _] = [submit(0, 0), submit(1, -1), submit(2, 0), submit(3, 0)];
    assert!(pool.try_execute(|| ()).is_err());
    submit(4, 0);
    assert!(matches!(victim.join(), Err(TaskError::Discarded)) && cancelled.cancel());
    gate.open();
    pool.wait_idle();
    assert_eq!((log.take(), panics.take()), (vec![4, 3, 0], vec![]));
}

#[test]
fn shutdown_now_returns_tasks_in_the_custom_order() {
    let ((pool, gate), log) = (held(sized(1, 1, 4).queue(NewestFirst::default())), Log::new());
    (0..4).for_each(|n| pool.execute(log.task(n)).unwrap());
    pool.shutdown_now().into_iter().for_each(|task| task.run());
    assert_eq!(log.take(), [3, 2, 1, 0]);
    gate.open();
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Forgets,
    RepeatsOneTicket,
    Duplicates,
    PanicsInPush,
    PanicsElsewhere,
}

struct Faulty(Fault, Vec<Ticket>);

impl WorkQueue for Faulty {
    fn push(&mut self, ticket: Ticket) {
        match self.0 {
            Fault::Forgets => {}
            Fault::PanicsInPush => panic!("push"),
            Fault::Duplicates => self.1.extend([ticket; 3]),
            _ => self.1.push(ticket),
        }
    }

    fn pop(&mut self) -> Option<Ticket> {
        match self.0 {
            Fault::PanicsElsewhere => panic!("pop"),
            Fault::RepeatsOneTicket => self.1.first().copied(),
            _ => self.1.pop(),
        }
    }

    fn remove(&mut self, _: Ticket) {
        assert_ne!(self.0, Fault::PanicsElsewhere);
    }

    fn victim(&self) -> Option<Ticket> {
        assert_ne!(self.0, Fault::PanicsElsewhere);
        self.1.first().copied()
    }
}

#[test]
fn a_faulty_queue_loses_no_task_and_runs_none_twice() {
    use Fault::*;
    for fault in [Forgets, RepeatsOneTicket, Duplicates, PanicsInPush, PanicsElsewhere] {
        let (builder, panics) = reporting(sized(1, 1, 4).queue(Faulty(fault, Vec::new())));
        let ((pool, gate), log) = (held(builder.rejection(Rejection::DiscardOldest)), Log::new());
        let handles: Vec<_> = (0..6).map(|n| pool.submit(log.task(n)).unwrap()).collect();
        assert!(handles[3].cancel());
        gate.open();
        let succeeded: Vec<_> = handles.into_iter().map(|handle| handle.join().is_ok()).collect();
        assert_eq!(succeeded, [false, false, true, false, true, true], "{fault:?}");
        assert_balanced(&pool);
        drop(pool);
        let mut ran = log.take();
        ran.sort();
        assert_eq!(ran, [2, 4, 5], "{fault:?}");
        assert_eq!(!panics.take().is_empty(), matches!(fault, PanicsInPush | PanicsElsewhere), "{fault:?}");
    }
}
