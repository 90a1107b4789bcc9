//! Random changes of every scope, expiries, config edits, restarts and reverts, on a fleet and on a lone process.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::fixture::*;
use crate::place::{Place, unpacked};
use crate::replica::*;

const NAMES: [&str; 3] = ["a", "b", "small"];
const KEYS: [&str; 3] = ["core_threads", "max_threads", "queue_capacity"];

struct Game {
    rng: Rng,
    place: Option<Place>,
    replicas: Vec<Replica>,
    configs: Vec<String>,
    /// Counts the calls of `settle`.
    marker: u64,
    reverts_checked: usize,
    stale_expectations: usize,
}

impl Game {
    fn new(seed: u64, place: Option<Place>) -> Self {
        let count = if place.is_some() { NAMES.len() } else { 1 };
        let (rng, configs) = (Rng::with_seed(seed), vec!["[pools]".to_owned(); count]);
        let mut game =
            Self { rng, place, replicas: Vec::new(), configs, marker: 0, reverts_checked: 0, stale_expectations: 0 };
        game.replicas = (0..count).map(|n| game.start(n)).collect();
        game
    }

    fn start(&self, n: usize) -> Replica {
        let pool = orders().thread_ceiling(if NAMES[n] == "small" { 8 } else { 64 });
        let replica = match &self.place {
            Some(place) => Replica::of(member(&place.address(), NAMES[n]), pool),
            None => Replica::unchecked(served().instance(NAMES[n]), pool),
        };
        replica.ops.apply_config(&self.configs[n]).unwrap();
        replica
    }

    fn any(&mut self) -> usize {
        self.rng.usize(..self.replicas.len())
    }

    /// For each replica, its values of `KEYS`.
    fn values(&self) -> Vec<[usize; 3]> {
        let settings = self.replicas.iter().map(|replica| replica.pool.settings());
        settings.map(|it| [it.core_threads, it.max_threads, it.queue_capacity]).collect()
    }

    /// Returns once each replica has acted on every change, and the store has a snapshot of it from after that.
    fn settle(&mut self) {
        let Some(place) = &self.place else { return };
        let layer = place.get("layer", "layer").map(|layer| serde_json::from_slice::<Value>(&layer).unwrap());
        let last_change = layer.map_or(json!(0), |layer| layer["last_change"].clone());
        self.marker += 1;
        let marker = Duration::from_millis(self.marker);
        for (name, replica) in NAMES.iter().zip(&self.replicas) {
            replica.pool.reconfigure(|settings| settings.keep_alive = marker).unwrap();
            let keep_alive = replica.get("/api/pools/orders")["settings"]["keep_alive"].take();
            eventually("a snapshot", || {
                // A request for this process has its replica make a round at once, even if it is refused.
                assert_eq!(patch(&replica.ops, "orders", r#"{"max_threads": 0}"#).0, 422);
                let snapshot = unpacked(&place.get("instances", name).unwrap());
                snapshot["last_change"] == last_change
                    && snapshot["pools"]["orders"]["basis"]["setup"]["settings"]["keep_alive"] == keep_alive
            });
        }
    }

    fn value_for(&mut self, key: usize) -> usize {
        self.rng.usize([0..7, 2..13, 20..90][key].clone())
    }

    /// Sends a change with a random scope. Returns its entry, or `null` if it is refused.
    fn change(&mut self, expires_in: Option<&str>) -> Value {
        let mut body = Map::new();
        for _ in 0..self.rng.usize(1..3) {
            let key = self.rng.usize(..KEYS.len());
            body.insert(KEYS[key].to_owned(), json!((self.rng.u8(..6) > 0).then(|| self.value_for(key))));
        }
        body.insert("expires_in".to_owned(), json!(expires_in));
        let route = if self.rng.u8(..3) == 0 { "/api/pools/orders" } else { "/api/fleet/pools/orders" };
        if route.contains("fleet") && self.rng.bool() {
            body.insert("instances".to_owned(), json!([NAMES[self.any()], NAMES[self.any()]]));
        }
        let asked = self.any();
        match self.replicas[asked].ask("PATCH", route, &json!(body).to_string()) {
            (200, answer) => answer.get("change").unwrap_or(&answer).clone(),
            (422, _) => Value::Null,
            other => panic!("{other:?}"),
        }
    }

    fn edit_config(&mut self, n: usize, key: usize) {
        let text = format!("pools.orders.{} = {}", KEYS[key], self.value_for(key));
        if self.replicas[n].ops.apply_config(&text).is_ok() {
            self.configs[n] = text;
        } else {
            // Or it would be tried again at some moment of its own.
            self.replicas[n].ops.apply_config(&self.configs[n]).unwrap();
        }
    }

    fn change_in_code(&mut self, n: usize, key: usize) {
        let value = self.value_for(key);
        _ = self.replicas[n]
            .pool
            .reconfigure(|it| *[&mut it.core_threads, &mut it.max_threads, &mut it.queue_capacity][key] = value);
    }

    fn restart(&mut self) {
        let n = self.any();
        self.settle();
        let of_layers = |replica: &Replica| {
            let provenance = replica.get("/api/pools/orders")["provenance"].take();
            KEYS.map(|key| provenance[key]["value"].as_u64().unwrap() as usize)
        };
        let expected = of_layers(&self.replicas.remove(n));
        self.replicas.insert(n, self.start(n));
        if self.place.is_some() {
            assert_eq!(self.values()[n], expected, "a restart loses only the changes by hand");
        }
    }

    fn let_a_change_expire(&mut self) {
        let brief = self.change(Some("1s"));
        for _ in 0..self.rng.usize(..3) {
            self.change(None);
        }
        eventually("it to expire everywhere", || {
            self.replicas.iter().all(|replica| {
                let state = replica.logged(&brief)["state"].take();
                let is_rested_on = |name| {
                    let snapshot = self.place.as_ref().map(|place| unpacked(&place.get("instances", name).unwrap()));
                    snapshot.unwrap_or_default()["pools"]["orders"]["basis"]["receipts"]
                        .get(brief["id"].to_string())
                        .is_some()
                };
                let is_applied = replica.logged(&brief)["applied"][0].is_string();
                brief.is_null() || (state == "expired" && !is_applied && !NAMES.into_iter().any(is_rested_on))
            })
        });
    }

    fn revert(&mut self) {
        self.settle();
        let asked = self.any();
        let mut log = self.replicas[asked].get("/api/changes").as_array().unwrap().clone();
        log.retain(|entry| entry["revertible"] == true && entry["changes"].get("keep_alive").is_none());
        let Some(change) = self.rng.choice(log.iter().rev().take(8)) else { return };
        let mut expected = self.values();
        let (status, preview) = self.replicas[asked].ask("GET", &format!("/api/changes/{}/revert", change["id"]), "");
        for outcome in preview["outcomes"].as_array().into_iter().flatten() {
            for name in outcome["instances"].as_array().unwrap() {
                let values = &mut expected[NAMES.iter().position(|it| name == it).unwrap()];
                for (key, value) in KEYS.iter().zip(values) {
                    let Some(effect) = outcome["changes"].get(key) else { continue };
                    assert_eq!(effect["from"], *value, "{key} of {name} in {preview}");
                    *value = effect["to"].as_u64().unwrap() as usize;
                }
            }
        }
        let (made, answer) = self.replicas[asked].confirm_revert(change, &preview);
        assert!(made == status && [200, 422].contains(&status), "{preview} {answer}");
        self.settle();
        assert_eq!(self.values(), expected, "{change} {preview}");
        self.reverts_checked += usize::from(status == 200);
    }

    /// Someone looks, something else sets the key on a replica, and at once the first changes it for all.
    fn expect_what_may_be_stale(&mut self) {
        self.settle();
        let (seen, key, n) = (self.values(), self.rng.usize(1..3), self.any());
        match self.rng.u8(..4) {
            0 => self.edit_config(n, key),
            1 => self.change_in_code(n, key),
            2 => _ = patch(&self.replicas[n].ops, "orders", &json!({ KEYS[key]: self.rng.usize(7..9) }).to_string()),
            _ => {
                self.change(None);
                self.settle();
            }
        }
        let (before, value, asked) = (self.values(), self.value_for(key), self.any());
        let expect_on: BTreeMap<_, _> =
            NAMES.iter().zip(&seen).map(|(name, it)| (name, json!({ KEYS[key]: it[key] }))).collect();
        let (status, answer) = self.replicas[asked].try_change(json!({ KEYS[key]: value, "expect_on": expect_on }));
        self.settle();
        let stale: Vec<_> = (0..seen.len()).filter(|&n| seen[n][key] != before[n][key]).collect();
        for &n in &stale {
            assert_eq!(self.values()[n][key], before[n][key], "{} was overwritten: {answer}", NAMES[n]);
        }
        assert!(status != 409 || !stale.is_empty(), "a conflict that is none: {answer}");
        self.stale_expectations += usize::from(!stale.is_empty());
    }

    fn assert_that_an_id_means_one_change(&self) {
        let mut meanings = BTreeMap::new();
        for entry in self.replicas.iter().flat_map(|replica| replica.get("/api/changes").as_array().unwrap().clone()) {
            let meaning = json!([entry["at"], entry["changes"], entry["instances"]]);
            assert_eq!(*meanings.entry(entry["id"].to_string()).or_insert(meaning.clone()), meaning);
        }
    }

    fn play(mut self, steps: usize) {
        for step in 0..steps {
            let (n, key) = (self.any(), self.rng.usize(..KEYS.len()));
            println!("step {step}: {:?}", self.values());
            match self.rng.u8(..40) {
                0 => self.let_a_change_expire(),
                1..3 => self.restart(),
                3..6 => self.edit_config(n, key),
                6..8 => self.change_in_code(n, key),
                8..11 => _ = self.change(Some("1h")),
                11..20 => _ = self.change(None),
                20..27 => self.expect_what_may_be_stale(),
                _ => self.revert(),
            }
        }
        self.assert_that_an_id_means_one_change();
        assert!(self.reverts_checked >= steps / 10 && self.stale_expectations > 0, "the game was too tame");
    }
}

/// `SEEDS=100` in the environment plays more games.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(2, |count| count.parse().unwrap())
}

#[test]
fn in_a_fleet_a_revert_does_what_it_says_and_a_stale_expectation_overwrites_nothing() {
    for seed in seeds() {
        println!("seed {seed}");
        Game::new(seed, Some(Place::sqlite())).play(100);
    }
}

#[test]
fn in_a_lone_process_a_revert_does_what_it_says_and_a_stale_expectation_overwrites_nothing() {
    for seed in seeds() {
        println!("seed {seed}");
        Game::new(seed, None).play(150);
    }
}
