//! A description may say what its tool is not for. Those words must not find it.

use std::borrow::Cow;

/// What follows `not`, `n't` or `never` in a disclaimer.
const AFTER_NEGATION: [&str; 10] = [
    "use ",
    "call ",
    "for ",
    "be used ",
    "to be used ",
    "intended ",
    "meant ",
    "designed ",
    "suitable ",
    "support ",
];
const NEGATIONS: [&str; 4] = ["not ", "n't ", "n’t ", "never "];

/// The description without each disclaimer, up to the end of its sentence.
pub fn without_disclaimers(description: &str) -> Cow<'_, str> {
    let lower = description.to_ascii_lowercase();
    let negations = NEGATIONS.iter().filter(|negation| lower.contains(**negation));
    let mut starts: Vec<usize> = negations
        .flat_map(|negation| lower.match_indices(negation))
        .filter(|(at, negation)| {
            let rest = &lower[at + negation.len()..];
            AFTER_NEGATION.iter().any(|words| rest.starts_with(words))
        })
        .map(|(at, _)| at)
        .collect();
    if starts.is_empty() {
        return Cow::Borrowed(description);
    }
    starts.sort_unstable();
    let (mut kept, mut from) = (String::new(), 0);
    for start in starts {
        if start >= from {
            // The cut is made at the start of the negating word, which may be `cannot` or `doesn't`.
            kept += description[from..start].trim_end_matches(char::is_alphabetic);
            from = start + sentence_length(&description[start..]);
        }
    }
    Cow::Owned(kept + &description[from..])
}

/// A dot within a word, as in `.csv`, ends no sentence.
fn sentence_length(text: &str) -> usize {
    let ends_here = |&(at, mark): &(usize, &str)| {
        mark != "." || text[at + 1..].chars().next().is_none_or(char::is_whitespace)
    };
    let mut marks = text.match_indices(['.', ';', '!', '\n', ')']);
    marks.find(ends_here).map_or(text.len(), |(at, _)| at)
}
