use std::hint::black_box;
use std::time::Instant;

use toolcue::Transcript;

/// Returns how many tools it found.
pub(crate) type Ranker<'a> = &'a dyn Fn(&Transcript) -> usize;

const ROUNDS: usize = 5;
const BLOCK: usize = 50;

pub(crate) fn seconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = black_box(work());
    (start.elapsed().as_secs_f64(), result)
}

pub(crate) fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Each ranker's p50 and p99 in microseconds. They take turns on blocks of requests, shuffled for each
/// round. A request's time is its median over the rounds, so that noise is not taken for a slow request.
pub(crate) fn latencies<const N: usize>(requests: &[Transcript], rankers: [Ranker; N]) -> [[f64; 2]; N] {
    let mut times = [(); N].map(|()| vec![Vec::new(); requests.len()]);
    let (mut order, mut random) = (Vec::from_iter(0..requests.len()), fastrand::Rng::with_seed(0));
    for _ in 0..ROUNDS {
        random.shuffle(&mut order);
        for block in order.chunks(BLOCK) {
            for (ranker, times) in rankers.iter().zip(&mut times) {
                block
                    .iter()
                    .for_each(|&at| times[at].push(1e6 * seconds(|| ranker(&requests[at])).0));
            }
        }
    }
    times.map(|times| {
        [0.5, 0.99].map(|share| {
            quantile(
                times.iter().map(|rounds| quantile(rounds.clone(), 0.5)).collect(),
                share,
            )
        })
    })
}
