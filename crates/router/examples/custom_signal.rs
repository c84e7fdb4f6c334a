//! A signal of your own. This one compares letter trigrams; an embedding model goes in the same place.

use std::collections::HashSet;

use toolcue::{Catalog, Limits, Router, Signal, SignalResult, Tool, Transcript, Turn, Weight};

struct Trigrams;

fn trigrams(text: &str) -> HashSet<[char; 3]> {
    let letters: Vec<char> = text.to_lowercase().chars().collect();
    letters.array_windows().copied().collect()
}

impl Signal for Trigrams {
    fn name(&self) -> &str {
        "trigrams"
    }

    fn scores(&self, transcript: &Transcript, catalog: &Catalog) -> SignalResult {
        let asked = trigrams(transcript.turns.last().map_or("", |turn| &turn.request));
        let score = |tool: &Tool| {
            trigrams(tool.description()).intersection(&asked).count() as f32 / asked.len().max(1) as f32
        };
        Ok(catalog
            .tools()
            .iter()
            .map(|tool| (tool.name().to_owned(), score(tool)))
            .collect())
    }
}

fn best_tool(request: &str) -> Result<String, toolcue::Error> {
    let catalog = Catalog::new([
        Tool::new("radar", "Shows rain and thunder"),
        Tool::new("tides", "Shows the sea level"),
    ]);
    let router = Router::builder(catalog)
        .co_occurrence_weight(Weight::Auto)
        .signal(Trigrams)
        .build()?;
    let shortlist = router.route(&Transcript::new([Turn::new(request)]), &Limits::tools(1))?;
    Ok(shortlist
        .hits()
        .iter()
        .map(|hit| format!("{}: {}", hit.name(), hit.explanation()))
        .collect())
}

fn main() -> Result<(), toolcue::Error> {
    println!("{}", best_tool("thunderstorm")?);
    Ok(())
}

#[test]
fn the_signal_finds_a_tool_that_shares_no_word() {
    assert_eq!(
        best_tool("thunderstorm").unwrap(),
        "radar: trigrams scores it 0.50"
    );
}
