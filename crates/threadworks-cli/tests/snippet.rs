//! The sizing commands print config, which the ops crate must read.

use std::process::Command;

use threadworks_ops::Ops;

#[test]
fn a_sizing_snippet_is_a_config_file() {
    let arguments = ["size", "--cores", "8", "--cpu", "2ms", "--wait", "18ms", "--pool", "订单 \"a\".b"];
    let output = Command::new(env!("CARGO_BIN_EXE_threadworks")).args(arguments).output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let snippet = output.split("\n\n").find(|part| part.starts_with("[pools.")).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pools.toml");
    std::fs::write(&file, format!("{snippet}\n")).unwrap();
    let ops = Ops::builder().config_file(&file).start().unwrap();
    let settings = ops.pool("订单 \"a\".b").unwrap().settings();
    assert_eq!((settings.core_threads, settings.max_threads, settings.queue_capacity), (80, 80, 4000));
}
