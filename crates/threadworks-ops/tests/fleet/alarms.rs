use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use threadworks_ops::{Alarm, AlarmStatus, Notice};

use crate::fixture::*;
use crate::place::{Place, Start};
use crate::replica::*;

on_every_store! {
    an_alarm_on_many_replicas_sends_one_notice_and_one_recovery,
    without_the_store_each_replica_sends_its_own,
}

/// Their activity alarm fires while they run a task.
fn watched<const N: usize>(place: &Place, names: [&str; N], silence: Duration) -> ([Replica; N], Receiver<Notice>) {
    let (sender, notices) = mpsc::channel();
    let replicas = names.map(|name| {
        let (sender, alarm) = (sender.clone(), Alarm::activity(1).hold(Duration::ZERO).silence(silence));
        let ops = member(&place.address(), name).alarm(alarm).on_alarm(move |notice| _ = sender.send(notice.clone()));
        Replica::of(ops, orders())
    });
    (replicas, notices)
}

fn next(notices: &Receiver<Notice>) -> (AlarmStatus, String) {
    let notice = notices.recv_timeout(DEADLINE).unwrap();
    (notice.status(), notice.instances().collect::<Vec<_>>().join(" "))
}

fn fires(replica: &Replica) -> bool {
    replica.get("/api/alarms")["firing"][0].is_object()
}

fn an_alarm_on_many_replicas_sends_one_notice_and_one_recovery(start: Start) {
    let place = start();
    let (replicas, notices) = watched(&place, ["a", "b", "c", "calm"], Duration::MAX);
    let [first, second, last] = [0, 1, 2].map(|n| Stuck::on(&replicas[n].pool));
    let notice = notices.recv_timeout(DEADLINE).unwrap();
    assert!(notice.to_string().ends_with(r#"in service "shop", on 3 instances: "a", "b", "c""#), "{notice}");

    drop((first, second));
    eventually("two to recover", || !fires(&replicas[0]) && !fires(&replicas[1]));
    eventually("them to withdraw", || {
        ["a", "b"].iter().all(|name| place.get("firing:activity:orders", name).is_none())
    });
    assert!(notices.try_recv().is_err(), "it still fires on one");
    drop(last);
    assert_eq!(next(&notices), (AlarmStatus::Recovered, "a b c".to_owned()));
    drop(replicas);
    assert_eq!(notices.try_iter().count(), 0);
}

fn without_the_store_each_replica_sends_its_own(start: Start) {
    let place = start();
    let (replicas, notices) = watched(&place, ["a", "b"], Duration::MAX);
    let next_two = || {
        let mut both = [next(&notices), next(&notices)];
        both.sort_by(|one, other| one.1.cmp(&other.1));
        both
    };
    place.go_away();
    let stuck = replicas.each_ref().map(|replica| Stuck::on(&replica.pool));
    assert_eq!(next_two(), ["a", "b"].map(|name| (AlarmStatus::Firing, name.to_owned())));
    place.come_back();
    eventually("the store", || replicas.iter().all(Replica::store_is_up));
    drop(stuck);
    assert_eq!(next_two(), ["a", "b"].map(|name| (AlarmStatus::Recovered, name.to_owned())));
}

#[test]
fn a_replica_that_died_while_its_alarm_fired_does_not_hold_back_the_recovery() {
    let place = Place::sqlite();
    let ([a], notices) = watched(&place, ["a"], Duration::MAX);
    let stuck = Stuck::on(&a.pool);
    assert_eq!(next(&notices), (AlarmStatus::Firing, "a".to_owned()));
    place.put("firing:activity:orders", "dead", b"1", Duration::from_secs(3));
    drop(stuck);
    assert_eq!(next(&notices), (AlarmStatus::Recovered, "a".to_owned()));
}

#[test]
fn a_replica_that_joins_late_is_named_in_the_repeat_and_the_last_to_leave_closes_the_alarm() {
    let place = Place::sqlite();
    let ([a, b], notices) = watched(&place, ["a", "b"], Duration::from_secs(4));
    let first = Stuck::on(&a.pool);
    assert_eq!(next(&notices), (AlarmStatus::Firing, "a".to_owned()));
    let second = Stuck::on(&b.pool);
    eventually("a repeat that names both", || next(&notices) == (AlarmStatus::Firing, "a b".to_owned()));
    drop(a.ops);
    assert!(notices.try_iter().all(|notice| notice.status() == AlarmStatus::Firing));
    drop(b.ops);
    eventually("the closing notice", || next(&notices).0 == AlarmStatus::Closed);
    drop((first, second));
}
