//! The tenants, which place orders through a list of replicas as through a load balancer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};
use std::thread::{Scope, sleep};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::replica::{PATIENCE, call_within};

pub const FLOODER: &str = "flooder";
/// Its clients come for a short while, and give up sooner than their orders can all be stored.
pub const HASTY: &str = "kiosk";
pub const HASTY_PATIENCE: Duration = Duration::from_secs(2);
pub const QUIET_TENANTS: [&str; 3] = ["bakery", "florist", "tailor"];
const CUSTOMERS_PER_QUIET_TENANT: usize = 2;
/// Far more than one replica's database pool holds of one tenant.
const FLOODING_CLIENTS: usize = 48;
const PAUSE: Duration = Duration::from_millis(250);

/// What one tenant's clients were told.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    /// The request and the id of each order that was accepted. One that was sent twice is here twice.
    pub accepted: Vec<(String, i64)>,
    /// The tenant had used its share.
    pub refused: usize,
    /// The replica was overloaded.
    pub shed: usize,
    pub gave_up: usize,
    /// The replica or the database was away, or the query timed out.
    pub failed: usize,
}

#[derive(PartialEq, Eq)]
enum Answer {
    Accepted,
    NotAccepted,
}

pub struct Load {
    pub replicas: RwLock<Vec<String>>,
    began: Instant,
    is_over: AtomicBool,
    answers: Mutex<BTreeMap<String, Answers>>,
}

pub fn order(tenant: &str, request: &str, customer: &str) -> Value {
    json!({ "tenant": tenant, "request": request, "customer": customer, "items": fastrand::usize(1..2000) })
}

impl Load {
    pub fn new() -> Self {
        Self {
            replicas: RwLock::default(),
            began: Instant::now(),
            is_over: AtomicBool::new(false),
            answers: Mutex::default(),
        }
    }

    pub fn start<'scope>(&'scope self, threads: &'scope Scope<'scope, '_>) {
        for tenant in QUIET_TENANTS {
            for customer in 0..CUSTOMERS_PER_QUIET_TENANT {
                threads.spawn(move || self.shop_quietly(tenant, &format!("customer-{customer}")));
            }
        }
        for client in 0..FLOODING_CLIENTS {
            threads.spawn(move || self.flood(client));
        }
    }

    pub fn stop(&self) {
        self.is_over.store(true, Relaxed);
    }

    pub fn answers(&self) -> BTreeMap<String, Answers> {
        self.answers.lock().unwrap().clone()
    }

    /// Sends each order until it is accepted, so that the customer's orders have one order. Some are then sent again.
    fn shop_quietly(&self, tenant: &str, customer: &str) {
        for number in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            let order = order(tenant, &format!("{customer}-{number}"), customer);
            while self.send(&order, fastrand::usize(..)) != Answer::Accepted && !self.is_over.load(Relaxed) {
                sleep(PAUSE);
            }
            if number % 4 == 0 {
                self.send(&order, fastrand::usize(..));
            }
            sleep(PAUSE);
        }
    }

    /// All its clients go for the same replica, and move on to the next every few seconds.
    fn flood(&self, client: usize) {
        for number in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            let name = format!("{client}-{number}");
            if self.send(&order(FLOODER, &name, &name), self.began.elapsed().as_secs() as usize / 3) != Answer::Accepted
            {
                sleep(PAUSE.mul_f64(fastrand::f64() + 0.5));
            }
        }
    }

    /// One client of the hasty tenant, which keeps to the first replica.
    pub fn hurry(&self, client: usize, is_over: &AtomicBool) {
        for number in (0..).take_while(|_| !is_over.load(Relaxed)) {
            let name = format!("{client}-{number}");
            self.send_within(HASTY_PATIENCE, &order(HASTY, &name, &name), 0);
            sleep(PAUSE / 2);
        }
    }

    fn send(&self, order: &Value, choice: usize) -> Answer {
        self.send_within(PATIENCE, order, choice)
    }

    fn send_within(&self, patience: Duration, order: &Value, choice: usize) -> Answer {
        let replicas = self.replicas.read().unwrap().clone();
        let outcome = call_within(patience, "POST", &format!("{}/orders", replicas[choice % replicas.len()]), order);
        let text = |field: &str| order[field].as_str().unwrap_or_default().to_owned();
        let mut answers = self.answers.lock().unwrap();
        let answers = answers.entry(text("tenant")).or_default();
        match outcome {
            Ok((200, body)) => {
                let id = serde_json::from_str::<Value>(&body).ok().and_then(|body| body["id"].as_i64());
                answers.accepted.push((text("request"), id.unwrap_or(-1)));
                return Answer::Accepted;
            }
            Ok((429, _)) => answers.refused += 1,
            Ok((503, _)) => answers.shed += 1,
            Err(error) if matches!(error.downcast_ref(), Some(ureq::Error::Timeout(_))) => answers.gave_up += 1,
            _ => answers.failed += 1,
        }
        Answer::NotAccepted
    }
}
