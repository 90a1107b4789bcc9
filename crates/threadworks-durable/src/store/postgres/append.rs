//! Storing new jobs.

use std::borrow::Cow;
use std::thread;
use std::time::{Duration, Instant};

use threadworks_connect::postgres::{CallError, Connection, Type};

use super::client::{QueueClient, only};
use crate::error::{Error, ErrorKind};
use crate::job::{Added, Due, NewJob, Once};
use crate::store::backend::{CLOCK_WAS_WRONG, Room};
use crate::store::time::{to_millis, to_stamp};

/// How long the backlog is taken to be what was last counted, while it is far from its limit.
const RECOUNT_AFTER: Duration = Duration::from_secs(1);
/// The milliseconds between a batch's tries for unique keys that open transactions have taken. Other queues have the
/// connection meanwhile.
const PAUSES: [u64; 7] = [0, 25, 50, 100, 200, 400, 800];
/// No try follows one that ends later than this, as after a wait for a locked table.
const LAST_RETRY: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Appender {
    /// The backlog at `counted_at`, and the jobs that this has added since.
    backlog: u64,
    counted_at: Option<Instant>,
    /// As `place_jobs` in `keys.sql` last gave it.
    all_placed_in: Option<String>,
}

type Outcome = Result<Added, Error>;

impl Appender {
    pub fn append(&mut self, client: &QueueClient, jobs: &[NewJob], room: Room) -> Result<Vec<Outcome>, Error> {
        let (began, mut pauses) = (Instant::now(), PAUSES.into_iter().map(Duration::from_millis));
        let outcomes = loop {
            let pause = pauses.next();
            let outcomes = client.server.call(|it| self.try_to_add(client, it, jobs, room, pause.is_none()));
            match (outcomes, pause) {
                (Err(cause), Some(pause)) if cause.is_lock_conflict() && began.elapsed() < LAST_RETRY => {
                    thread::sleep(pause);
                }
                (outcomes, _) => break outcomes,
            }
        };
        let outcomes = outcomes.map_err(|cause| {
            // The next call may reach another server.
            *self = Self::default();
            client.explain(cause)
        })?;
        self.backlog += outcomes.iter().flatten().filter(|added| !added.is_duplicate()).count() as u64;
        Ok(outcomes)
    }

    fn try_to_add(
        &mut self,
        client: &QueueClient,
        connection: &mut Connection,
        jobs: &[NewJob],
        room: Room,
        is_last_try: bool,
    ) -> Result<Vec<Outcome>, CallError> {
        let free = self.free_places(client, connection, jobs.len(), room)?;
        if free == jobs.len() && jobs.iter().all(|new| new.options.is_plain()) {
            return add_plain(client, connection, jobs);
        }
        let read = |(new, word): (&NewJob, String)| match &*word {
            "contested" => Err(key_is_contested(client.name())),
            word => room.read_outcome(new, word, client.name()),
        };
        Ok(jobs.iter().zip(self.add(client, connection, jobs, free, is_last_try)?).map(read).collect())
    }

    /// How many of `count` jobs may be stored.
    fn free_places(
        &mut self,
        client: &QueueClient,
        connection: &mut Connection,
        count: usize,
        room: Room,
    ) -> Result<usize, CallError> {
        let is_near_limit = self.backlog + count as u64 > room.max_jobs / 2;
        if is_near_limit || self.counted_at.is_none_or(|counted_at| counted_at.elapsed() > RECOUNT_AFTER) {
            let row = only(client.query(connection, "SELECT threadworks.backlog_after_tidying($1)", &[])?);
            let backlog = row.try_get::<_, i64>(0)?.unsigned_abs();
            *self = Self { backlog, counted_at: Some(Instant::now()), all_placed_in: None };
        }
        let free = room.max_jobs.saturating_sub(self.backlog);
        Ok(if free < room.least_for(count) { 0 } else { free.min(count as u64) as usize })
    }

    fn add(
        &mut self,
        client: &QueueClient,
        connection: &mut Connection,
        jobs: &[NewJob],
        free: usize,
        is_last_try: bool,
    ) -> Result<Vec<String>, CallError> {
        let ((ids, payloads), options) = (ids_and_payloads(jobs), OptionColumns::of(jobs));
        let row = only(client.query(
            connection,
            "SELECT * FROM threadworks.add_jobs($1, $2, $3, $4::uuid[], $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
            &[
                (&(free as i64), Type::INT8),
                (&is_last_try, Type::BOOL),
                (&ids, Type::TEXT_ARRAY),
                (&payloads, Type::TEXT_ARRAY),
                (&options.delays, Type::INT8_ARRAY),
                (&options.times, Type::INT8_ARRAY),
                (&options.order_keys, Type::TEXT_ARRAY),
                (&options.unique_keys, Type::TEXT_ARRAY),
                (&options.windows, Type::INT8_ARRAY),
                (&options.schedules, Type::TEXT_ARRAY),
                (&options.ticks, Type::INT8_ARRAY),
                (&to_millis(CLOCK_WAS_WRONG), Type::INT8),
                (&self.all_placed_in, Type::TEXT),
            ],
        )?);
        self.all_placed_in = row.try_get("all_placed_in")?;
        Ok(row.try_get("outcomes")?)
    }
}

fn add_plain(client: &QueueClient, connection: &mut Connection, jobs: &[NewJob]) -> Result<Vec<Outcome>, CallError> {
    let (sql, (ids, payloads)) = ("SELECT threadworks.add_plain_jobs($1, $2::uuid[], $3)", ids_and_payloads(jobs));
    client.query(connection, sql, &[(&ids, Type::TEXT_ARRAY), (&payloads, Type::TEXT_ARRAY)])?;
    Ok(jobs.iter().map(|new| Ok(Added::new(new.job.id))).collect())
}

fn ids_and_payloads(jobs: &[NewJob]) -> (Vec<String>, Vec<Cow<'_, str>>) {
    jobs.iter().map(|new| (new.job.id.to_string(), new.job.json())).unzip()
}

fn key_is_contested(store: &str) -> Error {
    let message = format!("a transaction in {store} has taken the job's unique key, and is still open");
    Error::new(ErrorKind::Unavailable, message)
}

/// The options of a batch, with an item for each job in each list.
#[derive(Default)]
struct OptionColumns<'a> {
    delays: Vec<Option<i64>>,
    times: Vec<Option<i64>>,
    order_keys: Vec<Option<&'a str>>,
    unique_keys: Vec<Option<&'a str>>,
    windows: Vec<Option<i64>>,
    schedules: Vec<Option<&'a str>>,
    ticks: Vec<Option<i64>>,
}

impl<'a> OptionColumns<'a> {
    fn of(jobs: &'a [NewJob]) -> Self {
        let mut columns = Self::default();
        for NewJob { options, .. } in jobs {
            let (delay, time) = match options.due {
                Some(Due::After(delay)) => (Some(to_millis(delay)), None),
                Some(Due::At(time)) => (None, Some(to_stamp(time))),
                None => (None, None),
            };
            let (unique, tick) = match &options.once {
                Some(Once::Unique { key, window }) => (Some((key.as_str(), window.map(to_millis))), None),
                Some(Once::Tick { name, at }) => (None, Some((name.as_str(), to_stamp(*at)))),
                None => (None, None),
            };
            columns.delays.push(delay);
            columns.times.push(time);
            columns.order_keys.push(options.key.as_deref());
            columns.unique_keys.push(unique.map(|(key, _)| key));
            columns.windows.push(unique.and_then(|(_, window)| window));
            columns.schedules.push(tick.map(|(schedule, _)| schedule));
            columns.ticks.push(tick.map(|(_, at)| at));
        }
        columns
    }
}
