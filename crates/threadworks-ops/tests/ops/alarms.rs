use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use serde_json::Value;
use threadworks_ops::{Alarm, AlarmKind, AlarmStatus};

use crate::fixture::*;

const MOMENT: Duration = Duration::from_millis(50);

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
