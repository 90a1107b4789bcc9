//! One process of the service, and requests to it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::Request;

const TOKEN: &str = "a-token-for-the-drill";
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
    let began = Instant::now();
    while !holds() {
        ensure!(began.elapsed() < PATIENCE, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// Makes a request on a connection of its own, and returns the status and the body.
pub fn call(method: &str, url: &str, body: &Value) -> Result<(u16, String)> {
    call_within(PATIENCE, method, url, body)
}

/// As [`call`], but it hangs up after `patience`.
pub fn call_within(patience: Duration, method: &str, url: &str, body: &Value) -> Result<(u16, String)> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).timeout_global(Some(patience)).proxy(None);
    let request = Request::builder().method(method).uri(url).header("Authorization", format!("Bearer {TOKEN}"));
    let agent = ureq::Agent::from(config.build());
    let mut response = match body {
        Value::Null => agent.run(request.body(())?),
        body => agent.run(request.header("Content-Type", "application/json").body(body.to_string())?),
    }?;
    Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
}

/// It is killed when it is dropped.
pub struct Replica {
    pub url: String,
    process: Child,
    log: PathBuf,
}

impl Replica {
    /// Starts one of this crate's examples, which Cargo has built, and waits until it listens.
    pub fn start(program: &str, name: &str, database: &str, arguments: &[&str], logs: &Path) -> Result<Self> {
        let examples = std::env::current_exe()?.parent().context("no folder")?.with_file_name("examples");
        let log = logs.join(format!("{name}.log"));
        let mut command = Command::new(examples.join(program));
        command.args(["--instance", name, "--listen", "127.0.0.1:0"]).args(arguments);
        command.env("DATABASE_URL", database).env("THREADWORKS_TOKEN", TOKEN).env("NO_COLOR", "1").env("NO_PROXY", "*");
        let file = File::create(&log)?;
        let process = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        let process = process.with_context(|| format!("cannot start {program}; run `cargo build --examples` first"))?;

        let mut replica = Self { url: String::new(), process, log };
        let address = |log: String| Some(log.split_once("listening on ")?.1.split_once('\n')?.0.to_owned());
        wait_until("a replica listens", || {
            address(replica.log()).is_some() || !matches!(replica.process.try_wait(), Ok(None))
        })?;
        replica.url = address(replica.log()).with_context(|| format!("{name} did not start: {}", replica.log()))?;
        Ok(replica)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Calls a route of the admin API, which must succeed.
    pub fn api(&self, method: &str, route: &str, body: &Value) -> Result<Value> {
        let (status, answer) = call(method, &format!("{}/admin/api/{route}", self.url), body)?;
        ensure!(status == 200, "{method} {route} was answered with {status}: {answer}");
        Ok(serde_json::from_str(&answer)?)
    }

    pub fn send_sigterm(&self) -> Result<()> {
        let status =
            Command::new("sh").args(["-c", r#"kill -s TERM "$0""#, &self.process.id().to_string()]).status()?;
        ensure!(status.success(), "a replica had ended before its SIGTERM: {}", self.log());
        Ok(())
    }

    pub fn wait_for_exit(&mut self) -> Result<ExitStatus> {
        wait_until("a replica exits", || !matches!(self.process.try_wait(), Ok(None)))?;
        Ok(self.process.wait()?)
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
