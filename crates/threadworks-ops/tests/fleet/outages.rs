use std::time::Duration;

use serde_json::json;
use threadworks_ops::Alarm;
use threadworks_test_servers::{Certificates, PASSWORD, PostgresServer, RedisServer};

use crate::fixture::*;
use crate::place::{Place, Start};
use crate::replica::*;

on_every_store! {
    pools_run_on_while_the_store_is_away_and_all_catches_up,
    a_store_that_loses_its_data_gets_the_settings_back,
    settings_outlast_a_store_that_comes_back_empty_and_takes_a_change_before_they_are_put_back,
}

fn pools_run_on_while_the_store_is_away_and_all_catches_up(start: Start) {
    let place = start();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 12 }));
    a.change(json!({ "queue_capacity": 99, "expires_in": "2s" }));
    place.go_away();
    let b = Replica::unchecked(member(&place.address(), "b"), orders());
    eventually("both to show it", || !a.store_is_up() && !b.store_is_up());
    assert!(a.warnings().contains("the pools keep their settings"));
    assert!(a.ops.metrics().contains("threadworks_fleet_store_up 0"));
    let view = a.get("/api/fleet");
    assert_eq!((&view["store"]["up"], &view["pools"][0]["settings"]["max_threads"]), (&json!(false), &json!(12)));
    assert_refused(a.try_change(json!({ "max_threads": 20 })), 503, "cannot be used");
    assert_eq!(a.pool.submit(|| 7).unwrap().join().unwrap(), 7);
    eventually("the brief change to expire all the same", || a.pool.settings().queue_capacity == 10);

    place.come_back();
    await_max([&a, &b], [12, 12]);
    eventually("both to show it", || a.store_is_up() && b.store_is_up() && a.sees("b")["stale"] == false);
    b.change(json!({ "max_threads": 20 }));
    await_max([&a, &b], [20, 20]);
    assert!(!format!("{view}{}", log()).contains(PASSWORD));
}

fn a_store_that_loses_its_data_gets_the_settings_back(start: Start) {
    let place = start();
    let a = Replica::start(&place, "a");
    let change = a.change(json!({ "max_threads": 12 }));
    place.wipe();
    eventually("the layer to be put back", || place.get("layer", "layer").is_some());
    assert_eq!(a.pool.changes_since(0).len(), 1);
    drop(a);
    let b = Replica::start(&place, "b");
    assert_eq!(b.max(), 12);
    assert_eq!(b.revert(&change)["id"], 2);
}

fn settings_outlast_a_store_that_comes_back_empty_and_takes_a_change_before_they_are_put_back(start: Start) {
    let (place, emptied) = (start(), Place::sqlite());
    let a = Replica::start(&place, "a");
    a.change(json!({ "queue_capacity": 77, "reason": "before the loss" }));
    a.change(json!({ "max_threads": 12 }));
    a.change(json!({ "keep_alive": "5s", "instances": ["a"] }));
    // What a new replica would write to an empty store is made elsewhere, so that `a` cannot get in first.
    let newest = Replica::start(&emptied, "new").change(json!({ "max_threads": 20 }));
    for (shelf, key) in [("log", "1"), ("layer", "layer"), ("layer", "stamp")] {
        place.put(shelf, key, &emptied.get(shelf, key).unwrap(), Duration::ZERO);
    }
    await_max([&a], [20]);
    let b = Replica::start(&place, "b");
    let of = |it: &Replica| (it.max(), it.pool.settings().queue_capacity, it.pool.settings().keep_alive.as_secs());
    assert_eq!([of(&a), of(&b)], [(20, 77, 5), (20, 77, 60)]);

    assert_eq!(b.logged(&newest)["changes"], newest["changes"]);
    let put_back = b.logged(&json!({ "id": 4 }));
    assert_eq!(put_back["reason"], "before the loss");
    assert_eq!((b.revert(&put_back)["id"].take(), of(&b)), (json!(5), (20, 10, 60)));
}

#[test]
#[ignore = "needs redis-server and PostgreSQL"]
fn the_rights_that_the_manual_lists_are_enough() {
    let (redis, postgres) = (RedisServer::start(), PostgresServer::start());
    let rule = include_str!("../../../../docs/fleet.md").lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    redis.run::<()>(&rule.replace("PASSWORD", PASSWORD).split(' ').collect::<Vec<_>>());
    postgres.sql(concat!("CREATE SCHEMA threadworks_fleet;", include_str!("../../src/fleet/store/postgres.sql")));
    postgres.sql(&format!(
        "CREATE ROLE fleet LOGIN PASSWORD '{PASSWORD}';
         GRANT USAGE ON SCHEMA threadworks_fleet TO fleet;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA threadworks_fleet TO fleet"
    ));
    for address in [redis.url().replace("//:", "//fleet:") + "/2", postgres.url().replace("//postgres:", "//fleet:")] {
        let [a, b] = ["a", "b"].map(|name| Replica::of(member(&address, name), orders()));
        let change = a.change(json!({ "max_threads": 8 }));
        await_max([&a, &b], [8, 8]);
        eventually("both to say so", || a.logged(&change)["applied"] == json!(["a", "b"]));
        let by_hand = b.change_here(json!({ "max_threads": 9 }));
        drop(b);
        eventually("it to have left", || a.sees("b").is_null() && a.logged(&by_hand)["state"] == "ended");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_tables_go_to_the_schema_that_the_url_names_or_to_one_of_their_own() {
    let server = PostgresServer::start();
    let schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'threadworks%'";
    for (query, schema) in [
        ("", "threadworks_fleet"),
        ("?schema=it's%20%5C%20$$%20Ours", "it's \\ $$ Ours"),
        ("?currentSchema=shop,public", "shop"),
        ("?search_path=shop", "shop"),
        ("?options=-c%20search_path%3Dshop", "shop"),
    ] {
        Replica::of(member(&format!("{}{query}", server.url()), "a"), orders()).change(json!({ "max_threads": 8 }));
        assert_eq!(server.sql(schemas), schema);
        server.sql(&format!("DROP SCHEMA \"{schema}\" CASCADE"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn records_that_are_on_the_search_path_stay_in_use() {
    let server = PostgresServer::start();
    Replica::of(member(&format!("{}?schema=public", server.url()), "a"), orders()).change(json!({ "max_threads": 8 }));
    for query in ["", "?schema=shop"] {
        assert_eq!(Replica::of(member(&format!("{}{query}", server.url()), "b"), orders()).max(), 8);
    }
    assert_eq!(server.sql("SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'threadworks%'"), "public");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_locked_table_costs_the_server_one_connection_for_each_replica() {
    let settings = ["max_prepared_transactions=1", "log_lock_waits=on", "deadlock_timeout=100ms"];
    let server = PostgresServer::with_settings(&settings);
    let replicas = ["a", "b"].map(|name| Replica::of(member(&server.url(), name), orders()));
    // A prepared transaction keeps its locks after `psql` has exited.
    server.sql(
        "BEGIN; LOCK threadworks_fleet.threadworks_fleet, threadworks_fleet.threadworks_fleet_live;
         PREPARE TRANSACTION 'lock'",
    );
    let is_blocked_call = |line: &&str| line.contains("still waiting for") && !line.contains("AccessExclusiveLock");
    eventually("each replica's third call, after two have timed out", || {
        server.log().lines().filter(is_blocked_call).count() >= 3 * replicas.len()
    });
    let connections = server.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'threadworks'");
    server.sql("ROLLBACK PREPARED 'lock'");
    assert_eq!(connections.trim(), "2");
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_new_file() {
    let place = Place::sqlite();
    let _replica = Replica::start(&place, "a");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(place.address()).unwrap()) & 0o777, 0o600);
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn replicas_meet_over_tls_and_one_that_trusts_another_authority_says_so() {
    let (ours, other) = (Certificates::new(), Certificates::new());
    let server = PostgresServer::with_tls(&ours);
    let trusting = |certificates: &Certificates| {
        let url = server.url().replace("127.0.0.1", "localhost");
        format!("{url}?sslmode=verify-full&sslrootcert={}", certificates.authority().display())
    };
    let [a, b] = ["a", "b"].map(|name| Replica::of(member(&trusting(&ours), name), orders()));
    a.change(json!({ "max_threads": 8 }));
    await_max([&a, &b], [8, 8]);

    let stranger = Replica::unchecked(member(&trusting(&other), "c"), orders());
    eventually("the cause to be shown", || {
        stranger.warnings().contains("not signed by a trusted certificate authority")
    });
    assert_eq!(stranger.max(), 4);
}

#[test]
fn replicas_meet_again_after_their_file_is_deleted() {
    let place = Place::sqlite();
    let a = Replica::start(&place, "a");
    a.change(json!({ "max_threads": 12 }));
    for suffix in ["-wal", "-shm", ""] {
        std::fs::remove_file(place.address() + suffix).unwrap();
    }
    let b = Replica::start(&place, "b");
    await_max([&a, &b], [12, 12]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_frozen_store_holds_up_no_other_route_no_notice_no_expiry_no_start_and_no_end() {
    let place = Place::redis();
    let (ops, notices) = with_notices(member(&place.address(), "a").alarm(Alarm::activity(1).hold(Duration::ZERO)));
    let a = Replica::of(ops, orders());
    a.change(json!({ "queue_capacity": 99, "expires_in": "2s" }));
    place.server().unwrap().freeze();
    let _stuck = Stuck::on(&a.pool);
    std::thread::scope(|scope| {
        let readers: Vec<_> = (0..8).map(|_| scope.spawn(|| a.get("/api/fleet")["instance"].take())).collect();
        assert_eq!(patch(&a.ops, "orders", r#"{"max_threads": 5}"#).0, 200);
        let b = Replica::unchecked(member(&place.address(), "b"), orders());
        assert!(b.warnings().contains("cannot be used"));
        drop(b);
        assert_eq!(notices.recv_timeout(DEADLINE).unwrap().instance(), "a");
        eventually("the expiry, and the outage to show", || a.pool.settings().queue_capacity == 10 && !a.store_is_up());
        place.server().unwrap().thaw();
        assert!(readers.into_iter().all(|reader| reader.join().unwrap() == "a"));
    });
    eventually("its end to be shown", || a.store_is_up());
}
