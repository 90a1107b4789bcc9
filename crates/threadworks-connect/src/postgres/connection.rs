//! One open connection.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use futures_util::future::join3;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::tls::TlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Notification, Row};

use super::call_error::CallError;
use super::runtime::Runtime;
use super::socket::{Endpoint, Socket, Unencrypted};
use crate::TIMEOUT;
use crate::deadline::Deadline;

/// Begins each transaction, whatever the defaults of the database and the role. A lock is given up on before the call
/// is, so that the server ends the wait itself.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '4s'; SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// Notifications that nobody has asked for are dropped beyond this many, oldest first.
const MOST_NOTIFICATIONS: usize = 1024;
const FAREWELL_WITHIN: Duration = Duration::from_millis(50);
const CANCEL_WITHIN: Duration = Duration::from_millis(500);

/// A statement's parameter, and its type in SQL.
pub type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

type PollMessage = dyn FnMut(&mut Context<'_>) -> Poll<Option<Result<AsyncMessage, tokio_postgres::Error>>> + Send;

/// An open connection, which a [`Client`](super::Client) lends.
pub struct Connection {
    /// `None` only while the connection is dropped.
    driver: Option<Client>,
    traffic: Traffic,
    runtime: Runtime,
    endpoint: Endpoint,
    cancel_request: CancelRequest,
    pub(super) server: ServerFacts,
}

/// The packet that cancels a connection's statement: its length, a code, the backend's process id and a secret.
type CancelRequest = [[u8; 4]; 4];

/// What the server said of itself when the connection was made.
#[derive(Default)]
pub(super) struct ServerFacts {
    pub is_standby: bool,
    pub is_read_only: bool,
    /// `None` behind a pooler, whose backends serve other clients too.
    pub backend: Option<Backend>,
}

/// The server's process for one connection.
#[derive(Clone, Copy)]
pub(super) struct Backend {
    process_id: i32,
    started_at: Option<SystemTime>,
}

/// The socket's side of the driver, which reads and writes only while it is polled.
struct Traffic {
    poll_message: Box<PollMessage>,
    notifications: VecDeque<Notification>,
}

impl Connection {
    pub(super) fn open(
        login: &Config,
        endpoint: &Endpoint,
        keepalive: Option<Duration>,
        tls: impl TlsConnect<Socket, Stream: Send + 'static, Future: Send> + Send,
        deadline: Deadline,
    ) -> Result<Self, CallError> {
        let runtime = Runtime::new(deadline)?;
        let socket = |stream| Socket { stream, deadline: Arc::clone(&runtime.deadline) };
        let (driver, mut messages, cancel_request) = runtime.run(async {
            let (driver, messages) = login.connect_raw(socket(endpoint.connect(keepalive).await?), tls).await?;
            // The driver shows the backend's key in no other way than by writing a cancel request. `S` agrees to TLS.
            let ((near, mut far), mut written) = (tokio::io::duplex(64), Vec::new());
            far.write_all(b"S").await?;
            driver.cancel_token().cancel_query_raw(socket(Box::new(near)), Unencrypted).await?;
            far.read_to_end(&mut written).await?;
            let request: &CancelRequest = written.as_chunks().0.last_chunk().ok_or_else(CallError::closed)?;
            Ok((driver, messages, *request))
        })?;
        let poll_message = Box::new(move |context: &mut Context<'_>| messages.poll_message(context));
        let traffic = Traffic { poll_message, notifications: VecDeque::new() };
        let (endpoint, server) = (endpoint.clone(), ServerFacts::default());
        let mut connection = Self { driver: Some(driver), traffic, runtime, endpoint, cancel_request, server };
        connection.server = connection.ask_for_facts()?;
        Ok(connection)
    }

    fn ask_for_facts(&mut self) -> Result<ServerFacts, CallError> {
        let sql = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only') = 'on', pg_backend_pid(),
                          (SELECT backend_start FROM pg_stat_get_activity(pg_backend_pid()))";
        let row = self.query_as_is(sql, &[])?.pop().ok_or_else(CallError::closed)?;
        let backend = Backend { process_id: row.try_get(2)?, started_at: row.try_get(3)? };
        // A pooler makes a key up for each of its clients.
        let is_direct = backend.process_id == i32::from_be_bytes(self.cancel_request[2]);
        Ok(ServerFacts {
            is_standby: row.try_get(0)?,
            is_read_only: row.try_get(1)?,
            backend: is_direct.then_some(backend),
        })
    }

    /// Whether a pooler such as PgBouncer stands between, so that the next statement may reach another backend.
    pub fn is_pooled(&self) -> bool {
        self.server.backend.is_none()
    }

    /// Gives the rest of this call `time`, in place of what it has left.
    pub fn allow(&mut self, time: Duration) {
        self.runtime.set_deadline(Deadline::after(time));
    }

    pub(super) fn set_deadline(&mut self, deadline: Deadline) {
        self.runtime.set_deadline(deadline);
    }

    /// Runs one statement in one round trip, as a transaction at READ COMMITTED whose commit waits for the disk.
    ///
    /// # Errors
    ///
    /// If the server refuses it, hangs up or does not answer in time. In the last two cases it may yet take effect.
    pub fn query(&mut self, statement: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, CallError> {
        let driver = self.driver.as_ref().ok_or_else(CallError::closed)?;
        self.runtime.run(self.traffic.carry(async {
            // Each is sent when it is first polled, so none waits for the answer to the one before.
            let steps = (
                driver.batch_execute(BEGIN),
                driver.query_typed(statement, parameters),
                driver.batch_execute("COMMIT"),
            );
            let (begun, rows, committed) = join3(steps.0, steps.1, steps.2).await;
            let rows = begun.and(rows)?;
            committed.map(|()| rows)
        }))
    }

    /// Runs one statement outside any transaction, as the `CALL` of a procedure that commits must be.
    ///
    /// # Errors
    ///
    /// As [`query`](Self::query).
    pub fn query_as_is(&mut self, statement: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, CallError> {
        let driver = self.driver.as_ref().ok_or_else(CallError::closed)?;
        self.runtime.run(self.traffic.carry(driver.query_typed(statement, parameters)))
    }

    /// Waits up to `limit` for a notification on a channel that this connection listens to, and takes all that have
    /// come.
    ///
    /// # Errors
    ///
    /// If the connection has ended.
    pub fn notifications(&mut self, limit: Duration) -> Result<Vec<Notification>, CallError> {
        self.allow(limit);
        let traffic = &mut self.traffic;
        let arrival = poll_fn(|context| {
            traffic.advance(context)?;
            if traffic.notifications.is_empty() { Poll::Pending } else { Poll::Ready(Ok(())) }
        });
        match self.runtime.run(arrival) {
            Err(cause) if !cause.is_timeout() => Err(cause),
            _ => Ok(self.traffic.notifications.drain(..).collect()),
        }
    }

    /// Whether the server has not hung up, as far as can be told without a round trip.
    pub(super) fn is_open(&mut self) -> bool {
        self.allow(TIMEOUT);
        let traffic = &mut self.traffic;
        let look = async {
            // The runtime asks the system for news of the socket before it comes back here.
            tokio::task::yield_now().await;
            poll_fn(|context| Poll::Ready(traffic.advance(context))).await
        };
        self.runtime.run(look).is_ok()
    }

    /// Asks the server to end the statement that this connection may have left running. A server does not notice a
    /// closed socket while it waits, as for a synchronous standby. A pooler heeds this only while its client is there.
    pub(super) fn cancel(&mut self) {
        self.allow(CANCEL_WITHIN);
        let _ = self.runtime.run(async {
            let mut stream = self.endpoint.connect(None).await?;
            stream.write_all(self.cancel_request.as_flattened()).await?;
            // The server hangs up once it has acted.
            Ok(stream.read(&mut [0]).await?)
        });
    }

    /// Ends the backend of an earlier connection, and waits until it is gone.
    pub(super) fn terminate(&mut self, backend: Backend) -> Result<(), CallError> {
        let sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity($1) WHERE backend_start = $2";
        let parameters: [Parameter<'_>; 2] =
            [(&backend.process_id, Type::INT4), (&backend.started_at, Type::TIMESTAMPTZ)];
        loop {
            match self.query_as_is(sql, &parameters) {
                Ok(rows) if rows.is_empty() => return Ok(()),
                Ok(_) => thread::sleep(Duration::from_millis(10)),
                // This user may not end backends, so the cancel request has had to do.
                Err(cause) if cause.server_error().is_some() => return Ok(()),
                Err(cause) => return Err(cause),
            }
        }
    }
}

impl Traffic {
    /// Reads and writes whatever can be without waiting.
    fn advance(&mut self, context: &mut Context<'_>) -> Result<(), CallError> {
        while let Poll::Ready(message) = (self.poll_message)(context) {
            if let AsyncMessage::Notification(notification) = message.ok_or_else(CallError::closed)?? {
                if self.notifications.len() == MOST_NOTIFICATIONS {
                    self.notifications.pop_front();
                }
                self.notifications.push_back(notification);
            }
        }
        Ok(())
    }

    /// Keeps the socket going until `request` has its answer.
    async fn carry<T>(
        &mut self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, CallError> {
        let mut request = pin!(request);
        poll_fn(|context| {
            let traffic = self.advance(context);
            // A server that hangs up says why first, and that is in the answer.
            match (request.as_mut().poll(context), traffic) {
                (Poll::Ready(answer), _) => Poll::Ready(Ok(answer?)),
                (Poll::Pending, Err(cause)) => Poll::Ready(Err(cause)),
                (Poll::Pending, Ok(())) => Poll::Pending,
            }
        })
        .await
    }
}

impl Drop for Connection {
    /// The socket says farewell once its driver is gone. Without that, the server logs each connection that ends.
    fn drop(&mut self) {
        if self.driver.take().is_some_and(|driver| !driver.is_closed()) {
            self.allow(FAREWELL_WITHIN);
            let _ = self.runtime.run(self.traffic.carry(std::future::pending::<Result<(), _>>()));
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
