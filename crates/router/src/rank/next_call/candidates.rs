//! The first stage of ranking: the tools that are worth measuring for one step.

use toolcue_bm25::internal::{Scored, best_first, top};

use crate::ToolId;
use crate::embeddings::similarity::Similarity;
use crate::rank::next_call::inputs::RankInputs;
use crate::stats::context::LAST_TURN;
use crate::stats::counts::Condition;
use crate::stats::row::Row;

pub(crate) const NO_SLOT: u16 = u16::MAX;
const MAX_CANDIDATES: usize = 1_000;

// How many candidates each source may bring. They come to about a hundred, which is what a route costs.
const FROM_CALLS: usize = 16;
const FROM_NAMES: usize = 100;
const FROM_TEXT: usize = 28;
const FROM_UNSERVED_WORDS: usize = 14;
const FROM_FOLLOWS: usize = 12;
const FROM_EACH_SIGNAL: usize = 20;
const FROM_SIMILAR_REQUESTS: usize = 16;
const FROM_USUAL_WORDS: usize = 12;
const FROM_LATER_CALLS: usize = 6;
const FROM_EACH_GOAL: usize = 2;
const FROM_POPULARITY: usize = 6;
const FROM_LAST_REQUEST: usize = 6;
const FROM_EACH_SERVER: usize = 6;
/// A follow-up often has no word of the tool that it is for.
const FROM_EACH_SERVER_AT_REQUEST: usize = 20;
const FROM_EACH_PASSAGE: usize = 6;
const FROM_MEANING: usize = 20;
const FROM_EACH_SENTENCE: usize = 5;
const FROM_EARLIER_MEANING: usize = 6;
/// Below this similarity a tool has nothing to do with a text.
const MIN_SIMILARITY: f32 = 0.08;
/// How many of the servers that were called last bring their other tools.
const SERVERS: usize = 3;
/// The score of a server's tool for which neither words nor history speak. Above zero, it can be a candidate.
const UNKNOWN_TOOL: f32 = 1e-3;
/// A server with more tools is no narrower than a catalog.
const MAX_SERVER_TOOLS: usize = 150;
/// The best text matches, for each of which the tools that usually come before it are candidates.
const GOALS: usize = 3;
/// Names are sorted, so the tools with a like prefix stand within this distance of the last one.
const SIBLING_DISTANCE: ToolId = 5;

#[derive(Debug)]
pub(crate) struct Candidates {
    pub(crate) tools: Vec<ToolId>,
    /// Each tool's place in `tools`, or [`NO_SLOT`].
    pub(crate) slots: Vec<u16>,
}

impl Candidates {
    pub(crate) fn gather(inputs: &RankInputs) -> Self {
        let (step, context) = (&inputs.step, &inputs.context);
        let catalog_size = step.index.catalog().len();
        let mut found = Self {
            tools: Vec::with_capacity(128),
            slots: vec![NO_SLOT; catalog_size],
        };
        // What was called is measured even if it is not allowed, since it shows what has been done.
        found.add(
            context.calls.iter().rev().filter_map(|call| call.tool),
            FROM_CALLS,
        );
        found.add(
            step.query
                .named
                .iter()
                .flatten()
                .copied()
                .filter(|&tool| inputs.admits(tool)),
            FROM_NAMES,
        );
        let (failed, dialogue) = (&context.just_failed, &inputs.dialogue);
        let named = failed.iter().chain(&dialogue.named).copied();
        found.add(named.filter(|&tool| inputs.admits(tool)), FROM_NAMES);
        let best_text = top(step.text, FROM_TEXT, step.admits);
        found.add(best_text.iter().map(|&(tool, _)| tool), FROM_TEXT);
        let mut scores = vec![0.0; catalog_size];
        if score_unserved_words(inputs, &mut scores) {
            found.add_top(&scores, FROM_UNSERVED_WORDS, inputs);
        }
        if context.starts_turn() && context.earlier_turns > 0 {
            scores.fill(0.0);
            score_last_request(inputs, &mut scores);
            found.add_top(&scores, FROM_LAST_REQUEST, inputs);
        }
        for passage in dialogue.passages() {
            found.add_top(&passage.scores, FROM_EACH_PASSAGE, inputs);
        }
        if let Some(similarity) = step.similarity {
            found.add_from_meaning(similarity, inputs);
        }
        found.add_best(inputs.follows.iter().copied(), FROM_FOLLOWS, inputs);
        for signal in step.custom {
            found.add_best(signal.iter().copied(), FROM_EACH_SIGNAL, inputs);
        }
        if inputs.stats.requests() > 0 {
            scores.fill(0.0);
            found.add_from_history(inputs, &best_text, &mut scores);
        }
        found.add_from_servers(inputs);
        if let Some(last) = context.last_tool() {
            found.add(siblings(last, inputs), usize::MAX);
        }
        found
    }

    pub(crate) fn slot(&self, tool: ToolId) -> Option<usize> {
        let slot = self.slots[tool as usize];
        (slot != NO_SLOT).then_some(usize::from(slot))
    }

    fn add_from_meaning(&mut self, similarity: &Similarity, inputs: &RankInputs) {
        let sentences = similarity
            .sentences
            .iter()
            .map(|sentence| (sentence, FROM_EACH_SENTENCE));
        let others = [
            (&similarity.whole, FROM_MEANING),
            (&similarity.earlier, FROM_EARLIER_MEANING),
        ];
        for (scores, k) in others.into_iter().chain(sentences) {
            let near = top(scores, k, inputs.step.admits)
                .into_iter()
                .filter(|&(_, score)| score >= MIN_SIMILARITY);
            self.add(near.map(|(tool, _)| tool), k);
        }
        let neighbours = inputs
            .meaning_neighbours
            .iter()
            .filter(|neighbour| neighbour.similarity >= MIN_SIMILARITY);
        let called = neighbours
            .flat_map(|neighbour| &neighbour.calls)
            .map(|&(tool, _)| tool);
        self.add(called.filter(|&tool| inputs.admits(tool)), FROM_SIMILAR_REQUESTS);
    }

    /// Further tools of the servers in use, by their past turns and their match with the request.
    fn add_from_servers(&mut self, inputs: &RankInputs) {
        let (step, mut servers) = (&inputs.step, Vec::new());
        for tool in inputs.context.calls.iter().rev().filter_map(|call| call.tool) {
            let server = step.profile.server_of[tool as usize];
            if servers.len() < SERVERS && !servers.contains(&server) {
                servers.push(server);
            }
        }
        let turns = |tool| {
            step.name_map
                .first_name(tool)
                .map_or(0, |name| inputs.stats.count(Condition::Turn, name))
        };
        let rare_word = step.index.idf(None);
        let each = if inputs.context.starts_turn() {
            FROM_EACH_SERVER_AT_REQUEST
        } else {
            FROM_EACH_SERVER
        };
        for tools in servers
            .into_iter()
            .map(|server| &step.profile.servers[server].tools)
        {
            if tools.len() <= MAX_SERVER_TOOLS {
                let others = tools.iter().filter(|&&tool| self.slot(tool).is_none());
                let score = |&tool: &ToolId| {
                    (
                        tool,
                        UNKNOWN_TOOL + turns(tool) as f32 + step.text[tool as usize] / rare_word,
                    )
                };
                let scored: Vec<Scored> = others.map(score).collect();
                self.add_best(scored.into_iter(), each, inputs);
            }
        }
    }

    /// `scores` is scratch space, all zeros.
    fn add_from_history(&mut self, inputs: &RankInputs, best_text: &[Scored], scores: &mut [f32]) {
        let (stats, name_map) = (inputs.stats, inputs.step.name_map);
        // Each list is gathered in a loop of its own, so that the cache misses overlap.
        let steps: Vec<_> = inputs
            .neighbours
            .iter()
            .map(|neighbour| &neighbour.request.steps[..])
            .collect();
        let steps = Vec::from_iter(steps.into_iter().flatten().map(Vec::as_slice));
        let called = (steps.concat().into_iter())
            .filter_map(|name| name_map.tool(name))
            .filter(|&tool| inputs.admits(tool));
        self.add(called, FROM_SIMILAR_REQUESTS);

        score_usual_words(inputs, scores);
        self.add_top(scores, FROM_USUAL_WORDS, inputs);

        let later = inputs
            .context
            .name_back(0)
            .map_or(Condition::SessionOpening, Condition::Later);
        self.add_most_counted(stats.row(later), FROM_LATER_CALLS, inputs);
        for &(goal, _) in best_text.iter().take(GOALS) {
            if let Some(name) = name_map.first_name(goal) {
                self.add_most_counted(stats.row(Condition::Before(name)), FROM_EACH_GOAL, inputs);
            }
        }
        self.add_most_counted(stats.row(Condition::Call), FROM_POPULARITY, inputs);
    }

    fn add(&mut self, tools: impl Iterator<Item = ToolId>, max_new: usize) {
        let end = self.tools.len().saturating_add(max_new).min(MAX_CANDIDATES);
        for tool in tools {
            if self.tools.len() == end {
                break;
            }
            if self.slots[tool as usize] == NO_SLOT {
                self.slots[tool as usize] = self.tools.len() as u16;
                self.tools.push(tool);
            }
        }
    }

    /// The `k` best allowed tools, given a score for every tool.
    fn add_top(&mut self, scores: &[f32], k: usize, inputs: &RankInputs) {
        self.add(
            top(scores, k, inputs.step.admits)
                .into_iter()
                .map(|(tool, _)| tool),
            k,
        );
    }

    /// The `k` best allowed tools, given scores for only some tools.
    fn add_best(&mut self, scored: impl Iterator<Item = Scored>, k: usize, inputs: &RankInputs) {
        self.add_best_of(scored, Some, k, inputs);
    }

    fn add_most_counted(&mut self, row: Row, k: usize, inputs: &RankInputs) {
        let counts = row.counts().map(|(name, count)| (name, count as f32));
        self.add_best_of(counts, |name| inputs.step.name_map.tool(name), k, inputs);
    }

    /// `tool_of` gives the tool that a score is for.
    fn add_best_of<T>(
        &mut self,
        mut scored: impl Iterator<Item = (T, f32)>,
        tool_of: impl Fn(T) -> Option<ToolId>,
        k: usize,
        inputs: &RankInputs,
    ) {
        let mut best: Vec<Scored> = Vec::with_capacity(k + 1);
        // Most tools are rejected by one comparison with this score.
        let mut least = f32::MIN_POSITIVE;
        while let Some((key, score)) = scored.find(|&(_, score)| score >= least) {
            let Some(tool) = tool_of(key) else { continue };
            let beats = |other: &Scored| best_first(&(tool, score), other).is_lt();
            if (best.len() < k || beats(&best[k - 1])) && inputs.admits(tool) {
                best.insert(best.partition_point(|other| !beats(other)), (tool, score));
                best.truncate(k);
                least = best.get(k - 1).map_or(least, |last| last.1);
            }
        }
        self.add(best.into_iter().map(|(tool, _)| tool), k);
    }
}

/// The allowed tools whose names begin as this one's does, the nearest in the catalog first.
fn siblings<'a>(tool: ToolId, inputs: &'a RankInputs) -> impl Iterator<Item = ToolId> + 'a {
    let index = inputs.step.index;
    let near = (1..=SIBLING_DISTANCE)
        .flat_map(move |by| [tool.checked_sub(by), Some(tool + by)])
        .flatten();
    near.filter(move |&other| {
        (other as usize) < index.catalog().len()
            && index.doc_stats(other).prefix_similarity(index.doc_stats(tool)) > 0.0
            && inputs.admits(other)
    })
}

/// Scores the open words that no call of this turn has. Returns whether there were any.
fn score_unserved_words(inputs: &RankInputs, scores: &mut [f32]) -> bool {
    const RECENT_CALLS: usize = 8;
    /// Requests name their tasks roughly in order, so each word counts for this much of the one before.
    const DECAY: f32 = 0.88;
    const MIN_WEIGHT: f32 = 0.2;
    const EARLIER_REQUEST_WEIGHT: f32 = 0.8;

    let (index, context) = (inputs.step.index, &inputs.context);
    let is_served = |term: u32| {
        let mut called = context
            .in_turn()
            .iter()
            .rev()
            .take(RECENT_CALLS)
            .filter_map(|call| call.tool);
        called.any(|tool| index.occurrence(term, tool).is_some())
    };
    let (mut decayed, mut any) = (1.0, false);
    for (at, word) in context.words.iter().enumerate() {
        let Some(term) = word.scored_by else { continue };
        if !context.is_open(word) || word.term.is_some_and(is_served) {
            continue;
        }
        let weight = if at < context.current_words {
            decayed
        } else {
            EARLIER_REQUEST_WEIGHT
        };
        if weight > MIN_WEIGHT {
            index.add_term(term, weight * word.weight, scores);
            decayed *= DECAY;
            any = true;
        }
    }
    any
}

/// A request such as "yes" or "and the other one" is for a tool that the one before it asked for.
fn score_last_request(inputs: &RankInputs, scores: &mut [f32]) {
    for word in inputs
        .context
        .words
        .iter()
        .filter(|word| word.turns & LAST_TURN != 0)
    {
        if let Some(term) = word.scored_by {
            inputs.step.index.add_term(term, word.weight, scores);
        }
    }
}

/// Scores each tool by the sum of P(tool | word) squared, over the open words.
fn score_usual_words(inputs: &RankInputs, scores: &mut [f32]) {
    /// A word that went with more tools than this says too little about any of them.
    const MAX_TOOLS_OF_WORD: usize = 150;

    for word in &inputs.open_words {
        if word.tools.tools() > MAX_TOOLS_OF_WORD {
            continue;
        }
        let each = 1.0 / (word.requests + 1) as f32;
        for (name, count) in word.tools.counts() {
            if let Some(tool) = inputs.step.name_map.tool(name) {
                scores[tool as usize] += (count as f32 * each).powi(2);
            }
        }
    }
}
