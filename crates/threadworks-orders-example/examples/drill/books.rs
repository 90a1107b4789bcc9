//! The audit: what the clients were told, against what the database holds and what the outside world was sent.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use postgres::Client;

use crate::load::{Answers, FLOODER, QUIET_TENANTS};
use crate::world::{Call, Journal};

pub const REPORT_PERIOD: Duration = Duration::from_secs(5);
const PARTNER_CALLS_PER_SECOND: usize = 100;
const JOBS_OF_AN_ORDER: [&str; 5] = ["confirmation", "created", "paid", "shipment", "reminder"];

struct StoredOrder {
    tenant: String,
    request: String,
    customer: String,
    earns_points: bool,
}

pub struct Books {
    orders: BTreeMap<i64, StoredOrder>,
    answers: BTreeMap<String, Answers>,
    journal: Journal,
    dead_letters: i64,
    length: Duration,
}

/// A webhook goes by its event, and any other job by its kind.
fn name_of(call: &Call) -> &str {
    call.message.event.as_deref().unwrap_or(&call.message.kind)
}

impl Books {
    pub fn gather(
        database: &mut Client,
        answers: BTreeMap<String, Answers>,
        journal: Journal,
        length: Duration,
    ) -> Result<Self> {
        let rows = database.query("SELECT id, tenant, request, customer, id IN (TABLE points_due) FROM orders", &[])?;
        let order = |row: postgres::Row| {
            (
                row.get(0),
                StoredOrder { tenant: row.get(1), request: row.get(2), customer: row.get(3), earns_points: row.get(4) },
            )
        };
        let dead_letters = database.query_one("SELECT count(*) FROM threadworks.dead_letters", &[])?.get(0);
        Ok(Self { orders: rows.into_iter().map(order).collect(), answers, journal, dead_letters, length })
    }

    /// Prints the books, and fails unless they are in order.
    pub fn audit(&self) -> Result<()> {
        println!("\nTenant       Stored Accepted Rejected     Shed  Gave up   Failed");
        for (tenant, Answers { accepted, refused, shed, gave_up, failed }) in &self.answers {
            let stored = self.orders.values().filter(|order| order.tenant == *tenant).count();
            let accepted = BTreeSet::from_iter(accepted).len();
            println!("{tenant:<10} {stored:>8} {accepted:>8} {refused:>8} {shed:>8} {gave_up:>8} {failed:>8}");
        }
        let (calls, jobs) = (self.journal.calls.len(), self.jobs_of(|_| true));
        let (points, reports) = (self.jobs_of(|name| name == "points"), self.jobs_of(|name| name == "report"));
        println!("\n{jobs} jobs were done: {points} of the new kind, and {reports} reports.");
        println!(
            "{} ran again after a crash, and {} webhooks failed and were retried.",
            calls - jobs,
            self.journal.failed_webhooks
        );
        let busiest = self.busiest_second_of_the_partner();
        println!("The partner had at most {busiest} calls in a second, of {PARTNER_CALLS_PER_SECOND} allowed.\n");

        let ticks = self.length.div_duration_f64(REPORT_PERIOD).ceil() as usize + 1;
        let told = |tenant: &str| self.answers.get(tenant).cloned().unwrap_or_default();
        let is_shed = |tenant: &&str| told(tenant).shed * 100 > told(tenant).accepted.len();
        let untried = [
            told(FLOODER).refused == 0,
            QUIET_TENANTS.iter().any(|tenant| told(tenant).accepted.is_empty()),
            points == 0,
            reports == 0,
            self.journal.failed_webhooks == 0,
        ];
        let faults = [
            ("accepted orders that are not stored", self.accepted_but_not_stored()),
            ("jobs that are missing, doubled, or of an order that is not stored", self.wrong_jobs()),
            ("customers whose webhooks came out of order", self.customers_out_of_order()),
            (
                "requests of quiet tenants that were rejected",
                QUIET_TENANTS.map(|tenant| told(tenant).refused).iter().sum(),
            ),
            (
                "quiet tenants that had over 1% of their requests shed",
                QUIET_TENANTS.into_iter().filter(is_shed).count(),
            ),
            ("dead letters", self.dead_letters as usize),
            ("reports beyond one for each tick", reports.saturating_sub(ticks)),
            ("calls beyond the partner's rate", busiest.saturating_sub(PARTNER_CALLS_PER_SECOND)),
            ("parts of the drill that did not happen", untried.iter().filter(|&&is_untried| is_untried).count()),
        ];
        for (fault, count) in faults {
            println!("{count:>6}  {fault}");
        }
        ensure!(faults.iter().all(|&(_, count)| count == 0), "the books are not in order");
        println!("\nThe books are in order.");
        Ok(())
    }

    fn jobs_of(&self, is_counted: impl Fn(&str) -> bool) -> usize {
        let calls = self.journal.calls.iter().filter(|call| is_counted(name_of(call)));
        calls.map(|call| &call.job).collect::<BTreeSet<_>>().len()
    }

    fn accepted_but_not_stored(&self) -> usize {
        let is_stored = |tenant: &str, (request, id): &(String, i64)| {
            self.orders.get(id).is_some_and(|order| order.tenant == tenant && order.request == *request)
        };
        let lost =
            |(tenant, told): (&String, &Answers)| told.accepted.iter().filter(|it| !is_stored(tenant, it)).count();
        self.answers.iter().map(lost).sum()
    }

    /// A job that ran twice has one id, and one that was added twice has two.
    fn wrong_jobs(&self) -> usize {
        let mut done = BTreeMap::<_, BTreeSet<_>>::new();
        for call in &self.journal.calls {
            if let Some(order) = call.message.order {
                done.entry((order, name_of(call))).or_default().insert(&call.job);
            }
        }
        let mut wrong = 0;
        for (&id, order) in &self.orders {
            for name in JOBS_OF_AN_ORDER.into_iter().chain(order.earns_points.then_some("points")) {
                wrong += usize::from(done.remove(&(id, name)).is_none_or(|jobs| jobs.len() != 1));
            }
        }
        wrong + done.len()
    }

    /// A webhook may come twice in a row, but never after a later one.
    fn customers_out_of_order(&self) -> usize {
        let mut webhooks = BTreeMap::<_, Vec<_>>::new();
        for call in self.journal.calls.iter().filter(|call| call.message.kind == "webhook") {
            if let Some((id, order)) = call.message.order.and_then(|id| self.orders.get_key_value(&id)) {
                webhooks.entry((&order.tenant, &order.customer)).or_default().push((id, name_of(call) == "paid"));
            }
        }
        webhooks.values().filter(|webhooks| !webhooks.is_sorted()).count()
    }

    fn busiest_second_of_the_partner(&self) -> usize {
        let times: Vec<_> =
            self.journal.calls.iter().filter(|call| name_of(call) == "shipment").map(|call| call.at).collect();
        let in_a_second_from =
            |first: usize| times[first..].partition_point(|&at| at - times[first] < Duration::from_secs(1));
        (0..times.len()).map(in_a_second_from).max().unwrap_or(0)
    }
}
