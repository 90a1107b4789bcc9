//! From the builder's choices to a running server.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, OnceLock};

use axum::Router;

use super::access::Access;
use super::routes;
use super::server::{self, Server};
use super::site::Site;
use crate::background::Deadline;
use crate::control::Control;
use crate::error::Error;
use crate::secret::Secret;

#[derive(Debug, Default)]
pub struct HttpChoices {
    pub listen: Option<io::Result<Vec<SocketAddr>>>,
    pub tokens: Vec<(String, Secret)>,
    pub hosts: Vec<String>,
    pub public_reads: bool,
}

/// The choices have been checked, and the port is open but not yet served.
#[derive(Debug)]
pub struct Bound {
    access: Access,
    listener: Option<TcpListener>,
}

impl HttpChoices {
    pub fn bind(self) -> Result<Bound, Error> {
        let access = Access::new(self.tokens, &self.hosts, self.public_reads)?;
        let listener = self.listen.map(|addresses| server::bind(addresses, &access)).transpose()?;
        Ok(Bound { access, listener })
    }
}

impl Bound {
    pub fn address(&self) -> Option<SocketAddr> {
        self.listener.as_ref()?.local_addr().ok()
    }
}

#[derive(Debug)]
pub struct Http {
    access: Arc<Access>,
    control: Arc<Control>,
    /// Made when it is first needed, as it has threads.
    site: OnceLock<Site>,
    server: Option<Server>,
}

impl Http {
    pub fn start(bound: Bound, control: Control) -> Result<Self, Error> {
        let (access, control) = (Arc::new(bound.access), Arc::new(control));
        let mut http = Self { access, control, site: OnceLock::new(), server: None };
        if let Some(listener) = bound.listener {
            http.server = Some(Server::start(listener, http.site())?);
        }
        Ok(http)
    }

    fn site(&self) -> Site {
        self.site.get_or_init(|| Site::start(&self.control, &self.access)).clone()
    }

    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        routes::to_nest(self.site())
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.server.as_ref().map(|server| server.address)
    }

    /// Closes the port and every connection.
    pub fn stop(&mut self, deadline: Deadline) {
        if let Some(server) = self.server.take() {
            server.stop(deadline);
        }
    }
}
