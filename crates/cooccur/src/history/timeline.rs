//! When each pair happened, for scores that fade or are limited to a window.

use hashbrown::HashMap;

use super::predecessor::Predecessor;
use super::sign::Sign;
use crate::model::episode::NameId;
use crate::model::time::Micros;

/// The window or half-life is divided into this many buckets. The pairs in a bucket count as of their mean time.
const BUCKETS_PER_SPAN: Micros = 64;
/// After this many half-lives an event weighs a millionth, and is dropped.
const HALF_LIVES_KEPT: Micros = 20;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Decay {
    pub(crate) window: Option<Micros>,
    pub(crate) half_life: Option<Micros>,
}

impl Decay {
    pub(crate) fn is_set(self) -> bool {
        self.window.is_some() || self.half_life.is_some()
    }
}

pub(crate) struct Timeline {
    half_life: Option<Micros>,
    /// The greatest age that still counts.
    reach: Micros,
    width: Micros,
    /// The number of the oldest bucket that can count at the time last seen.
    oldest_kept: i64,
    /// The number of the newest bucket that has lost a pair for being too old.
    newest_dropped: Option<i64>,
    /// Oldest first.
    buckets: HashMap<(Predecessor, NameId), Vec<Bucket>>,
}

struct Bucket {
    number: i64,
    count: u64,
    time_sum: i128,
}

impl Timeline {
    /// Returns `None` if there is neither a window nor a half-life.
    pub(crate) fn new(Decay { window, half_life }: Decay) -> Option<Self> {
        let shortest = window.into_iter().chain(half_life).min()?;
        let reach = window
            .into_iter()
            .chain(half_life.map(|span| span.saturating_mul(HALF_LIVES_KEPT)))
            .min()?;
        let width = (shortest / BUCKETS_PER_SPAN).max(1);
        Some(Self {
            half_life,
            reach,
            width,
            oldest_kept: i64::MIN,
            newest_dropped: None,
            buckets: HashMap::new(),
        })
    }

    /// Lets go of what can no longer count, so that memory does not grow with the log.
    pub(crate) fn advance(&mut self, now: Micros) {
        self.oldest_kept = self.oldest_counted(now);
    }

    /// Whether the timeline has every pair that counts at this time. It may lack some after the clock was set back.
    pub(crate) fn covers(&self, now: Micros) -> bool {
        self.newest_dropped < Some(self.oldest_counted(now))
    }

    fn oldest_counted(&self, now: Micros) -> i64 {
        now.saturating_sub(self.reach).div_euclid(self.width)
    }

    pub(super) fn count(&mut self, pair: (Predecessor, NameId), times: u32, at: Micros, sign: Sign) {
        let number = at.div_euclid(self.width);
        if number < self.oldest_kept {
            self.newest_dropped = self.newest_dropped.max(Some(number));
            return;
        }
        let buckets = self.buckets.entry(pair).or_default();
        let too_old = buckets.partition_point(|bucket| bucket.number < self.oldest_kept);
        let dropped = buckets.drain(..too_old).next_back().map(|bucket| bucket.number);
        self.newest_dropped = self.newest_dropped.max(dropped);
        let index = buckets
            .binary_search_by_key(&number, |bucket| bucket.number)
            .unwrap_or_else(|index| {
                buckets.insert(
                    index,
                    Bucket {
                        number,
                        count: 0,
                        time_sum: 0,
                    },
                );
                index
            });
        let bucket = &mut buckets[index];
        sign.apply(&mut bucket.count, times.into());
        let time_sum = i128::from(at) * i128::from(times);
        bucket.time_sum += if sign == Sign::Add { time_sum } else { -time_sum };
        if bucket.count == 0 {
            buckets.remove(index);
        }
    }

    pub(super) fn weight(&self, pair: (Predecessor, NameId), now: Micros) -> f64 {
        let mut weight = 0.0;
        for bucket in self.buckets.get(&pair).into_iter().flatten().rev() {
            let count = bucket.count as f64;
            // A time in the future counts as now.
            let age =
                ((i128::from(now) * i128::from(bucket.count) - bucket.time_sum) as f64 / count).max(0.0);
            if age > self.reach as f64 {
                break;
            }
            weight += count
                * self
                    .half_life
                    .map_or(1.0, |half_life| (-age / half_life as f64).exp2());
        }
        weight
    }

    /// The constant that is added to a score's denominator. Without it, uniform decay would cancel out of the
    /// ratio, and old evidence would never fade.
    pub(super) fn prior(&self) -> f64 {
        if self.half_life.is_some() { 1.0 } else { 0.0 }
    }
}
