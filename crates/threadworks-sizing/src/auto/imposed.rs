//! Bounds that another part of the program gives a pool's sizers, without having to know of them.

use std::ops::RangeInclusive;

use threadworks::{PoolHandle, operators};

/// The bounds that hold for a sizer now. One of its `own` gives way if it lies beyond the other, imposed one.
pub(super) fn bounds(pool: &PoolHandle, own: &RangeInclusive<usize>) -> RangeInclusive<usize> {
    let Some(imposed) = operators::imposed_bounds(pool) else { return own.clone() };
    let least = imposed.least.unwrap_or(*own.start());
    let most = imposed.most.unwrap_or(least.max(*own.end()));
    let most = most.min(pool.ceilings().max_threads).clamp(1, crate::MAX_THREADS);
    least.clamp(1, most)..=most
}

#[cfg(test)]
mod tests {
    use threadworks::ThreadPool;
    use threadworks::operators::ImposedBounds;

    use super::*;

    #[test]
    fn imposed_bounds_replace_those_of_their_own_pool_until_they_are_dropped() {
        let [pool, namesake] = [(); 2].map(|()| ThreadPool::builder().name("orders").build().unwrap());
        for (least, most, expected) in [
            (None, Some(8), 4..=8),
            (None, Some(2), 2..=2),
            (None, Some(usize::MAX), 4..=crate::MAX_THREADS),
            (Some(0), None, 1..=64),
            (Some(70), None, 70..=70),
            (Some(70), Some(80), 70..=80),
        ] {
            let _imposed = ImposedBounds::new(&pool, least, most);
            assert_eq!(bounds(&pool.handle(), &(4..=64)), expected);
            assert_eq!(bounds(&namesake, &(4..=64)), 4..=64);
        }
        assert_eq!(bounds(&pool, &(4..=64)), 4..=64);
    }
}
