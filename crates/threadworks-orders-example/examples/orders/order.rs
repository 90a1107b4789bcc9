//! An order: what it costs, and how it is stored.

use postgres::{Error, Transaction};
use serde::Deserialize;

const MOST_ITEMS: usize = 1_000_000;
const LONGEST_NAME: usize = 100;
/// Each pack's number of items, and its price in cents.
const PACKS: [(usize, i64); 3] = [(1, 250), (6, 1300), (20, 4100)];

#[derive(Clone, Deserialize)]
pub struct Order {
    pub tenant: String,
    /// The sender's name for this order. Sending it again changes nothing.
    pub request: String,
    pub customer: String,
    pub items: usize,
}

impl Order {
    pub fn check(&self) -> Result<(), String> {
        for (field, text) in [("tenant", &self.tenant), ("request", &self.request), ("customer", &self.customer)] {
            if !(1..=LONGEST_NAME).contains(&text.len()) || text.contains(['\0', '/']) {
                return Err(format!("{field} must be 1 to {LONGEST_NAME} bytes, without a slash or a NUL"));
            }
        }
        if (1..=MOST_ITEMS).contains(&self.items) { Ok(()) } else { Err(format!("items must be 1 to {MOST_ITEMS}")) }
    }

    /// Returns its id, which is the same each time that the request is sent.
    pub fn insert(&self, transaction: &mut Transaction<'_>, cents: i64) -> Result<i64, Error> {
        let insert = "INSERT INTO orders (tenant, request, customer, cents) VALUES ($1, $2, $3, $4)
                      ON CONFLICT (tenant, request) DO UPDATE SET request = $2 RETURNING id";
        Ok(transaction.query_one(insert, &[&self.tenant, &self.request, &self.customer, &cents])?.get(0))
    }

    pub fn note_for_customer(&self, transaction: &mut Transaction<'_>, id: i64) -> Result<(), Error> {
        let update = "INSERT INTO customers VALUES ($1, $2, $3) ON CONFLICT (tenant, customer)
                      DO UPDATE SET latest_order = greatest(customers.latest_order, $3)";
        transaction.execute(update, &[&self.tenant, &self.customer, &id]).map(drop)
    }
}

/// The memory that [`cheapest_price`] takes.
pub fn bytes_to_price(items: usize) -> u64 {
    (items * size_of::<i64>()) as u64
}

/// The price in cents of the cheapest packs that hold this many items. It stands for the service's CPU work.
pub fn cheapest_price(items: usize) -> i64 {
    let mut cheapest = vec![0];
    for count in 1..=items {
        let with_pack = PACKS.map(|(size, cents)| cheapest[count.saturating_sub(size)] + cents);
        cheapest.push(with_pack.into_iter().fold(i64::MAX, i64::min));
    }
    cheapest[items]
}
