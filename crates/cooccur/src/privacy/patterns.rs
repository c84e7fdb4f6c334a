//! Replaces what is private by its shape alone: keys, addresses, long numbers and logins.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex, RegexSet};

struct Rule {
    /// A first group, where there is one, is a label that stays.
    pattern: &'static str,
    placeholder: &'static str,
    /// A second look at a match, for what a pattern cannot say.
    confirm: fn(&str) -> bool,
}

const fn rule(placeholder: &'static str, pattern: &'static str) -> Rule {
    Rule {
        pattern,
        placeholder,
        confirm: |_| true,
    }
}

// Classes are spelled in ASCII: Unicode ones take far longer to compile and to run.
const RULES: [Rule; 13] = [
    rule(
        "[key]",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|$)",
    ),
    rule(
        "[credentials]@",
        r"(://)(?:[^[:space:]/:@]*:[^[:space:]]*|[^[:space:]/]+)@",
    ),
    rule(
        "[key]",
        r"((?i-u:bearer|authorization: *(?:basic|token)) +)[A-Za-z0-9._~+/=-]{8,}",
    ),
    // `curl -u user:password`. A user and a group by number, or the format of a date, are no login.
    rule(
        "[credentials]",
        r#"((?:^|[[:space:]])(?:-[A-Za-z]{0,4}[uU] *|--(?:proxy-)?user[ =]+))(?:"[^"\n:]*:[^"\n]*"|'[^'\n:]*:[^'\n]*'|[A-Za-z_$][^[:space:]:]*:[^[:space:]/][^[:space:]]*)"#,
    ),
    // Elsewhere `-p` is a port or a path.
    rule(
        "[secret]",
        r#"((?:(?:mysql[a-z]*|mariadb)(?: [^\n]*?)? -p)|(?:sshpass|login|mongo[a-z]*)(?: [^\n]*?)? -p +)(?:"[^"\n]*"|'[^'\n]*'|[^[:space:]]+)"#,
    ),
    rule(
        "[key]",
        concat!(
            r"(?-u:\b)(?:(?:[sprw]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AIza|ya29\.|SG\.|eyJ)",
            r"[A-Za-z0-9_-]{12}[A-Za-z0-9_.=-]*|A[KS]IA[A-Z0-9]{16})",
        ),
    ),
    rule(
        "[email]",
        r"[A-Za-z0-9._%+\x{c0}-\x{52f}-]+@[A-Za-z0-9\x{c0}-\x{52f}-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}",
    ),
    rule(
        "[key]",
        r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
    ),
    Rule {
        confirm: looks_random,
        ..rule("[key]", r"[A-Za-z0-9+/_-]{20,}=*")
    },
    rule("[address]", r"(?-u:\b)[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?-u:\b)"),
    rule(
        "[address]",
        r"(?-u:\b)[[:xdigit:]]{1,4}(?:(?::[[:xdigit:]]{1,4}){5,7}|(?::[[:xdigit:]]{1,4})*::[0-9][[:xdigit:]:]*)",
    ),
    rule(
        "[number]",
        r"(?-u:\b)[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4}){3,7}(?: [0-9]{1,3})?(?-u:\b)",
    ),
    Rule {
        confirm: is_not_a_date,
        ..rule("[number]", r"[+(]?[0-9](?:[ ().-]{0,2}[0-9]){8,}")
    },
];

/// Most requests match nothing, and pay for this one pass only.
static ANY_RULE: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(RULES.iter().map(|rule| rule.pattern)).expect("the rules are valid"));

static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

pub(super) fn replace(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if text.is_empty() || !ANY_RULE.is_match(&text) {
        return text;
    }
    for index in ANY_RULE.matches(&text) {
        let rule = &RULES[index];
        let regex = COMPILED[index].get_or_init(|| Regex::new(rule.pattern).expect("the rules are valid"));
        let replaced = regex.replace_all(&text, |found: &Captures| {
            let label = found.get(1).map_or("", |label| label.as_str());
            if (rule.confirm)(&found[0]) {
                [label, rule.placeholder].concat()
            } else {
                found[0].to_owned()
            }
        });
        text = Cow::Owned(replaced.into_owned());
    }
    text
}

/// Paths and identifiers keep to one kind of character for whole words. Keys keep switching.
fn looks_random(word: &str) -> bool {
    /// About the length of a word in an identifier.
    const MIN_LETTERS_PER_EDGE: usize = 5;
    /// As in `base64Encode`.
    const MAX_DIGIT_EDGES: usize = 2;
    /// Shorter text can look random by chance. These are the least lengths of a word, and of a part between
    /// separators.
    const MIN_RANDOM_WORD: usize = 32;
    const MIN_RANDOM_PART: usize = 12;

    let edges = |text: &str, is_edge: fn(&u8, &u8) -> bool| {
        text.as_bytes()
            .array_windows()
            .filter(|[a, b]| is_edge(a, b) || is_edge(b, a))
            .count()
    };
    let digit_edges = |text| edges(text, |a, b| a.is_ascii_digit() && b.is_ascii_alphabetic());
    // A capital inside camel case has two edges, and is weaker evidence than a digit.
    let all_edges =
        |text| digit_edges(text) + edges(text, |a, b| a.is_ascii_lowercase() && b.is_ascii_uppercase()) / 2;
    let is_erratic = |text: &str, edges: usize| edges * MIN_LETTERS_PER_EDGE > text.len();
    let mut long_parts = word
        .split(['/', '_', '-'])
        .filter(|part| part.len() >= MIN_RANDOM_PART);
    (word.len() >= MIN_RANDOM_WORD && is_erratic(word, all_edges(word)))
        || long_parts.any(|part| digit_edges(part) > MAX_DIGIT_EDGES || is_erratic(part, all_edges(part)))
}

/// A date followed by an hour has as many digits as a telephone number.
fn is_not_a_date(number: &str) -> bool {
    let lengths = number
        .split(['-', ' ', '.', '('])
        .filter(|part| !part.is_empty())
        .map(str::len);
    !matches!(
        lengths.collect::<Vec<_>>()[..],
        [4, 2, 2, 1 | 2] | [4, 2, 2, 4, 2, 2]
    )
}
