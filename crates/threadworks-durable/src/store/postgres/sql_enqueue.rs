//! A job as a statement for the application's own transaction.

use std::fmt;

use serde_json::json;

use crate::job::{Due, Job, JobOptions, Once};
use crate::store::time::{to_millis, to_stamp};

const SQL: &str = "\
SELECT threadworks.enqueue(
    queue, job, coalesce(clock_timestamp() + delay * interval '1 ms', timestamptz 'epoch' + at * interval '1 ms'),
    unique_key, unique_for * interval '1 ms', order_key, unique_key IS NOT NULL AND unique_for IS NULL
)::text AS id
FROM json_to_record($1::text::json)
    AS call (queue text, job text, delay bigint, at bigint, unique_key text, unique_for bigint, order_key text)";

/// A statement that adds one job if its transaction commits, from [`JobBuilder::to_sql`](crate::JobBuilder::to_sql).
///
/// It has one parameter and gives one value, both of the type `text`, so any version of any driver can run it. The
/// value is the job's [id](crate::JobId), or for a duplicate the first job's.
///
/// The statement calls the SQL function `threadworks.enqueue`, and the following applies to both.
///
/// - A delay counts from the statement, not from the commit.
/// - A job takes its place in its key when the transaction commits, after the deferred constraints. So an open
///   transaction blocks no key. Under `SET CONSTRAINTS ALL IMMEDIATE`, the job can overtake jobs that were committed
///   between the call and its own commit.
/// - The commit sends a `NOTIFY`, unless the server allows prepared transactions.
/// - A role with no grants can enqueue through a `SECURITY DEFINER` function of your own.
///
/// # Unique keys
///
/// A unique key is taken at the call, in a subtransaction. If another open transaction holds the key, the call waits
/// for that transaction. One transaction waits at most 100 ms in total.
///
/// After that, the call returns its own job's id, and the job is `Delayed` until the store knows whether it is a
/// duplicate. A duplicate is dropped, and its kept outcome is `Cancelled`. With `unique_until_done`, the job is not a
/// duplicate if the other job has ended by the time of that check, which can be a second later.
///
/// A [`Producer`](crate::Producer) waits about 2 s for such a key, and then returns an error for that job.
#[derive(Clone)]
#[must_use = "the job is added only if the statement is run"]
pub struct SqlEnqueue {
    parameter: String,
}

impl SqlEnqueue {
    pub(crate) fn new(queue: &str, job: &Job, options: &JobOptions) -> Self {
        let mut call = json!({ "queue": queue, "job": job.json(), "order_key": options.key });
        match options.due {
            Some(Due::After(delay)) => call["delay"] = to_millis(delay).into(),
            Some(Due::At(time)) => call["at"] = to_stamp(time).into(),
            None => {}
        }
        if let Some(Once::Unique { key, window }) = &options.once {
            call["unique_key"] = json!(key);
            call["unique_for"] = json!(window.map(to_millis));
        }
        Self { parameter: call.to_string() }
    }

    /// The statement, which is the same for every job.
    pub fn sql(&self) -> &'static str {
        SQL
    }

    /// The value to bind to it.
    pub fn parameter(&self) -> &str {
        &self.parameter
    }
}

/// It leaves out the job, which is not for the log.
impl fmt::Debug for SqlEnqueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlEnqueue").finish_non_exhaustive()
    }
}
