//! What in a description hurts routing?

use toolcue_bm25::internal::IndexSnapshot;

use super::usage::Usage;
use crate::ToolId;
use crate::limits::compiled::CompiledFilter;
use crate::rank::select::{NEAR_DUPLICATE, shared_words};

/// A description that adds fewer words than this to the name is vague.
const MIN_OWN_WORDS: usize = 2;
const MAX_TWINS_TRIED: usize = 200;

pub(super) fn flags(
    tool: ToolId,
    index: &IndexSnapshot,
    filter: &CompiledFilter,
    usage: &Usage,
) -> Vec<String> {
    let own_words = index
        .terms(tool)
        .iter()
        .filter(|word| word.counts[1] > 0 && !word.in_name())
        .count();
    let thin = match index.catalog().tools()[tool as usize].description().trim() {
        "" => Some("has no description"),
        _ if own_words < MIN_OWN_WORDS => {
            Some("has a vague description, which says little more than its name")
        }
        _ => None,
    };
    let twin = twin(tool, index, filter).map(|twin| {
        format!(
            "is nearly identical to {}",
            index.catalog().tools()[twin as usize].name()
        )
    });
    let lacking = Some(lacking_words(tool, index, usage)).filter(|words| !words.is_empty());
    let lacking =
        lacking.map(|words| format!("lacks words that its requests keep using: {}", words.join(", ")));
    [thin.map(str::to_owned), twin, lacking]
        .into_iter()
        .flatten()
        .collect()
}

/// A near-duplicate has most of the tool's words, so it has one of the rarest few that are shared at all.
fn twin(tool: ToolId, index: &IndexSnapshot, filter: &CompiledFilter) -> Option<ToolId> {
    let description = |tool: ToolId| index.catalog().tools()[tool as usize].description().trim();
    let mut holders: Vec<_> = index
        .terms(tool)
        .iter()
        .map(|word| index.postings(word.term).0)
        .collect();
    holders.retain(|tools| tools.len() > 1);
    holders.sort_by_key(|tools| (tools.len(), *tools));
    let others = holders
        .into_iter()
        .take(3)
        .flatten()
        .copied()
        .take(MAX_TWINS_TRIED);
    others
        .filter(|&other| other != tool && filter.admits(other))
        .find(|&other| {
            let same_description = !description(tool).is_empty() && description(tool) == description(other);
            same_description || shared_words(index, tool, other) >= NEAR_DUPLICATE
        })
}

/// The words that a quarter of the tool's requests have, that mostly lead to it, and that it lacks.
fn lacking_words<'a>(tool: ToolId, index: &IndexSnapshot, usage: &'a Usage) -> Vec<&'a str> {
    let requests = &usage.requests[tool as usize];
    let has = |term: u32| index.terms(tool).iter().any(|word| word.term == term);
    let usual = requests.words.iter().filter(|(stem, word)| {
        word.requests >= 3 && 4 * word.requests >= requests.count && 2 * word.requests > usage.spread[*stem]
    });
    let lacking = usual
        .map(|(_, word)| word)
        .filter(|word| !word.term.is_some_and(has));
    let mut words: Vec<_> = lacking
        .filter(|word| word.spelling.chars().all(char::is_alphabetic))
        .collect();
    words.sort_by_key(|word| (std::cmp::Reverse(word.requests), &word.spelling));
    words
        .into_iter()
        .take(5)
        .map(|word| word.spelling.as_str())
        .collect()
}
