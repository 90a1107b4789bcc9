//! The same random scripts on this pool and on the JDK's `ThreadPoolExecutor`, compared at rest after every step.
//!
//! `Oracle.java` marks the two documented differences that it makes up for. `THREADWORKS_JDK_SEED` picks other scripts.
#![cfg(not(threadworks_loom))]

mod player;
mod script;

use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use player::Player;
use script::Script;

const SCRIPTS: u64 = 120;
/// How long this pool has to reach the state in which the JDK's came to rest.
const PATIENCE: Duration = Duration::from_secs(30);

/// One line for each step.
fn ask_the_jdk(scripts: &[(u64, Script)]) -> String {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(scripts.iter().map(|(_, script)| script.to_string()).collect::<String>().as_bytes()).unwrap();
    input.rewind().unwrap();
    let output = Command::new("java")
        .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "tests/jdk/Oracle.java"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stdin(input)
        .stderr(Stdio::inherit())
        .output()
        .expect("`java`, from a JDK of version 17 or later, is on the PATH");
    assert!(output.status.success(), "the oracle failed: {}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs a JDK"]
fn the_pool_does_what_the_jdk_does() {
    let first_seed: u64 = std::env::var("THREADWORKS_JDK_SEED").map_or(1, |text| text.parse().expect("a whole number"));
    let scripts: Vec<_> =
        (0..SCRIPTS).map(|index| first_seed.wrapping_add(index)).map(|seed| (seed, Script::draw(seed))).collect();
    let answers = ask_the_jdk(&scripts);
    let steps: usize = scripts.iter().map(|(_, script)| script.steps.len()).sum();
    assert!(steps >= 3000 && answers.lines().count() == steps);
    for seen in ["ran on the caller", "as Saturated", "as Shutdown", "asked to stop", "terminated"] {
        assert!(answers.contains(seen), "no script led to {seen:?}");
    }

    let mut answers = answers.lines();
    for (seed, script) in &scripts {
        let mut player = Player::new(script);
        for (index, (&step, expected)) in script.steps.iter().zip(&mut answers).enumerate() {
            let (outcome, began) = (player.play(step), Instant::now());
            let describe = || format!("{outcome}; {}", player.state());
            while describe() != expected && expected.starts_with(&outcome) && began.elapsed() < PATIENCE {
                thread::sleep(Duration::from_micros(50));
            }
            assert_eq!(describe(), expected, "step {index} with THREADWORKS_JDK_SEED={seed}: {script:?}");
        }
    }
    println!("{steps} steps in {SCRIPTS} scripts agree with the JDK");
}
