//! Weights as text: a line for each feature, then `bias` and `output`, each with a number for every unit.

use std::fmt::Write;
use std::sync::OnceLock;

use super::layout::{Layout, Layouts};
use super::mlp::{Mlp, UNITS, Units};

fn row_names(layout: &Layout) -> impl Iterator<Item = String> {
    layout.names().chain(["bias", "output"].map(str::to_owned))
}

/// Every row must be there, in order and whole. The error names the first that is not.
pub(crate) fn parse(text: &str, layout: &Layout) -> Result<Mlp, String> {
    let (mut model, mut lines) = (Mlp::zeros(layout.width()), text.lines());
    for (name, row) in row_names(layout).zip(model.rows_mut()) {
        let mut cells = lines.next().unwrap_or_default().split('\t');
        if cells.next() != Some(&name) {
            return Err(format!("the row {name} is missing or out of place"));
        }
        let weights: Option<Vec<f32>> = cells
            .map(|cell| cell.parse().ok().filter(|weight: &f32| weight.is_finite()))
            .collect();
        match weights.map(Units::try_from) {
            Some(Ok(weights)) => *row = weights,
            _ => return Err(format!("the row {name} is not {UNITS} numbers")),
        }
    }
    match lines.next() {
        Some(_) => Err("there are lines after the last row".to_owned()),
        None => Ok(model),
    }
}

/// Weights that are part of the program: one set for words alone, and one for embeddings too.
pub(crate) struct Shipped {
    pub(crate) layouts: Layouts,
    texts: [&'static str; 2],
    parsed: [OnceLock<Mlp>; 2],
}

impl Shipped {
    pub(crate) const fn new(layouts: Layouts, by_words: &'static str, with_embeddings: &'static str) -> Self {
        Self {
            layouts,
            texts: [by_words, with_embeddings],
            parsed: [OnceLock::new(), OnceLock::new()],
        }
    }

    pub(crate) fn text(&self, with_embeddings: bool) -> &'static str {
        self.texts[usize::from(with_embeddings)]
    }

    pub(crate) fn weights(&self, with_embeddings: bool) -> &Mlp {
        self.parsed[usize::from(with_embeddings)]
            .get_or_init(|| parse_shipped(self.text(with_embeddings), &self.layouts.get(with_embeddings)))
    }
}

/// Every test of ranking reads such weights, so a fault in them cannot reach a user.
pub(crate) fn parse_shipped(text: &str, layout: &Layout) -> Mlp {
    parse(text, layout).unwrap_or_else(|fault| panic!("regenerate the shipped weights: {fault}"))
}

pub(crate) fn to_text(model: &Mlp, layout: &Layout) -> String {
    let mut text = String::new();
    for (name, row) in row_names(layout).zip(model.rows()) {
        text.push_str(&name);
        for weight in row {
            _ = write!(text, "\t{weight}");
        }
        text.push('\n');
    }
    text
}
