//! How tool names are put together: `mcp__server__tool`, `server__tool` or `tool`.

pub(crate) const MCP_PREFIX: &str = "mcp__";

/// The name without the `mcp__` that hosts put before a server's name.
#[inline]
pub fn without_mcp(name: &str) -> &str {
    name.strip_prefix(MCP_PREFIX).unwrap_or(name)
}

/// Splits a name into its server, if it has one, and the tool's own name.
pub fn split_server(name: &str) -> (Option<&str>, &str) {
    let name = without_mcp(name);
    // Several times quicker than `split_once` on text this short.
    let joint = name.as_bytes().windows(2).position(|pair| pair == b"__");
    match joint.map(|at| (&name[..at], &name[at + 2..])) {
        Some((server, tool)) if !server.is_empty() && !tool.is_empty() => (Some(server), tool),
        _ => (None, name),
    }
}

/// Up to `limit` names that `wanted` could be a slip for, the likeliest first.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>, limit: usize) -> Vec<&'a str> {
    const MIN_SIMILARITY: f64 = 0.5;
    // Edit distance takes quadratic time, so long names are clipped before they are compared.
    let clipped = |name: &str| name.chars().take(200).collect::<String>().to_lowercase();
    let wanted = clipped(wanted);
    let similarity = |name: &str| {
        let name = clipped(name);
        let whole = strsim::normalized_damerau_levenshtein(&wanted, &name);
        let bare = strsim::normalized_damerau_levenshtein(split_server(&wanted).1, split_server(&name).1);
        whole.max(0.95 * bare)
    };
    let mut scored: Vec<_> = names.into_iter().map(|name| (similarity(name), name)).collect();
    scored.retain(|&(similarity, _)| similarity >= MIN_SIMILARITY);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.into_iter().take(limit).map(|(_, name)| name).collect()
}
