//! The JDK's pools, which run the same workloads from the sources in `java/`.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;

use crate::plain::{NAP, Plain};
use crate::plan::Plan;
use crate::pools::Contestant;
use crate::workload::Kind;

const SOURCES: [(&str, &str); 2] =
    [("Peer.java", include_str!("../java/Peer.java")), ("Callers.java", include_str!("../java/Callers.java"))];

pub struct Jdk {
    classes: PathBuf,
}

impl Jdk {
    /// `None` if there is no JDK.
    pub fn compile() -> anyhow::Result<Option<Self>> {
        let classes = std::env::current_exe()?.with_file_name("bench-classes");
        std::fs::create_dir_all(&classes)?;
        for (name, source) in SOURCES {
            std::fs::write(classes.join(name), source)?;
        }
        match Command::new("javac").args(SOURCES.map(|(name, _)| classes.join(name))).status() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                eprintln!("javac is not on the PATH, so the JDK's pools are left out");
                Ok(None)
            }
            status => {
                ensure!(status?.success(), "javac failed");
                Ok(Some(Self { classes }))
            }
        }
    }

    pub fn supports(kind: Kind) -> bool {
        matches!(kind, Kind::Plain(Plain::Empty | Plain::Sleep | Plain::Join(_)))
    }

    /// The command that runs this class.
    pub fn class(&self, name: &str) -> Command {
        let mut command = Command::new("java");
        // A heap so large that the collector seldom runs, and the collector with the cheapest writes.
        command.args(["-Xms1g", "-Xmn768m", "-XX:+UseParallelGC", "-cp"]).arg(&self.classes).arg(name);
        command
    }

    pub fn command(&self, contestant: Contestant, kind: Kind, plan: Plan) -> Command {
        let (batch, nap) = match kind {
            Kind::Plain(Plain::Join(batch)) => (batch, 0),
            Kind::Plain(Plain::Sleep) => (0, NAP.as_nanos() as u64),
            _ => (0, 0),
        };
        let mut command = self.class("Peer");
        command.arg(if contestant == Contestant::JdkForkJoin { "fork-join" } else { "executor" });
        command.args([plan.workers as u64, plan.producers, plan.tasks, batch, nap].map(|number| number.to_string()));
        command
    }
}
