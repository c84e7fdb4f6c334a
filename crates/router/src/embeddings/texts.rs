//! The texts that are embedded for a tool and for a request.

use toolcue_bm25::internal::{clipped, name_as_words, typed_text, without_disclaimers};
use toolcue_catalog::Tool;
use toolcue_catalog::internal::without_mcp;

/// A text says what it is about at its start, and the time to embed it grows with its length.
const MAX_BYTES: usize = 600;
/// A longer request is embedded by its first sentences and its last ones.
const FIRST_SENTENCES: usize = 6;
const LAST_SENTENCES: usize = 2;
/// A shorter piece, such as "Hi!" or "e.g.", goes with the one after it.
const MIN_SENTENCE_BYTES: usize = 24;

pub(crate) fn of_tool(tool: &Tool) -> String {
    let name = name_as_words(without_mcp(tool.name()));
    let aliases = tool.aliases().iter().map(|alias| name_as_words(alias));
    let names: Vec<String> = [name].into_iter().chain(aliases).collect();
    start_of(&format!(
        "{}: {}",
        names.join(", "),
        without_disclaimers(tool.description())
    ))
}

/// The whole request, then each of its sentences if it has several. Nothing for a blank request.
pub(crate) fn of_request(request: &str) -> Vec<String> {
    let request = clipped(request);
    let typed = typed_text(&request);
    let mut texts = sentences(&typed);
    if texts.len() > FIRST_SENTENCES + LAST_SENTENCES {
        texts.drain(FIRST_SENTENCES..texts.len() - LAST_SENTENCES);
    }
    if texts.len() > 1 {
        texts.insert(0, &typed);
    }
    texts.into_iter().map(start_of).collect()
}

fn sentences(text: &str) -> Vec<&str> {
    let (mut sentences, mut start) = (Vec::new(), 0);
    for (at, mark) in text.match_indices(['.', '?', '!', ';', '\n', '。']) {
        let end = at + mark.len();
        let ends_sentence = matches!(mark, "\n" | "。") || text[end..].starts_with(char::is_whitespace);
        let are_long = [&text[start..end], &text[end..]].map(|part| part.trim().len() >= MIN_SENTENCE_BYTES);
        if ends_sentence && are_long == [true; 2] {
            sentences.push(&text[start..end]);
            start = end;
        }
    }
    if !text[start..].trim().is_empty() {
        sentences.push(&text[start..]);
    }
    sentences
}

fn start_of(text: &str) -> String {
    let text = text.trim();
    text[..text.floor_char_boundary(MAX_BYTES)].to_owned()
}
