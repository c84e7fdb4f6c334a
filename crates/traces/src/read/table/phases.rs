//! Is this row a call? A log of events has rows for other things too, and often two for one call.

/// What a row records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// A call, whose end may follow in another row.
    Call,
    Start,
    End,
    Failure,
    /// A model's call, a message or the like.
    Other,
}

const TOOL: &str = "tool tools function mcp toolcall tooluse";
const CALL: &str = "call called calls use used execute execution executed invoke invoked invocation run action \
    event on";
const START: &str = "start started starting begin pre before request requested pending running";
const END: &str = "end ended finish finished complete completed done post after result response output \
    observation return returned success succeeded";
const FAILURE: &str = "error errored failure failed";
const OTHER: &str = "llm model chain agent message retriever embedding prompt parser generation span user \
    assistant system session turn chat guardrail evaluator reranker";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// The words of a name in snake case, camel case or the like.
pub(in crate::read) fn words(name: &str) -> impl Iterator<Item = &str> + Clone {
    name.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(|part| {
        let words = part
            .as_bytes()
            .chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
        words.filter_map(|word| str::from_utf8(word).ok())
    })
}

/// Whether the kind of a record or of a part says that it has to do with a tool.
pub(in crate::read) fn names_a_tool(kind: &str) -> bool {
    words(kind).any(|word| is_among(TOOL, word))
}

impl Phase {
    /// By the kind of an event, or `None` if a word of it is not known.
    pub(super) fn of_kind(kind: &str) -> Option<Self> {
        words(kind).next()?;
        let has = |known| words(kind).any(|word| is_among(known, word));
        if has(OTHER) && !has(TOOL) {
            return Some(Self::Other);
        }
        let is_known = |word| {
            [TOOL, CALL, START, END, FAILURE, OTHER]
                .iter()
                .any(|known| is_among(known, word))
        };
        let phases = [(FAILURE, Self::Failure), (END, Self::End), (START, Self::Start)];
        let phase = phases.iter().find(|(known, _)| has(known));
        words(kind)
            .all(is_known)
            .then(|| phase.map_or(Self::Call, |(_, phase)| *phase))
    }

    pub(super) fn is_start_status(status: &str) -> bool {
        status.len() > 2 && is_among(START, status)
    }
}
