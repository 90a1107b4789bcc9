//! What the layers say, taken together. This is a pure function of them, so it cannot depend on past edits.

use std::collections::{BTreeMap, BTreeSet};

use threadworks::Settings;
use threadworks::operators::Limits;

use super::overrides::{Override, latest, unhidden};
use super::patch::{DEFAULTS, Patch};
use super::problem::Problem;
use super::table::Key;
use crate::api::Layer;
#[cfg(feature = "fleet")]
use crate::api::Values;

/// The layers below the fleet's, lowest first.
#[derive(Clone, Debug)]
pub struct Layers([(Layer, Patch); 4]);

/// The settings that a fresh start would give a pool, and where each is from.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub settings: Settings,
    layers: BTreeMap<Key, Layer>,
    /// For each key, the change of the fleet that sets it or gives it back.
    pub taken: BTreeMap<Key, u64>,
    /// The fleet's changes that are in force and that the pool cannot take.
    pub refused: BTreeMap<u64, Problem>,
}

impl Resolved {
    pub fn layer(&self, key: Key) -> Layer {
        self.layers[&key]
    }
}

impl Layers {
    /// As with the pool's builder, a `core_threads` that is given by itself means queue-first growth.
    pub fn new(code: Patch, config: Patch, environment: Patch) -> Self {
        let mut defaults = DEFAULTS.clone();
        defaults.timing = true;
        defaults.growth = environment.implied_growth().or(config.implied_growth()).unwrap_or(defaults.growth);
        let defaults = Patch::of(&defaults, Key::all());
        Self([
            (Layer::Default, defaults),
            (Layer::Code, code),
            (Layer::Config, config),
            (Layer::Environment, environment),
        ])
    }

    /// For another replica: by each layer's name, those of its values that no higher one replaces.
    #[cfg(feature = "fleet")]
    pub fn write(&self) -> BTreeMap<String, Values> {
        let (_, layers) = self.stack(&Patch::default());
        let part =
            |(layer, patch): &(Layer, Patch)| (layer.to_string(), patch.only(|key| layers[&key] == *layer).to_json());
        self.0.iter().map(part).collect()
    }

    /// Leaves out what only a later release can read.
    #[cfg(all(feature = "server", feature = "fleet"))]
    pub fn read(written: &BTreeMap<String, Values>) -> Self {
        let mut layers = Self::new(Patch::default(), Patch::default(), Patch::default());
        for (layer, patch) in &mut layers.0 {
            for (name, value) in written.get(&layer.to_string()).into_iter().flatten() {
                _ = Key::find(name).map(|key| patch.set(key, value));
            }
        }
        layers
    }

    fn stack(&self, fleet: &Patch) -> (Settings, BTreeMap<Key, Layer>) {
        let (mut settings, mut layers) = (DEFAULTS.clone(), BTreeMap::new());
        for (layer, patch) in self.0.iter().map(|(layer, patch)| (*layer, patch)).chain([(Layer::Fleet, fleet)]) {
            patch.apply_to(&mut settings);
            layers.extend(patch.keys().map(|key| (key, layer)));
        }
        // A thread count that no layer gives yields to the one that is given.
        if layers[&Key::CORE_THREADS] == Layer::Default {
            settings.core_threads = settings.core_threads.min(settings.max_threads);
        } else if layers[&Key::MAX_THREADS] == Layer::Default {
            settings.max_threads = settings.max_threads.max(settings.core_threads);
        }
        (settings, layers)
    }

    /// What they say without the fleet. A program must be able to start while its store is away.
    pub fn alone(&self, limits: &Limits) -> Result<Resolved, Problem> {
        self.under(&BTreeMap::new(), limits, Layer::Config)
    }

    /// The error gives the layer of each setting that it concerns, unless that is the one which its reader has edited.
    fn under(&self, fleet: &BTreeMap<Key, &Override>, limits: &Limits, edited: Layer) -> Result<Resolved, Problem> {
        let (settings, layers) = self.stack(&Patch::of_overrides(fleet)?);
        limits.check(&settings).map_err(|error| {
            Problem::from(error).with_notes(|key| match layers[&key] {
                layer if layer == edited => None,
                Layer::Code => Some(format!("{key} is from the program's code")),
                layer => Some(format!("{key} is from the {layer}")),
            })
        })?;
        let taken = fleet.iter().map(|(&key, it)| (key, it.change)).collect();
        Ok(Resolved { settings, layers, taken, refused: BTreeMap::new() })
    }

    /// Puts the fleet's overrides on top. Of changes that do not fit, the newest is left out, as a whole.
    pub fn resolve(&self, fleet: &[Override], limits: &Limits) -> Result<Resolved, Problem> {
        let without = |left_out: &[(u64, Problem)]| {
            latest(fleet.iter().filter(|it| left_out.iter().all(|(change, _)| *change != it.change)))
        };
        let mut left_out = Vec::new();
        let mut resolved = loop {
            let rest = without(&left_out);
            let problem = match self.under(&rest, limits, Layer::Fleet) {
                Ok(resolved) => break resolved,
                Err(problem) => problem,
            };
            let newest = problem.keys.iter().filter_map(|key| rest.get(key)).max_by_key(|it| it.at);
            left_out.push((newest.ok_or_else(|| problem.clone())?.change, problem));
        };
        // A change may have stood in the way only of an older one that did not fit either.
        for place in (0..left_out.len()).rev() {
            let others = [&left_out[..place], &left_out[place + 1..]].concat();
            if let Ok(more) = self.under(&without(&others), limits, Layer::Fleet) {
                (resolved, left_out) = (more, others);
            }
        }
        let in_force: BTreeSet<_> = unhidden(fleet).map(|it| it.change).collect();
        resolved.refused = left_out.into_iter().filter(|(change, _)| in_force.contains(change)).collect();
        Ok(resolved)
    }
}
