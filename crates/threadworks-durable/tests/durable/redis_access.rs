//! Reaching a Redis as managed ones are set up: over TLS, as a user with few rights.

use std::io::Write;

use threadworks_durable::{Producer, Store};
use threadworks_test_servers::{Certificates, PASSWORD, RedisServer};

use crate::child::{Child, relayed};
use crate::logs::Log;
use crate::place::{Place, drain, fill, impatient, threads};
use crate::waiting::DEADLINE;

/// The rules of the `ACL SETUSER` command in the manual, after the user and the password.
fn documented_rules() -> Vec<&'static str> {
    let manual = include_str!("../../../../docs/durable-stores.md");
    let command = manual.split_once("ACL SETUSER").unwrap().1.split_once("```").unwrap().0;
    command.split_whitespace().map(|word| word.trim_matches('\'')).filter(|word| word.starts_with(['+', '~'])).collect()
}

/// Makes a user with these rules, and returns the URL of its queue.
fn user_with(place: &Place, rules: &[&str]) -> String {
    place
        .redis_server()
        .run::<()>(&[&["ACL", "SETUSER", "app", "reset", "on", &format!(">{PASSWORD}")], rules].concat());
    place.url_of("mail").replace("://:", "://app:")
}

#[test]
#[ignore = "needs redis-server"]
fn the_documented_acl_is_enough_and_each_command_it_lacks_is_named_at_open() {
    let (place, rules) = (Place::redis(), documented_rules());
    let (store, pool) = (Store::open(user_with(&place, &rules)).unwrap(), threads(1));
    fill(&store, [0]);
    assert!(impatient(&store, 2).start(&pool, |_, _| Err("no".into())).unwrap().wait_empty(DEADLINE));
    assert_eq!((store.dead_letters().count(), store.retry_all_dead_letters().unwrap()), (1, 1));
    assert_eq!(drain(&store), [(0, 3)]);

    let needed: Vec<&str> = rules.iter().filter_map(|rule| rule.strip_prefix('+')).filter(|it| *it != "info").collect();
    assert!(needed.contains(&"expire") && needed.len() > 20, "{needed:?}");
    for command in needed.into_iter().filter(|command| *command != "select") {
        let denial = format!("-{command}");
        let error = Store::open(user_with(&place, &[&rules[..], &[&denial]].concat())).unwrap_err().to_string();
        assert!(error.to_lowercase().contains(&command.replace('|', " ")), "{command}: {error}");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_right_that_is_withdrawn_later_refuses_a_job_whole() {
    let place = Place::redis();
    let url = user_with(&place, &documented_rules());
    let producer = Producer::new(&Store::open(&url).unwrap());
    place.redis_server().run::<()>(&["ACL", "SETUSER", "app", "-expire"]);
    let refusal = producer.enqueue(0).unwrap_err();
    assert_eq!(Store::options().open_existing(&url).unwrap().stats().unwrap().backlog, 0);
    assert!(refusal.to_string().contains("may not run EXPIRE"), "{refusal}");
}

#[test]
#[ignore = "needs redis-server"]
fn weak_settings_are_found_without_config() {
    let place = Place::redis();
    let (log, url) = (Log::about(&place.location), user_with(&place, &["~*", "+@all", "-config"]));
    Store::open(&url).unwrap();
    assert_eq!(log.count("WARN"), 0);
    place.redis_server().run::<()>(&["CONFIG", "SET", "appendonly", "no", "maxmemory-policy", "allkeys-lru"]);
    let refusal = Store::open(&url).unwrap_err().to_string();
    assert!(refusal.contains("appendonly is no") && refusal.contains("maxmemory-policy is allkeys-lru"), "{refusal}");
    Store::open(user_with(&place, &["~*", "+@all", "-config", "-info"])).unwrap();
    assert_eq!(log.count("cannot tell"), 1);
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn tls_trusts_the_ca_in_ssl_cert_file_and_no_other() {
    let certificates = [Certificates::new(), Certificates::new()];
    let [ours, other] = certificates.each_ref().map(Certificates::authority);
    let server = RedisServer::with_tls(&certificates[0]);
    let mut place = Place::redis_with(server);
    let by_address = place.location.replace("redis://", "rediss://");
    place.location = by_address.replace("127.0.0.1", "localhost").replace('?', "/2?");

    let mut relay = Child::relay_trusting(&place, &ours);
    let lines = ["short".to_owned(), "x".repeat(500_000)];
    relay.input().write_all(lines.join("\n").as_bytes()).unwrap();
    assert!(relay.finish().success());
    let mut delivered = relayed(&place);
    delivered.sort();
    assert!(delivered == lines);

    for parameter in
        ["ssl_cert_reqs=none".to_owned(), format!("ssl_cert_reqs=required&ssl_ca_certs={}", ours.display())]
    {
        Store::open(format!("{}&{parameter}", place.location)).unwrap();
    }
    for (url, ca, words) in [
        (&place.location, &other, "not signed by a trusted certificate authority"),
        (&place.location, &place.file("missing.pem"), "missing.pem, which gives no certificate"),
        (&by_address, &ours, "not valid for name \"127.0.0.1\""),
        (&place.location.replace(PASSWORD, "wrong"), &ours, "refused the user or the password"),
    ] {
        let refusal = Child::refusal_to_open(url, ca);
        assert!(refusal.contains(words) && !refusal.contains(PASSWORD), "{refusal}");
    }
}
