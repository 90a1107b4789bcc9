//! Taking in a pool that code has built.
//!
//! One that was registered before still carries the values of those layers. They must not be taken for its code's.

use std::collections::BTreeMap;
use std::sync::Arc;

use threadworks::PoolHandle;
use threadworks::operators::{self, Maker};

use crate::entry::{Entry, Origin, read_causes};
use crate::identity::Identity;
use crate::settings::{Key, Layers, Patch, Tuning};

/// Its tuning has the pool as it is, until the layers are first set.
pub(super) fn entry_for(pool: &PoolHandle, identity: &Arc<Identity>) -> Entry {
    let (live, changes) = (pool.settings(), pool.changes_since(0));
    let first_from_outside = changes.iter().find(|it| !matches!(operators::maker(it), Maker::Code | Maker::Sizer));
    let code = first_from_outside.map_or(&live, |change| &change.before);
    let code = Patch::of(code, Key::all().filter(|&key| key != Key::TIMING || operators::was_told_timing(pool)));

    let layers = Layers::new(Patch::of(&live, Key::all()), Patch::default(), Patch::default());
    let tuning = Tuning::new(identity.process(), operators::limits(pool), layers);
    let mut tuning = tuning.expect("a pool's settings are within its limits");
    let mut causes = BTreeMap::new();
    read_causes(pool, &mut 0, &mut causes);
    causes.retain(|_, cause| matches!(cause.maker, Maker::Code | Maker::Sizer | Maker::Request));
    tuning.keep(&Patch::of(&live, causes.into_keys()));
    Entry::new(pool, Origin::Code(code), tuning, identity)
}
