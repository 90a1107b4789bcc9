//! Finding a server that will do among an address's hosts, and logging in.

use std::io;
use std::path::Path;

use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;

use super::address::Address;
use super::call_error::CallError;
use super::connection::Connection;
use super::hosts::{Host, Role};
use super::socket::{Endpoint, Socket, Unencrypted};
use super::tls::Encryption;
use crate::deadline::Deadline;

/// Tries each host at each of its addresses, and gives the last failure if none will do. As in libpq, a server that
/// refuses the login ends the search.
pub(super) fn connect(address: &Address, deadline: &mut Deadline) -> Result<Connection, CallError> {
    let mut hosts: Vec<&Host> = address.hosts.iter().collect();
    if address.shuffles_hosts {
        fastrand::shuffle(&mut hosts);
    }
    let turns: Vec<_> = address.roles.iter().flat_map(|role| hosts.iter().map(|host| (*role, *host))).collect();
    let mut failure = CallError::from(io::Error::other("its host has no address"));
    for (turn, &(role, host)) in (1..).zip(&turns) {
        let is_last_turn = turn == turns.len();
        let endpoints = match deadline.attempt(None, is_last_turn, |deadline| endpoints(host, deadline)) {
            Ok(endpoints) => endpoints,
            Err(cause) => {
                failure = cause.into();
                continue;
            }
        };
        for (number, endpoint) in (1..).zip(&endpoints) {
            let is_last = is_last_turn && number == endpoints.len();
            let attempt = |deadline| connect_to(address, host, endpoint, role, deadline);
            match deadline.attempt(address.connect_timeout, is_last, attempt) {
                Err(cause) if cause.code().is_none_or(|code| *code == SqlState::CANNOT_CONNECT_NOW) => failure = cause,
                result => return result,
            }
        }
    }
    Err(failure)
}

fn endpoints(host: &Host, deadline: Deadline) -> io::Result<Vec<Endpoint>> {
    Ok(match host.address {
        Some(address) => vec![Endpoint::Tcp((address, host.port).into())],
        None if host.is_socket() => vec![Endpoint::Unix(Path::new(&host.name).join(format!(".s.PGSQL.{}", host.port)))],
        None => deadline.resolve(&host.name, host.port)?.into_iter().map(Endpoint::Tcp).collect(),
    })
}

fn connect_to(
    address: &Address,
    host: &Host,
    endpoint: &Endpoint,
    role: Role,
    deadline: Deadline,
) -> Result<Connection, CallError> {
    let attempts = if host.is_socket() { &[Encryption::Plain] } else { &address.encryption[..] };
    let log_in = |encryption| log_in(address, host, endpoint, encryption, deadline);
    let connection = match (log_in(&attempts[0]), attempts.get(1)) {
        (Err(first), Some(second)) if may_be_due_to(&attempts[0], &first) => {
            // Under `prefer`, what TLS failed for says more than the refusal of plain text that follows.
            log_in(second).map_err(|cause| if first.tls_error().is_some() { first } else { cause })?
        }
        (result, _) => result?,
    };
    match role.objection(connection.server.is_standby, connection.server.is_read_only) {
        Some(objection) => Err(CallError::Unsuitable(format!("{objection}, which `target_session_attrs` rules out"))),
        None => Ok(connection),
    }
}

/// Whether a failure may lie in the choice of encryption: TLS failed, or `pg_hba.conf` wants the other kind.
fn may_be_due_to(encryption: &Encryption, failure: &CallError) -> bool {
    let is_server_too_old = matches!(encryption, Encryption::Direct(_)) && failure.is_disconnection();
    is_server_too_old
        || failure.tls_error().is_some()
        || failure.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

fn log_in(
    address: &Address,
    host: &Host,
    endpoint: &Endpoint,
    encryption: &Encryption,
    deadline: Deadline,
) -> Result<Connection, CallError> {
    let mut login = address.login_for(host);
    let (mode, negotiation, tls) = match encryption {
        Encryption::Plain => {
            return Connection::open(
                login.ssl_mode(SslMode::Disable),
                endpoint,
                address.keepalive,
                Unencrypted,
                deadline,
            );
        }
        Encryption::IfOffered(tls) => (SslMode::Prefer, SslNegotiation::Postgres, tls),
        Encryption::Negotiated(tls) => (SslMode::Require, SslNegotiation::Postgres, tls),
        Encryption::Direct(tls) => (SslMode::Require, SslNegotiation::Direct, tls),
    };
    let Ok(tls) = MakeTlsConnect::<Socket>::make_tls_connect(&mut tls.clone(), &host.name);
    Connection::open(login.ssl_mode(mode).ssl_negotiation(negotiation), endpoint, address.keepalive, tls, deadline)
}
