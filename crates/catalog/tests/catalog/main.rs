//! The catalog reader, through its public interface.

mod files;
mod openapi;
mod patterns;
mod properties;
mod providers;
mod schemas;
mod shapes;
mod skills;

use serde_json::Value;
use toolcue_catalog::{Catalog, Tool};

fn read(document: &Value) -> Catalog {
    document.to_string().parse().unwrap()
}

fn names(catalog: &Catalog) -> Vec<&str> {
    catalog.tools().iter().map(Tool::name).collect()
}

fn notices(catalog: &Catalog) -> String {
    catalog
        .notices()
        .iter()
        .map(|notice| format!("{notice}\n"))
        .collect()
}

fn refusal(text: &str) -> String {
    text.parse::<Catalog>().unwrap_err().to_string()
}

fn parameter_words<'a>(catalog: &'a Catalog, name: &str) -> &'a str {
    toolcue_catalog::internal::parameter_text(catalog.get(name).unwrap())
}
