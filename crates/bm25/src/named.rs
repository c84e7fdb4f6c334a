//! Requests that name tools instead of describing them.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use hashbrown::HashMap;
use toolcue_catalog::Catalog;
use toolcue_catalog::internal::{split_server, without_mcp};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Longer names are matched only exactly, so that testing whether a long request is a name stays cheap.
const LONGEST_NAME: usize = 160;

/// Tools by their names with case and separators ignored, with and without the server.
#[derive(Debug, Default)]
pub(crate) struct Names {
    /// Each name's [`key`] and its tool, sorted.
    names: Vec<(u64, u32)>,
    /// Where each key stands in `names`.
    places: HashMap<u64, Range<u32>>,
    /// Each tool's position by the hash of its exact name. The seed is random, so that collisions cannot be
    /// crafted.
    exact: HashMap<u64, u32>,
    seed: u64,
}

impl Names {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let seed = RandomState::new().hash_one(());
        Self {
            seed,
            ..Self::default()
        }
        .moved(0, catalog, &vec![None; catalog.len()])
    }

    /// Builds the names of an edited catalog from these, given each tool's position among the `old_count` old
    /// tools.
    pub(crate) fn moved(&self, old_count: usize, catalog: &Catalog, old_places: &[Option<usize>]) -> Self {
        let (mut new_places, mut names) = (vec![None; old_count], Vec::with_capacity(catalog.len()));
        let mut exact = HashMap::with_capacity(catalog.len());
        for ((at, tool), &old_place) in (0..).zip(catalog.tools()).zip(old_places) {
            if let Some(old_place) = old_place {
                new_places[old_place] = Some(at);
                continue;
            }
            exact.insert(self.exact_hash(tool.name()), at);
            let bare = Some(split_server(tool.name()).1).filter(|bare| bare.len() < tool.name().len());
            let own = [tool.name()]
                .into_iter()
                .chain(bare)
                .chain(tool.aliases().iter().map(String::as_str));
            names.extend(own.map(|name| (key(name), at)));
        }
        names.extend(
            self.names
                .iter()
                .filter_map(|&(key, at)| Some((key, new_places[at as usize]?))),
        );
        exact.extend(
            self.exact
                .iter()
                .filter_map(|(&hash, &at)| Some((hash, new_places[at as usize]?))),
        );
        // The kept names are in order already, which makes the stable sort fast.
        names.sort();
        names.dedup();
        let by_key = || names.chunk_by(|a, b| a.0 == b.0);
        let (mut places, mut start) = (HashMap::with_capacity(by_key().count()), 0);
        for same in by_key() {
            let end = start + same.len() as u32;
            places.insert(same[0].0, start..end);
            start = end;
        }
        Self {
            names,
            places,
            exact,
            seed: self.seed,
        }
    }

    fn exact_hash(&self, name: &str) -> u64 {
        xxh3_64_with_seed(name.as_bytes(), self.seed)
    }

    fn tools_called(&self, name: &str) -> impl Iterator<Item = u32> + use<'_> {
        let places = self.places.get(&key(name)).cloned().unwrap_or_default();
        places.map(|at| self.names[at as usize].1)
    }

    /// The tool of exactly this name. Quicker than the catalog's search, which follows a pointer at each step.
    pub(crate) fn position(&self, name: &str) -> Option<u32> {
        self.exact.get(&self.exact_hash(name)).copied()
    }

    /// The tools, if the request is one name or a list of names. Of tools whose names differ only in
    /// spelling or server, those spelt as in the request come first.
    pub(crate) fn listed(&self, request: &str, catalog: &Catalog) -> Vec<Vec<u32>> {
        let request = request.trim();
        let whole = self.find(request, catalog);
        if !whole.is_empty() {
            return whole;
        }
        let selection = request.strip_prefix("select:");
        let separates = |c: char| c.is_whitespace() || matches!(c, ',' | ';');
        let mut found = Vec::new();
        for piece in selection
            .unwrap_or(request)
            .split(separates)
            .filter(|piece| !piece.is_empty())
        {
            let tools = self.find(piece, catalog);
            if tools.is_empty() && selection.is_none() {
                return Vec::new();
            }
            found.push(tools);
        }
        // "search files" is a phrase, even where `search` and `files` are both tools.
        if selection.is_none() && !request.contains([',', ';', '\n']) && identifiers(request).next().is_none()
        {
            return Vec::new();
        }
        (0..3)
            .map(|rank| {
                found
                    .iter()
                    .filter_map(|tools| tools.get(rank))
                    .flatten()
                    .copied()
                    .collect()
            })
            .collect()
    }

    /// The tools whose names stand in a sentence, as in "use track_parcel for this".
    pub(crate) fn mentioned(&self, request: &str) -> Vec<u32> {
        let mut tools: Vec<u32> = identifiers(request)
            .flat_map(|piece| self.tools_called(piece))
            .collect();
        tools.sort_unstable();
        tools.dedup();
        tools
    }

    /// The tools of this name, grouped from the closest spelling to the loosest.
    fn find(&self, name: &str, catalog: &Catalog) -> Vec<Vec<u32>> {
        if self.tools_called(name).next().is_none() {
            return Vec::new();
        }
        let exact = self.position(name);
        let others = self.tools_called(name).filter(|&at| Some(at) != exact);
        let (bare, rest) =
            others.partition(|&at| split_server(catalog.tools()[at as usize].name()).1 == name);
        [Vec::from_iter(exact), bare, rest]
            .into_iter()
            .filter(|tools| !tools.is_empty())
            .collect()
    }
}

/// The pieces of a text that are spelt like code: `a_b`, `a.b` or `aB`.
fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-');
    let mut rest = text;
    let around_joints = std::iter::from_fn(move || {
        let (before, after) = rest.split_at(first_joint(rest)?);
        let start = before.trim_end_matches(is_in_name).len();
        let end = rest.len() - after.trim_start_matches(is_in_name).len();
        let piece = &rest[start..end];
        rest = &rest[end..];
        Some(piece)
    });
    // A separator at either end of a piece, such as a full stop, does not make it an identifier.
    around_joints.filter(|piece| first_joint(piece).is_some())
}

fn first_joint(text: &str) -> Option<usize> {
    const BLOCK: usize = 64;

    let bytes = text.as_bytes();
    let joints_from = |start: usize| {
        let block = &bytes[start..bytes.len().min(start + BLOCK + 2)];
        let triples = block.iter().zip(&block[1..]).zip(&block[2..]);
        triples.map(|((before, &byte), after)| {
            (before.is_ascii_lowercase() & byte.is_ascii_uppercase())
                | (byte == b'_')
                | ((byte == b'.') & after.is_ascii_alphabetic())
        })
    };
    // Most blocks have no joint. A fold finds that out faster than a search, because it is vectorised.
    let mut starts = (0..bytes.len().saturating_sub(2)).step_by(BLOCK);
    let start = starts.find(|&start| joints_from(start).fold(false, |any, is_joint| any | is_joint))?;
    Some(start + 1 + joints_from(start).position(|is_joint| is_joint)?)
}

/// A hash of the name's letters and digits in lower case, or of the name itself if it has none or is too long.
fn key(name: &str) -> u64 {
    loose_key(name).unwrap_or_else(|| xxh3_64(name.as_bytes()))
}

fn loose_key(name: &str) -> Option<u64> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = without_mcp(name);
    if name.is_ascii() {
        let (mut letters, mut length) = ([0; LONGEST_NAME], 0);
        for byte in name.bytes() {
            letters[length] = byte.to_ascii_lowercase();
            length += usize::from(byte.is_ascii_alphanumeric());
        }
        return (length > 0).then(|| xxh3_64(&letters[..length]));
    }
    let mut letters = name.to_lowercase();
    letters.retain(char::is_alphanumeric);
    (!letters.is_empty()).then(|| xxh3_64(letters.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_found_wherever_they_stand() {
        for padding in 0..150 {
            let text = format!(
                "{} a_b, _x é.y-z end_ (aBc) plain. a.b",
                "é".repeat(padding / 2) + &" ".repeat(padding % 2)
            );
            assert_eq!(Vec::from_iter(identifiers(&text)), ["a_b", "é.y-z", "aBc", "a.b"]);
        }
    }

    #[test]
    fn a_name_without_letters_or_of_any_length_is_found_after_an_edit() {
        let long = "long_".repeat(50);
        let catalog =
            |names: &[&str]| Catalog::new(names.iter().map(|name| toolcue_catalog::Tool::new(name, "")));
        let (old, new) = (catalog(&["+", "gone", &long]), catalog(&["*", "+", &long]));
        let names = Names::new(&old).moved(old.len(), &new, &[None, Some(0), Some(2)]);
        let places = ["*", "+", &long, "gone"].map(|name| names.position(name));
        assert_eq!(places, [Some(0), Some(1), Some(2), None]);
        assert_eq!(names.listed(&long, &new), [[2]]);
    }
}
