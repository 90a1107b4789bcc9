//! Keeping the layer within its limits as changes are added to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layer::FleetLayer;
use super::value::encode;
use crate::changes::InForce;
use crate::fleet::store::LARGEST_VALUE;
use crate::settings::{Override, Scope, unhidden};
use crate::spelling::quoted;
use crate::time::Timestamp;

const MOST_CHANGES_OF_A_POOL: usize = 200;

impl FleetLayer {
    fn retain(&mut self, is_kept: impl Fn(&Override) -> bool) {
        let InForce { pools, changes } = Arc::make_mut(&mut self.in_force);
        pools.values_mut().for_each(|overrides| overrides.retain(&is_kept));
        pools.retain(|_, overrides| !overrides.is_empty());
        let ids: BTreeSet<_> = pools.values().flatten().map(|it| it.change).collect();
        changes.retain(|id, _| ids.contains(id));
    }

    /// Drops what has expired or been delivered, and the changes of `pool` that later ones have replaced, unless they
    /// are still `in_use` on a replica that cannot take those.
    pub fn prune(
        &mut self,
        pool: &str,
        in_use: &BTreeSet<u64>,
        is_delivered: impl Fn(&Override) -> bool,
        now: Timestamp,
    ) {
        let overrides = self.in_force.of(pool);
        let needed: BTreeSet<_> = unhidden(overrides).map(|it| it.change).chain(in_use.iter().copied()).collect();
        let needless: BTreeSet<_> = overrides.iter().map(|it| it.change).filter(|id| !needed.contains(id)).collect();
        self.retain(|it| !it.has_expired(now) && !needless.contains(&it.change) && !is_delivered(it));
    }

    /// If it is past a limit, it drops the overrides whose replicas are all gone. The error says that this was not
    /// enough.
    pub fn make_room(&mut self, is_known: impl Fn(&str) -> bool) -> Result<(), String> {
        if self.check_room().is_err() {
            self.retain(|it| !matches!(&it.scope, Scope::Instances(names) if !names.iter().any(|name| is_known(name))));
            self.shed_at = self.changed_at;
        }
        self.check_room()
    }

    fn check_room(&self) -> Result<(), String> {
        for (pool, overrides) in &self.in_force.pools {
            if overrides.chunk_by(|one, next| one.change == next.change).count() > MOST_CHANGES_OF_A_POOL {
                return Err(format!("pool {} has more than {MOST_CHANGES_OF_A_POOL} changes in force", quoted(pool)));
            }
        }
        if encode(self).len() > LARGEST_VALUE {
            return Err(format!("the fleet's changes in force are over {} MiB", LARGEST_VALUE >> 20));
        }
        Ok(())
    }
}
