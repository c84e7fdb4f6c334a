//! Finds the catalog's words that are one slip of the hand from a word that it lacks.

use hashbrown::HashMap;

use crate::stem::with_stem;

/// A shorter word is one edit away from too many others, so only swapped letters are corrected in it.
const SHORTEST_EDITED: usize = 5;
const SHORTEST_SWAPPED: usize = 4;

/// One edit leaves a word's first or its last letter alone, so words are filed under both.
#[derive(Debug)]
pub(crate) struct Speller {
    forms: Vec<Form>,
    /// By an end and the length: each form's [`letter_set`], and its place in `forms`.
    by_end: HashMap<(End, usize), Vec<(u32, u32)>>,
}

/// A word or its stem, which lets `invoces` find `invoice`.
#[derive(Debug)]
struct Form {
    letters: Box<[char]>,
    spelling: Box<str>,
}

#[derive(Debug, PartialEq, Eq, Hash, Clone, Copy)]
enum End {
    First(char),
    Last(char),
}

impl Speller {
    pub(crate) fn new<'a>(spellings: impl Iterator<Item = &'a str>) -> Self {
        let mut speller = Self {
            forms: Vec::new(),
            by_end: HashMap::new(),
        };
        for spelling in spellings {
            for letters in forms(spelling) {
                for end in ends(&letters) {
                    speller
                        .by_end
                        .entry((end, letters.len()))
                        .or_default()
                        .push((letter_set(&letters), speller.forms.len() as u32));
                }
                speller.forms.push(Form {
                    letters: letters.into(),
                    spelling: spelling.into(),
                });
            }
        }
        speller
    }

    pub(crate) fn corrections(&self, word: &str) -> Vec<&str> {
        for typed in forms(word) {
            let lengths = typed.len() - 1..=typed.len() + 1;
            let keys = lengths.flat_map(|length| ends(&typed).map(|end| (end, length)));
            // A typo drops at most one letter and adds at most one, so the letter sets rule out nearly every form
            // cheaply.
            let typed_set = letter_set(&typed);
            let near = keys
                .filter_map(|key| self.by_end.get(&key))
                .flatten()
                .filter(|(set, _)| (set ^ typed_set).count_ones() <= 2)
                .map(|&(_, at)| &self.forms[at as usize]);
            let found: Vec<_> = near
                .filter(|form| is_slip(&typed, &form.letters))
                .map(|form| &*form.spelling)
                .collect();
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }
}

fn forms(word: &str) -> impl Iterator<Item = Vec<char>> {
    let stem = with_stem(word, |stem| {
        (stem != word).then(|| stem.chars().collect::<Vec<_>>())
    });
    let long_stem = stem.filter(|stem| stem.len() >= SHORTEST_EDITED);
    let correctable =
        |letters: &Vec<char>| letters.len() >= SHORTEST_SWAPPED && letters.iter().all(|c| c.is_alphabetic());
    [Some(word.chars().collect()), long_stem]
        .into_iter()
        .flatten()
        .filter(correctable)
}

fn ends(letters: &[char]) -> [End; 2] {
    [End::First(letters[0]), End::Last(letters[letters.len() - 1])]
}

/// A bit for each letter that occurs. Letters of different alphabets may share one.
fn letter_set(letters: &[char]) -> u32 {
    letters
        .iter()
        .fold(0, |set, &letter| set | 1 << (u32::from(letter) % u32::BITS))
}

fn is_slip(typed: &[char], meant: &[char]) -> bool {
    let same_start = typed.iter().zip(meant).take_while(|(a, b)| a == b).count();
    let (typed_rest, meant_rest) = (&typed[same_start..], &meant[same_start..]);
    let same_end = typed_rest
        .iter()
        .rev()
        .zip(meant_rest.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    match (
        &typed_rest[..typed_rest.len() - same_end],
        &meant_rest[..meant_rest.len() - same_end],
    ) {
        ([a, b], [c, d]) => a == d && b == c,
        ([], [_]) => meant.len() >= SHORTEST_EDITED,
        ([_], []) => typed.len() >= SHORTEST_EDITED,
        // With another first letter a short word is usually just another word: `match`, `batch`.
        ([_], [_]) => typed.len() >= SHORTEST_EDITED + 2 * usize::from(same_start == 0),
        _ => false,
    }
}
