//! Which tools could a pattern match? A filter of hundreds of names must not try each on every tool.

use hashbrown::HashMap;
use toolcue_catalog::Tool;
use toolcue_catalog::internal::{split_server, without_mcp};

use super::Filters;

/// With fewer patterns, trying every tool is quicker than making the table.
const MIN_PATTERNS: usize = 4;

pub(super) struct NameLookup<'a> {
    tools: &'a [Tool],
    /// By each spelling that a pattern without wildcards can match, the tools' positions.
    by_letters: Option<HashMap<String, Vec<usize>>>,
}

impl<'a> NameLookup<'a> {
    pub(super) fn new(filters: &Filters, tools: &'a [Tool]) -> Self {
        let patterns = filters.allow.iter().flatten().chain(&filters.deny);
        let is_worth_it = patterns.filter(|text| plain_name(text).is_some()).count() >= MIN_PATTERNS;
        Self {
            tools,
            by_letters: is_worth_it.then(|| table(filters, tools)),
        }
    }

    /// At least the tools that the pattern matches, with their positions.
    pub(super) fn candidates(&self, pattern: &str) -> impl Iterator<Item = (usize, &'a Tool)> {
        let (listed, all) = match (&self.by_letters, plain_name(pattern)) {
            (Some(table), Some(name)) => (table.get(&letters(name)).map_or(&[][..], Vec::as_slice), 0..0),
            _ => (&[][..], 0..self.tools.len()),
        };
        listed.iter().copied().chain(all).map(|at| (at, &self.tools[at]))
    }
}

fn table(filters: &Filters, tools: &[Tool]) -> HashMap<String, Vec<usize>> {
    let mut table: HashMap<String, Vec<usize>> = HashMap::with_capacity(2 * tools.len());
    for (at, tool) in tools.iter().enumerate() {
        let known_server = filters
            .servers
            .as_ref()
            .and_then(|servers| servers.get(tool.name()));
        let qualified = known_server.map(|server| format!("{server}__{}", tool.name()));
        let mut add = |spelling: &str| {
            let positions = table.entry(letters(spelling)).or_default();
            if positions.last() != Some(&at) {
                positions.push(at);
            }
        };
        for name in [tool.name()].into_iter().chain(qualified.as_deref()) {
            add(without_mcp(name));
            if let (Some(server), own) = split_server(name) {
                [server, own, without_mcp(own)].into_iter().for_each(&mut add);
            }
        }
        known_server.into_iter().for_each(|server| add(server));
    }
    table
}

/// The name in a pattern that has no wildcard and no `server:` or `tag:`.
fn plain_name(pattern: &str) -> Option<&str> {
    let name = without_mcp(pattern);
    (!name.contains(['*', '?', ':']) && without_mcp(name) == name).then_some(name)
}

/// A deny pattern ignores letter case and separators.
fn letters(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}
