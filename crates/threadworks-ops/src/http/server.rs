//! An HTTP server on one thread of its own, which no client can tie up.

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::access::{Access, Exposure};
use super::routes;
use super::site::Site;
use crate::background::{Deadline, Thread};
use crate::error::Error;

/// Past this the oldest connection is closed, so idle clients can use up neither the process's files nor the places.
const MOST_CONNECTIONS: usize = 256;
const LARGEST_HEAD: usize = 64 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection is asked to close after this long, and closed after as long again if its client will not read.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);

pub fn bind(addresses: io::Result<Vec<SocketAddr>>, access: &Access) -> Result<TcpListener, Error> {
    let failure = |place: String, cause: io::Error| {
        Error::Listen(io::Error::new(cause.kind(), format!("cannot listen on {place}: {cause}")))
    };
    let addresses = addresses.map_err(|cause| failure("that address, which must be HOST:PORT".to_owned(), cause))?;
    if let Some(exposed) = addresses.iter().find(|address| !access.has_readers() && !is_loopback(address)) {
        return Err(Error::Invalid(format!("without a token the server binds to loopback only, not to {exposed}")));
    }
    let listed = || addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(" or ");
    TcpListener::bind(&*addresses).map_err(|cause| failure(listed(), cause))
}

fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

#[derive(Debug)]
pub struct Server {
    pub address: SocketAddr,
    accepting: AbortHandle,
    thread: Thread,
}

impl Server {
    pub fn start(listener: TcpListener, mut site: Site) -> Result<Self, Error> {
        let failure = |cause| Error::io("start the server", &cause);
        let address = listener.local_addr().map_err(failure)?;
        listener.set_nonblocking(true).map_err(failure)?;
        if is_loopback(&address) {
            site.exposure = Exposure::Loopback;
        }
        // The runtime lives and dies on the new thread, as the caller may be inside another, where dropping one panics.
        let (report, started) = std::sync::mpsc::channel();
        let thread = Thread::spawn("tw-ops-server", move || {
            let serve = || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                runtime.block_on(async {
                    let listener = tokio::net::TcpListener::from_std(listener)?;
                    let accepting = tokio::spawn(accept(listener, routes::to_serve(site)));
                    let _ = report.send(Ok(accepting.abort_handle()));
                    // It ends only by being aborted.
                    let _ = accepting.await;
                    Ok(())
                })
            };
            if let Err(cause) = serve() {
                let _ = report.send(Err(cause));
            }
        })?;
        let accepting = started.recv().map_err(io::Error::other).flatten().map_err(failure)?;
        Ok(Self { address, accepting, thread })
    }

    /// Closes the port and every connection.
    pub fn stop(self, deadline: Deadline) {
        self.accepting.abort();
        self.thread.wait(deadline);
    }
}

async fn accept(listener: tokio::net::TcpListener, router: Router) {
    let mut open = VecDeque::<AbortHandle>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of files, which may pass.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() == MOST_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        open.push_back(tokio::spawn(converse(stream, router.clone())).abort_handle());
    }
}

/// A failed connection is its client's concern, so errors end it quietly.
async fn converse(stream: TcpStream, router: Router) {
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| router.call(with_one_leading_slash(request)));
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(LARGEST_HEAD)
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service)
    );
    if timeout(CONNECTION_LIFE, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(CONNECTION_LIFE, connection).await;
    }
}

/// A proxy that puts `/` in place of the prefix `/pools` turns `/pools/api` into `//api`.
fn with_one_leading_slash<B>(mut request: Request<B>) -> Request<B> {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    if target.starts_with("//")
        && let Ok(uri) = format!("/{}", target.trim_start_matches('/')).parse()
    {
        *request.uri_mut() = uri;
    }
    request
}
