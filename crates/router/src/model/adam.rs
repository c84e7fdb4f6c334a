//! The optimiser: Adam with decoupled weight decay toward a prior, and a linearly falling learning rate.
//!
//! It is seeded, so equal examples give equal weights.

use toolcue_bm25::internal::vectorized;

use super::loss::Example;
use super::mlp::Mlp;

const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.99;
/// Larger than is usual, so that a feature that is seldom set does not move as fast as a common one.
const EPSILON: f32 = 1e-3;
/// Added to every gradient, to keep idle weights' moments out of the slow subnormal range.
const MIN_GRADIENT: f32 = 1e-12;
/// A row whose logit is wrong by less than this is not worth a backward pass. Most rows are such.
const MIN_DERIVATIVE: f32 = 5e-4;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Schedule {
    pub(crate) updates: usize,
    pub(crate) batch: usize,
    pub(crate) learning_rate: f32,
    /// The share of the way back to the prior that each update goes, per unit of learning rate.
    pub(crate) weight_decay: f32,
}

/// Trains `model`, drawing each example from `next`.
pub(crate) fn train<'a, E: Example + 'a>(
    mut model: Mlp,
    prior: &Mlp,
    schedule: Schedule,
    mut next: impl FnMut() -> &'a E,
) -> Mlp {
    let zeros = Mlp::zeros(model.input.len());
    let (mut means, mut variances) = (zeros.clone(), zeros.clone());
    let (mut beta_1_power, mut beta_2_power) = (1.0, 1.0);
    for update in 0..schedule.updates {
        let mut gradient = zeros.clone();
        crate::fork::give_way();
        for _ in 0..schedule.batch {
            add_gradient(&model, next(), &mut gradient);
        }
        let learning_rate = schedule.learning_rate * (1.0 - update as f32 / schedule.updates as f32);
        beta_1_power *= BETA_1;
        beta_2_power *= BETA_2;
        let weights = model.rows_mut().zip(prior.rows());
        let moments = means.rows_mut().zip(variances.rows_mut()).zip(gradient.rows());
        for ((weights, prior), ((means, variances), gradient)) in weights.zip(moments) {
            for unit in 0..weights.len() {
                let gradient = gradient[unit] / schedule.batch as f32 + MIN_GRADIENT;
                means[unit] += (1.0 - BETA_1) * (gradient - means[unit]);
                variances[unit] += (1.0 - BETA_2) * (gradient * gradient - variances[unit]);
                let mean = means[unit] / (1.0 - beta_1_power);
                let variance = variances[unit] / (1.0 - beta_2_power);
                let step = mean / (variance.sqrt() + EPSILON);
                weights[unit] -=
                    learning_rate * (step + schedule.weight_decay * (weights[unit] - prior[unit]));
            }
        }
    }
    model
}

fn add_gradient(model: &Mlp, example: &impl Example, gradient: &mut Mlp) {
    vectorized(
        #[inline(always)]
        || {
            let rows = || example.features().rows();
            let (mut units, mut logits) =
                (Vec::with_capacity(rows().len()), Vec::with_capacity(rows().len()));
            for values in rows() {
                let row_units = model.activate(values);
                logits.push(model.read_out(&row_units));
                units.push(row_units);
            }
            for ((values, units), derivative) in rows().zip(&units).zip(example.derivatives(logits)) {
                if derivative.abs() >= MIN_DERIVATIVE {
                    model.add_gradient(values, units, derivative, gradient);
                }
            }
        },
    );
}

/// Fits `prior` to one history. The examples share the pull of a Gaussian prior, so the fewer they are, the
/// closer the weights stay.
pub(crate) fn fine_tune(prior: &Mlp, examples: &[impl Example]) -> Mlp {
    // Chosen on the training folds.
    const PASSES: usize = 5;
    const BATCH: usize = 16;
    const LEARNING_RATE: f32 = 0.012;
    const PRIOR_STRENGTH: f32 = 150.0;
    /// Keeps the decay moderate where there are very few examples.
    const PRIOR_OFFSET: usize = 10;

    let schedule = Schedule {
        updates: (PASSES * examples.len()).div_ceil(BATCH),
        batch: BATCH,
        learning_rate: LEARNING_RATE,
        weight_decay: PRIOR_STRENGTH / (examples.len() + PRIOR_OFFSET) as f32,
    };
    // Each pass sees every example once. Drawn with replacement, some would count double by chance.
    let mut random = fastrand::Rng::with_seed(0);
    let (mut order, mut drawn) = (Vec::from_iter(examples), 0);
    train(prior.clone(), prior, schedule, || {
        let at = drawn % order.len();
        if at == 0 {
            random.shuffle(&mut order);
        }
        drawn += 1;
        order[at]
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::loss::{Choice, Outcomes};
    use crate::model::matrix::FeatureMatrix;
    use crate::model::mlp::{sigmoid, softmax};

    const FEATURES: usize = 4;

    fn random_problem(seed: u64) -> (Mlp, FeatureMatrix) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut model = Mlp::zeros(FEATURES);
        model
            .rows_mut()
            .flatten()
            .for_each(|weight| *weight = random.f32() - 0.5);
        let values = (0..3 * FEATURES).map(|_| random.f32()).collect();
        (
            model,
            FeatureMatrix {
                tools: vec![0, 1, 2],
                width: FEATURES,
                values,
            },
        )
    }

    /// Compares every weight's gradient with a central difference of `loss`.
    fn assert_gradient(model: &Mlp, example: &impl Example, loss: impl Fn(Vec<f32>) -> f32) {
        const STEP: f32 = 2e-3;
        let mut gradient = Mlp::zeros(FEATURES);
        add_gradient(model, example, &mut gradient);
        let active = |model: &Mlp| -> Vec<_> {
            example
                .features()
                .rows()
                .map(|row| model.activate(row).map(|unit| unit != 0.0))
                .collect()
        };
        let mut large = 0;
        for (at, &found) in gradient.rows().flatten().enumerate() {
            let [up, down] = [STEP, -STEP].map(|by| {
                let mut moved = model.clone();
                *moved.rows_mut().flatten().nth(at).unwrap() += by;
                moved
            });
            // A ReLU has no derivative where it switches.
            if active(&up) == active(&down) {
                let [up, down] = [up, down].map(|moved| loss(moved.logits(example.features())));
                let wanted = (up - down) / (2.0 * STEP);
                assert!(
                    (found - wanted).abs() < 1e-3,
                    "weight {at}: {found} is not {wanted}"
                );
                large += usize::from(wanted.abs() > 0.01);
            }
        }
        assert!(large > 20, "only {large} gradients were large enough to tell");
    }

    #[test]
    fn the_gradient_of_the_listwise_loss_matches_finite_differences() {
        for seed in 0..5 {
            let (model, features) = random_problem(seed);
            assert_gradient(
                &model,
                &Choice {
                    features,
                    called: vec![0, 2],
                },
                |logits| {
                    let probabilities = softmax(logits);
                    -(probabilities[0].ln() + probabilities[2].ln()) / 2.0
                },
            );
        }
    }

    #[test]
    fn the_gradient_of_the_logistic_loss_matches_finite_differences() {
        for seed in 0..5 {
            let (model, features) = random_problem(seed);
            let example = Outcomes {
                features,
                happened: vec![true, false, false],
                weights: vec![1.0, 1.0, 1.5],
            };
            assert_gradient(&model, &example, |logits| {
                -sigmoid(logits[0]).ln() - sigmoid(-logits[1]).ln() - 1.5 * sigmoid(-logits[2]).ln()
            });
        }
    }

    #[test]
    fn more_examples_move_the_weights_further_from_the_prior() {
        let (prior, features) = random_problem(0);
        let example = Choice {
            features,
            called: vec![1],
        };
        let [none, few, many] = [0, 20, 1_000].map(|count| {
            softmax(fine_tune(&prior, &vec![example.clone(); count]).logits(&example.features))[1]
        });
        assert_eq!(none, softmax(prior.logits(&example.features))[1]);
        assert!(none < few && few < many && many > 0.9, "{none} {few} {many}");
    }
}
