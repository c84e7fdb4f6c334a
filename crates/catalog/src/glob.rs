//! One name against a text with the wildcards `*` and `?`.

use wildmatch::WildMatch;

/// How closely a name must follow a pattern's spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// Matches character for character. Rules that allow tools use this.
    Exact,
    /// Whatever the letter case and the separators, so `delete_*` matches `DeleteRepo`. For rules that
    /// keep tools out. A separator beside `*` still ends a word, so it does not match `deleted`.
    Loose,
}

#[derive(Debug, Clone)]
pub(crate) struct Glob {
    text: String,
    exact: WildMatch,
    loose: Option<Vec<Token>>,
}

#[derive(Debug, Clone, Copy)]
enum Token {
    Letter(char),
    AnyOne,
    AnyRun,
    WordBoundary,
}

impl Glob {
    pub(crate) fn new(text: &str, matching: Matching) -> Self {
        // Without its separators, a pattern such as `_*` would match everything.
        let is_loose = matching == Matching::Loose && text.contains(char::is_alphanumeric);
        Self {
            text: text.to_owned(),
            exact: WildMatch::new(text),
            loose: is_loose.then(|| tokens(text)),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn matches_exactly(&self, name: &str) -> bool {
        self.exact.matches(name)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.matches_exactly(name)
            || self
                .loose
                .as_ref()
                .is_some_and(|tokens| matches_loosely(tokens, name))
    }
}

fn tokens(text: &str) -> Vec<Token> {
    let characters: Vec<char> = text.chars().collect();
    let mut tokens = Vec::new();
    for (at, &character) in characters.iter().enumerate() {
        let is_beside_run = characters[..at].last() == Some(&'*') || characters.get(at + 1) == Some(&'*');
        match character {
            '*' => tokens.push(Token::AnyRun),
            '?' => tokens.push(Token::AnyOne),
            _ if character.is_alphanumeric() => tokens.extend(character.to_lowercase().map(Token::Letter)),
            _ if is_beside_run => tokens.push(Token::WordBoundary),
            _ => {}
        }
    }
    tokens
}

/// The name's letters and digits in lower case, and for each gap around them whether a word ends there.
fn letters_and_boundaries(name: &str) -> (Vec<char>, Vec<bool>) {
    let characters: Vec<char> = name.chars().collect();
    let (mut letters, mut boundaries) = (Vec::new(), Vec::new());
    for (at, &character) in characters.iter().enumerate().filter(|(_, c)| c.is_alphanumeric()) {
        let before = characters[..at].last().copied().unwrap_or(' ');
        let after = characters.get(at + 1).copied().unwrap_or(' ');
        // The R of `deleteRepo`, and of `HTTPRequest`.
        let is_camel_case = character.is_uppercase() && (!before.is_uppercase() || after.is_lowercase());
        boundaries.push(!before.is_alphanumeric() || is_camel_case);
        letters.extend(character.to_lowercase());
        boundaries.resize(letters.len(), false);
    }
    boundaries.push(true);
    (letters, boundaries)
}

fn matches_loosely(tokens: &[Token], name: &str) -> bool {
    let (letters, boundaries) = letters_and_boundaries(name);
    // For each prefix of the name's letters, whether the tokens so far can match it.
    let mut reached = vec![false; boundaries.len()];
    reached[0] = true;
    for &token in tokens {
        let mut could_reach_previous = false;
        for at in 0..reached.len() {
            let could_reach = reached[at];
            reached[at] = match token {
                Token::Letter(letter) => could_reach_previous && letters[at - 1] == letter,
                // `?` may stand for a separator.
                Token::AnyOne => could_reach_previous || (could_reach && is_inner_boundary(&boundaries, at)),
                Token::AnyRun => could_reach || (at > 0 && reached[at - 1]),
                Token::WordBoundary => could_reach && boundaries[at],
            };
            could_reach_previous = could_reach;
        }
    }
    reached[letters.len()]
}

fn is_inner_boundary(boundaries: &[bool], at: usize) -> bool {
    boundaries[at] && at > 0 && at + 1 < boundaries.len()
}
