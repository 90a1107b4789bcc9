//! What the layers say, taken together. This is a pure function of them, so it cannot depend on past edits.

use std::collections::BTreeMap;
use std::fmt;

use threadworks::Settings;

use super::limits::Limits;
use super::patch::{DEFAULTS, Patch};
use super::steps::{Step, Taken};
use super::table::Key;

/// Where a value comes from. A later layer overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// The lowest layer of a pool that the config built.
    Default,
    /// The lowest layer of a pool that code built.
    Code,
    Config,
    Environment,
    Fleet,
}

impl Layer {
    /// Those that give values, lowest first.
    pub const BELOW_FLEET: [Self; 3] = [Self::Code, Self::Config, Self::Environment];

    /// In the API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Code => "code",
            Self::Config => "config",
            Self::Environment => "environment",
            Self::Fleet => "fleet",
        }
    }
}

/// In a sentence.
impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code => f.write_str("the program's code"),
            _ => write!(f, "the {}", self.name()),
        }
    }
}

/// The settings that a fresh start would give a pool, and the layer that each is from.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub settings: Settings,
    /// What the fleet's layer adds.
    pub fleet: Taken,
    /// What each layer below the fleet's contributes. The defaults are left out.
    pub below_fleet: Vec<(Layer, Patch)>,
    lowest: Layer,
    overridden: BTreeMap<Key, Layer>,
}

impl Resolved {
    /// Puts `layers` over the code's settings, or else the defaults, and over those the `steps` that `limits` allow.
    ///
    /// A program must be able to start while the fleet's store is away, so it is an error if `layers` alone cannot do.
    pub fn within(
        limits: &Limits,
        code: Option<&Settings>,
        layers: &[(Layer, &Patch)],
        steps: &[Step],
    ) -> Result<Self, String> {
        let with = |fleet: &Patch| {
            let layers = [layers, &[(Layer::Fleet, fleet)]].concat();
            code.map_or_else(|| Self::over_defaults(&layers), |code| Self::over_code(code, &layers))
        };
        let below = with(&Patch::default());
        below.check(limits, Layer::Config)?;
        let part = |layer| (layer, Patch::of(&below.settings, Key::all().filter(|&key| below.layer(key) == layer)));
        let below_fleet = Layer::BELOW_FLEET.map(part).into();
        let fleet = Taken::choose(steps, |patch| with(patch).check(limits, Layer::Fleet));
        let resolved = with(&fleet.patch);
        Ok(Self { fleet, below_fleet, ..resolved })
    }

    /// The error gives the layer of each setting that it names, unless that is the layer which its reader has edited.
    fn check(&self, limits: &Limits, edited: Layer) -> Result<(), String> {
        limits.check(&self.settings).map_err(|problem| {
            let elsewhere = Key::mentioned_in(&problem).filter(|&key| self.layer(key) != edited);
            let notes: String = elsewhere.map(|key| format!("; {key} is from {}", self.layer(key))).collect();
            problem + &notes
        })
    }

    pub fn over_code(code: &Settings, layers: &[(Layer, &Patch)]) -> Self {
        let mut resolved = Self {
            settings: code.clone(),
            fleet: Taken::default(),
            below_fleet: Vec::new(),
            lowest: Layer::Code,
            overridden: BTreeMap::new(),
        };
        for &(layer, patch) in layers {
            patch.apply_to(&mut resolved.settings);
            resolved.overridden.extend(patch.keys().map(|key| (key, layer)));
        }
        resolved
    }

    /// As with the pool's builder, a thread count that no layer gives yields to the one that is given, and a
    /// `core_threads` that is given by itself means queue-first growth. The fleet re-tunes a pool, and does not build it.
    pub fn over_defaults(layers: &[(Layer, &Patch)]) -> Self {
        let given = Self::over_code(&DEFAULTS, layers).settings;
        let mut defaults = DEFAULTS.clone();
        defaults.core_threads = defaults.core_threads.min(given.max_threads);
        defaults.max_threads = defaults.max_threads.max(given.core_threads);
        let mut building = layers.iter().rev().filter(|(layer, _)| *layer != Layer::Fleet);
        defaults.growth = building.find_map(|(_, patch)| patch.implied_growth()).unwrap_or(defaults.growth);
        Self { lowest: Layer::Default, ..Self::over_code(&defaults, layers) }
    }

    pub fn layer(&self, key: Key) -> Layer {
        self.overridden.get(&key).copied().unwrap_or(self.lowest)
    }

    /// The keys that a layer above the lowest sets.
    pub fn overridden_keys(&self) -> impl Iterator<Item = Key> {
        self.overridden.keys().copied()
    }
}
