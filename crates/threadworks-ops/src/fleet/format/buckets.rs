//! A histogram as it is stored, so that those of several replicas can be merged.
//!
//! A large fleet has millions of buckets, which as JSON numbers take most of a second to read. So the counts are one
//! string. Each count is written in base 32, highest digit first. Its last digit is a character from `0` up, and any
//! earlier digit a character from `]` up.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use threadworks::Histogram;

const DIGIT_BITS: u32 = 5;
const BASE: u64 = 1 << DIGIT_BITS;
const LAST_DIGIT: u8 = b'0';
const EARLIER_DIGIT: u8 = b']';

/// It is checked when it is merged.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Buckets {
    lowest: usize,
    counts: String,
    sum: Duration,
    max: Duration,
}

impl Buckets {
    pub fn of(histogram: &Histogram) -> Self {
        let (lowest, numbers) = histogram.buckets();
        let mut counts = String::with_capacity(numbers.len());
        for &count in numbers {
            for place in (0..=count.checked_ilog2().unwrap_or(0) / DIGIT_BITS).rev() {
                let digit = ((count >> (place * DIGIT_BITS)) % BASE) as u8;
                counts.push(char::from(digit + if place == 0 { LAST_DIGIT } else { EARLIER_DIGIT }));
            }
        }
        Self { lowest, counts, sum: histogram.sum(), max: histogram.max() }
    }
}

#[cfg(feature = "server")]
impl Buckets {
    /// Those that are no histogram are left out.
    pub fn merge<'a>(all: impl IntoIterator<Item = &'a Self>) -> Histogram {
        let mut merged = Histogram::default();
        for histogram in all.into_iter().filter_map(Self::histogram) {
            merged.merge(&histogram);
        }
        merged
    }

    fn histogram(&self) -> Option<Histogram> {
        let (mut counts, mut count) = (Vec::with_capacity(self.counts.len()), 0_u64);
        for character in self.counts.bytes() {
            let digit = |zero: u8| Some(u64::from(character.wrapping_sub(zero))).filter(|&digit| digit < BASE);
            match digit(LAST_DIGIT) {
                Some(last) => counts.push(std::mem::take(&mut count) + last),
                None => count = (count + digit(EARLIER_DIGIT)?).checked_mul(BASE)?,
            }
        }
        Histogram::from_buckets(self.lowest, counts, self.sum, self.max)
    }
}

#[cfg(all(test, feature = "server"))]
mod tests {
    use super::*;

    #[test]
    fn counts_of_every_size_round_trip() {
        let counts = (0..50).flat_map(|bits| [(1 << bits) - 1, 1 << bits]).collect();
        let histogram = Histogram::from_buckets(3, counts, Duration::from_secs(9), Duration::from_secs(2)).unwrap();
        assert_eq!(Buckets::of(&histogram).histogram(), Some(histogram));
    }

    #[test]
    fn what_is_no_histogram_is_left_out_of_a_merge() {
        let stored = |lowest, counts: &str| Buckets { lowest, counts: counts.to_owned(), ..Buckets::default() };
        let all = [stored(0, "1^0"), stored(0, "1 1"), stored(0, "é"), stored(0, &"|".repeat(99)), stored(9999, "1")];
        assert_eq!(Buckets::merge(&all).count(), 1 + 32);
    }
}
