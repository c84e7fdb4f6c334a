//! One ranker, as it is asked step after step.

use hashbrown::HashMap;
use toolcue::internal::{Selection, filters_only, per_step_limits, route_as_session};
use toolcue::{
    Catalog, CoOccurrenceTracker, Error, Hit, Limits, O200k, Provider, Recorder, Router, TokenCounter,
};
use toolcue::{Tool, Transcript, Weight};

use crate::Evaluation;
use crate::metrics::{Answer, DEPTH, List, Question};

/// How many tools the baseline shows.
const RECENT_SHOWN: usize = 5;

/// A step as the rankers see it.
pub(crate) struct Step<'a> {
    pub(crate) question: &'a Question,
    pub(crate) so_far: &'a Transcript,
    /// Set if the session's calls are being recorded.
    pub(crate) recorder: Option<&'a Recorder>,
    /// The tools last used by anyone, the latest first.
    pub(crate) recent: &'a [Tool],
}

pub(crate) struct Ranker<'a> {
    /// `None` for the baseline.
    pub(crate) router: Option<Router>,
    catalog: &'a Catalog,
    limits: Limits,
    /// Set if the limits only cut the ranking short, so that the list needs no route of its own.
    plain_k: Option<usize>,
    /// Each open session's latest list.
    lists: HashMap<usize, Vec<Tool>>,
    tokens: HashMap<String, usize>,
    pub(crate) answers: Vec<Answer>,
}

impl<'a> Ranker<'a> {
    pub(crate) fn new(
        weight: Option<Weight>,
        catalog: &'a Catalog,
        tracker: &CoOccurrenceTracker,
        evaluation: &Evaluation,
    ) -> Result<Self, Error> {
        let router = weight
            .map(|weight| evaluation.router(weight, catalog, tracker))
            .transpose()?;
        let limits = per_step_limits(&evaluation.limits);
        let plain_k =
            (Selection::from(&limits).k).filter(|&k| k <= DEPTH && limits == filters_only(&limits, k));
        Ok(Self {
            router,
            catalog,
            limits,
            plain_k,
            lists: HashMap::new(),
            tokens: HashMap::new(),
            answers: Vec::new(),
        })
    }

    pub(crate) fn name(&self) -> String {
        self.router.as_ref().map_or_else(
            || "recent".to_owned(),
            |router| router.co_occurrence_weight().to_string(),
        )
    }

    pub(crate) fn answer(&mut self, step: &Step) -> Result<(), Error> {
        let answer = match self.router.clone() {
            Some(router) => self.route(&router, step)?,
            None => self.offer_recent(step),
        };
        self.answers.push(answer);
        Ok(())
    }

    pub(crate) fn end_session(&mut self, session: usize) {
        self.lists.remove(&session);
    }

    fn route(&mut self, router: &Router, step: &Step) -> Result<Answer, Error> {
        let route = |limits: &Limits| route_as_session(router, step.so_far, limits, step.recorder);
        let first_ten = filters_only(&self.limits, DEPTH);
        let ranked = route(&first_ten)?;
        let shown = match self.plain_k {
            Some(k) => self.measure(step.question, &ranked.hits()[..k.min(ranked.hits().len())], None),
            None => {
                let list = route(&self.limits)?;
                List {
                    budget: list.budget(),
                    ..self.measure(step.question, list.hits(), list.tokens())
                }
            }
        };
        let is_auto = router.co_occurrence_weight() == Weight::Auto;
        Ok(Answer {
            ranks: ranks(step.question, &ranked.names()),
            probabilities: ranked
                .hits()
                .iter()
                .map(|hit| hit.score())
                .filter(|_| is_auto)
                .collect(),
            shown,
        })
    }

    /// This session's tools, the latest first, then everyone's.
    fn offer_recent(&mut self, step: &Step) -> Answer {
        let own = step.so_far.calls().rev().filter(|call| call.succeeded());
        let mut tools: Vec<Tool> = Vec::new();
        for tool in own
            .filter_map(|call| self.catalog.resolve(&call.tool))
            .chain(step.recent)
        {
            if tools.len() < DEPTH && !tools.contains(tool) {
                tools.push(tool.clone());
            }
        }
        let ranks = ranks(step.question, &tools.iter().map(Tool::name).collect::<Vec<_>>());
        tools.truncate(RECENT_SHOWN);
        let tokens = tools
            .iter()
            .map(|tool| self.count(tool, || tool.definition_for(Provider::Mcp).to_string()))
            .sum();
        Answer {
            ranks,
            shown: List {
                tokens,
                ..self.compare(step.question, tools)
            },
            ..Answer::default()
        }
    }

    fn measure(&mut self, question: &Question, hits: &[Hit], tokens: Option<usize>) -> List {
        let hits = hits.iter();
        let counted = || {
            hits.clone()
                .map(|hit| self.count(hit.tool(), || hit.definition().to_string()))
                .sum()
        };
        let tokens = tokens.unwrap_or_else(counted);
        List {
            tokens,
            ..self.compare(question, hits.map(|hit| hit.tool().clone()).collect())
        }
    }

    fn compare(&mut self, question: &Question, tools: Vec<Tool>) -> List {
        let key = question.session;
        let list = List {
            hits: question
                .tools
                .iter()
                .filter(|called| tools.iter().any(|tool| tool.name() == called.name))
                .count(),
            tools: tools.len(),
            changed_prefix: self.lists.get(&key).map(|before| tools != *before),
            ..List::default()
        };
        self.lists.insert(key, tools);
        list
    }

    fn count(&mut self, tool: &Tool, definition: impl FnOnce() -> String) -> usize {
        *self
            .tokens
            .entry_ref(tool.name())
            .or_insert_with(|| O200k::new().count(&definition()))
    }
}

fn ranks(question: &Question, names: &[&str]) -> Vec<Option<usize>> {
    question
        .tools
        .iter()
        .map(|tool| names.iter().position(|&name| name == tool.name))
        .collect()
}
