//! `status`.

use anyhow::Result;
use serde_json::Value;

use super::client::{Client, Server};
use super::fleet;
use super::render::{list, load_cells, plain, say, say_warnings, table, text};

#[derive(Debug, clap::Args)]
pub struct Status {
    /// List every setting, also those that are as the program's code or the defaults have them
    #[arg(long)]
    settings: bool,
    /// Show all replicas of the program's fleet, and its latest changes
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    server: Server,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let client = Client::new(&self.server.url)?;
        if self.all {
            return self.show_fleet(&client);
        }
        let pools = client.get("pools")?;
        if self.server.json {
            say(format_args!("{pools:#}"));
            return Ok(());
        }
        let header =
            ["POOL", "STATE", "BUSY", "THREADS", "QUEUED", "BLOCKED", "DONE/S", "WAIT P99", "REJECTED", "ALARMS"];
        say(table(header, list(&pools).map(status_row)));
        let mut rows: Vec<_> = list(&pools).flat_map(provenance_rows).collect();
        rows.retain(|[.., from, _]| self.settings || !matches!(from.as_str(), "code" | "default"));
        if !rows.is_empty() {
            say(format_args!("\n{}\n", table(["POOL", "SETTING", "VALUE", "FROM", "CEILING"], rows)));
        }
        list(&pools).for_each(say_warnings);
        let fault = &client.get("config")?["error"];
        if !fault.is_null() {
            let line = fault["line"].as_u64().map(|line| format!("line {line}: ")).unwrap_or_default();
            say(format_args!("warning: the config is not applied: {line}{}", text(&fault["message"])));
        }
        // A program built with an earlier release has no such route.
        for warning in list(&client.get("instance").unwrap_or_default()["warnings"]) {
            say(format_args!("warning: {}", text(warning)));
        }
        Ok(())
    }

    fn show_fleet(&self, client: &Client) -> Result<()> {
        if self.server.json {
            say(format_args!("{:#}", client.get("fleet")?));
            return Ok(());
        }
        let view = client.get(fleet::BRIEF_VIEW)?;
        fleet::say_view(&view);
        if self.settings {
            let rows = list(&view["pools"]).flat_map(|pool| {
                let settings = pool["settings"].as_object().into_iter().flatten();
                settings.map(|(key, value)| [text(&pool["name"]), plain(key), text(value)])
            });
            say(format_args!("\n{}", table(["POOL", "SETTING", "ON MOST REPLICAS"], rows)));
        }
        // If the log cannot be read, the view's warnings say why.
        fleet::say_log(&client.get("fleet/changes?limit=10").unwrap_or_default());
        fleet::say_view_warnings(&view);
        Ok(())
    }
}

fn status_row(pool: &Value) -> [String; 10] {
    let (stats, [blocked, finished, wait, rejected]) = (&pool["stats"], load_cells(pool));
    [
        text(&pool["name"]),
        text(&pool["state"]),
        text(&stats["active"]),
        format!("{}/{}", text(&stats["workers"]), text(&pool["settings"]["max_threads"])),
        format!("{}/{}", text(&stats["queued"]), text(&pool["settings"]["queue_capacity"])),
        blocked,
        finished,
        wait,
        rejected,
        list(&pool["alarms"]).map(text).collect::<Vec<_>>().join(", "),
    ]
}

/// Each setting, with the layer that it is from or with who made it differ from the layers.
fn provenance_rows(pool: &Value) -> impl Iterator<Item = [String; 5]> {
    pool["provenance"].as_object().into_iter().flatten().map(move |(key, source)| {
        let layer = text(&source["layer"]);
        let from = if source["by_hand"] == true {
            let author = if source["changed_by"].is_null() { "hand".to_owned() } else { text(&source["changed_by"]) };
            format!("changed by {author}; {layer} says {}", text(&source["value"]))
        } else {
            layer
        };
        let ceiling = Some(&pool["ceilings"][key]).filter(|ceiling| !ceiling.is_null()).map(text);
        [text(&pool["name"]), plain(key), text(&pool["settings"][key]), from, ceiling.unwrap_or_default()]
    })
}
