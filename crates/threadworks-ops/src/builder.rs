//! Setting everything up in one call.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use threadworks::PoolHandle;

use crate::alarm::{Alarm, Notice, Rules};
use crate::alarms::Alarms;
use crate::background::Ticker;
use crate::changes::{ChangeFile, ChangeLog};
#[cfg(feature = "config-url")]
use crate::config::ConfigUrl;
use crate::config::{FirstConfig, POLL_PERIOD};
#[cfg(feature = "server")]
use crate::control::Control;
use crate::error::Error;
#[cfg(feature = "fleet")]
use crate::fleet::{FleetChoice, Membership};
use crate::follow::{ConfigChoices, Follower};
#[cfg(feature = "server")]
use crate::http::{Http, HttpChoices};
use crate::identity::{Identity, IdentityChoices};
use crate::monitor::Monitor;
#[cfg(feature = "webhooks")]
use crate::notify::Webhook;
use crate::notify::{Callback, Outlet, Outlets};
use crate::ops::Ops;
use crate::reconcile::Reconciler;
#[cfg(feature = "server")]
use crate::secret::Secret;
use crate::settings::Environment;
use crate::status::Status;

impl Ops {
    /// Begins a setup that has no pool, no file and no port.
    pub fn builder() -> OpsBuilder {
        OpsBuilder::default()
    }
}

/// The choices for an [`Ops`]. Every one is optional, and [`start`](Self::start) checks them all.
#[derive(Default)]
#[must_use]
pub struct OpsBuilder {
    pools: Vec<PoolHandle>,
    config: ConfigChoices,
    /// The prefix, and all the variables.
    environment: Option<(String, Vec<(OsString, OsString)>)>,
    change_log: Option<PathBuf>,
    identity: IdentityChoices,
    #[cfg(feature = "fleet")]
    fleet: Option<FleetChoice>,
    #[cfg(feature = "server")]
    http: HttpChoices,
    alarms: Vec<Alarm>,
    callbacks: Vec<Callback>,
    #[cfg(feature = "webhooks")]
    webhooks: Vec<Webhook>,
}

impl OpsBuilder {
    /// Registers a pool under its own name. What the config and the environment set for it is applied to it.
    ///
    /// Its tasks are timed from then on, unless its builder's `timing` or a layer says `false`.
    pub fn pool(mut self, pool: &PoolHandle) -> Self {
        self.pools.push(pool.clone());
        self
    }

    /// Builds and tunes pools from a TOML file, now and whenever it changes.
    ///
    /// The file is UTF-8, or UTF-16 with a byte-order mark, with either line ending. Integers may have underscores, as
    /// in `10_000`, and the value of `growth` may be in any letter case.
    ///
    /// A new pool name builds a new pool, which has a warning until code asks for it with [`Ops::pool`]. Until then,
    /// [`Ops::register`] can replace that pool.
    ///
    /// # Half-written files
    ///
    /// A truncated file can still be valid TOML, so new content must pass three checks:
    ///
    /// 1. The content stays the same for 0.9 s.
    /// 2. It does not stop at a digit with no newline after it, unless the last good version did too.
    /// 3. If the last good version ended with the line `# end`, so does the new one.
    ///
    /// A writer that stalls between two lines for longer than 0.9 s passes the first two checks. If yours can, end the
    /// file with `# end`, or write a new file and rename it into place. Text from a URL or from [`Ops::apply_config`]
    /// gets only the third check.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.file = Some(path.into());
        self
    }

    /// As [`config_file`](Self::config_file), and in place of it, with the text from a URL that is polled.
    #[cfg(feature = "config-url")]
    pub fn config_url(mut self, url: ConfigUrl) -> Self {
        self.config.url = Some(url);
        self
    }

    /// Lets environment variables override the code and the config. They are read once, now.
    ///
    /// With the prefix `SHOP`, `SHOP_POOLS_ORDERS_MAX_THREADS=32` sets `max_threads` of the pool `orders`.
    ///
    /// Write the pool's name in capitals, with `_` for every character but letters and digits. Write values as in the
    /// config file, without quotes. A bad key or value under `SHOP_POOLS_` makes [`start`](Self::start) fail.
    ///
    /// A variable never builds a pool. It causes a warning if it matches no pool, or if it matches two, as
    /// `SHOP_POOLS_MAIL_GROUP_QUEUE_CAPACITY` does for the pools `mail` and `mail-group`.
    pub fn environment(self, prefix: impl Into<String>) -> Self {
        self.environment_from(prefix, std::env::vars_os())
    }

    /// As [`environment`](Self::environment), with these variables in place of the process's.
    pub fn environment_from(
        mut self,
        prefix: impl Into<String>,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.environment = Some((prefix.into(), variables.collect()));
        self
    }

    /// Makes this process one replica of `service`, which is operated as a whole through the store at `address`.
    ///
    /// The address is a SQLite file, a `redis://` URL or a `postgres://` URL; each needs its feature, such as
    /// `fleet-redis`. [`start`](Self::start) waits up to 2 s for the fleet's settings, and succeeds without them if the
    /// store is unavailable. The repository's `docs/fleet.md` has the rest.
    ///
    /// In PostgreSQL, the tables are created in the schema that the URL names with `schema`, `currentSchema` or
    /// `search_path`, or else in `threadworks_fleet`. Tables that are already on the search path stay in use.
    #[cfg(feature = "fleet")]
    pub fn fleet(mut self, address: impl AsRef<std::ffi::OsStr>, service: impl Into<String>) -> Self {
        let service = service.into();
        self.identity.service.get_or_insert_with(|| service.clone());
        self.fleet = Some(FleetChoice { address: address.as_ref().to_owned(), service });
        self
    }

    /// Appends every change of settings to this file, as a line of JSON.
    pub fn change_log_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.change_log = Some(path.into());
        self
    }

    /// The service that notices name. The default is the fleet's, or else the program's file name.
    pub fn service(mut self, name: impl Into<String>) -> Self {
        self.identity.service = Some(name.into());
        self
    }

    /// The replica's name, in notices and in its fleet. The default is the host's name, with the port or else the
    /// process id.
    pub fn instance(mut self, name: impl Into<String>) -> Self {
        self.identity.instance = Some(name.into());
        self
    }

    /// The address under which people reach this replica's console, for the link in notices. The default is the
    /// built-in server's own.
    pub fn console_url(mut self, url: impl Into<String>) -> Self {
        self.identity.console_url = Some(url.into());
        self
    }

    /// Serves the console, the API and the metrics here. It must be loopback, unless there is a
    /// [`token`](Self::token) or reads are [public](Self::public_reads).
    #[cfg(feature = "server")]
    pub fn listen(mut self, address: impl std::net::ToSocketAddrs) -> Self {
        self.http.listen = Some(address.to_socket_addrs().map(Iterator::collect));
        self
    }

    /// Lets whoever presents `secret` as a token see and change pools. The change log calls them `api:NAME`.
    ///
    /// Call it once for each person or tool, with a secret of at least 12 characters. Every route but `/metrics` and
    /// the console's own files then needs a token. With none, only a loopback [`listen`](Self::listen) serves reads.
    #[cfg(feature = "server")]
    pub fn token(mut self, name: impl Into<String>, secret: impl Into<String>) -> Self {
        self.http.tokens.push((name.into(), Secret(secret.into())));
        self
    }

    /// Lets anyone who reaches the routes read the pools, their tasks and groups, and the change log.
    ///
    /// It is for routes that a proxy or the app's middleware guards. Changes and dead letters still need a token.
    #[cfg(feature = "server")]
    pub fn public_reads(mut self) -> Self {
        self.http.public_reads = true;
        self
    }

    /// Trusts a DNS name that clients reach the routes under, such as `ops.example.com`.
    ///
    /// IP addresses and `localhost` need no listing. Under any other name a browser cannot make changes, since a
    /// stranger's page could have pointed that name here. Reading under an unlisted name is refused too on a loopback
    /// address, and everywhere once one name is listed.
    #[cfg(feature = "server")]
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.http.hosts.push(host.into());
        self
    }

    /// Changes an alarm from its defaults.
    pub fn alarm(mut self, alarm: Alarm) -> Self {
        self.alarms.push(alarm);
        self
    }

    /// Calls `callback` with each alarm notice, in order, on a thread of its own. It may block or panic.
    pub fn on_alarm(mut self, callback: impl FnMut(&Notice) + Send + 'static) -> Self {
        self.callbacks.push(Box::new(callback));
        self
    }

    /// Posts each alarm notice to this URL, as JSON that a Slack incoming webhook accepts. The URL is kept secret.
    #[cfg(feature = "webhooks")]
    pub fn webhook(self, url: impl Into<String>) -> Self {
        self.notify(Webhook::slack(url))
    }

    /// Posts each alarm notice to a chat service or to any other receiver.
    #[cfg(feature = "webhooks")]
    pub fn notify(mut self, webhook: Webhook) -> Self {
        self.webhooks.push(webhook);
        self
    }

    /// Loads the config, opens the port if one was asked for, and starts watching.
    ///
    /// # Errors
    ///
    /// If a choice cannot be used, the config cannot be read or is faulty, or the address cannot be bound.
    pub fn start(self) -> Result<Ops, Error> {
        // Every choice is checked before the layers are applied, so that a bad one leaves the pools as they were.
        let mut rules = Rules::default();
        self.alarms.iter().try_for_each(|alarm| alarm.add_to(&mut rules)).map_err(Error::Invalid)?;
        let environment = self.environment.map(|(prefix, variables)| Environment::read(&prefix, variables));
        let environment = environment.transpose().map_err(Error::Invalid)?.unwrap_or_default();
        let outlets = (1..).zip(self.callbacks).map(|(number, it)| Ok(Outlet::callback(number, it)));
        #[cfg(feature = "webhooks")]
        let outlets = outlets.chain((1..).zip(self.webhooks).map(|(number, it)| it.into_outlet(number)));
        let outlets = outlets.collect::<Result<_, Error>>()?;
        #[cfg(feature = "server")]
        let bound = self.http.bind()?;
        #[cfg(feature = "server")]
        let address = bound.address();
        #[cfg(not(feature = "server"))]
        let address = None;
        let identity = Arc::new(Identity::new(self.identity, address)?);
        #[cfg(feature = "fleet")]
        let store = self.fleet.map(|choice| choice.open(&identity)).transpose()?;
        #[cfg(feature = "fleet")]
        let is_in_fleet = store.is_some();
        #[cfg(not(feature = "fleet"))]
        let is_in_fleet = false;
        let log = Arc::new(ChangeLog::new(&identity.process(), is_in_fleet));
        let change_file = self.change_log.map(|path| ChangeFile::open(&path, Arc::clone(&log))).transpose()?;
        let mut follower = Follower::new(&self.config)?;

        let panics = Arc::default();
        let alarms = Arc::new(Alarms::new(rules, Outlets::start(outlets, &panics)?, is_in_fleet));
        let reconciler = Arc::new(Reconciler::new(&identity, environment, &alarms, &log, &panics));
        reconciler.start(&self.pools, &follower.as_mut().map_or(FirstConfig::None, Follower::first))?;
        let registry = Arc::clone(&reconciler.registry);
        let status = Arc::new(Status {
            identity,
            panics,
            registry,
            alarms,
            log,
            reconciler,
            #[cfg(feature = "fleet")]
            store_health: store.as_ref().map(|store| Arc::clone(&store.health)),
        });
        #[cfg(feature = "fleet")]
        let fleet = store.map(|store| Membership::start(store, &status)).transpose()?;
        #[cfg(all(feature = "server", feature = "fleet"))]
        let replicas = fleet.as_ref().map(Membership::replicas);
        #[cfg(all(feature = "server", not(feature = "fleet")))]
        let replicas = None;

        let Status { panics, reconciler, .. } = &*status;
        let write_changes =
            |mut file: ChangeFile| Ticker::start("tw-ops-log", POLL_PERIOD, panics, move || file.catch_up());
        Ok(Ops {
            monitor: Some(Monitor::start(&status)?),
            follower: follower.map(|follower| follower.start(Arc::clone(reconciler), panics)).transpose()?,
            change_writer: change_file.map(write_changes).transpose()?,
            #[cfg(feature = "server")]
            http: Http::start(bound, Control { status: Arc::clone(&status), replicas })?,
            #[cfg(feature = "fleet")]
            fleet,
            status,
        })
    }
}

impl fmt::Debug for OpsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpsBuilder")
            .field("config", &self.config)
            .field("identity", &self.identity)
            .field("alarms", &self.alarms)
            .finish_non_exhaustive()
    }
}
