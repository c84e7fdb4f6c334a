//! Finds a secret by its label: a label, then a separator, then a value.
//!
//! The separator says how sure it is that a secret follows. After `=` anything is one. After "is" or
//! a space, the value has to show it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::labels::Label;
use super::tables;
use super::values::{self, Ending, Value};

/// The separators that can stand between a label and its value. The first that matches is used.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?ix)^
        (?: (?<tag> (?:\ [a-z:-]+=(?:"[^"]*"|'[^']*'))* > (?:<!\[CDATA\[)? )
          | # Quotes and markup that close the label, and a remark in brackets.
            (?: [*_`"'”’\\\])}] | </[a-z]+> )*
            (?: \ \([^()\n]*\) [*_]* )?
            (?: (?<element> \s* <(?:td|dd|string|value)(?:\ [^<>]*)?> )
              | (?<field> [,;\s]* [\\"']* value [\\"']* \ * [:=] )
              | (?<assign> [\ \t]* (?: :\ ?&?(?:str|string)\ ?= | => | ::?= | \?= | =+ | -+> | <- | [:：＝→] ) )
              | (?<verb> \ +(?:is|was|are|will\ be|should\ be|to\ be)(?:\ now|\ still|\ set\ to)?(?:\ *:|\s) )
              | (?<change> \ (?:to|as)(?:\ *:|\s) )
              | (?<of> \ of\  )
              | (?<cell> \ *(?:\||\t|\\t) )
              | (?<argument> [(,]\ * )
              | (?<line> \ *(?:\r?\n|\\n) )
              | (?<space> \s+(?:[-–—]\ )? )
            )
        )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// As in "the password for the main staging database is".
const MAX_PURPOSE_WORDS: usize = 4;

/// Finds the secrets after a label. If there are two candidates, as in "the password to 'mail' is x", both are
/// returned.
pub(super) fn secrets_after(text: &str, label: &Label) -> impl Iterator<Item = Range<usize>> + use<> {
    secret_right_after(text, label)
        .into_iter()
        .chain(secret_after_purpose(text, label))
}

fn secret_right_after(text: &str, label: &Label) -> Option<Range<usize>> {
    let separator = SEPARATOR.captures(&text[label.range.end..])?;
    let is = |kind| separator.name(kind).is_some();
    let ending = if is("tag") || is("element") {
        Ending::Tag
    } else if is("cell") {
        Ending::Cell
    } else {
        Ending::Word
    };
    let line_before = text[..label.range.start].rsplit('\n').next().unwrap_or_default();
    let mut from = label.range.end + separator[0].len();
    // As in `"Password:" x`, the quote that closes a label can come after the separator.
    if let [quote @ (b'"' | b'\'' | b'`'), b' ' | b'\t', ..] = text.as_bytes()[from..]
        && line_before.matches(char::from(quote)).count() % 2 == 1
        && !separator[0].contains(char::from(quote))
    {
        from += 1;
    }
    let value = values::read(text, from, ending)?;

    let word_start = line_before.rsplit(' ').next().unwrap_or_default();
    let is_secret = if is("tag") {
        word_start
            .rsplit_once('<')
            .is_some_and(|(_, name)| !name.starts_with('/'))
    } else if is("verb") {
        is_stated(text, label, &value)
    } else if is("change") {
        let line_before = line_before.to_ascii_lowercase();
        let is_set = ["change ", "set ", "update "]
            .iter()
            .any(|verb| line_before.contains(verb));
        value.stands_out(text) || (is_set && is_stated(text, label, &value))
    } else if is("cell") {
        // In a table's header row, the next cell is another heading and not a value.
        let is_heading =
            line_before.contains(char::is_alphabetic) && !tables::column_under(text, label).is_empty();
        !is_heading || value.stands_out(text)
    } else if is("argument") || is("of") {
        value.is_quoted && !label.is_ambiguous
    } else if is("line") {
        let is_heading = !line_before.contains(char::is_alphabetic) || line_before == word_start;
        value.stands_out(text) || (is_heading && !label.is_ambiguous)
    } else if is("space") {
        let is_flag = word_start.starts_with("--") && !text[value.range.clone()].starts_with("--");
        is_flag || value.stands_out(text)
    } else {
        true
    };
    is_secret.then_some(value.range)
}

fn secret_after_purpose(text: &str, label: &Label) -> Option<Range<usize>> {
    let rest = &text[label.range.end..];
    let purpose = [" for ", " of ", " on ", " to "]
        .iter()
        .find_map(|word| rest.strip_prefix(word))?;
    let start = text.len() - purpose.len();
    for (end, _) in purpose.match_indices([' ', ':', '=']).take(MAX_PURPOSE_WORDS) {
        if purpose[..end].contains('\n') || purpose[..end].ends_with(['.', '?', ',']) {
            return None;
        }
        if let Some(separator) = SEPARATOR.captures(&purpose[end..])
            && separator.name("assign").or(separator.name("verb")).is_some()
        {
            let value = values::read(text, start + end + separator[0].len(), Ending::Word)?;
            return is_stated(text, label, &value).then_some(value.range);
        }
    }
    None
}

/// Whether a sentence gives the secret, and does not only speak of it.
fn is_stated(text: &str, label: &Label, value: &Value) -> bool {
    value.stands_out(text) || (!label.is_ambiguous && !is_everyday_word(value, text))
}

/// What people say about a password or a key, as in "my password is wrong".
const EVERYDAY_WORDS: &str = "a about absent already also always an and at available bad being blank broken \
    case changed compromised configured correct different due empty encrypted expired expiring failing fine for \
    forgotten from going gone good hashed hidden if in incorrect invalid it just leaked locked long lost missing \
    more my necessary needed never no none not null of ok okay on only optional or present provided really \
    rejected required reset revoked right safe same saved secure sent set short so something stolen stored strong \
    that the there this to too unknown used valid very weak what when where which with working wrong your";

fn is_everyday_word(value: &Value, text: &str) -> bool {
    let word = values::bare(&text[value.range.clone()]);
    EVERYDAY_WORDS
        .split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}
