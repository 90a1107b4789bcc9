//! `revert`.

use anyhow::Result;
use threadworks_ops::api::{ChangeRequest, LogEntry, Preview};

use super::changes;
use super::client::{Client, Server};
use super::render::say_json;

#[derive(Debug, clap::Args)]
pub struct Revert {
    /// The change, as `set`, `status --all` and the console number it
    id: u64,
    /// Why, for the change log
    #[arg(long)]
    reason: Option<String>,
    /// Only show what each replica would get
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: Server,
}

impl Revert {
    pub fn run(self) -> Result<()> {
        let client =
            if self.dry_run { Client::new(&self.server.url) } else { Client::with_required_token(&self.server.url) }?;
        let preview = preview(&client, self.id)?;
        if !self.server.json {
            changes::say_preview(self.id, &preview);
        } else if self.dry_run {
            say_json(&preview)?;
        }
        if self.dry_run {
            return Ok(());
        }
        let change = carry_out(&client, self.id, preview, self.reason.unwrap_or_default())?;
        if self.server.json {
            return say_json(&change);
        }
        changes::say_change(&change);
        Ok(())
    }
}

fn route(id: u64) -> String {
    format!("fleet/changes/{id}/revert")
}

pub fn preview(client: &Client, id: u64) -> Result<Preview> {
    client.get(&route(id))
}

/// The program refuses it if it would no longer do what the preview says.
pub fn carry_out(client: &Client, id: u64, preview: Preview, reason: String) -> Result<LogEntry> {
    let request = ChangeRequest { reason, confirm: Some(preview.confirm), ..ChangeRequest::default() };
    Ok(changes::settled(client, client.post(&route(id), &serde_json::to_vec(&request)?)?))
}
