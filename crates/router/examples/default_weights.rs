//! Regenerates the weights that `auto` and working sets start from, or measures what features are worth.
//!
//! ```text
//! cargo run --release -p toolcue --features pretrain --example default_weights -- [OPTIONS] DATASET...
//!
//! --embeddings        the weights for embeddings and the verdict, with the english model. It comes before the others
//! --ablation          cross-validate `auto` without each feature group in turn
//! --without A,B+C     the same without A, then without B and C. Each is a group, or group.feature
//! ```
//!
//! Only the datasets' training files are read.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use toolcue::internal::pretrain::{
    Corpus, HitRates, TrainingData, Validation, confidence_weights, forecast_weights,
};
use toolcue::{Catalog, Embedder};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).peekable();
    let (mut embedder, mut file) = (None::<Arc<dyn Embedder>>, "defaults.tsv");
    if arguments.next_if_eq("--embeddings").is_some() {
        embedder = Some(Arc::new(toolcue_embed::Model::load("english")?));
        file = "defaults_with_embeddings.tsv";
    }
    let is_ablation = arguments.next_if_eq("--ablation").is_some();
    let without = arguments.next_if_eq("--without").and_then(|_| arguments.next());
    let names: Vec<String> = arguments
        .filter(|folder| Path::new(folder).join("train.jsonl").exists())
        .collect();
    if names.is_empty() {
        return Err("name at least one dataset folder that has a train.jsonl".into());
    }
    let datasets = names
        .iter()
        .map(|folder| read(Path::new(folder), embedder.clone()));
    let datasets = datasets.collect::<Result<Vec<_>, _>>()?;
    let corpus = Corpus::new(&datasets);
    let hidden = match &without {
        Some(features) => features.split_terminator(',').collect(),
        None if is_ablation => corpus.groups(),
        None => {
            let weights = corpus.default_weights();
            if embedder.is_some() {
                std::fs::write(
                    format!("{SOURCES}/rank/next_call/confidence.tsv"),
                    confidence_weights(&datasets, &weights),
                )?;
            }
            std::fs::write(format!("{SOURCES}/rank/next_call/{file}"), weights)?;
            std::fs::write(
                format!("{SOURCES}/working_set/forecast/{file}"),
                forecast_weights(&datasets),
            )?;
            println!(
                "Fitted to {}. Build again to use the new weights.",
                names.join(", ")
            );
            return Ok(());
        }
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

fn read(folder: &Path, embedder: Option<Arc<dyn Embedder>>) -> Result<TrainingData, Box<dyn Error>> {
    let lines = std::fs::read_to_string(folder.join("train.jsonl"))?;
    let sessions = lines
        .lines()
        .map(toolcue_traces::parse_session)
        .collect::<Result<_, _>>()?;
    let data = TrainingData::new(Catalog::from_path(folder.join("tools.json"))?, sessions, embedder)?;
    let is_chats = folder.parent().is_some_and(|kind| kind.ends_with("chats"));
    Ok(if is_chats { data.of_first_day() } else { data })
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
