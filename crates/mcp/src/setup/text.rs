//! Moves entries from one file's text to another's, with their comments, and leaves all else as it is.

use serde_json::{Map, Value, json};

use super::{json_text, toml_text};
use crate::config::at;
use crate::config::syntax::{is_json, parse};

/// The keys that lead to an entry.
pub(super) type Place = Vec<String>;

/// A file with nothing in it, in the syntax of `text`.
pub(super) fn empty_like(text: &str) -> String {
    if is_json(text) {
        "{}\n".to_owned()
    } else {
        String::new()
    }
}

/// The result is read back, and is an error unless it holds exactly what it should.
pub(super) fn move_entries(from: &mut String, into: &mut String, places: &[Place]) -> Result<(), String> {
    let (mut expected_from, mut expected_into) = (parse(from)?, parse(into)?);
    for place in places {
        if at(&expected_into, place).is_some() {
            return Err(format!("{} is in both files; remove one", place.join(".")));
        }
        *slot(&mut expected_into, place)? = slot(&mut expected_from, place)?.take();
    }
    let move_all = if is_json(from) {
        json_text::move_entries
    } else {
        toml_text::move_entries
    };
    let (new_from, mut new_into) = move_all(from, into, places).ok_or_else(unusual_layout)?;
    if from.contains("\r\n") || into.contains("\r\n") {
        new_into = new_into.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    for (text, expected) in [(&new_from, expected_from), (&new_into, expected_into)] {
        if !parse(text).is_ok_and(|document| without_gaps(document) == without_gaps(expected)) {
            return Err(unusual_layout());
        }
    }
    (*from, *into) = (new_from, new_into);
    Ok(())
}

pub(super) fn add_entry(text: &mut String, place: &Place, entry: Value) -> Result<(), String> {
    let mut document = json!({});
    *slot(&mut document, place)? = entry;
    let mut alone = if is_json(text) {
        format!("{document:#}")
    } else {
        toml::to_string(&document).map_err(|error| error.to_string())?
    };
    move_entries(&mut alone, text, std::slice::from_ref(place))
}

/// Removes an entry. The comments before it stay, because they may be about something else.
pub(super) fn remove_entry(text: &mut String, place: &Place) -> Result<(), String> {
    let mut removed = empty_like(text);
    move_entries(text, &mut removed, std::slice::from_ref(place))?;
    let marker = if is_json(text) { "//" } else { "#" };
    for comment in removed
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with(marker))
    {
        *text = format!("{}\n{comment}\n", text.trim_end());
    }
    Ok(())
}

fn unusual_layout() -> String {
    "its layout cannot be edited safely; move the servers by hand".to_owned()
}

fn slot<'a>(document: &'a mut Value, place: &Place) -> Result<&'a mut Value, String> {
    place.iter().try_fold(document, |table, key| {
        if table.is_null() {
            *table = json!({});
        }
        Ok(table
            .as_object_mut()
            .ok_or_else(unusual_layout)?
            .entry(key)
            .or_insert(Value::Null))
    })
}

/// Drops nulls and empty tables before a comparison, because moving an entry may or may not remove its emptied
/// table.
fn without_gaps(value: Value) -> Value {
    let Value::Object(table) = value else { return value };
    let fields = table.into_iter().map(|(key, value)| (key, without_gaps(value)));
    let kept: Map<_, _> = fields.filter(|(_, value)| !value.is_null()).collect();
    if kept.is_empty() { Value::Null } else { kept.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves `a` and `c` out and back, and looks for each numbered comment on the way.
    fn round_trip(original: &str, table: &str, comments: usize) {
        let places = ["a", "c"].map(|key| vec![table.to_owned(), key.to_owned()]);
        let count = |text: &str| {
            (1..=comments)
                .map(|n| text.matches(&format!("note{n}")).count())
                .collect::<Vec<_>>()
        };
        let (mut client, mut servers) = (original.to_owned(), empty_like(original));
        move_entries(&mut client, &mut servers, &places).unwrap();
        assert_eq!(
            count(&format!("{client}{servers}")),
            vec![1; comments],
            "{client}\n{servers}"
        );
        assert!(servers.contains("note2") && client.contains("note1"));
        move_entries(&mut servers, &mut client, &places).unwrap();
        assert_eq!(count(&client), vec![1; comments], "{client}");
        assert_eq!(parse(&client), parse(original));
    }

    #[test]
    fn json_keeps_every_comment() {
        let text = r#"// note1
{"servers": {
  // note2
  /* note3 */ "a" /* note4 */ : {"url": "http://x//y" /* note5 */}, // note6
  "b": {"command": "b"}, // note7
  "c": {
    // note8
    "command": "c",
  } // note9
}}"#;
        round_trip(text, "servers", 9);
        round_trip(&text.replace('\n', "\r\n"), "servers", 9);
    }

    #[test]
    fn toml_keeps_every_comment() {
        let text = r#"model = "x" # note1

[mcp_servers]
c = { command = "c" } # note3

# note2
[mcp_servers.a] # note4
args = [
  # note5
  """
[mcp_servers.b]""",
]

[mcp_servers.b] # note6
command = "b"

[mcp_servers."a".env]
KEY = "v" # note7"#;
        round_trip(text, "mcp_servers", 7);
        round_trip(&text.replace('\n', "\r\n"), "mcp_servers", 7);
    }

    #[test]
    fn toml_keeps_the_comments_of_dotted_and_inline_entries() {
        let text = "x = 1 # note1\n[servers]\n# note2\na.command = 'a' # note3\na.env.KEY = 'v'\n# note4\nc = { env = { KEY = 'v' } }\n";
        round_trip(text, "servers", 4);
    }
}
