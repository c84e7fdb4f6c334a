//! Splits text and identifiers into lower-case words.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::char::{decompose_canonical, is_combining_mark};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// Longer runs of letters are hashes or encoded data, not words.
const MAX_WORD_BYTES: usize = 64;

/// One spelling for text that Unicode can spell in several ways. [`for_each_word`] expects it.
pub(crate) fn normalized(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfkc().collect())
    }
}

/// Calls `found` with each folded word and its place in `text`.
pub(crate) fn for_each_word(text: &str, mut found: impl FnMut(&str, Range<usize>)) {
    let mut folded = String::with_capacity(MAX_WORD_BYTES);
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        let start = at;
        if is_ascii_separator(&bytes[at]) {
            at += 1;
            continue;
        }
        // Most words are plain lower case, and need no second look.
        at += bytes[at..]
            .iter()
            .take_while(|byte| byte.is_ascii_lowercase())
            .count();
        if (2..=MAX_WORD_BYTES).contains(&(at - start)) && bytes.get(at).is_none_or(is_ascii_separator) {
            found(&text[start..at], start..at);
            continue;
        }
        let mut emit = |span| emit_folded(text, span, &mut folded, &mut found);
        // Nearly all other words are ASCII with at most an initial capital.
        at = start + usize::from(bytes[start].is_ascii_uppercase());
        while bytes
            .get(at)
            .is_some_and(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        {
            at += 1;
        }
        if bytes
            .get(at)
            .is_none_or(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
        {
            emit(start..at);
            continue;
        }
        let mut chars = text[start..].chars();
        let Some(first) = chars.next() else { break };
        let kind = kind_of(first);
        at = start + first.len_utf8();
        at += chars
            .take_while(|&c| kind_of(c) == kind)
            .map(char::len_utf8)
            .sum::<usize>();
        match kind {
            Kind::Spaced => split_identifier(text, start..at, &mut emit),
            Kind::Unspaced => split_into_pairs(text, start..at, &mut emit),
            Kind::Separator => {}
        }
    }
}

fn is_ascii_separator(byte: &u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric()
}

/// Calls `found` with the forms of the word at `span`. `folded` is scratch space.
fn emit_folded(
    text: &str,
    span: Range<usize>,
    folded: &mut String,
    found: &mut impl FnMut(&str, Range<usize>),
) {
    let word = &text[span.clone()];
    if let Some((language, signs)) = language_with_signs(word, &text[span.end..]) {
        return found(language, span.start..span.end + signs);
    }
    if word.len() > MAX_WORD_BYTES {
        return;
    }
    if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return found(word, span);
    }
    folded.clear();
    if word.is_ascii() {
        folded.push_str(word);
        folded.make_ascii_lowercase();
    } else {
        word.chars().for_each(|c| fold(c, folded));
    }
    if !folded.is_empty() {
        found(folded, span.clone());
    }
    // `oauth2` is asked for as `oauth` too.
    let letters = folded.trim_end_matches(|c: char| c.is_ascii_digit());
    if (4..folded.len()).contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_lowercase()) {
        found(letters, span);
    }
}

/// `listSSHKeys` as `list SSH Keys`, for a reader of plain text.
pub fn name_as_words(name: &str) -> String {
    let mut words = Vec::new();
    for run in name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|run| !run.is_empty())
    {
        let mut end = 0;
        split_identifier(run, 0..run.len(), &mut |part| {
            // Skips the joined forms, which come after their parts.
            if part.start >= std::mem::replace(&mut end, part.end) {
                words.push(&run[part]);
            }
        });
    }
    words.join(" ")
}

/// Spells `C#`, `F#` and `C++` as tool names do, and gives the number of signs. Without the signs, `C#` and `C++`
/// would both be `c`.
fn language_with_signs(word: &str, rest: &str) -> Option<(&'static str, usize)> {
    match (word.as_bytes(), rest.as_bytes()) {
        ([b'c' | b'C'], [b'#', ..]) => Some(("csharp", 1)),
        ([b'f' | b'F'], [b'#', ..]) => Some(("fsharp", 1)),
        ([b'c' | b'C'], [b'+', b'+', ..]) => Some(("cpp", 2)),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Spaced,
    /// Written without spaces, or in Korean's case with particles joined on.
    Unspaced,
    Separator,
}

fn kind_of(c: char) -> Kind {
    match c {
        _ if !c.is_alphanumeric() && !is_combining_mark(c) => Kind::Separator,
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}' | '\u{3040}'..='\u{31ff}' => {
            Kind::Unspaced
        }
        '\u{ac00}'..='\u{d7af}' => Kind::Unspaced,
        _ if is_ideograph(c) => Kind::Unspaced,
        _ => Kind::Spaced,
    }
}

#[inline]
pub(crate) fn is_unspaced(c: char) -> bool {
    !c.is_ascii() && kind_of(c) == Kind::Unspaced
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// `listSSHKeys` gives `list`, `ssh` and `keys`. Two parts are also given whole, since `GitHub` is
/// as often spelt `github`, and so is a lone capital with the next part, as in `listIPv6Routes`.
fn split_identifier(text: &str, run: Range<usize>, emit: &mut impl FnMut(Range<usize>)) {
    let word = &text[run.clone()];
    let mut previous = None;
    let mut starts_part = |&(at, c): &(usize, char)| {
        previous.replace(c).is_some_and(|previous: char| {
            c.is_uppercase()
                && (!previous.is_uppercase() || starts_word_after_acronym(&word[at + c.len_utf8()..]))
        })
    };
    let ends = word
        .char_indices()
        .filter(|next| starts_part(next))
        .map(|(at, _)| run.start + at);
    let mut last = run.start..run.start;
    for (number, end) in ends.chain([run.end]).enumerate() {
        emit(last.end..end);
        let is_initial = last.len() == 1 && text.as_bytes()[last.start].is_ascii_uppercase();
        if is_initial || (number == 1 && end == run.end) {
            emit(last.start..end);
        }
        last = last.end..end;
    }
}

/// True for the `eys` of `SSHKeys`, and false for the plural `s` of `URLs`.
fn starts_word_after_acronym(rest: &str) -> bool {
    let mut lower = rest.chars().take_while(|c| c.is_lowercase());
    lower
        .next()
        .is_some_and(|first| first != 's' || lower.next().is_some())
}

/// Overlapping pairs stand in for words. An ideograph can also be a word alone.
fn split_into_pairs(text: &str, run: Range<usize>, emit: &mut impl FnMut(Range<usize>)) {
    let mut previous = None;
    for (offset, c) in text[run.clone()].char_indices() {
        let own = run.start + offset..run.start + offset + c.len_utf8();
        if let Some(previous) = previous {
            emit(previous..own.end);
        }
        previous = Some(own.start);
        if is_ideograph(c) || own == run {
            emit(own);
        }
    }
}

/// Lower-cases, and drops the accents that people leave out when they type.
fn fold(c: char, out: &mut String) {
    if c.is_ascii() {
        return out.push(c.to_ascii_lowercase());
    }
    for c in c.to_lowercase() {
        match c {
            'ß' => out.push_str("ss"),
            'æ' => out.push_str("ae"),
            'œ' => out.push_str("oe"),
            'ø' => out.push('o'),
            'ł' => out.push('l'),
            'đ' => out.push('d'),
            'ı' => out.push('i'),
            'ς' => out.push('σ'),
            'ё' => out.push('е'),
            'أ' | 'إ' | 'آ' => out.push('ا'),
            // Optional vowel points of Hebrew and Arabic. Indic vowel signs are part of the spelling.
            '\u{591}'..='\u{5c7}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' => {}
            '\u{80}'..='\u{3ff}' | '\u{1e00}'..='\u{1fff}' => {
                decompose_canonical(c, |part| {
                    out.extend(Some(part).filter(|&part| !is_combining_mark(part)))
                });
            }
            _ => out.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        let mut words = Vec::new();
        for_each_word(&normalized(text), |word, _| words.push(word.to_owned()));
        words.join(" ")
    }

    #[test]
    fn identifiers_are_split() {
        assert_eq!(words("listSSHKeys"), "list ssh keys");
        assert_eq!(words("crm.note-add_v2"), "crm note add v2");
        assert_eq!(words("getUserIDs URLs HTTP"), "get user ids urls http");
        assert_eq!(words("GitHub"), "git hub github");
        assert_eq!(words("listIPv6Routes"), "list i pv6 ipv6 routes");
        assert_eq!(words("OAuth2 s3"), "o auth2 auth oauth2 oauth s3");
    }

    #[test]
    fn accents_and_widths_are_folded() {
        assert_eq!(
            words("Électricité e\u{301}te\u{301} Straße ＡＰＩ"),
            "electricite ete strasse api"
        );
        assert_eq!(words("«СЧЁТ», İzmir"), "счет izmir");
    }

    #[test]
    fn indic_vowel_signs_stay_in_their_word() {
        assert_eq!(words("मौसम क्या है?"), "मौसम क्या है");
    }

    #[test]
    fn unspaced_scripts_become_pairs() {
        assert_eq!(words("发pdf文件"), "发 pdf 文 文件 件");
        assert_eq!(words("メール"), "メー ール");
    }
}
