//! Requests that name tools instead of describing them.

use toolcue_catalog::Catalog;
use toolcue_catalog::internal::{position, split_server, without_mcp};
use xxhash_rust::xxh3::xxh3_64;

/// No name is longer, so a longer request is not tried as one.
const LONGEST_NAME: usize = 160;

/// Tools by their names with case and separators ignored, with and without the server.
#[derive(Debug)]
pub(crate) struct Names(Vec<(u64, u32)>);

impl Names {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        Self(Vec::new()).moved(0, catalog, &vec![None; catalog.len()])
    }

    /// The names of another catalog, given where each of its tools was among the `old_count` of this one.
    pub(crate) fn moved(&self, old_count: usize, catalog: &Catalog, old_places: &[Option<usize>]) -> Self {
        let (mut new_places, mut names) = (vec![None; old_count], Vec::with_capacity(catalog.len()));
        for ((at, tool), &old_place) in (0..).zip(catalog.tools()).zip(old_places) {
            if let Some(old_place) = old_place {
                new_places[old_place] = Some(at);
                continue;
            }
            let bare = Some(split_server(tool.name()).1).filter(|bare| bare.len() < tool.name().len());
            let own = [tool.name()]
                .into_iter()
                .chain(bare)
                .chain(tool.aliases().iter().map(String::as_str));
            names.extend(own.filter_map(key).map(|key| (key, at)));
        }
        names.extend(
            self.0
                .iter()
                .filter_map(|&(key, at)| Some((key, new_places[at as usize]?))),
        );
        // The stable sort makes use of the kept names' being in order.
        names.sort();
        names.dedup();
        Self(names)
    }

    fn tools_called(&self, name: &str) -> impl Iterator<Item = u32> + use<'_> {
        let wanted = key(name);
        let start = wanted.map_or(self.0.len(), |wanted| {
            self.0.partition_point(|&(key, _)| key < wanted)
        });
        self.0[start..]
            .iter()
            .take_while(move |&&(key, _)| Some(key) == wanted)
            .map(|&(_, tool)| tool)
    }

    /// The tool of exactly this name. Quicker than the catalog's search, which follows a pointer at each step.
    pub(crate) fn position(&self, name: &str, catalog: &Catalog) -> Option<u32> {
        if key(name).is_none() {
            return position(catalog, name).map(|at| at as u32);
        }
        self.tools_called(name)
            .find(|&at| catalog.tools()[at as usize].name() == name)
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
        let exact = self.position(name, catalog);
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
    let is_joint = |before: u8, byte: u8, after: u8| {
        (before.is_ascii_lowercase() & byte.is_ascii_uppercase())
            | (byte == b'_')
            | ((byte == b'.') & after.is_ascii_alphabetic())
    };
    let has_joint = move |text: &str| {
        let bytes = text.as_bytes();
        let triples = bytes.iter().zip(bytes.iter().skip(1)).zip(bytes.iter().skip(2));
        triples.fold(false, |any, ((&before, &byte), &after)| {
            any | is_joint(before, byte, after)
        })
    };
    // Most requests have none, and one vectorised pass shows it.
    let text = if has_joint(text) { text } else { "" };
    let outside_names = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.' | '-');
    text.split(outside_names).filter(move |piece| has_joint(piece))
}

fn key(name: &str) -> Option<u64> {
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
