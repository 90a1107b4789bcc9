//! What the drill does to the service while it is under load.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use postgres::{Client, NoTls};
use serde_json::{Value, json};
use threadworks_test_servers::PostgresServer;

use crate::books::REPORT_PERIOD;
use crate::load::{FLOODER, HASTY, HASTY_PATIENCE, Load, order};
use crate::replica::{Replica, call, wait_until};

const REPLICAS: usize = 3;
/// The load runs for this long after each step.
const CALM: Duration = Duration::from_secs(3);

pub struct Story<'a> {
    pub database: &'a PostgresServer,
    pub load: &'a Load,
    pub outside: &'a str,
    pub logs: &'a Path,
    pub began: Instant,
    /// Oldest first.
    pub replicas: VecDeque<Replica>,
    pub started: usize,
}

impl Story<'_> {
    pub fn connect(&self) -> Result<Client> {
        Ok(Client::connect(&self.database.url(), NoTls)?)
    }

    fn say(&self, text: &str) {
        println!("{:>5.1} s  {text}", self.began.elapsed().as_secs_f64());
    }

    pub fn set_up(&mut self) -> Result<()> {
        (0..REPLICAS).try_for_each(|_| self.add_replica("orders"))?;
        // Two tenants' orders are slow to store, so that they pile up without filling this machine's disk and cores.
        self.connect()?.batch_execute(&format!(
            "CREATE TABLE points_due (id bigint PRIMARY KEY);
             CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(TG_ARGV[0]::float); RETURN NEW; END';
             CREATE TRIGGER flooder BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.tenant = '{FLOODER}')
             EXECUTE FUNCTION dawdle(0.1);
             CREATE TRIGGER hasty BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.tenant = '{HASTY}')
             EXECUTE FUNCTION dawdle(0.75)"
        ))?;
        self.say("Three replicas serve three quiet tenants and one that floods.");
        Ok(())
    }

    pub fn tell(&mut self) -> Result<()> {
        for step in [
            Self::hang_queries,
            Self::rush,
            Self::retune_and_revert,
            Self::pause_and_resume,
            Self::deploy,
            Self::kill_a_replica,
            Self::restart_database,
        ] {
            thread::sleep(CALM);
            step(self)?;
        }
        thread::sleep(2 * CALM);
        Ok(())
    }

    /// Waits for the last job, and shuts the replicas down.
    pub fn wind_up(&mut self) -> Result<()> {
        let mut database = self.connect()?;
        let mut jobs_left =
            || database.query_one("SELECT count(*) FROM threadworks.jobs", &[]).map(|row| row.get::<_, i64>(0));
        wait_until("every job is done", || jobs_left().is_ok_and(|jobs| jobs == 0))?;
        (0..REPLICAS).try_for_each(|_| self.stop_oldest_replica())?;
        self.say("The load has stopped, every job is done, and the replicas have shut down.");
        Ok(())
    }

    fn add_replica(&mut self, program: &str) -> Result<()> {
        self.started += 1;
        let report_at = format!("*/{} * * * * *", REPORT_PERIOD.as_secs());
        let arguments = ["--outside", self.outside, "--remind-after", "2s", "--report-at", &report_at];
        let replica =
            Replica::start(program, &format!("pod-{}", self.started), &self.database.url(), &arguments, self.logs)?;
        self.load.replicas.write().unwrap().push(replica.url.clone());
        self.replicas.push_back(replica);
        Ok(())
    }

    /// The load balancer learns of it only afterwards, so requests are under way.
    fn stop_oldest_replica(&mut self) -> Result<()> {
        self.replicas[0].send_sigterm()?;
        let status = self.replicas[0].wait_for_exit()?;
        ensure!(status.success(), "a replica ended with {status}");
        self.drop_oldest_replica();
        Ok(())
    }

    fn drop_oldest_replica(&mut self) {
        self.replicas.pop_front();
        self.load.replicas.write().unwrap().remove(0);
    }

    /// Some orders hang before their jobs are added, and some afterwards. Neither may leave anything behind.
    fn hang_queries(&mut self) -> Result<()> {
        let mut database = self.connect()?;
        let mut forgotten = database.transaction()?;
        forgotten.execute("INSERT INTO customers VALUES ('unlucky', 'locked', 0)", &[])?;
        let mut orders = Vec::new();
        for (number, replica) in self.replicas.iter().enumerate() {
            let insert = "INSERT INTO orders (tenant, request, customer, cents) VALUES ('unlucky', $1, 'free', 0)";
            forgotten.execute(insert, &[&format!("early-{number}")])?;
            orders.push((&replica.url, order("unlucky", &format!("early-{number}"), "free")));
            orders.push((&replica.url, order("unlucky", &format!("late-{number}"), "locked")));
        }
        thread::scope(|threads| {
            let send = |(url, order): (&String, Value)| call("POST", &format!("{url}/orders"), &order);
            let requests: Vec<_> = orders.into_iter().map(|order| threads.spawn(move || send(order))).collect();
            requests.into_iter().try_for_each(|request| {
                let (status, body) = request.join().expect("a request does not panic")?;
                ensure!(status == 504, "an order that hung was answered with {status}: {body}");
                Ok(())
            })
        })?;
        let hanging = "SELECT count(*) FROM pg_stat_activity WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))";
        // A transaction keeps its first view of `pg_stat_activity`, so each look begins by clearing that.
        let mut count_hanging = || {
            forgotten.execute("SELECT pg_stat_clear_snapshot()", &[])?;
            forgotten.query_one(hanging, &[]).map(|row| row.get::<_, i64>(0))
        };
        wait_until("the queries that timed out are cancelled", || count_hanging().is_ok_and(|count| count == 0))?;
        self.say("Six queries hung behind a forgotten transaction. Their timeouts cancelled them.");
        Ok(())
    }

    /// Six clients fit in a tenant's share, but each order would start with less time left than it takes.
    fn rush(&mut self) -> Result<()> {
        let (load, is_over) = (self.load, AtomicBool::new(false));
        let told = || load.answers().remove(HASTY).unwrap_or_default();
        let watch = || {
            wait_until("the replica sheds", || told().shed > 0)?;
            let before = told();
            wait_until("hasty clients are served again", || told().accepted.len() >= before.accepted.len() + 10)?;
            anyhow::Ok((before.gave_up, told().gave_up - before.gave_up))
        };
        let (before, since) = thread::scope(|threads| {
            for client in 0..6 {
                let is_over = &is_over;
                threads.spawn(move || load.hurry(client, is_over));
            }
            let outcome = watch();
            is_over.store(true, Relaxed);
            outcome
        })?;
        self.say(&format!(
            "{before} clients gave up after {HASTY_PATIENCE:?}, and a replica began to shed. Then 10 were served, and {since} more gave up."
        ));
        Ok(())
    }

    fn wait_for_threads(&self, threads: u64) -> Result<()> {
        let has_them = |replica: &Replica| {
            replica
                .api("GET", "pools/database", &Value::Null)
                .is_ok_and(|pool| pool["settings"]["max_threads"] == threads)
        };
        wait_until(&format!("every replica has {threads} threads"), || self.replicas.iter().all(has_them))
    }

    fn retune_and_revert(&mut self) -> Result<()> {
        let more_threads = json!({ "core_threads": 10, "max_threads": 10, "reason": "the drill" });
        let change = self.replicas[0].api("PATCH", "fleet/pools/database", &more_threads)?;
        self.wait_for_threads(10)?;
        self.say("One replica was asked for 10 database threads, and all have them.");
        thread::sleep(CALM);
        self.replicas[1].api("POST", &format!("fleet/changes/{}/revert", change["id"]), &json!({}))?;
        self.wait_for_threads(6)?;
        self.say("Another was asked to revert that, and all have 6 again.");
        Ok(())
    }

    fn pause_and_resume(&mut self) -> Result<()> {
        self.replicas[0].api("POST", "job-queues/urgent/pause", &json!({ "reason": "the drill" }))?;
        let is_at_rest = |replica: &Replica| {
            let Ok(Value::Array(queues)) = replica.api("GET", "job-queues", &Value::Null) else { return false };
            queues.iter().any(|queue| queue["name"] == "urgent" && queue["paused"] == true && queue["running"] == 0)
        };
        wait_until("every replica shows the queue paused", || self.replicas.iter().all(is_at_rest))?;

        let mut database = self.connect()?;
        let mut done = |queue: &str| -> i64 {
            let count = database.query_one("SELECT count(*) FROM threadworks.outcomes WHERE queue = $1", &[&queue]);
            count.map_or(0, |row| row.get(0))
        };
        let (urgent, shipments) = (done("urgent"), done("shipping"));
        let (_, placed) = call("POST", &format!("{}/orders", self.replicas[1].url), &order("patient", "1", "ann"))?;
        let placed: Value = serde_json::from_str(&placed)?;
        let job = format!("{}/jobs/{}", self.replicas[2].url, placed["confirmation"].as_str().unwrap_or_default());
        let has_status = |status| call("GET", &job, &Value::Null).is_ok_and(|(_, body)| body.contains(status));
        wait_until("another queue has done 50 jobs", || done("shipping") >= shipments + 50)?;
        ensure!(done("urgent") == urgent && has_status("waiting"), "the paused queue has run a job");
        self.say("One replica was asked to pause the urgent queue. None ran its jobs, and the other queues went on.");

        self.replicas[2].api("POST", "job-queues/urgent/resume", &json!({}))?;
        wait_until("a confirmation that was held back is sent", || has_status("succeeded"))?;
        self.say("Another was asked to resume it, and a client saw its confirmation go from waiting to succeeded.");
        Ok(())
    }

    fn deploy(&mut self) -> Result<()> {
        for _ in 0..REPLICAS {
            self.add_replica("orders-next")?;
            self.stop_oldest_replica()?;
            thread::sleep(CALM);
        }
        self.say("A release with a new kind of job has replaced the replicas, one at a time.");
        Ok(())
    }

    fn kill_a_replica(&mut self) -> Result<()> {
        self.drop_oldest_replica();
        self.say("A replica was killed, and another starts.");
        self.add_replica("orders-next")
    }

    fn restart_database(&mut self) -> Result<()> {
        self.database.kill();
        thread::sleep(CALM);
        self.database.revive();
        let sees_the_fleet = |replica: &Replica| {
            let Ok(fleet) = replica.api("GET", "fleet", &Value::Null) else { return false };
            let instances = fleet["instances"].as_array().into_iter().flatten();
            fleet["store"]["up"] == true && instances.filter(|instance| instance["stale"] == false).count() == REPLICAS
        };
        wait_until("each replica sees the others", || self.replicas.iter().all(sees_the_fleet))?;
        self.say("The database crashed and was away for 3 s. Each replica sees the others again.");
        Ok(())
    }
}
