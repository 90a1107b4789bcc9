use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use serde_json::Value;
use threadworks_ops::{Alarm, AlarmKind, AlarmStatus};

use crate::fixture::*;

/// Side by side, since refusals take ten seconds to age out.
#[test]
fn each_alarm_fires_keeps_its_silence_and_recovers() {
    std::thread::scope(|scope| {
        for (kind, alarm) in [
            (AlarmKind::Activity, Alarm::activity_percent(100)),
            (AlarmKind::Backlog, Alarm::backlog(2)),
            (AlarmKind::Refusals, Alarm::refusals(1)),
            (AlarmKind::QueueWait, Alarm::queue_wait(MOMENT)),
            (AlarmKind::LongTask, Alarm::long_task(MOMENT)),
        ] {
            scope.spawn(move || fire_and_recover(kind, alarm));
        }
    });
}

fn fire_and_recover(kind: AlarmKind, alarm: Alarm) {
    let (pool, (sender, notices)) = (pool("watched"), mpsc::channel());
    let builder = served().pool(&pool).alarm(alarm.hold(MOMENT).silence(Duration::MAX));
    let ops = builder.on_alarm(move |notice| _ = sender.send(notice.clone())).start().unwrap();
    let next =
        || std::iter::repeat_with(|| notices.recv_timeout(DEADLINE).unwrap()).find(|it| it.kind() == kind).unwrap();
    let overload = || {
        let stuck = [(); 3].map(|()| Stuck::on(&pool));
        assert!(pool.execute(|| {}).is_err());
        stuck
    };

    let stuck = overload();
    let notice = next();
    assert_eq!((notice.status(), notice.pool()), (AlarmStatus::Firing, "watched"));
    assert!(notice.value() >= notice.threshold());
    drop(stuck);
    assert_eq!(next().status(), AlarmStatus::Recovered);
    assert!(log().contains(&format!("{kind} alarm recovered on pool \"watched\"")));

    pool.wait_idle();
    let _stuck = overload();
    let gauge = format!("threadworks_alarm_firing{{pool=\"watched\",alarm=\"{kind}\"}} 1");
    eventually("the alarm to return", || get_text(&ops, "/metrics").contains(&gauge));
    drop(ops);
    assert!(notices.iter().all(|notice| notice.kind() != kind), "{kind} broke its silence");
}

#[test]
fn queue_wait_fires_for_a_submitter_that_waits_for_room() {
    let pool = pool_without_a_queue("a");
    let (builder, notices) = with_notices(served().pool(&pool).alarm(Alarm::queue_wait(MOMENT).hold(MOMENT)));
    let ops = builder.start().unwrap();
    let next = || notices.recv_timeout(DEADLINE).map(|notice| (notice.kind(), notice.status()));
    std::thread::scope(|scope| {
        let _stuck = Stuck::on(&pool);
        scope.spawn(|| pool.execute(|| {}).unwrap());
        assert_eq!(next(), Ok((AlarmKind::QueueWait, AlarmStatus::Firing)));
        assert_eq!((pool.stats().queued, pool.stats().blocked), (0, 1));
        assert!(!get_text(&ops, "/metrics").contains("threadworks_oldest_queued_seconds{pool=\"a\"} 0\n"));
        eventually("a sample with the wait", || {
            get(&ops, "/api/pools/a")["recent"]["oldest_queued_seconds"].as_f64() > Some(0.0)
        });
    });
    assert_eq!(next(), Ok((AlarmKind::QueueWait, AlarmStatus::Recovered)));
}

#[test]
fn the_webhook_gets_names_as_text_and_a_failed_post_again() {
    let (sender, posts) = mpsc::channel();
    let receive = async move |Json(body): Json<Value>| {
        let _ = sender.send(body);
        StatusCode::SERVICE_UNAVAILABLE
    };
    let hook = App::serve(Router::new().route("/hook", post(receive)));
    let pool = pool(ODD_NAME);
    let _ops =
        served().pool(&pool).alarm(Alarm::long_task(MOMENT)).webhook(format!("{}/hook", hook.url)).start().unwrap();
    let _stuck = Stuck::on(&pool);

    let body = posts.recv_timeout(DEADLINE).unwrap();
    assert_eq!([&body["pool"], &body["alarm"], &body["status"]], [ODD_NAME, "long_task", "firing"]);
    let text = body["text"].as_str().unwrap();
    assert_eq!(text.matches("&lt;img src=x&gt;&lt;!here&gt;&amp;\\n订单").count(), 2, "{text}");
    assert!(!text.contains(['<', '>', '\n']));
    assert_eq!(posts.recv_timeout(DEADLINE).unwrap(), body);
}

#[test]
fn dead_outlets_hold_up_nothing_and_their_urls_stay_secret() {
    let (mute, gone) = (TcpListener::bind("127.0.0.1:0").unwrap(), App::serve(Router::new()));
    let (pool, (sender, notices)) = (pool("outlets"), mpsc::channel());
    let builder = served()
        .pool(&pool)
        .alarm(Alarm::long_task(MOMENT))
        .webhook(format!("http://{}/hidden-path", mute.local_addr().unwrap()))
        .webhook(format!("{}/hidden-path", gone.url))
        .on_alarm(|_| panic!("a faulty callback"))
        .on_alarm(move |notice| _ = sender.send(notice.status()));
    let debug = format!("{builder:?}");
    let _ops = builder.start().unwrap();

    let stuck = Stuck::on(&pool);
    assert_eq!(notices.recv_timeout(DEADLINE), Ok(AlarmStatus::Firing));
    drop(stuck);
    assert_eq!(notices.recv_timeout(DEADLINE), Ok(AlarmStatus::Recovered));
    eventually("the loss to be logged", || log().contains("did not reach webhook 2: it answered 404"));
    let refusal = served().webhook("hidden-path").start().unwrap_err();
    let shown = format!("{debug} {refusal:?} {}", log());
    assert!(!shown.contains("hidden-path") && !shown.contains(TOKEN));
}

#[test]
fn a_firing_alarm_is_closed_once_when_its_pool_is_no_longer_watched() {
    for cause in ["unregistered", "replaced", "stopped watching"] {
        let (first, second) = (pool("a"), pool("a"));
        let (builder, notices) = with_notices(served().pool(&first).alarm(Alarm::long_task(MOMENT)));
        let ops = builder.start().unwrap();
        let _stuck = Stuck::on(&first);
        assert_eq!(notices.recv_timeout(DEADLINE).unwrap().status(), AlarmStatus::Firing);
        if cause == "unregistered" {
            assert!(ops.unregister("a"));
        } else if cause == "replaced" {
            first.shutdown();
            ops.register(&second).unwrap();
        }
        drop(ops);
        let rest: Vec<_> = notices.iter().collect();
        assert_eq!(rest.iter().map(|notice| notice.status().to_string()).collect::<Vec<_>>(), ["closed"], "{cause}");
        assert!(rest[0].to_string().contains(cause), "{}", rest[0]);
    }
}

#[test]
fn an_alarm_that_is_blinded_while_the_trouble_lasts_is_closed_and_fires_again_afterwards() {
    for (alarm, line, cause) in [
        (Alarm::long_task(MOMENT), "alarms.long_task.enabled = false", "was disabled"),
        (Alarm::long_task(MOMENT), "timing = false", "timing is off"),
        (Alarm::backlog_percent(50).hold(MOMENT), "queue_capacity = 'unbounded'", "unbounded queue"),
    ] {
        let pool = pool("a");
        let (builder, notices) = with_notices(served().pool(&pool).alarm(alarm));
        let (ops, _stuck) = (builder.start().unwrap(), [Stuck::on(&pool), Stuck::on(&pool)]);
        let next = || notices.recv_timeout(DEADLINE).unwrap();
        assert_eq!(next().status(), AlarmStatus::Firing);
        ops.apply_config(format!("[pools.a]\n{line}\n")).unwrap();
        let notice = next().to_string();
        assert!(notice.contains("alarm closed") && notice.contains(cause), "{notice}");
        ops.apply_config("[pools.a]\n").unwrap();
        assert_eq!(next().status(), AlarmStatus::Firing);
    }
}

#[test]
fn the_notices_of_two_replicas_say_which_each_is_from() {
    let pool = pool("a");
    let _stuck = Stuck::on(&pool);
    let replicas = [served(), served()].map(|builder| {
        let (builder, notices) = with_notices(builder.pool(&pool).alarm(Alarm::activity(1).hold(MOMENT)));
        (builder.start().unwrap(), notices)
    });
    let [one, other] = replicas.each_ref().map(|(_, notices)| notices.recv_timeout(DEADLINE).unwrap().to_string());
    assert_ne!(one, other);
}

#[test]
fn a_notice_has_the_chosen_names_and_a_link_to_its_pool() {
    let pool = pool("a b");
    let builder = served().service("shop").instance("pod-7").console_url("https://ops.test/pools/");
    let (builder, notices) = with_notices(builder.pool(&pool).alarm(Alarm::long_task(MOMENT)));
    let (ops, _stuck) = (builder.start().unwrap(), Stuck::on(&pool));
    let notice = notices.recv_timeout(DEADLINE).unwrap();
    assert!(notice.to_string().ends_with("in service \"shop\", instance \"pod-7\""), "{notice}");
    assert_eq!(notice.console_url().unwrap(), "https://ops.test/pools/#pool=a%20b");
    assert_eq!(get(&ops, "/api/alarms")["notices"][0]["instance"], "pod-7");
}

#[test]
fn waits_from_before_timing_was_on_are_unknown_or_marked_as_lower_bounds() {
    let pool = threadworks::ThreadPool::builder().name("a").threads(1).build().unwrap();
    let (builder, notices) = with_notices(served().pool(&pool).alarm(Alarm::queue_wait(MOMENT).hold(MOMENT)));
    let ops = builder.start().unwrap();
    ops.apply_config("pools.a.timing = false").unwrap();
    let _stuck = [Stuck::on(&pool), Stuck::on(&pool)];
    eventually("the first task to start", || get(&ops, "/api/pools/a/workers")[0]["task"] == ODD_NAME);
    assert_eq!(patch(&ops, "a", r#"{"timing": true}"#).0, 200);

    let timings = get(&ops, "/api/pools/a/timings");
    assert_eq!(timings["all"]["wait"]["p99_seconds"], Value::Null);
    assert_eq!(timings["oldest_queued_accuracy"], "at-least");
    assert_eq!(get(&ops, "/api/pools/a/workers")[0]["running_accuracy"], "at-least");
    assert!(get_text(&ops, "/metrics").contains("threadworks_ages_are_lower_bounds{pool=\"a\"} 1"));
    assert!(notices.recv_timeout(DEADLINE).unwrap().to_string().contains("has waited at least "));
}

#[test]
fn an_alarm_that_ends_because_its_pool_was_stopped_is_closed() {
    let pool = pool("a");
    let (builder, notices) = with_notices(served().pool(&pool).alarm(Alarm::backlog(1).hold(MOMENT)));
    let (_ops, _stuck) = (builder.start().unwrap(), [Stuck::on(&pool), Stuck::on(&pool)]);
    assert_eq!(notices.recv_timeout(DEADLINE).unwrap().status(), AlarmStatus::Firing);
    drop(pool.shutdown_now());
    assert_eq!(notices.recv_timeout(DEADLINE).unwrap().status(), AlarmStatus::Closed);
}
