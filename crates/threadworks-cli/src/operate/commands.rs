//! `status`, `set` and `check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::client::{self, Client, DEFAULT_ADDRESS};
use super::render::{list, plain, say, say_warnings, seconds, table, text};

#[derive(Debug, clap::Args)]
struct Server {
    /// The program's admin address, with its prefix if it has one
    #[arg(long, env = "THREADWORKS_URL", hide_env_values = true, default_value = DEFAULT_ADDRESS)]
    url: String,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
pub struct Status {
    #[command(flatten)]
    server: Server,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let client = Client::new(&self.server.url)?;
        let pools = client.get("pools")?;
        if self.server.json {
            say(format_args!("{pools:#}"));
            return Ok(());
        }
        let header = ["POOL", "STATE", "BUSY", "THREADS", "QUEUED", "DONE/S", "WAIT P99", "REJECTED", "ALARMS"];
        say(table(header, list(&pools).map(status_row)));
        list(&pools).for_each(say_warnings);
        let fault = &client.get("config")?["error"];
        if !fault.is_null() {
            let line = fault["line"].as_u64().map(|line| format!("line {line}: ")).unwrap_or_default();
            say(format_args!("warning: the config file is not applied: {line}{}", text(&fault["message"])));
        }
        Ok(())
    }
}

fn status_row(pool: &Value) -> [String; 9] {
    let (stats, recent) = (&pool["stats"], &pool["recent"]);
    [
        text(&pool["name"]),
        text(&pool["state"]),
        text(&stats["active"]),
        format!("{}/{}", text(&stats["workers"]), text(&pool["settings"]["max_threads"])),
        format!("{}/{}", text(&stats["queued"]), text(&pool["settings"]["queue_capacity"])),
        recent["finished_per_second"].as_f64().map_or_else(|| "-".to_owned(), |rate| format!("{rate:.0}")),
        seconds(recent["wait_p99_seconds"].as_f64()),
        text(&stats["rejected"]),
        list(&pool["alarms"]).map(text).collect::<Vec<_>>().join(", "),
    ]
}

#[derive(Debug, clap::Args)]
pub struct Set {
    /// The pool's name
    pool: String,
    /// Settings such as max_threads=32 or keep_alive=60s; they apply together or not at all
    #[arg(required = true, value_name = "KEY=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
    /// Why, for the change log
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    server: Server,
}

fn assignment(argument: &str) -> Result<(String, String), &'static str> {
    let (key, value) = argument.split_once('=').ok_or("expected KEY=VALUE, such as max_threads=32")?;
    Ok((key.trim().to_owned(), value.trim().trim_matches('"').to_owned()))
}

impl Set {
    pub fn run(self) -> Result<()> {
        let mut body = Map::new();
        for (key, value) in self.settings.iter().cloned().chain(self.reason.map(|why| ("reason".to_owned(), why))) {
            ensure!(body.insert(key.clone(), value.into()).is_none(), "{} is given twice", plain(&key));
        }
        let token = client::token()?.context("a change needs a token; put it in THREADWORKS_TOKEN")?;
        let client = Client::new(&self.server.url)?;
        let before = client.get(&client::pool_route(&self.pool))?;
        let after = client.patch(&self.pool, &token, &body.into())?;
        if self.server.json {
            say(format_args!("{after:#}"));
            return Ok(());
        }
        for (key, _) in &self.settings {
            let [from, to] = [&before, &after].map(|pool| text(&pool["settings"][key]));
            say(format_args!("{}: {key} {from} -> {to}", plain(&self.pool)));
        }
        say_warnings(&after);
        Ok(())
    }
}

#[derive(Debug, clap::Args)]
pub struct Check {
    /// The TOML file
    file: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let checked = match threadworks_ops::check_file(&self.file) {
            Ok(checked) => serde_json::to_value(checked)?,
            Err(error) if self.json => {
                let error = json!({ "line": error.line(), "message": error.message() });
                say(format_args!("{:#}", json!({ "ok": false, "error": error })));
                return Ok(ExitCode::FAILURE);
            }
            Err(error) => return Err(error.into()),
        };
        if self.json {
            say(format_args!("{:#}", json!({ "ok": true, "pools": checked["pools"] })));
            return Ok(ExitCode::SUCCESS);
        }
        for pool in list(&checked["pools"]) {
            let settings = pool["settings"].as_object().into_iter().flatten();
            let settings: Vec<_> = settings.map(|(key, value)| format!("{key}={}", text(value))).collect();
            say(format_args!("{}: {}", text(&pool["name"]), settings.join(" ")));
            say_warnings(pool);
        }
        say(format_args!("{} is valid", self.file.display()));
        Ok(ExitCode::SUCCESS)
    }
}
