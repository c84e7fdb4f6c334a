//! What would whole tasks have cost? Plays recorded sessions under each policy for showing tools.
//!
//! A scripted model makes the recorded calls. Where a step's tools are not all shown, it first spends a
//! model call on a search, which finds them. `bill` prices the model calls that result.

mod bill;
mod player;
mod report;
mod script;
mod search;

use hashbrown::HashMap;
use rayon::prelude::*;
use toolcue::internal::{per_step_limits, priced_tools, prices_of};
use toolcue::{
    Api, Cache, Catalog, CoOccurrenceTracker, Model, ModelRules, Provider, Router, Transcript, Weight,
};

use self::bill::Traffic;
use self::player::{Played, Player};
pub use self::report::{Policy, TaskCosts, WholeTasks};
use self::script::Script;
use self::search::ToolTable;
use crate::history::{next_fit, repeats_a_task};
use crate::{Dataset, EvalError, Evaluation};

/// Every policy, under both kinds of traffic, before one history.
struct Simulation {
    router: Router,
    tools: ToolTable,
    players: Vec<Player>,
    /// What is reported, each with the place of the player that plays it.
    rows: Vec<(Policy, Traffic, usize)>,
    prices: toolcue::Prices,
    has_played: bool,
}

/// One session under every player.
struct Task {
    is_repeat: bool,
    /// The first task before a history finds the cache empty, as few do in a busy service.
    is_first: bool,
    played: Vec<Played>,
    measured_steps: Vec<usize>,
}

impl Evaluation {
    pub(crate) fn tasks_of_dataset(
        &self,
        dataset: &Dataset,
        tracker: &CoOccurrenceTracker,
    ) -> Result<WholeTasks, EvalError> {
        let (mut simulation, mut tasks) = (Simulation::new(self, &dataset.catalog, tracker)?, Vec::new());
        if !dataset.train.is_empty() {
            for session in &dataset.test {
                tasks.extend(simulation.play(session, false)?);
                (self.progress)(session.calls().count() as u64);
            }
            return Ok(self.report_of(&simulation, &tasks));
        }
        // A new service learns as it goes. A second run of a task would be easy, so it starts another history.
        let (mut rounds, mut runs) = (Vec::<Vec<_>>::new(), HashMap::new());
        for session in &dataset.test {
            let round = runs
                .entry(session.turns.first().map(|turn| &turn.request))
                .and_modify(|runs| *runs += 1)
                .or_insert(0);
            rounds.resize_with(rounds.len().max(*round + 1), Vec::new);
            rounds[*round].push((session, false));
        }
        for round in rounds {
            simulation = self.play_and_learn(&dataset.catalog, round, &mut tasks)?;
        }
        Ok(self.report_of(&simulation, &tasks))
    }

    /// Plays each session before learning it, in the order in which they began.
    pub(crate) fn tasks_of_history(
        &self,
        catalog: &Catalog,
        sessions: &[Transcript],
    ) -> Result<WholeTasks, EvalError> {
        let (repeats, mut tasks) = (repeats_a_task(sessions), Vec::new());
        let in_order = crate::history::by_start(sessions)
            .into_iter()
            .map(|at| (&sessions[at], repeats[at]));
        let simulation = self.play_and_learn(catalog, in_order.collect(), &mut tasks)?;
        Ok(self.report_of(&simulation, &tasks))
    }

    /// Starts from no history. Each session comes with whether it repeats a task.
    fn play_and_learn(
        &self,
        catalog: &Catalog,
        sessions: Vec<(&Transcript, bool)>,
        tasks: &mut Vec<Task>,
    ) -> Result<Simulation, EvalError> {
        let tracker = self.replay_tracker()?;
        let mut simulation = Simulation::new(self, catalog, &tracker)?;
        let (mut steps, mut fit_at) = (0, next_fit(0));
        for (number, (session, is_repeat)) in (0..).zip(sessions) {
            if steps >= fit_at {
                simulation.router.refit();
                fit_at = next_fit(steps);
            }
            tasks.extend(simulation.play(session, is_repeat)?);
            let mut recorder = toolcue_cooccur::internal::numbered_session(&tracker, number);
            for turn in &session.turns {
                recorder.ask(&turn.request);
                for call in &turn.calls {
                    recorder.record(crate::history::untimed(call))?;
                }
                steps += turn.steps().count();
            }
            (self.progress)(session.calls().count() as u64);
        }
        Ok(simulation)
    }

    fn report_of(&self, simulation: &Simulation, tasks: &[Task]) -> WholeTasks {
        let costs_of = |traffic: Traffic, tasks: &[&Task]| -> Vec<TaskCosts> {
            let has_warm_task = tasks.iter().any(|task| !task.is_first);
            let billed = tasks
                .iter()
                .filter(|task| traffic == Traffic::Quiet || !task.is_first || !has_warm_task);
            let bill = |at: usize| {
                billed
                    .clone()
                    .map(|task| task.played[at].bills[traffic as usize])
                    .sum::<f64>()
            };
            let baseline = bill(0).max(f64::MIN_POSITIVE);
            let costs = |&(policy, _, at): &(Policy, Traffic, usize)| {
                TaskCosts::new(
                    policy,
                    bill(at) / baseline,
                    tasks.iter().map(|task| &task.played[at]),
                )
            };
            simulation
                .rows
                .iter()
                .filter(|row| row.1 == traffic)
                .map(costs)
                .collect()
        };
        let (all, new_tasks) = (
            Vec::from_iter(tasks),
            Vec::from_iter(tasks.iter().filter(|task| !task.is_repeat)),
        );
        let mut sizes = Vec::from_iter(tasks.iter().flat_map(|task| &task.measured_steps).copied());
        sizes.sort_unstable();
        let [mut policies, mut quiet, mut of_new] = [
            costs_of(Traffic::Busy, &all),
            costs_of(Traffic::Quiet, &all),
            costs_of(Traffic::Busy, &new_tasks),
        ];
        let [without_tools, ..] = [&mut policies, &mut quiet, &mut of_new].map(Vec::pop);
        WholeTasks {
            tasks: all.len(),
            repeats: all.len() - new_tasks.len(),
            catalog_tokens: simulation.tools.blocks.iter().map(|tool| tool.tokens).sum(),
            model: self.model.clone(),
            rules: self.limits.rules_of(&self.model),
            prices: simulation.prices,
            measured_step_tokens: sizes.get(sizes.len() / 2).copied(),
            bill_without_tools: without_tools.map_or(0.0, |costs| costs.bill),
            new_tasks: (new_tasks.len() < all.len()).then_some(of_new),
            policies,
            quiet,
        }
    }
}

impl Simulation {
    fn new(
        evaluation: &Evaluation,
        catalog: &Catalog,
        tracker: &CoOccurrenceTracker,
    ) -> Result<Self, EvalError> {
        let (router, limits) = (
            evaluation.router(Weight::Auto, catalog, tracker)?,
            &evaluation.limits,
        );
        let rules = limits.rules_of(&evaluation.model);
        let (api, provider) = usual_api(rules);
        let model = Model {
            name: evaluation.model.clone(),
            api,
            can_add_tools: true,
        };
        let allowed = priced_tools(&router, &per_step_limits(limits))?
            .into_iter()
            .map(|(name, _)| name);
        let (mut kinds, mut rows) = (Vec::new(), Vec::new());
        for traffic in [Traffic::Busy, Traffic::Quiet] {
            for policy in Policy::ALL {
                let is_detail =
                    traffic == Traffic::Quiet || matches!(policy, Policy::PerStep | Policy::WorkingSetList);
                if is_detail && evaluation.is_headline_only {
                    continue;
                }
                let kind = played_as(policy, traffic, rules);
                let place = kinds.iter().position(|&known| known == kind).unwrap_or_else(|| {
                    kinds.push(kind);
                    kinds.len() - 1
                });
                rows.push((policy, traffic, place));
            }
        }
        Ok(Self {
            tools: ToolTable::new(catalog.clone(), allowed.collect(), provider),
            rows,
            players: kinds
                .into_iter()
                .map(|kind| Player::new(kind, &router, limits, &model))
                .collect::<Result<_, _>>()?,
            prices: prices_of(limits),
            has_played: false,
            router,
        })
    }

    /// A session that calls none of the allowed tools is no task for a router, and is passed over.
    fn play(&mut self, session: &Transcript, is_repeat: bool) -> Result<Option<Task>, EvalError> {
        let script = Script::new(session, &self.tools, &self.prices);
        if script.steps.iter().all(|step| step.tools.is_empty()) {
            return Ok(None);
        }
        let played = self
            .players
            .par_iter_mut()
            .map(|player| player.play(&script, &self.tools));
        Ok(Some(Task {
            played: played.collect::<Result<_, _>>()?,
            is_first: !std::mem::replace(&mut self.has_played, true),
            measured_steps: script.measured_steps,
            is_repeat,
        }))
    }
}

/// The policy and the traffic under which the same requests are sent, so that they are played only once.
fn played_as(policy: Policy, traffic: Traffic, rules: ModelRules) -> (Policy, Traffic) {
    match policy {
        // A model that binds its thinking is only ever appended to.
        Policy::WorkingSetList if rules.binds_thinking => (Policy::WorkingSetInline, traffic),
        Policy::WorkingSetList | Policy::WorkingSetInline => (policy, traffic),
        // Only a working set is chosen by what the cache holds.
        _ => (policy, Traffic::Busy),
    }
}

/// Claude is reached through Messages. Any other model is taken to be reached through Chat Completions, which all speak.
fn usual_api(rules: ModelRules) -> (Api, Provider) {
    match rules.cache {
        Cache::Marks => (Api::Messages, Provider::Anthropic),
        _ => (Api::Chat, Provider::OpenAi),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_that_is_played_as_another_would_have_sent_the_same() {
        let starter =
            Dataset::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../../datasets/starter")).unwrap();
        let (evaluation, tracker) = (Evaluation::new(), CoOccurrenceTracker::new());
        tracker.learn(starter.train).unwrap();
        let simulation = Simulation::new(&evaluation, &starter.catalog, &tracker).unwrap();
        let model = Model {
            name: evaluation.model,
            api: Api::Messages,
            can_add_tools: true,
        };
        let play = |kind| {
            let mut player = Player::new(kind, &simulation.router, &evaluation.limits, &model).unwrap();
            let scripts = (starter.test.iter().take(10))
                .map(|session| Script::new(session, &simulation.tools, &simulation.prices));
            Vec::from_iter(scripts.map(|script| player.play(&script, &simulation.tools).unwrap()))
        };
        assert!(simulation.players.len() < simulation.rows.len());
        for &(policy, traffic, _) in &simulation.rows {
            let other = played_as(policy, traffic, evaluation.limits.rules_of(&model.name));
            assert_eq!(play((policy, traffic)), play(other), "{policy:?} {traffic:?}");
        }
    }
}
