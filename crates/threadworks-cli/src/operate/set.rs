//! `set`.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::client::{self, Client, Server};
use super::fleet;
use super::render::{plain, say, say_warnings, text};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("fleet").args(["all", "instance"]))]
pub struct Set {
    /// The pool's name
    pool: String,
    /// Settings such as threads=8, max_threads=32 or keep_alive=60s; they apply together or not at all
    #[arg(required_unless_present = "unset", value_name = "KEY=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
    /// Change nothing unless a setting still has this value; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    expect: Vec<(String, String)>,
    /// Why, for the change log
    #[arg(long)]
    reason: Option<String>,
    /// Change all replicas of the program's fleet, also those that start later
    #[arg(long)]
    all: bool,
    /// Change only this replica of the fleet, through restarts too; may be repeated
    #[arg(long, value_name = "NAME")]
    instance: Vec<String>,
    /// Undo the fleet's change after this long, such as 30m
    #[arg(long, value_name = "DURATION", requires = "fleet")]
    expires_in: Option<String>,
    /// Take a setting out of the fleet's hands, so that the code, config and environment decide; may be repeated
    #[arg(long, value_name = "KEY", requires = "fleet")]
    unset: Vec<String>,
    #[command(flatten)]
    server: Server,
}

fn assignment(argument: &str) -> Result<(String, String), &'static str> {
    let (key, value) = argument.split_once('=').ok_or("expected KEY=VALUE, such as max_threads=32")?;
    Ok((key.trim().to_owned(), value.trim().trim_matches('"').to_owned()))
}

impl Set {
    pub fn run(self) -> Result<()> {
        let (body, token) = (self.body()?, client::required_token()?);
        let client = Client::new(&self.server.url)?;
        if self.all || !self.instance.is_empty() {
            self.change_fleet(&client, &token, &body)
        } else {
            self.change_process(&client, &token, &body)
        }
    }

    fn body(&self) -> Result<Value> {
        let as_json = |(key, value): &(String, String)| (key.clone(), Value::from(value.as_str()));
        let mut members: Vec<_> = self.settings.iter().map(as_json).collect();
        members.extend(self.unset.iter().map(|key| (key.clone(), Value::Null)));
        for (name, text) in [("reason", &self.reason), ("expires_in", &self.expires_in)] {
            members.extend(text.as_deref().map(|text| (name.to_owned(), text.into())));
        }
        if !self.instance.is_empty() {
            members.push(("instances".to_owned(), self.instance.clone().into()));
        }
        if !self.expect.is_empty() {
            members.push(("expect".to_owned(), object(self.expect.iter().map(as_json))?));
        }
        object(members.into_iter())
    }

    fn change_fleet(&self, client: &Client, token: &str, body: &Value) -> Result<()> {
        let change = fleet::settled(client, client.patch(&fleet::pool_route(&self.pool), token, body)?);
        if self.server.json {
            say(format_args!("{change:#}"));
        } else {
            fleet::say_change(&change);
            say(format_args!("to undo it: threadworks revert {}", change["id"]));
        }
        Ok(())
    }

    fn change_process(&self, client: &Client, token: &str, body: &Value) -> Result<()> {
        let route = client::pool_route(&self.pool);
        let before = client.get(&route)?;
        let after = client.patch(&route, token, body)?;
        if self.server.json {
            say(format_args!("{after:#}"));
            return Ok(());
        }
        let keys = self.settings.iter().flat_map(|(key, _)| match key.as_str() {
            "threads" => vec!["core_threads", "max_threads"],
            key => vec![key],
        });
        for key in keys {
            let [from, to] = [&before, &after].map(|pool| text(&pool["settings"][key]));
            say(format_args!("{}: {key} {from} -> {to}", plain(&self.pool)));
        }
        say_warnings(&after);
        // A program built with an earlier release has no such route.
        let program = client.get("instance").unwrap_or_default();
        if program["fleet"].is_object() {
            let instance = text(&program["instance"]);
            say(format_args!("warning: only {instance} has changed, until it restarts; --all changes its whole fleet"));
        }
        Ok(())
    }
}

fn object(members: impl Iterator<Item = (String, Value)>) -> Result<Value> {
    let mut object = Map::new();
    for (key, value) in members {
        ensure!(object.insert(key.clone(), value).is_none(), "{} is given twice", plain(&key));
    }
    Ok(object.into())
}
