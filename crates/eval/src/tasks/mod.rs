//! What would whole tasks have cost? Plays recorded sessions under each policy for showing tools.
//!
//! A scripted model makes the recorded calls. Where a step's tools are not all shown, it first spends a
//! model call on a search, which finds them. `bill` prices the model calls that result.

mod bill;
mod player;
mod report;
mod search;

use rayon::prelude::*;
use toolcue::internal::{per_step_limits, priced_tools, prices_of};
use toolcue::{Catalog, CoOccurrenceTracker, Router, Transcript, Weight};

use self::bill::{Played, Script};
use self::player::Player;
pub use self::report::{Policy, TaskCosts, WholeTasks};
use self::search::ToolTable;
use crate::history::{next_fit, repeats_a_task};
use crate::{Dataset, EvalError, Evaluation};

/// Every policy, and what each has paid so far.
struct Simulation {
    router: Router,
    tools: ToolTable,
    players: Vec<(Player, Vec<Played>)>,
    /// For each session that was played: whether it repeats a task, and its bill with no tools at all.
    sessions: Vec<(bool, f64)>,
    prices: toolcue::Prices,
    measured_steps: Vec<usize>,
}

impl Evaluation {
    pub(crate) fn tasks_of_dataset(
        &self,
        dataset: &Dataset,
        tracker: &CoOccurrenceTracker,
    ) -> Result<WholeTasks, EvalError> {
        let mut simulation = Simulation::new(self, &dataset.catalog, tracker)?;
        for session in &dataset.test {
            simulation.play(session, false)?;
            (self.progress)(session.calls().count() as u64);
        }
        Ok(simulation.report())
    }

    /// Plays each session before learning it, in the order in which they began.
    pub(crate) fn tasks_of_history(
        &self,
        catalog: &Catalog,
        sessions: &[Transcript],
    ) -> Result<WholeTasks, EvalError> {
        let tracker = self.replay_tracker()?;
        let mut simulation = Simulation::new(self, catalog, &tracker)?;
        let repeats = repeats_a_task(sessions);
        let (mut steps, mut fit_at) = (0, next_fit(0));
        for number in crate::history::by_start(sessions) {
            if steps >= fit_at {
                simulation.router.refit();
                fit_at = next_fit(steps);
            }
            let session = &sessions[number];
            simulation.play(session, repeats[number])?;
            let mut recorder = toolcue_cooccur::internal::numbered_session(&tracker, number as u64);
            for turn in &session.turns {
                recorder.ask(&turn.request);
                for call in &turn.calls {
                    recorder.record(crate::history::untimed(call))?;
                }
                steps += turn.steps().count();
            }
            (self.progress)(session.calls().count() as u64);
        }
        Ok(simulation.report())
    }
}

impl Simulation {
    fn new(
        evaluation: &Evaluation,
        catalog: &Catalog,
        tracker: &CoOccurrenceTracker,
    ) -> Result<Self, EvalError> {
        let router = evaluation.router(Weight::Auto, catalog, tracker)?;
        let limits = &evaluation.limits;
        let tools = ToolTable::new(catalog.clone(), priced_tools(&router, &per_step_limits(limits))?);
        let player = |policy| Ok((Player::new(policy, &router, limits)?, Vec::new()));
        let players = Policy::ALL
            .into_iter()
            .map(player)
            .collect::<Result<_, EvalError>>()?;
        Ok(Self {
            router,
            tools,
            players,
            sessions: Vec::new(),
            prices: prices_of(limits),
            measured_steps: Vec::new(),
        })
    }

    /// A session that calls none of the allowed tools is no task for a router, and is passed over.
    fn play(&mut self, session: &Transcript, is_repeat: bool) -> Result<(), EvalError> {
        let script = Script::new(session, &self.tools, &self.prices);
        if script.steps.iter().all(|step| step.tools.is_empty()) {
            return Ok(());
        }
        self.players.par_iter_mut().try_for_each(|(player, played)| {
            played.push(player.play(&script, &self.tools, &self.prices)?);
            Ok::<_, EvalError>(())
        })?;
        self.sessions
            .push((is_repeat, script.bill_without_tools(&self.prices)));
        self.measured_steps.extend(script.measured_steps);
        Ok(())
    }

    fn report(mut self) -> WholeTasks {
        let bills: Vec<Vec<f64>> = self
            .players
            .iter()
            .map(|(_, played)| bill::with_shared_starts(played, &self.tools, &self.prices))
            .collect();
        let every_tool = &bills[0];
        let costs_of = |sessions: &[usize]| -> Vec<TaskCosts> {
            let baseline: f64 = sessions.iter().map(|&at| every_tool[at]).sum();
            let of_policy = |((player, played), bills): (&(Player, Vec<Played>), &Vec<f64>)| {
                let bill =
                    sessions.iter().map(|&at| bills[at]).sum::<f64>() / baseline.max(f64::MIN_POSITIVE);
                TaskCosts::new(player.policy, bill, sessions.iter().map(|&at| &played[at]))
            };
            self.players.iter().zip(&bills).map(of_policy).collect()
        };
        let all: Vec<usize> = (0..self.sessions.len()).collect();
        let new_tasks: Vec<usize> = all.iter().copied().filter(|&at| !self.sessions[at].0).collect();
        let without_tools: f64 = self.sessions.iter().map(|&(_, bill)| bill).sum();
        self.measured_steps.sort_unstable();
        WholeTasks {
            tasks: all.len(),
            repeats: all.len() - new_tasks.len(),
            catalog_tokens: self.tools.tokens_of(&self.tools.all()),
            prices: self.prices,
            measured_step_tokens: self.measured_steps.get(self.measured_steps.len() / 2).copied(),
            bill_without_tools: without_tools / every_tool.iter().sum::<f64>().max(f64::MIN_POSITIVE),
            policies: costs_of(&all),
            new_tasks: (new_tasks.len() < all.len()).then(|| costs_of(&new_tasks)),
        }
    }
}
