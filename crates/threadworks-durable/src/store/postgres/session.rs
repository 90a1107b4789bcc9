//! A consumer of a PostgreSQL store, which splits a large exchange over two connections.
//!
//! One connection is served by one of the server's cores, and that is what limits a queue that claims hundreds of jobs
//! at a time. To the server, each lane is a consumer of its own.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use std::{panic, thread};

use super::client::QueueClient;
use super::housekeeping::Subscription;
use super::lane::Lane;
use crate::error::Error;
use crate::job::JobId;
use crate::store::backend::{Reply, Request, Session, Settlement, Want};
use crate::store::lease::LeaseHolder;

/// A claim of fewer jobs is mostly round trip and flush, which a second lane would only double.
const SPLIT_FROM: usize = 64;

pub(super) struct PostgresSession {
    first: LeaseHolder<Lane>,
    second: LeaseHolder<Lane>,
    /// The jobs that the second lane has claimed, until an exchange that settles them has succeeded.
    in_second: HashSet<JobId>,
    _subscription: Arc<Subscription>,
}

impl PostgresSession {
    pub fn join(client: &QueueClient, lease: Duration, subscription: Arc<Subscription>) -> Self {
        let [first, second] = [(); 2].map(|()| LeaseHolder::new(Lane::new(client.clone()), lease));
        Self { first, second, in_second: HashSet::new(), _subscription: subscription }
    }
}

impl Session for PostgresSession {
    fn exchange(&mut self, request: &Request<'_>) -> Result<Reply, Error> {
        let (first_want, second_want) = match request.want {
            Want::Ordinary(count @ SPLIT_FROM..) => (Want::Ordinary(count - count / 2), Want::Ordinary(count / 2)),
            want => (want, Want::NOTHING),
        };
        let (for_second, for_first): (Vec<&Settlement>, Vec<&Settlement>) =
            request.settlements.iter().partition(|settlement| self.in_second.contains(&settlement.claim.job.id));
        if second_want == Want::NOTHING && self.in_second.is_empty() && !self.second.may_hold_unseen_claims() {
            return self.first.exchange_part(request, &for_first, first_want);
        }

        let replies = thread::scope(|scope| {
            let second = || self.second.exchange_part(request, &for_second, second_want);
            let second = thread::Builder::new().name("durable-lane".to_owned()).spawn_scoped(scope, second)?;
            let first = self.first.exchange_part(request, &for_first, first_want);
            Ok((first, second.join().unwrap_or_else(|payload| panic::resume_unwind(payload))))
        });
        match replies.map_err(Error::no_thread)? {
            (Ok(mut first), Ok(second)) => {
                for settlement in for_second {
                    self.in_second.remove(&settlement.claim.job.id);
                }
                self.in_second.extend(second.claims.iter().map(|claim| claim.job.id));
                first.claims.extend(second.claims);
                first.is_paused |= second.is_paused;
                // Each lane may have let jobs go that the other could not yet see.
                first.ready = first.ready.max(second.ready);
                first.next_due = first.next_due.into_iter().chain(second.next_due).min();
                Ok(first)
            }
            (Ok(reply), Err(error)) => {
                self.first.take_reply_as_lost(&reply);
                Err(error)
            }
            (Err(error), Ok(reply)) => {
                self.second.take_reply_as_lost(&reply);
                Err(error)
            }
            (Err(error), Err(_)) => Err(error),
        }
    }

    fn heartbeat(&self) -> Duration {
        self.first.heartbeat()
    }
}
