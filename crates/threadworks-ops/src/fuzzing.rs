//! What the fuzzers in `fuzz/` call. Each function panics if the crate mishandles its input.
//!
//! `fuzz/run config` fuzzes the config parser for ten minutes, and `fuzz/run patch_body` the API's parser.

use std::sync::LazyLock;

use threadworks::ThreadPool;

use crate::config::{self, Document};
use crate::ops::Ops;
use crate::request::{NotDone, Request};
use crate::settings::Patch;

/// Takes any bytes as a config, and checks it against a program with one pool.
pub fn config(bytes: &[u8]) {
    static PROGRAM: LazyLock<(ThreadPool, Ops)> = LazyLock::new(|| {
        let pool = ThreadPool::builder().name("orders").threads(4).thread_ceiling(64).build().unwrap();
        let ops = Ops::builder().pool(&pool).start().unwrap();
        (pool, ops)
    });
    match PROGRAM.1.check_config(bytes) {
        Ok(_) => {
            let document = Document::parse(&config::decode(bytes).unwrap()).unwrap();
            document.pools().iter().for_each(|table| assert_reads_back(&table.patch));
        }
        Err(error) => assert_fit_for_a_log(error.message()),
    }
}

/// Takes any bytes as the body of a PATCH.
pub fn patch_body(bytes: &[u8]) {
    match Request::parse(bytes) {
        Ok(request) => assert_reads_back(&request.expect),
        Err(NotDone::Malformed(message) | NotDone::Refused { message, .. }) => assert_fit_for_a_log(&message),
        Err(other) => panic!("reading a body gave {other:?}"),
    }
}

fn assert_reads_back(patch: &Patch) {
    let request = Request::parse(&serde_json::to_vec(&patch.to_json()).unwrap()).unwrap();
    assert!(request.values.into_iter().eq(patch.keys().map(|key| (key, patch.write(key)))));
}

fn assert_fit_for_a_log(message: &str) {
    assert!(!message.is_empty() && message.len() < 4096 && !message.contains(char::is_control), "{message:?}");
}
