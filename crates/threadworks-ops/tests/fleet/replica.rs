//! A replica in this process, with one pool.

use serde_json::{Value, json};
use threadworks::{Builder, ThreadPool};
use threadworks_ops::{Ops, OpsBuilder};

use crate::fixture::*;
use crate::place::{Place, SERVICE};

pub struct Replica {
    pub ops: Ops,
    pub pool: ThreadPool,
}

pub fn orders() -> Builder {
    ThreadPool::builder().name("orders").core_threads(1).max_threads(4).queue_capacity(10).timing(true)
}

pub fn member(address: &str, name: &str) -> OpsBuilder {
    served().fleet(address, SERVICE).instance(name)
}

impl Replica {
    pub fn start(place: &Place, name: &str) -> Self {
        Self::of(member(&place.address(), name), orders())
    }

    /// Returns once the store has served the replica, which on a busy machine can be after `start`.
    pub fn of(ops: OpsBuilder, pool: Builder) -> Self {
        let replica = Self::unchecked(ops, pool);
        eventually("the store to be reached", || replica.store_is_up());
        replica
    }

    pub fn unchecked(ops: OpsBuilder, pool: Builder) -> Self {
        let pool = pool.build().unwrap();
        Self { ops: ops.pool(&pool).start().unwrap(), pool }
    }

    pub fn store_is_up(&self) -> bool {
        self.get("/api/instance")["fleet"]["up"] == true
    }

    pub fn max(&self) -> usize {
        self.pool.settings().max_threads
    }

    pub fn get(&self, route: &str) -> Value {
        get(&self.ops, route)
    }

    pub fn warnings(&self) -> String {
        self.get("/api/instance")["warnings"].to_string()
    }

    /// Its entry in the fleet's view, or `null`.
    pub fn sees(&self, name: &str) -> Value {
        let view = self.get("/api/fleet");
        view["instances"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
    }

    pub fn ask(&self, method: &str, route: &str, body: &str) -> (u16, Value) {
        let (status, answer) = send(method, &url(&self.ops, route), &[BEARER], body);
        (status, serde_json::from_str(&answer).unwrap())
    }

    pub fn try_change(&self, body: Value) -> (u16, Value) {
        self.ask("PATCH", "/api/fleet/pools/orders", &body.to_string())
    }

    #[track_caller]
    pub fn change(&self, body: Value) -> Value {
        succeeded(self.try_change(body))
    }

    /// For its process alone.
    #[track_caller]
    pub fn change_here(&self, body: Value) -> Value {
        succeeded(self.ask("PATCH", "/api/pools/orders", &body.to_string()))["change"].take()
    }

    pub fn preview(&self, change: &Value) -> Value {
        self.get(&format!("/api/changes/{}/revert", change["id"]))
    }

    pub fn confirm_revert(&self, change: &Value, preview: &Value) -> (u16, Value) {
        let body = json!({ "confirm": preview["confirm"] }).to_string();
        self.ask("POST", &format!("/api/changes/{}/revert", change["id"]), &body)
    }

    pub fn try_revert(&self, change: &Value) -> (u16, Value) {
        self.ask("POST", &format!("/api/fleet/changes/{}/revert", change["id"]), "")
    }

    #[track_caller]
    pub fn revert(&self, change: &Value) -> Value {
        succeeded(self.try_revert(change))
    }

    /// The change's entry in the log now.
    pub fn logged(&self, change: &Value) -> Value {
        let log = self.get("/api/fleet/changes");
        log.as_array().unwrap().iter().find(|it| it["id"] == change["id"]).cloned().unwrap_or_default()
    }
}

#[track_caller]
fn succeeded((status, answer): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{answer}");
    answer
}

#[track_caller]
pub fn assert_refused((status, answer): (u16, Value), expected: u16, words: &str) {
    assert!(status == expected && answer["error"].as_str().unwrap().contains(words), "{status}: {answer}");
}

#[track_caller]
pub fn await_max<const N: usize>(replicas: [&Replica; N], expected: [usize; N]) {
    eventually(&format!("max_threads to be {expected:?}"), || replicas.map(Replica::max) == expected);
}
