//! Edits of TOML. The text is cut into statements, and each goes to one side or the other as it is.

use toml::{Table, Value};

use super::text::Place;

/// Both new texts.
pub(super) fn move_entries(from: &str, into: &str, places: &[Place]) -> Option<(String, String)> {
    let (mut kept, mut moved) = (String::new(), String::new());
    // The entries that have no header of their own, and the text that they were written as.
    let mut inline: Vec<(&Place, String)> = Vec::new();
    let (mut header, mut comments, mut statement) = (Vec::new(), String::new(), String::new());
    for line in from.split_inclusive('\n') {
        statement += line;
        // A statement ends with the first line after which it is TOML by itself.
        let Ok(table) = statement.parse::<Table>() else {
            continue;
        };
        let whole = std::mem::take(&mut statement);
        if table.is_empty() {
            comments += &whole;
            continue;
        }
        let mut keys = keys_of(&table);
        if whole.trim_start().starts_with('[') {
            header.clone_from(&keys);
        } else {
            keys.splice(..0, header.iter().cloned());
        }
        let before = std::mem::take(&mut comments);
        match places.iter().find(|place| keys.starts_with(place)) {
            None => kept += &(before + &whole),
            Some(place) if header.starts_with(place) => moved += &ending_a_line(before + &whole),
            Some(place) => inline.push((place, ending_a_line(before + &as_comment(&whole)))),
        }
    }
    let document: Table = from.parse().ok()?;
    for place in places
        .iter()
        .filter(|place| inline.iter().any(|(known, _)| known == place))
    {
        moved += "\n";
        moved.extend(
            inline
                .iter()
                .filter(|(known, _)| *known == place)
                .map(|(_, text)| text.as_str()),
        );
        moved += &as_table(&document, place)?;
    }
    let into = if into.is_empty() {
        moved.trim_start().to_owned()
    } else {
        format!("{}\n{}", ending_a_line(into.to_owned()), moved.trim_start())
    };
    Some((kept + &comments + &statement, into))
}

/// The dotted key of a statement, and on into its value for as long as that has one key.
fn keys_of(mut table: &Table) -> Vec<String> {
    let mut keys = Vec::new();
    while let Some((key, value)) = table.iter().next().filter(|_| table.len() == 1) {
        keys.push(key.clone());
        let Value::Table(inner) = value else { break };
        table = inner;
    }
    keys
}

/// An entry that is written afresh keeps its old text as a comment, if that may hold one.
fn as_comment(statement: &str) -> String {
    if !statement.contains('#') {
        return String::new();
    }
    statement.lines().map(|line| format!("# {line}\n")).collect()
}

fn as_table(document: &Table, place: &Place) -> Option<String> {
    let entry = place
        .iter()
        .try_fold(document, |table, key| table.get(key)?.as_table())?;
    let alone = place.iter().rfold(entry.clone(), |inner, key| {
        Table::from_iter([(key.clone(), inner.into())])
    });
    toml::to_string(&alone).ok()
}

fn ending_a_line(mut text: String) -> String {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}
