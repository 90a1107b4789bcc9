//! The systems that jobs call: the mail provider, customers' webhooks and the shipping partner.

use std::time::Duration;

use serde_json::Value;
use threadworks_durable::{Delivery, HandlerError};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Outside {
    url: Option<String>,
    client: reqwest::Client,
}

impl Outside {
    pub fn new(url: Option<String>) -> Self {
        Self { url, client: reqwest::Client::new() }
    }

    /// A job may run twice, so the receiver gets its id to tell a repeat by.
    pub async fn post(&self, system: &str, body: &Value, delivery: &Delivery) -> Result<(), HandlerError> {
        let Some(url) = &self.url else {
            tracing::info!(system, %body, "would post");
            return Ok(());
        };
        let request = self.client.post(format!("{url}/{system}")).header("Idempotency-Key", delivery.id().to_string());
        request.json(body).timeout(TIMEOUT).send().await?.error_for_status()?;
        Ok(())
    }
}
