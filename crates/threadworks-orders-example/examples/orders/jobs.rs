//! What follows an order, and the report.

use std::time::Duration;

use postgres::Transaction;
use serde::{Deserialize, Serialize};
use serde_json::json;
use threadworks_durable::{Delivery, HandlerError, JobBuilder, JobId, Producer};

use crate::app::App;
use crate::order::Order;

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Job {
    Confirmation { order: i64 },
    Webhook { order: i64, event: Event },
    Shipment { order: i64 },
    Reminder { order: i64 },
    Report,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Created,
    Paid,
}

pub fn report() -> Job {
    Job::Report
}

/// Adds an order's jobs, which exist only if the transaction commits. Returns the id of its confirmation.
pub fn add_for(transaction: &mut Transaction<'_>, app: &App, order: &Order, id: i64) -> anyhow::Result<JobId> {
    let [urgent, bulk, shipping] = [&app.urgent, &app.bulk, &app.shipping].map(Producer::new);
    let customer = format!("{}/{}", order.tenant, order.customer);
    let mut add = |name: &str, job: JobBuilder<'_, Job>| -> anyhow::Result<JobId> {
        // With this key, a request that is sent again within a day adds nothing.
        let enqueue = job.unique(format!("{}/{}/{name}", order.tenant, order.request), DAY).to_sql()?;
        Ok(transaction.query_one(enqueue.sql(), &[&enqueue.parameter()])?.get::<_, &str>(0).parse()?)
    };
    add("created", urgent.job(Job::Webhook { order: id, event: Event::Created }).key(&customer))?;
    add("paid", urgent.job(Job::Webhook { order: id, event: Event::Paid }).key(&customer))?;
    add("shipment", shipping.job(Job::Shipment { order: id }))?;
    add("reminder", bulk.job(Job::Reminder { order: id }).delay(app.remind_after))?;
    add("confirmation", urgent.job(Job::Confirmation { order: id }))
}

pub async fn handle(app: App, job: Job, delivery: Delivery) -> Result<(), HandlerError> {
    let App { queries, database, outside, .. } = app;
    match job {
        Job::Confirmation { .. } | Job::Reminder { .. } => outside.post("mail", &json!(job), &delivery).await,
        Job::Webhook { .. } => outside.post("webhooks", &json!(job), &delivery).await,
        Job::Shipment { .. } => outside.post("partner", &json!(job), &delivery).await,
        Job::Report => {
            let count = move || database.with(|client| client.query_one("SELECT count(*) FROM orders", &[]));
            let orders: i64 = queries.run(count).await??.get(0);
            outside.post("mail", &json!({ "kind": "report", "orders": orders }), &delivery).await
        }
    }
}
