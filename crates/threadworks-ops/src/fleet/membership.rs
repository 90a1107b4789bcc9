//! Joining a fleet, and leaving it.

use std::ffi::OsString;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::connection::Connection;
use super::member::Member;
use super::rounds::{PERIOD, Rounds};
use super::store::{self, Backend, StoreError};
use crate::background::{Deadline, Ticker};
use crate::error::Error;
use crate::identity::Identity;
use crate::spelling::check_name;
use crate::status::Status;
use crate::store_health::StoreHealth;

/// How long the program waits for the store, when it starts and when it ends.
const PATIENCE: Duration = Duration::from_secs(2);

/// It has no `Debug`, as the address may hold a password.
pub struct FleetChoice {
    pub address: OsString,
    pub service: String,
}

/// The choice has been checked, and no connection has been made.
pub struct Opened {
    pub health: Arc<StoreHealth>,
    service: String,
    backend: Box<dyn Backend>,
}

impl FleetChoice {
    pub fn open(self, identity: &Identity) -> Result<Opened, Error> {
        let invalid = |problem| Error::Invalid(format!("fleet: {problem}"));
        // With the arguments swapped, the service's name holds the password.
        if self.service.contains("://") {
            return Err(invalid("the store's address comes first, and the service's name second".to_owned()));
        }
        check_name("service", &self.service).and(check_name("replica", &identity.instance)).map_err(invalid)?;
        let backend = store::open(&self.address, &self.service).map_err(|StoreError(problem)| invalid(problem))?;
        Ok(Opened { health: Arc::new(StoreHealth::new(backend.name())), service: self.service, backend })
    }
}

#[derive(Debug)]
pub struct Membership {
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the API shows it"))]
    pub(super) service: String,
    pub(super) member: Arc<Member>,
    pub(super) rounds: Ticker,
}

impl Membership {
    /// Returns once the pools have the fleet's settings and the fleet can see them, or the store has had its time.
    pub fn start(Opened { health, service, backend }: Opened, status: &Arc<Status>) -> Result<Self, Error> {
        let member = Arc::new(Member::new(status, health, Connection::new(backend, &status.reconciler.clock)));
        let (mut state, (joined, has_joined)) = (Rounds::new(&member), mpsc::sync_channel(1));
        let rounds = Ticker::start("tw-ops-fleet", PERIOD, &status.panics, move || {
            if state.make_one() {
                // Only the first is waited for.
                let _ = joined.try_send(());
            }
        })?;
        if has_joined.recv_timeout(PATIENCE).is_err() {
            member.health.report_if_unanswered();
        }
        Ok(Self { service, member, rounds })
    }

    /// Leaves the fleet. Notices that the store has not settled in time are sent as this replica's own.
    pub fn stop(self, deadline: Deadline) {
        self.rounds.stop(Deadline::after(PATIENCE.min(deadline.remaining() / 2)));
        self.member.status.alarms.send_alone();
    }
}
