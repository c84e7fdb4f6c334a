//! JSON with comments, or TOML. An error names a line and never quotes it, since it may hold a key.

use std::io::Read;
use std::path::Path;

use serde_json::Value;
use toolcue_catalog::internal::decoded;

use crate::error::Error;

const MAX_BYTES: u64 = 64 << 20;

pub(crate) fn read(path: &Path) -> Result<Value, Error> {
    parse(&read_text(path)?).map_err(|reason| Error::Config {
        path: path.to_owned(),
        reason,
    })
}

pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let refused = |reason| Error::Config {
        path: path.to_owned(),
        reason,
    };
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| decoded(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|source| Error::ConfigIo {
            path: path.to_owned(),
            source,
        })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refused(format!(
            "larger than the limit of {} MiB; check the path",
            MAX_BYTES >> 20
        )));
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        refused(format!("line {line}: not UTF-8; save the file as that"))
    })
}

pub(crate) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '/'])
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

pub(crate) fn parse(text: &str) -> Result<Value, String> {
    if text.trim_start().starts_with("```") {
        return Err("it starts with a Markdown fence; remove the ``` lines".to_owned());
    }
    if is_json(text) {
        return jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| {
            let (line, column) = (error.line_display(), error.column_display());
            format!(
                "line {line}, column {column}: {}; correct the JSON there",
                error.kind()
            )
        });
    }
    toml::from_str(text).map_err(|error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        format!(
            "line {line}: {}; the file must be TOML, or a JSON object",
            error.message().trim_end()
        )
    })
}
