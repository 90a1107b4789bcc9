use std::io::{Read, Write};
use std::net::TcpStream;

use threadworks_ops::{Alarm, ConfigUrl, Ops, Webhook};

use crate::fixture::*;

const CHANGE: &str = r#"{"max_threads": 9}"#;

#[test]
fn each_refused_request_says_why_and_changes_nothing() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let refused = |method, route: &str, headers: &[(&str, &str)], body, status, cause| {
        let answer = send(method, &url(&ops, route), headers, body);
        assert!(answer.0 == status && answer.1.contains(cause), "{route} {headers:?} {body}: {answer:?}");
    };
    let a = "/api/pools/a";
    refused("PATCH", a, &[], CHANGE, 401, "Bearer");
    refused("PATCH", &format!("{a}?access_token={TOKEN}"), &[], CHANGE, 401, "Bearer");
    refused("PATCH", a, &[("Authorization", "Bearer s3cret")], CHANGE, 401, "not valid");
    for foreign in [("Origin", "http://other.test"), ("Origin", "null"), ("Sec-Fetch-Site", "same-site")] {
        refused("PATCH", a, &[BEARER, foreign], CHANGE, 403, "another origin");
    }
    refused("PATCH", a, &[BEARER, ("Host", "other.test"), ("Origin", "http://other.test")], CHANGE, 403, "allow_host");
    refused("GET", a, &[("Host", "other.test")], "", 403, "allow_host");
    refused("OPTIONS", a, &[("Origin", "http://other.test")], "", 405, "method");
    refused("POST", a, &[BEARER], CHANGE, 405, "method");
    refused("PATCH", "/api/pools/b", &[BEARER], CHANGE, 404, "no pool named");
    refused("GET", "/api/changes?after=x", &[BEARER], "", 400, "after");
    refused("PATCH", a, &[BEARER], "{", 400, "JSON");
    for (body, cause) in [
        ("[]", "object"),
        (r#"{"max_threads": 4, "core_threads": 8}"#, "exceeds"),
        (r#"{"max_threads": 4, "max_threads": 5}"#, "twice"),
        (r#"{"max_threads": 4, "colour": 1}"#, "colour"),
        (r#"{"max_threads": 4, "threads": null}"#, "twice"),
        (r#"{"max_threads": 4, "instances": ["a"]}"#, "for one process"),
        (r#"{"max_threads": 4, "expect_on": {"a": 4}}"#, "expect_on: expected"),
        (r#"{"queue_capacity": 18446744073709552000}"#, "unbounded"),
        (r#"{"rejection": "drop"}"#, "caller-runs"),
        (r#"{"reason": "a", "reason": "b"}"#, "twice"),
        (r#"{"max_threads": 4, "expect": {"colour": 1}}"#, "expect: unknown key"),
        (r#"{"max_threads": 4, "expect": {"timing": true, "timing": false}}"#, "twice"),
        (r#"{"max_threads": 4, "expect": 1}"#, "object"),
    ] {
        refused("PATCH", a, &[BEARER], body, 422, cause);
    }
    assert!(pool.changes_since(0).is_empty() && !log().contains(TOKEN));
}

#[test]
fn a_refusal_repeats_only_the_start_of_a_long_text() {
    let (pool, long) = (pool("a"), format!("\"{}\"", "x".repeat(10_000)));
    let ops = served().pool(&pool).start().unwrap();
    for body in [long.clone(), format!(r#"{{"expect": {long}}}"#), format!("{{{long}: 1}}")] {
        let (status, answer) = patch(&ops, "a", &body);
        assert!(status == 422 && answer.len() < 500, "{answer}");
    }
}

#[test]
fn a_body_may_be_64_kib_and_no_more() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    assert_eq!(patch(&ops, "a", &(" ".repeat((64 << 10) - CHANGE.len()) + CHANGE)).0, 200);
    let chunked = format!("Transfer-Encoding: chunked\r\n\r\n10001\r\n{}", " ".repeat(0x10001));
    for rest in ["Content-Length: 65537\r\n\r\n", &chunked] {
        let mut stream = TcpStream::connect(ops.local_addr().unwrap()).unwrap();
        write!(stream, "PATCH /api/pools/a HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n{rest}").unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
}

#[test]
fn without_a_token_the_server_is_read_only_and_on_loopback() {
    let pool = pool("a");
    let ops = Ops::builder().pool(&pool).listen("127.0.0.1:0").start().unwrap();
    let (status, body) = patch(&ops, "a", CHANGE);
    assert!(status == 403 && body.contains("read-only"));
    assert!(Ops::builder().listen("0.0.0.0:0").start().unwrap_err().to_string().contains("loopback only"));
}

#[test]
fn a_listed_host_may_make_changes() {
    let pool = pool("a");
    let ops = served().pool(&pool).allow_host("Ops.test").start().unwrap();
    let headers = [BEARER, ("Host", "ops.test"), ("Origin", "https://ops.test")];
    assert_eq!(send("PATCH", &url(&ops, "/api/pools/a"), &headers, CHANGE).0, 200);
}

#[test]
fn a_faulty_file_is_named_as_the_program_gave_it() {
    let error = served().config_file("no/such.toml").start().unwrap_err().to_string();
    assert!(error.starts_with("no/such.toml: "), "{error}");
}

#[test]
fn an_unusable_setup_is_refused_at_the_start() {
    for (builder, cause) in [
        (served().token("bob", " "), "token 2 must be"),
        (served().token("bob", TOKEN), "same as an earlier one"),
        (served().alarm(Alarm::backlog(0)), "always fire"),
        (served().alarm(Alarm::dead_letters(1).for_pool("a")), "for job queues"),
        (served().instance(" "), "instance name"),
        (served().console_url("https://ops.test/<!here>"), "console_url"),
        (served().notify(Webhook::wecom("http://127.0.0.1/").secret("x")), "only DingTalk and Lark"),
        (served().notify(Webhook::slack("http://127.0.0.1/").header("A", "b\r\nC: d")), "control character"),
        (served().config_file("a").config_url(ConfigUrl::new("http://127.0.0.1/")), "not both"),
        (served().config_file("no/such.toml"), "cannot read it"),
    ] {
        assert!(builder.start().unwrap_err().to_string().contains(cause), "{cause}");
    }
}
