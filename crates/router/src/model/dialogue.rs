//! The text around the calls: what the assistant offered and said, what came back, and the system prompt.
//!
//! A log has none of it, so a fit to the user's history leaves the shipped weights for it as they are.

use toolcue_bm25::internal::{IndexSnapshot, Query, highest};
use toolcue_cooccur::{Transcript, Turn};

use crate::ToolId;

/// The most that is read of each text. A reply's offer stands at its end, and the others' gist at their start.
const MAX_BYTES: usize = 1_000;
const MAX_PROMPT_BYTES: usize = 4_000;
/// About the last sentence or two of a reply.
const OFFER_BYTES: usize = 160;
/// How many of the latest calls' texts are read.
const SAID_CALLS: usize = 8;
const RESULT_CALLS: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct Dialogue {
    /// The assistant's last reply before the request, and the end of it.
    pub(crate) before: Option<Passage>,
    pub(crate) offer: Option<Passage>,
    /// What it wrote with the last step, and with this turn's steps before that.
    pub(crate) said: Option<Passage>,
    pub(crate) said_earlier: Option<Passage>,
    /// What the last step returned.
    pub(crate) results: Option<Passage>,
    /// The tools whose names stand in any of the texts above, or in the system prompt.
    pub(crate) named: Vec<ToolId>,
}

/// A text, and how well each tool matches it.
#[derive(Debug)]
pub(crate) struct Passage {
    pub(crate) query: Query,
    /// BM25 over the best score plus that of one rare word. A text that matches nothing well thus says little.
    pub(crate) scores: Vec<f32>,
}

impl Dialogue {
    pub(crate) fn new(transcript: &Transcript, index: &IndexSnapshot) -> Self {
        let mut dialogue = transcript
            .turns
            .last()
            .map(|turn| Self::of_turn(turn, index))
            .unwrap_or_default();
        let texts = dialogue.passages().map(|passage| &*passage.query.text);
        let texts = texts.chain([start_of(&transcript.system_prompt, MAX_PROMPT_BYTES)]);
        let mut named: Vec<ToolId> = texts.flat_map(|text| index.mentioned_in(text)).collect();
        named.sort_unstable();
        named.dedup();
        dialogue.named = named;
        dialogue
    }

    fn of_turn(turn: &Turn, index: &IndexSnapshot) -> Self {
        let last_step = turn.steps().next_back().unwrap_or_default();
        let earlier = &turn.calls[..turn.calls.len() - last_step.len()];
        let said = last_step
            .iter()
            .map(|call| &*call.said)
            .find(|said| !said.is_empty());
        let said_earlier = earlier.iter().rev().take(SAID_CALLS).map(|call| &*call.said);
        let results = last_step
            .iter()
            .rev()
            .take(RESULT_CALLS)
            .map(|call| &*call.result);
        Self {
            before: Passage::new([end_of(&turn.before, MAX_BYTES)], index),
            offer: Passage::new([end_of(turn.before.trim_end(), OFFER_BYTES)], index),
            said: Passage::new(said, index),
            said_earlier: Passage::new(said_earlier, index),
            results: Passage::new(results, index),
            named: Vec::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.named.is_empty() && self.passages().next().is_none()
    }

    pub(crate) fn passages(&self) -> impl Iterator<Item = &Passage> {
        [
            &self.before,
            &self.offer,
            &self.said,
            &self.said_earlier,
            &self.results,
        ]
        .into_iter()
        .flatten()
    }
}

impl Passage {
    /// `None` if the texts have no word.
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>, index: &IndexSnapshot) -> Option<Self> {
        let texts = texts.into_iter().filter(|text| !text.is_empty());
        let texts: Vec<&str> = texts.map(|text| start_of(text, MAX_BYTES)).collect();
        if texts.is_empty() {
            return None;
        }
        let query = Query::words_of(&texts.join("\n"), index);
        let mut scores = vec![0.0; index.catalog().len()];
        index.add_scores(&query.words, &mut scores);
        let scale = (highest(&scores) + index.idf(None)).recip();
        for score in &mut scores {
            *score *= scale;
        }
        (!query.words.is_empty()).then_some(Self { query, scores })
    }
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
