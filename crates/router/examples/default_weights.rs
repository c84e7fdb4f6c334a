//! Regenerates the weights that `auto` starts from, or measures what its features are worth.
//!
//! ```text
//! cargo run --release -p toolcue --features pretrain --example default_weights -- [OPTION] DATASET...
//!
//! --forecast          regenerate the working set's weights instead
//! --ablation          cross-validate without each feature group in turn
//! --without A,B+C     the same without A, then without B and C. Each is a group, or group.feature
//! ```
//!
//! Only the datasets' training files are read.

use std::error::Error;
use std::path::Path;

use toolcue::internal::pretrain::{Corpus, HitRates, TrainingData, Validation, forecast_weights};
use toolcue::{Catalog, CoOccurrenceTracker};

const AUTO_WEIGHTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/auto/defaults.tsv");
const FORECAST_WEIGHTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/forecast/defaults.tsv");

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (hidden, folders) = match &arguments[..] {
        [flag, folders @ ..] if flag == "--ablation" => (Some(Corpus::groups()), folders),
        [flag, names, folders @ ..] if flag == "--without" => {
            (Some(names.split_terminator(',').collect()), folders)
        }
        [flag, folders @ ..] if flag == "--forecast" => (None, folders),
        folders => (None, folders),
    };
    let folders: Vec<&Path> = folders
        .iter()
        .map(Path::new)
        .filter(|folder| folder.join("train.jsonl").exists())
        .collect();
    if folders.is_empty() {
        return Err("name at least one dataset folder that has a train.jsonl".into());
    }
    let names: Vec<_> = folders
        .iter()
        .map(|folder| folder.file_name().unwrap_or_default().to_string_lossy())
        .collect();
    let datasets = folders.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
    if arguments[0] == "--forecast" {
        std::fs::write(FORECAST_WEIGHTS, forecast_weights(&datasets))?;
        return Ok(());
    }
    let corpus = Corpus::new(&datasets);
    let Some(hidden) = hidden else {
        std::fs::write(AUTO_WEIGHTS, corpus.default_weights())?;
        println!(
            "Fitted to {}. Build again to use the new weights.",
            names.join(", ")
        );
        return Ok(());
    };

    println!("{:>14}{:>14}   hit@1 / hit@5", "other sets", "fitted");
    let results = corpus.cross_validate();
    for (name, result) in names.iter().zip(&results) {
        print_mean(name, &[*result]);
    }
    print_mean("mean", &results);
    for features in hidden {
        let without = corpus.without(&features.split('+').collect::<Vec<_>>());
        print_mean(&format!("without {features}"), &without.cross_validate());
    }
    Ok(())
}

fn read(folder: &Path) -> Result<TrainingData, Box<dyn Error>> {
    let mut sessions = Vec::new();
    for line in std::fs::read_to_string(folder.join("train.jsonl"))?.lines() {
        let mut session = toolcue_traces::parse_session(line)?;
        // Sessions that are alike must still count as two.
        session.origin = Some(sessions.len().to_string());
        sessions.push(session);
    }
    let tracker = CoOccurrenceTracker::new();
    tracker.learn(sessions)?;
    Ok(TrainingData::new(
        Catalog::from_path(folder.join("tools.json"))?,
        &tracker,
    ))
}

fn print_mean(label: &str, results: &[Validation]) {
    let percentages = |rates: fn(&Validation) -> HitRates| {
        let mean = |rate: fn(HitRates) -> f64| {
            100.0 * results.iter().map(rates).map(rate).sum::<f64>() / results.len() as f64
        };
        format!(
            "{:.1} / {:.1}",
            mean(|rates| rates.at_1),
            mean(|rates| rates.at_5)
        )
    };
    println!(
        "{:>14}{:>14}   {label}",
        percentages(|result| result.pretrained),
        percentages(|result| result.fitted)
    );
}
