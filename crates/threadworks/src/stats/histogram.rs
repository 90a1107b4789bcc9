//! A histogram of durations with a bounded relative error.

use std::fmt;
use std::time::Duration;

use crate::sync::nanos_of;

/// Each doubling is cut into 16 buckets, so a bucket's middle is within 3.2% of all its values.
const STEP_BITS: u32 = 4;
const STEPS: u64 = 1 << STEP_BITS;

/// Counts of durations. The count, sum, mean and maximum are exact; quantiles are within 3.2%.
///
/// ```
/// # use std::time::Duration;
/// let mut times = threadworks::Histogram::default();
/// (1..=100).for_each(|ms| times.record(Duration::from_millis(ms)));
/// assert!((92..=98).contains(&times.quantile(0.95).as_millis()));
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Histogram {
    /// From the lowest bucket in use to the highest: 8 KiB at the very most.
    buckets: Vec<u64>,
    lowest: usize,
    count: u64,
    sum: u128,
    max: u64,
}

fn bucket_of(nanos: u64) -> usize {
    let shift = (nanos | STEPS).ilog2() - STEP_BITS;
    (u64::from(shift) * STEPS + (nanos >> shift)) as usize
}

/// The lowest and the highest value in a bucket.
fn bounds_of(bucket: usize) -> (u64, u64) {
    let shift = (bucket as u64 / STEPS).saturating_sub(1);
    let lowest = (bucket as u64 - shift * STEPS) << shift;
    (lowest, lowest + ((1 << shift) - 1))
}

fn middle_of(bucket: usize) -> u64 {
    let (lowest, highest) = bounds_of(bucket);
    lowest + (highest - lowest) / 2
}

impl Histogram {
    /// Adds one duration. Anything above 584 years counts as that.
    pub fn record(&mut self, time: Duration) {
        self.record_nanos(nanos_of(time));
    }

    pub(crate) fn record_nanos(&mut self, nanos: u64) {
        self.add(bucket_of(nanos), 1);
        self.sum += u128::from(nanos);
        self.max = self.max.max(nanos);
    }

    fn cover(&mut self, bucket: usize) {
        if self.buckets.is_empty() {
            self.lowest = bucket;
        }
        self.buckets.splice(..0, std::iter::repeat_n(0, self.lowest.saturating_sub(bucket)));
        self.lowest = self.lowest.min(bucket);
        self.buckets.resize(self.buckets.len().max(bucket - self.lowest + 1), 0);
    }

    /// Each bucket in the range in use, with its count.
    fn counts(&self) -> impl Iterator<Item = (usize, u64)> {
        (self.lowest..).zip(self.buckets.iter().copied())
    }

    fn add(&mut self, bucket: usize, count: u64) {
        if count > 0 {
            if bucket.wrapping_sub(self.lowest) >= self.buckets.len() {
                self.cover(bucket);
            }
            self.buckets[bucket - self.lowest] += count;
            self.count += count;
        }
    }

    /// Adds all of `other`'s durations.
    pub fn merge(&mut self, other: &Self) {
        if !other.buckets.is_empty() {
            self.cover(other.lowest);
            self.cover(other.lowest + other.buckets.len() - 1);
            for (own, count) in self.buckets[other.lowest - self.lowest..].iter_mut().zip(&other.buckets) {
                *own += count;
            }
            self.count += other.count;
        }
        self.sum += other.sum;
        self.max = self.max.max(other.max);
    }

    /// The number of the lowest bucket in use, and the counts from there up.
    ///
    /// With [`sum`](Self::sum) and [`max`](Self::max), this is all that another process needs for
    /// [`from_buckets`](Self::from_buckets). A bucket's number means the same in every release.
    pub fn buckets(&self) -> (usize, &[u64]) {
        (self.lowest, &self.buckets)
    }

    /// Rebuilds a histogram from its [`buckets`](Self::buckets), its sum and its maximum.
    ///
    /// Returns `None` if the counts go past the last bucket, or add up to more than 2^52. Any 4,000 histograms that it
    /// returns can therefore be merged.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use threadworks::Histogram;
    /// let mut times = Histogram::default();
    /// times.record(Duration::from_millis(5));
    /// let (lowest, counts) = times.buckets();
    /// assert_eq!(Histogram::from_buckets(lowest, counts.to_vec(), times.sum(), times.max()), Some(times));
    /// ```
    pub fn from_buckets(lowest: usize, mut counts: Vec<u64>, sum: Duration, max: Duration) -> Option<Self> {
        let count = counts.iter().try_fold(0_u64, |total, &count| total.checked_add(count))?;
        if count > 1 << 52 || lowest.checked_add(counts.len())? > bucket_of(u64::MAX) + 1 {
            return None;
        }
        counts.truncate(counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1));
        let unused = counts.iter().take_while(|&&count| count == 0).count();
        counts.drain(..unused);
        let lowest = if counts.is_empty() { 0 } else { lowest + unused };
        Some(Self { buckets: counts, lowest, count, sum: sum.as_nanos(), max: nanos_of(max) })
    }

    /// The durations recorded since this histogram was `earlier`. The result's maximum is within 6.3%, not exact.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut recent = Self { sum: self.sum.saturating_sub(earlier.sum), ..Self::default() };
        for (bucket, count) in self.counts() {
            let before = earlier.buckets.get(bucket.wrapping_sub(earlier.lowest)).unwrap_or(&0);
            recent.add(bucket, count.saturating_sub(*before));
        }
        recent.max = recent.counts().last().map_or(0, |(highest, _)| bounds_of(highest).1.min(self.max));
        recent
    }

    /// How many durations were recorded.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many were at most `limit`, give or take those within 3.2% of it.
    pub fn count_up_to(&self, limit: Duration) -> u64 {
        let limit = nanos_of(limit);
        if limit >= self.max {
            return self.count;
        }
        self.counts().take_while(|&(bucket, _)| middle_of(bucket) <= limit).map(|(_, count)| count).sum()
    }

    /// Their sum.
    pub fn sum(&self) -> Duration {
        const SECOND: u128 = 1_000_000_000;
        Duration::new(u64::try_from(self.sum / SECOND).unwrap_or(u64::MAX), (self.sum % SECOND) as u32)
    }

    /// Their mean; zero if there are none.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos(self.sum.checked_div(self.count.into()).unwrap_or(0) as u64)
    }

    /// The longest; zero if there are none.
    pub fn max(&self) -> Duration {
        Duration::from_nanos(self.max)
    }

    /// The duration that this share of them, from 0 to 1, did not exceed; zero if there are none.
    pub fn quantile(&self, share: f64) -> Duration {
        let rank = ((share * self.count as f64).ceil() as u64).max(1);
        if rank >= self.count {
            return self.max();
        }
        let mut seen = 0;
        let bucket = self.counts().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        Duration::from_nanos(bucket.map_or(self.max, |(bucket, _)| middle_of(bucket)).min(self.max))
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count)
            .field("p50", &self.quantile(0.5))
            .field("p99", &self.quantile(0.99))
            .field("max", &self.max())
            .finish()
    }
}
