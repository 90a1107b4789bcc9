//! `set`.

use anyhow::{Result, ensure};
use serde_json::Value;
use threadworks_ops::api::{ChangeRequest, Changed, Instance, Values};

use super::client::{self, Client, Server};
use super::render::{plain, say, say_json, say_warnings};
use super::{changes, fleet};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("scope").args(["all", "instance", "this_process"]))]
pub struct Set {
    /// The pool's name
    pool: String,
    /// Settings such as threads=8, max_threads=32 or keep_alive=60s; they apply together or not at all
    #[arg(required_unless_present = "unset", value_name = "KEY=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
    /// Change nothing unless every replica that would be altered still has this value; may be repeated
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
    /// Change only the process that answers, until it ends; this works while the fleet's store is away
    #[arg(long)]
    this_process: bool,
    /// Undo the change after this long, such as 30m
    #[arg(long, value_name = "DURATION")]
    expires_in: Option<String>,
    /// Take back what changes have set for a key, so that the lower layers decide; may be repeated
    #[arg(long, value_name = "KEY")]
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
        let (request, client) = (self.request()?, Client::with_required_token(&self.server.url)?);
        let change = if self.all || !self.instance.is_empty() {
            let change = changes::settled(&client, client.patch(&fleet::pool_route(&self.pool), &request)?);
            if self.server.json {
                return say_json(&change);
            }
            change
        } else {
            ensure!(
                self.this_process || client.get::<Instance>("instance")?.fleet.is_none(),
                "this program is one replica of a fleet, and a load balancer picks it by chance; add --all, \
                 --instance NAME or --this-process"
            );
            let changed: Changed = client.patch(&client::pool_route(&self.pool), &request)?;
            if self.server.json {
                return say_json(&changed);
            }
            let is_older = |warning: &&String| !changed.change.warnings.iter().flatten().any(|new| new == *warning);
            say_warnings(&self.pool, changed.pool.iter().flat_map(|pool| &pool.setup.warnings).filter(is_older));
            changed.change
        };
        changes::say_change(&change);
        say(format_args!("to undo it: threadworks revert {}", change.id));
        Ok(())
    }

    fn request(&self) -> Result<ChangeRequest> {
        let as_json = |(key, value): &(String, String)| (key.clone(), Value::from(value.as_str()));
        let unset = self.unset.iter().map(|key| (key.clone(), Value::Null));
        Ok(ChangeRequest {
            settings: values(self.settings.iter().map(as_json).chain(unset))?,
            reason: self.reason.clone().unwrap_or_default(),
            expect: values(self.expect.iter().map(as_json))?,
            instances: (!self.instance.is_empty()).then(|| self.instance.clone()),
            expires_in: self.expires_in.clone(),
            confirm: None,
        })
    }
}

fn values(members: impl Iterator<Item = (String, Value)>) -> Result<Values> {
    let mut values = Values::new();
    for (key, value) in members {
        ensure!(values.insert(key.clone(), value).is_none(), "{} is given twice", plain(&key));
    }
    Ok(values)
}
