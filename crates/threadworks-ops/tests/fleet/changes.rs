use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::json;
use threadworks_sizing::AutoSizer;
use threadworks_test_servers::{PgBouncer, PostgresServer};

use crate::fixture::*;
use crate::place::{Place, Start};
use crate::replica::*;

on_every_store! {
    a_change_reaches_all_replicas_and_outlives_them,
    changes_made_at_once_are_all_kept_and_one_expectation_wins,
    services_that_share_a_store_never_see_each_other,
}

fn a_change_reaches_all_replicas_and_outlives_them(start: Start) {
    let place = start();
    let [a, b] = ["a", ODD_NAME].map(|name| Replica::start(&place, name));
    let change = a.change(json!({ "max_threads": 12, "reason": ODD_NAME }));
    assert_eq!(change["changes"], json!({ "max_threads": { "from": 4, "to": 12 } }));
    assert_eq!((&change["id"], &change["applied"], &change["pending"]), (&json!(1), &json!(["a"]), &json!([ODD_NAME])));
    await_max([&a, &b], [12, 12]);
    let source = &b.get("/api/pools/orders")["provenance"]["max_threads"];
    assert_eq!((&source["layer"], &source["change"]), (&json!("fleet"), &json!(1)));
    assert_eq!(b.get("/api/changes").as_array().unwrap().len(), 1, "it stands in the log once");
    assert_eq!(b.pool.changes_since(0)[0].reason, format!("change 1, by api:alice: {ODD_NAME}"));
    drop((a, b));

    let began = Instant::now();
    let c = Replica::unchecked(member(&place.address(), "c"), orders());
    assert!(c.max() == 12 || began.elapsed() >= Duration::from_secs(2), "start did not wait for the change");
    await_max([&c], [12]);
    eventually("the others to have left", || c.get("/api/fleet")["instances"].as_array().unwrap().len() == 1);
    let entry = c.logged(&change);
    assert_eq!((&entry["applied"], &entry["reason"]), (&json!(["c"]), &json!(ODD_NAME)));
}

fn changes_made_at_once_are_all_kept_and_one_expectation_wins(start: Start) {
    let place = start();
    race(&["a", "b", "c"].map(|name| Replica::start(&place, name)));
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn changes_race_safely_behind_pgbouncer_and_under_serializable_isolation() {
    let server = PostgresServer::with_settings(&["default_transaction_isolation=serializable"]);
    let bouncer = PgBouncer::before(&server);
    race(&["a", "b", "c"].map(|name| Replica::of(member(&bouncer.url(), name), orders())));
}

fn race(replicas: &[Replica; 3]) {
    let at_once = |work: &(dyn Fn(usize, &Replica) -> Vec<u64> + Sync)| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..3).map(|n| scope.spawn(move || work(n, &replicas[n]))).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
        })
    };
    let keys = ["max_threads", "queue_capacity", "keep_alive"];
    let ids = at_once(&|n, replica| {
        let value = |step: u32| if n == 2 { json!(format!("{step}s")) } else { json!(step) };
        (11..=25).map(|step| replica.change(json!({ keys[n]: value(step) }))["id"].as_u64().unwrap()).collect()
    });
    assert_eq!(BTreeSet::from_iter(ids), BTreeSet::from_iter(1..=45));
    eventually("all to have all three", || {
        let mut settings = replicas.iter().map(|replica| replica.pool.settings());
        settings.all(|it| (it.max_threads, it.queue_capacity, it.keep_alive.as_secs()) == (25, 25, 25))
    });
    assert_eq!(replicas[0].get("/api/fleet/changes").as_array().unwrap().len(), 45);

    let mut statuses = at_once(&|n, replica| {
        vec![replica.try_change(json!({ "max_threads": 30 + n, "expect": { "max_threads": 25 } })).0.into()]
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409]);
}

fn services_that_share_a_store_never_see_each_other(start: Start) {
    let place = start();
    let services = ["shop", "Shop", "shop}:log", "shop%7D%3Alog", "sho_' OR ''='"];
    let replicas =
        services.map(|service| Replica::of(served().fleet(place.address(), service).instance("a"), orders()));
    for (size, replica) in (10..).zip(&replicas) {
        assert_eq!(replica.change(json!({ "max_threads": size }))["id"], 1);
    }
    for (size, service) in (10..).zip(services) {
        let other = Replica::of(served().fleet(place.address(), service).instance("b"), orders());
        let view = other.get("/api/fleet");
        assert_eq!(
            (other.max(), &view["service"], &view["pools"][0]["instance_count"]),
            (size, &json!(service), &json!(2))
        );
    }
}

#[test]
fn a_change_can_be_for_named_replicas_and_for_a_while() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    a.change(json!({ "max_threads": 8 }));
    let only_b = a.change(json!({ "max_threads": 16, "instances": ["b"] }));
    await_max([&a, &b], [8, 16]);
    let brief = a.change(json!({ "max_threads": 32, "expires_in": "3s" }));
    assert_eq!(a.pool.changes_since(0)[1].after.max_threads, 32);
    eventually("it to expire", || a.logged(&brief)["state"] == "expired");
    await_max([&a, &b], [8, 16]);
    assert_eq!(a.pool.changes_since(0)[2].reason, "a change of the fleet has expired");
    assert_refused(a.try_revert(&brief), 422, "has expired");

    assert_eq!(a.logged(&only_b)["state"], "in-force");
    a.change(json!({ "max_threads": 9 }));
    await_max([&a, &b], [9, 9]);
    assert_eq!(a.logged(&only_b)["state"], "replaced");
}

#[test]
fn a_revert_puts_back_what_each_replica_had_and_can_itself_be_reverted() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    let only_b = a.change(json!({ "max_threads": 16, "instances": ["b"] }));
    let all = a.change(json!({ "max_threads": 32 }));
    let unrelated = a.change(json!({ "queue_capacity": 77 }));
    let revert = b.revert(&all);
    assert_eq!((&revert["id"], &revert["reverts"]), (&json!(4), &all["id"]));
    await_max([&a, &b], [4, 16]);
    assert_eq!(a.get("/api/pools/orders")["provenance"]["max_threads"]["layer"], "code");
    a.revert(&revert);
    await_max([&a, &b], [32, 32]);
    a.revert(&only_b);
    await_max([&a, &b], [32, 4]);
    assert_eq!((b.pool.settings().queue_capacity, &a.logged(&unrelated)["state"]), (77, &json!("in-force")));
}

#[test]
fn a_change_can_be_reverted_while_its_replica_is_gone() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    let fatal = a.change(json!({ "max_threads": 9000, "instances": ["b"] }));
    drop(b);
    a.revert(&fatal);
    assert_eq!(Replica::start(&place, "b").max(), 4);
}

#[test]
fn the_fleet_goes_over_the_other_layers_until_it_gives_a_key_back() {
    let place = Place::sqlite();
    let environment = [("SHOP_POOLS_ORDERS_MAX_THREADS", "6")];
    let a = Replica::of(member(&place.address(), "a").environment_from("SHOP", environment), orders());
    a.change(json!({ "max_threads": 12, "queue_capacity": 50 }));
    a.ops.apply_config("[pools.orders]\nqueue_capacity = 20\n").unwrap();
    assert_eq!((a.max(), a.pool.settings().queue_capacity), (12, 50));
    let checked = json!(a.ops.check_config("[pools.orders]\nqueue_capacity = 30\n").unwrap());
    assert_eq!(checked["pools"][0]["warnings"], json!(["queue_capacity has no effect while the fleet sets it"]));

    assert!(a.ops.unregister("orders"));
    let successor = orders().build().unwrap();
    a.ops.register(&successor).unwrap();
    assert_eq!(successor.settings().max_threads, 12);

    let release = a.change(json!({ "max_threads": null, "queue_capacity": null }));
    assert_eq!(release["released"], json!(["max_threads", "queue_capacity"]));
    assert_eq!(release["changes"]["max_threads"], json!({ "from": 12, "to": 6 }));
    assert_eq!((successor.settings().max_threads, successor.settings().queue_capacity), (6, 20));
}

#[test]
fn a_replica_that_cannot_take_a_change_keeps_its_settings_and_says_why() {
    let place = Place::sqlite();
    let start_small = || Replica::of(member(&place.address(), "small"), orders().thread_ceiling(16));
    let (large, small) = (Replica::of(member(&place.address(), "large"), orders().thread_ceiling(64)), start_small());
    assert_refused(large.try_change(json!({ "max_threads": 100 })), 422, "no live replica could take");
    assert_refused(large.try_change(json!({ "max_threads": 17, "instances": ["small"] })), 422, "ceiling");
    assert_refused(large.try_change(json!({ "core_threads": 5 })), 422, "max_threads is from the program's code");

    large.change(json!({ "max_threads": 8 }));
    await_max([&large, &small], [8, 8]);
    eventually("its snapshot to say so", || large.sees("small")["last_change"] == 1);
    let mut change = json!(null);
    for size in 20..35 {
        change = large.change(json!({ "max_threads": size, "queue_capacity": size }));
    }
    assert!(change["warnings"][0].as_str().unwrap().contains("not taken on \"small\""), "{change}");
    eventually("the refusal to be logged", || large.logged(&change)["refused"][0]["instance"] == "small");
    let entry = large.logged(&change);
    assert!(entry["applied"] == json!(["large"]) && entry["refused"][0]["cause"].to_string().contains("ceiling"));
    assert_eq!((small.max(), small.pool.settings().queue_capacity), (8, 10));
    assert!(small.get("/api/pools/orders")["warnings"].to_string().contains("change 16 is not applied"));
    assert!(small.ops.metrics().contains("threadworks_fleet_changes_refused{pool=\"orders\"} 1\n"));
    let layer: serde_json::Value = serde_json::from_slice(&place.get("layer", "layer").unwrap()).unwrap();
    assert_eq!(layer["pools"]["orders"].as_array().unwrap().len(), 3, "the newest two values, and the one in use");
    assert_eq!(large.get("/api/fleet")["pools"][0]["differing"].as_array().unwrap().len(), 1);

    drop(small);
    assert_eq!(start_small().max(), 8);
}

#[test]
fn a_change_that_contradicts_an_older_one_is_refused_however_many_came_between() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 16 }));
    a.change(json!({ "core_threads": 12 }));
    for size in 20..40 {
        a.change(json!({ "max_threads": size }));
    }
    assert_refused(a.try_change(json!({ "max_threads": 8 })), 422, "core_threads (12) exceeds max_threads (8)");
    assert_eq!((a.pool.settings().core_threads, a.max()), (12, 39));
}

#[test]
fn the_limits_of_groups_and_of_the_rate_are_settings_of_the_fleet() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    let limits = || {
        let settings = b.pool.settings();
        (settings.group_threads, settings.group_queue_capacity, settings.rate_limit)
    };
    assert_refused(a.try_change(json!({ "rate_limit": "0/s" })), 422, "rate_limit");
    let change = a.change(json!({ "group_threads": 2, "group_queue_capacity": 3, "rate_limit": "50 per second" }));
    assert_eq!(change["changes"]["rate_limit"], json!({ "from": "unbounded", "to": "50/s" }));
    eventually("the limits", || limits() == (2, 3, Some(threadworks::Rate::per_second(50))));
    a.revert(&change);
    eventually("them to go", || limits() == (usize::MAX, usize::MAX, None));
}

#[test]
fn a_missing_handler_is_a_refusal_like_any_other() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    assert_refused(a.try_change(json!({ "rejection": "custom", "max_threads": 8 })), 422, "needs a handler");
    let with_handler = orders().on_rejected(|_, _| unreachable!()).rejection(threadworks::Rejection::Abort);
    let b = Replica::of(member(&place.address(), "b"), with_handler);
    let change = a.change(json!({ "rejection": "custom", "max_threads": 8 }));
    assert!(change["refused"][0]["cause"].as_str().unwrap().contains("needs a handler"), "{change}");
    await_max([&a, &b], [4, 8]);
}

#[test]
fn the_sizer_works_between_the_fleets_thread_counts_and_is_not_flagged() {
    let place = Place::sqlite();
    let [a, b] = ["a", "b"].map(|name| Replica::start(&place, name));
    let change = a.change(json!({ "max_threads": 6 }));
    await_max([&a, &b], [6, 6]);
    eventually("a later round", || a.sees("b")["last_change"] == 1);
    let period = Duration::from_millis(20);
    let _sizer = AutoSizer::builder(10..=20).interval(period).yield_for(period).start(&b.pool).unwrap();
    eventually("the sizer to move up to the fleet's maximum", || b.pool.settings().core_threads == 6);
    eventually("the fleet to see that", || a.sees("b")["pools"][0]["settings"]["core_threads"] == 6);
    assert_eq!((b.max(), &a.get("/api/fleet")["pools"][0]["differing"]), (6, &json!([])));

    a.revert(&change);
    eventually("the sizer to have its own bounds again", || b.pool.settings().core_threads >= 10);
}

#[test]
fn random_changes_and_reverts_give_each_replica_what_a_plain_model_does() {
    let place = Place::sqlite();
    let names = ["a", "b", "c"];
    let replicas = names.map(|name| Replica::start(&place, name));
    let mut random = fastrand::Rng::with_seed(17);
    // For each change: whom it was for, and what every replica had before it.
    let (mut model, mut made) = ([4; 3], Vec::<(Vec<usize>, [usize; 3])>::new());
    for step in 1..=120 {
        let (before, asked) = (model, &replicas[random.usize(..3)]);
        let targets = if step > 1 && random.u8(..3) == 0 {
            let earlier = random.usize(..made.len());
            asked.revert(&json!({ "id": earlier + 1 }));
            let (targets, had) = &made[earlier];
            targets.iter().for_each(|&n| model[n] = had[n]);
            targets.clone()
        } else {
            let mask = random.usize(1..8);
            let targets: Vec<_> = (0..3).filter(|n| mask >> n & 1 == 1).collect();
            let instances = (mask != 7).then(|| targets.iter().map(|&n| names[n]).collect::<Vec<_>>());
            let size = (random.u8(..5) > 0).then(|| random.usize(5..100));
            asked.change(json!({ "max_threads": size, "instances": instances }));
            targets.iter().for_each(|&n| model[n] = size.unwrap_or(4));
            targets
        };
        made.push((targets, before));
        assert_eq!(asked.max(), model[replicas.iter().position(|it| std::ptr::eq(it, asked)).unwrap()], "step {step}");
    }
    await_max(replicas.each_ref(), model);
    assert_eq!(names.map(|name| Replica::start(&place, name).max()), model);
}
