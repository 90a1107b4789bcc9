//! Random edits of every layer, checked against a fresh start on the same inputs.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};
use threadworks::{PoolHandle, Rejection, Settings, ThreadPool};
use threadworks_ops::{Error, Ops};

use crate::fixture::*;

const FROM_CODE: [&str; 2] = ["a", "b"];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const KEYS: [(&str, &[&str]); 14] = [
    ("core_threads", &["0", "1", "2", "3", "6"]),
    ("max_threads", &["2", "4", "6", "8", "12"]),
    ("queue_capacity", &["0", "7", "unbounded"]),
    ("keep_alive", &["1s", "60s", "never"]),
    ("growth", &["queue-first", "threads-first"]),
    ("rejection", &["abort", "block", "discard"]),
    ("group_threads", &["1", "3", "unbounded"]),
    ("group_queue_capacity", &["0", "5", "unbounded"]),
    ("weight_capacity", &["1", "4096", "unbounded"]),
    ("group_weight_capacity", &["7", "unbounded"]),
    ("shedding", &["adaptive", "off"]),
    ("rate_limit", &["50/s", "100/5m", "unbounded"]),
    ("core_timeout", &["true", "false"]),
    ("timing", &["true", "false"]),
];

/// Values by pool and key.
type Layer = BTreeMap<(&'static str, &'static str), &'static str>;
/// Settings as the API spells them, by pool.
type Seen = BTreeMap<String, Map<String, Value>>;

#[derive(Clone, Debug, Default)]
struct Inputs {
    code: BTreeMap<&'static str, Settings>,
    config: Layer,
    environment: Layer,
}

impl Inputs {
    fn config_text(&self) -> String {
        let lines = self.config.iter().map(|((pool, key), value)| format!("{pool}.{key} = '{value}'\n"));
        format!("[pools]\n{}", lines.collect::<String>())
    }

    fn build(&self, name: &str) -> ThreadPool {
        ThreadPool::builder().name(name).settings(self.code[name].clone()).thread_ceiling(10).build().unwrap()
    }

    /// Starts a program with new pools, this environment, and this config as its file.
    fn start_fresh(&self) -> Result<Seen, Error> {
        let pools = FROM_CODE.map(|name| self.build(name));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.config_text()).unwrap();
        Ok(seen(&self.builder(pools.iter().map(|pool| pool.handle())).config_file(file.path()).start()?))
    }

    fn builder(&self, pools: impl Iterator<Item = PoolHandle>) -> threadworks_ops::OpsBuilder {
        let variables = self.environment.iter().map(|((pool, key), value)| (format!("T_POOLS_{pool}_{key}"), value));
        pools.fold(served().environment_from("T", variables), |builder, pool| builder.pool(&pool))
    }
}

fn seen(ops: &Ops) -> Seen {
    let entry = |pool: &Value| (pool["name"].as_str().unwrap().into(), pool["settings"].as_object().unwrap().clone());
    get(ops, "/api/pools").as_array().unwrap().iter().map(entry).collect()
}

fn random_value(rng: &mut Rng) -> ((&'static str, &'static str), &'static str) {
    // The thread counts, which can contradict each other, come up most.
    let (key, values) = if rng.bool() { KEYS[rng.usize(..2)] } else { KEYS[rng.usize(..KEYS.len())] };
    ((NAMES[rng.usize(..NAMES.len())], key), values[rng.usize(..values.len())])
}

fn edit(layer: &mut Layer, rng: &mut Rng) {
    for _ in 0..rng.usize(1..4) {
        let (place, value) = random_value(rng);
        layer.insert(place, value);
    }
    layer.retain(|_, _| rng.u8(..5) > 0);
}

fn random_code(rng: &mut Rng) -> Settings {
    let mut settings = Settings::default();
    settings.max_threads = rng.usize(2..=8);
    settings.core_threads = rng.usize(..=settings.max_threads.min(4));
    settings.rejection = if rng.bool() { Rejection::Block } else { Rejection::CallerRuns };
    settings
}

struct Game {
    rng: Rng,
    inputs: Inputs,
    pools: BTreeMap<&'static str, ThreadPool>,
    ops: Ops,
    /// What the last fresh start gave each pool.
    fresh: Seen,
    /// The changes by hand that the layers have not overtaken.
    by_hand: Seen,
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let inputs = Inputs { code: FROM_CODE.map(|name| (name, random_code(&mut rng))).into(), ..Inputs::default() };
        let pools: BTreeMap<_, _> = FROM_CODE.map(|name| (name, inputs.build(name))).into();
        let ops = inputs.builder(pools.values().map(|pool| pool.handle())).start().unwrap();
        let fresh = inputs.start_fresh().unwrap();
        Self { rng, inputs, pools, ops, fresh, by_hand: Seen::new() }
    }

    /// Takes `inputs` as those in force. A change by hand ends when its key's value changes in the layers.
    fn adopt(&mut self, inputs: Inputs, fresh: Seen) {
        for (pool, settings) in &fresh {
            let (changes, earlier) = (self.by_hand.entry(pool.clone()).or_default(), self.fresh.get(pool));
            changes.retain(|key, _| earlier.is_some_and(|earlier| earlier[key] == settings[key]));
        }
        // A pool that the config built and then left out runs on as it was.
        self.fresh.extend(fresh);
        self.inputs = inputs;
    }

    fn edit_config(&mut self) {
        let mut next = self.inputs.clone();
        edit(&mut next.config, &mut self.rng);
        match (self.ops.apply_config(next.config_text()), next.start_fresh()) {
            (Ok(()), Ok(fresh)) => self.adopt(next, fresh),
            (Ok(()), Err(error)) => panic!("it took a config that a fresh start refuses: {error}"),
            (Err(error), fresh) => {
                assert!(fresh.is_err() || error.message().contains("changed by hand"), "{error}");
                self.ops.apply_config(self.inputs.config_text()).unwrap();
            }
        }
    }

    fn change_by_hand(&mut self) {
        let ((pool, key), value) = random_value(&mut self.rng);
        let (status, answer) = patch(&self.ops, pool, &json!({ key: value }).to_string());
        if status == 200 {
            let now = serde_json::from_str::<Value>(&answer).unwrap()["settings"][key].take();
            self.by_hand.entry(pool.to_owned()).or_default().insert(key.to_owned(), now);
        }
    }

    /// Puts a pool with other settings from code in the place of one that is shut down or unregistered.
    fn replace_pool(&mut self) {
        let (name, mut next) = (FROM_CODE[self.rng.usize(..2)], self.inputs.clone());
        next.code.insert(name, random_code(&mut self.rng));
        if self.rng.bool() {
            self.pools[name].shutdown();
        } else {
            assert!(self.ops.unregister(name));
        }
        let mut pool = next.build(name);
        let (registered, fresh) = (self.ops.register(&pool), next.start_fresh());
        assert_eq!(registered.is_ok(), fresh.is_ok(), "{registered:?} {fresh:?}");
        if let Ok(fresh) = fresh {
            self.adopt(next, fresh);
        } else {
            pool = self.inputs.build(name);
            self.ops.register(&pool).unwrap();
        }
        self.pools.insert(name, pool);
        self.by_hand.remove(name);
    }

    /// The environment is read once, so a new one takes a new `Ops`. The pools from code live on, with their past.
    fn edit_environment(&mut self) {
        let mut next = self.inputs.clone();
        edit(&mut next.environment, &mut self.rng);
        let without_config = Inputs { config: Layer::new(), ..next.clone() };
        let (Ok(fresh), Ok(_)) = (next.start_fresh(), without_config.start_fresh()) else { return };
        for name in FROM_CODE {
            if self.by_hand.get(name).is_some_and(|changes| !changes.is_empty()) {
                self.pools.insert(name, next.build(name));
            }
        }
        self.ops = next.builder(self.pools.values().map(|pool| pool.handle())).start().unwrap();
        self.ops.apply_config(next.config_text()).unwrap();
        (self.fresh, self.by_hand) = (Seen::new(), Seen::new());
        self.adopt(next, fresh);
    }

    fn expected(&self) -> Seen {
        let mut expected = self.fresh.clone();
        for (pool, settings) in &mut expected {
            settings.extend(self.by_hand.get(pool).cloned().unwrap_or_default());
        }
        expected
    }
}

#[test]
fn settings_always_equal_a_fresh_starts_but_for_changes_by_hand() {
    for seed in 0..20 {
        let mut game = Game::new(seed);
        for step in 0..50 {
            match game.rng.u8(..10) {
                0..5 => game.edit_config(),
                5..7 => game.change_by_hand(),
                7..9 => game.replace_pool(),
                _ => game.edit_environment(),
            }
            assert_eq!(seen(&game.ops), game.expected(), "seed {seed}, step {step}: {:#?}", game.inputs);
        }
    }
}
