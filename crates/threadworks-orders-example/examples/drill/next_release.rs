//! The release that the drill deploys: the same service, with one more kind of job, which the first cannot decode.

#[path = "../orders/app.rs"]
mod app;
#[path = "../orders/database.rs"]
mod database;
#[path = "../orders/jobs.rs"]
mod first_jobs;
#[path = "../orders/order.rs"]
mod order;
#[path = "../orders/outside.rs"]
mod outside;
#[path = "../orders/routes.rs"]
mod routes;
#[path = "../orders/service.rs"]
mod service;

mod jobs {
    use postgres::Transaction;
    use serde::{Deserialize, Serialize};
    use serde_json::json;
    use threadworks_durable::{Delivery, HandlerError, JobId, Producer};

    use crate::app::App;
    use crate::first_jobs;
    use crate::order::Order;

    #[derive(Serialize, Deserialize)]
    #[serde(tag = "kind", rename_all = "lowercase")]
    pub enum Job {
        Points {
            order: i64,
        },
        #[serde(untagged)]
        Earlier(first_jobs::Job),
    }

    pub fn report() -> Job {
        Job::Earlier(first_jobs::report())
    }

    pub fn add_for(transaction: &mut Transaction<'_>, app: &App, order: &Order, id: i64) -> anyhow::Result<JobId> {
        let confirmation = first_jobs::add_for(transaction, app, order, id)?;
        // The audit reads from this table which orders should have earned points.
        if transaction.execute("INSERT INTO points_due VALUES ($1) ON CONFLICT DO NOTHING", &[&id])? > 0 {
            let enqueue = Producer::new(&app.bulk).job(Job::Points { order: id }).to_sql()?;
            transaction.execute(enqueue.sql(), &[&enqueue.parameter()])?;
        }
        Ok(confirmation)
    }

    pub async fn handle(app: App, job: Job, delivery: Delivery) -> Result<(), HandlerError> {
        match job {
            Job::Points { .. } => app.outside.post("mail", &json!(job), &delivery).await,
            Job::Earlier(job) => first_jobs::handle(app, job, delivery).await,
        }
    }
}

fn main() -> anyhow::Result<()> {
    service::run()
}
