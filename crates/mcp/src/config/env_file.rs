//! `.env` files, as VS Code and Node read them. Unlike a shell they expand nothing, so a `$` or a space in a
//! password stays.

use std::io::Read;
use std::path::Path;

use toolcue_catalog::internal::decoded;

const MAX_BYTES: u64 = 1 << 20;

/// An error names a line and never quotes it.
pub(super) fn read(path: &Path) -> Result<Vec<(String, String)>, String> {
    let (mut text, shown) = (String::new(), path.display());
    std::fs::File::open(path)
        .and_then(|file| decoded(file)?.take(MAX_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| format!("cannot read {shown}: {error}; check the path, and that it is UTF-8"))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(format!(
            "{shown} is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        ));
    }
    parse(&text.replace("\r\n", "\n").replace('\r', "\n"))
        .map_err(|line| format!("{shown}, line {line}: write one NAME=value to a line, and close its quotes"))
}

/// `Err` is the number of a line that cannot be read.
fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let (mut pairs, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        if rest.starts_with('#') {
            rest = split_line(rest).1;
        } else {
            let line_number = || 1 + text[..text.len() - rest.len()].matches('\n').count();
            let (name, value, after) = assignment(rest).ok_or_else(line_number)?;
            pairs.push((name.to_owned(), value));
            rest = after;
        }
        rest = rest.trim_start();
    }
    Ok(pairs)
}

/// The name and value at the start of `text`, and the lines after them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = text
        .strip_prefix("export ")
        .unwrap_or(text)
        .split_once(['=', ':'])?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
        return None;
    }
    let rest = rest.trim_start_matches([' ', '\t']);
    let Some(quote) = rest.chars().next().filter(|c| "\"'`".contains(*c)) else {
        let (line, after) = split_line(rest);
        let value = line.split_once('#').map_or(line, |(value, _)| value);
        return Some((name, value.trim().to_owned(), after));
    };
    // A quoted value may span lines. It ends at the first quote that only a comment follows.
    let inside = &rest[1..];
    let end = inside.match_indices(quote).map(|(at, _)| at).find(|at| {
        let after = inside[at + 1..].trim_start_matches([' ', '\t']);
        after.is_empty() || after.starts_with(['\n', '#'])
    })?;
    let mut value = inside[..end].to_owned();
    if quote == '"' {
        value = value.replace("\\n", "\n").replace("\\r", "\r");
    }
    Some((name, value, split_line(&inside[end..]).1))
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn values_are_taken_as_written() {
        let text = "# keys\nA=pa$sword one\nexport B = 'x # y' # why\nC=\"one\\ntwo\nthree\"\nD=\nE=C:\\dir # why\nF: it's";
        let values: Vec<_> = parse(text).unwrap().into_iter().map(|(_, value)| value).collect();
        assert_eq!(
            values,
            ["pa$sword one", "x # y", "one\ntwo\nthree", "", "C:\\dir", "it's"]
        );
    }

    #[test]
    fn a_line_that_is_no_assignment_is_named() {
        assert_eq!(parse("A=1\n\nstray\nB=2"), Err(3));
        assert_eq!(parse("A=1\nB=\"open"), Err(2));
    }
}
