//! Who may read.

use std::io::Write;
use std::net::TcpStream;

use axum::Router;
use threadworks_ops::{Ops, OpsBuilder};

use crate::fixture::*;

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PATCH", "PUT", "DELETE"];

/// Every path of a router, with `a` for each parameter. axum shows them nowhere but in its `Debug`.
fn paths(router: &Router) -> Vec<String> {
    let debug = format!("{router:?}");
    let paths = debug.split('"').skip(1).step_by(2).filter(|text| text.starts_with('/'));
    let fill = |path: &str| {
        Vec::from_iter(path.split('/').map(|part| if part.starts_with('{') { "a" } else { part })).join("/")
    };
    paths.filter(|path| !path.contains("__private__")).map(fill).collect()
}

fn is_a_file_of_the_page(path: &str) -> bool {
    path == "/" || (path.starts_with("/console/") && [".js", ".css", ".svg"].iter().any(|end| path.ends_with(end)))
}

/// Each method and path that is neither refused nor unknown to a client with these headers, apart from the page's
/// files.
fn open_routes(builder: OpsBuilder, headers: &[(&str, &str)]) -> Vec<String> {
    let pool = pool("a");
    let ops = builder.pool(&pool).start().unwrap();
    let (mut paths, app) = (paths(&ops.router()), App::serve(ops.router()));
    assert!(
        ["/api/pools/a/groups", "/api/fleet", "/console/state"].iter().all(|path| paths.contains(&path.to_string()))
    );
    paths.retain(|path| !is_a_file_of_the_page(path));
    paths.sort();
    paths.dedup();
    let mut open = Vec::new();
    for (path, method) in paths.iter().flat_map(|path| METHODS.map(|method| (path, method))) {
        let (status, _) = send(method, &format!("{}{path}", app.url), headers, "");
        // A wildcard under the console's files knows no file named `a`.
        let is_no_file = status == 404 && path == "/console/a";
        if ![401, 403, 405].contains(&status) && !is_no_file {
            open.push(format!("{method} {path}"));
        }
    }
    open
}

#[test]
fn no_route_but_the_metrics_and_the_pages_files_is_open_without_a_valid_token() {
    let with_token = || Ops::builder().token("alice", TOKEN);
    for (builder, headers) in [
        (with_token(), &[][..]),
        (with_token(), &[("Authorization", "Bearer s3cret-t0keN")]),
        (Ops::builder(), &[]),
        (Ops::builder(), &[BEARER]),
    ] {
        assert_eq!(open_routes(builder, headers), ["GET /metrics", "HEAD /metrics"]);
    }
    assert!(open_routes(with_token(), &[BEARER]).len() > 30);
}

#[test]
fn a_tenants_name_is_given_to_nobody_without_the_token() {
    let pool = pool("a");
    let ops = served().pool(&pool).start().unwrap();
    let task = pool.task().group("acme-corp").submit(|| _ = threadworks::sleep(DEADLINE)).unwrap();
    eventually("the task to show", || get_text(&ops, "/api/pools/a/workers").contains("acme-corp"));
    for route in ["/api/pools/a/workers", "/api/pools/a/groups", "/console/state?pool=a", "/metrics"] {
        assert!(!send("GET", &url(&ops, route), &[], "").1.contains("acme-corp"), "{route}");
    }
    task.cancel();
}

#[test]
fn a_router_without_a_token_says_what_to_configure_and_the_own_loopback_server_is_open() {
    let ops = Ops::builder().listen("127.0.0.1:0").start().unwrap();
    let app = App::serve(ops.router());
    let (status, answer) = send("GET", &format!("{}/api/pools", app.url), &[], "");
    assert!(status == 403 && answer.contains("OpsBuilder::token") && answer.contains("public_reads"), "{answer}");
    assert_eq!(send("GET", &url(&ops, "/api/pools"), &[], "").0, 200);
}

#[test]
fn public_reads_open_what_reads_but_no_change_and_no_dead_letter() {
    let open = open_routes(Ops::builder().token("alice", TOKEN).public_reads(), &[]);
    assert!(open.contains(&"GET /api/pools/a/workers".to_owned()) && open.contains(&"GET /console/state".to_owned()));
    let reads =
        |route: &&String| (route.starts_with("GET") || route.starts_with("HEAD")) && !route.contains("dead-letters");
    assert_eq!(Vec::from_iter(open.iter().filter(|route| !reads(route))), ["POST /api/config/check"]);
}

#[test]
fn a_token_has_at_least_twelve_characters() {
    let error = Ops::builder().token("alice", "eleven-char").start().unwrap_err().to_string();
    assert!(error.contains("must be 12 to") && !error.contains("eleven-char"), "{error}");
}

#[test]
fn clients_that_send_only_the_head_of_a_config_check_keep_no_other_check_waiting() {
    let ops = served().start().unwrap();
    let mut stalled = [(); 3].map(|()| {
        let mut stream = TcpStream::connect(ops.local_addr().unwrap()).unwrap();
        let head = format!("Authorization: Bearer {TOKEN}\r\nContent-Length: 7\r\nExpect: 100-continue");
        write!(stream, "POST /api/config/check HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        stream
    });
    let status_of = |stream: &mut TcpStream| {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(0);
            std::io::Read::read_exact(stream, std::slice::from_mut(head.last_mut().unwrap())).unwrap();
        }
        String::from_utf8_lossy(&head[9..12]).into_owned()
    };
    assert_eq!(stalled.each_mut().map(status_of), ["100"; 3]);
    assert_eq!(send("POST", &url(&ops, "/api/config/check"), &[BEARER], "[pools]").0, 200);
    // None of them has had to time out for that.
    stalled.iter_mut().for_each(|stream| stream.write_all(b"[pools]").unwrap());
    assert_eq!(stalled.each_mut().map(status_of), ["200"; 3]);
}

#[test]
fn a_request_for_an_earlier_process_of_the_same_name_is_refused() {
    let pool = pool("a");
    let start = || served().instance("pod-1").pool(&pool).start().unwrap();
    let earlier = get(&start(), "/api/instance")["process"].as_str().unwrap().to_owned();
    let ops = start();
    let own = get(&ops, "/api/instance")["process"].as_str().unwrap().to_owned();
    let change = |process| patch(&ops, &format!("a?instance=pod-1&process={process}"), r#"{"max_threads": 2}"#).0;
    assert_eq!([earlier, own].map(change), [412, 200]);
}
