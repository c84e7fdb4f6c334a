mod tables;
pub(super) mod tasks;

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::ensure;
use toolcue::{Catalog, CoOccurrenceTracker, Entry, RequestStorage, Settings, Transcript, Weight};
use toolcue_eval::{Dataset, Evaluation, Report};
use toolcue_traces::{LogItem, LogReader};

use super::export::open_to_read;
use super::replay::CalledTools;
use crate::Usage;
use crate::options::{CatalogOptions, EmbeddingOptions, LimitOptions};
use crate::output::{note, print, print_json, progress};

const MAX_BUILT_INS_NAMED: usize = 8;

const EXAMPLES: &str = "\
Examples:
  toolcue eval --tools tools.json ~/.claude/projects     would it help me?
  toolcue eval --store .toolcue                          the same from a gateway's store
  toolcue eval datasets/starter --weight 0 --weight 0.3  a gold dataset
  toolcue eval --store .toolcue --need 50 80             a gate for CI";

/// Would it help me? Measure what whole tasks would cost, on your own history or on gold datasets
///
/// A dataset's train.jsonl is learned and its test.jsonl predicted. A store or logs are replayed in time
/// order, and each session is played before it is learned. Nothing is written.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Dataset folders (tools.json, train.jsonl, test.jsonl), or agent logs and folders of them
    #[arg(value_name = "DATASET|LOG", required_unless_present = "store")]
    paths: Vec<PathBuf>,

    /// A history to replay
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,

    #[command(flatten)]
    catalog: CatalogOptions,

    /// The model whose provider's prices and cache rules to go by
    #[arg(long, value_name = "NAME", default_value = toolcue_eval::DEFAULT_MODEL)]
    model: String,

    /// Also show how well single calls are ranked. With --weight, --need or --verdicts, only that is shown
    #[arg(long)]
    ranking: bool,

    /// A weight to compare. Repeat for several [default: 0,0.5,auto]
    #[arg(
        long,
        value_name = "W|auto",
        value_delimiter = ',',
        allow_negative_numbers = true
    )]
    weight: Vec<Weight>,

    /// Exit with 1 unless the last weight reaches these percentages, as a mean over the datasets
    #[arg(long, num_args = 2, value_names = ["HIT1", "HIT5"], action = clap::ArgAction::Set, value_parser = percentage)]
    need: Vec<f64>,

    /// How much of past requests the history keeps: redacted, off or full
    #[arg(long, value_name = "HOW", default_value = "redacted")]
    requests: RequestStorage,

    /// Learn nothing from a dataset's train.jsonl
    #[arg(long)]
    cold: bool,

    /// On datasets, also measure how often the good or weak verdict misleads
    #[arg(long)]
    verdicts: bool,

    /// Print one line of JSON, with every figure
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    embeddings: EmbeddingOptions,

    #[command(flatten)]
    limits: LimitOptions,

    #[arg(skip)]
    whole_tasks: bool,
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<()> {
    let asks_about_ranking = !args.weight.is_empty() || !args.need.is_empty() || args.verdicts;
    let settings = args.limits.filters.settings()?;
    let catalog = args.catalog.load_or_saved(&settings, args.store.as_deref())?;
    // Without definitions there are no tokens to count.
    let has_catalog = !catalog.is_empty() || args.paths.iter().any(Dataset::is_at);
    args.whole_tasks = has_catalog && (args.ranking || !asks_about_ranking);
    let shows_ranking = args.ranking || !args.whole_tasks;
    if args.weight.is_empty() && (shows_ranking || args.json) {
        args.weight = vec![Weight::default(), Weight::fixed(0.5)?, Weight::Auto];
    }
    let mut evaluation = Evaluation::new()
        .weights(args.weight.iter().copied())
        .limits(args.limits.limits(&settings)?)
        .requests(args.requests)
        .verdicts(args.verdicts)
        .model(&args.model)
        .whole_tasks(args.whole_tasks);
    if let Some(embedder) = args.embeddings.load()? {
        evaluation = evaluation.embeddings(embedder);
    }
    let reports = match args.paths.iter().filter(|path| Dataset::is_at(path)).count() {
        0 if args.cold || args.verdicts => {
            return Err(Usage("--cold and --verdicts are for datasets".to_owned()).into());
        }
        0 => vec![on_history(&args, catalog, evaluation)?],
        datasets if datasets == args.paths.len() && args.store.is_none() => {
            on_datasets(&args, &settings, catalog, &evaluation)?
        }
        _ => {
            return Err(Usage(
                "give either dataset folders, each with tools.json and test.jsonl, or a history".to_owned(),
            )
            .into());
        }
    };
    for report in reports
        .iter()
        .filter(|report| report.calls == 0 || report.calls_not_in_catalog > 0)
    {
        let (name, scored, others) = (&report.name, report.calls, report.calls_not_in_catalog);
        note(format_args!(
            "{name}: {scored} calls could be scored, and {others} are to tools outside the catalog"
        ));
    }
    if args.json {
        print_json(&serde_json::json!({"reports": reports}))
    } else {
        let whole_tasks: Vec<_> = reports
            .iter()
            .filter_map(|report| Some((&*report.name, report.whole_tasks.as_ref()?)))
            .collect();
        let mut parts = Vec::new();
        if !whole_tasks.is_empty() {
            parts.push(tasks::text(&whole_tasks));
        }
        parts.push(if shows_ranking {
            tables::text(&reports)
        } else {
            "--ranking shows how well single calls are ranked.\n".to_owned()
        });
        print(parts.join("\n"))
    }?;
    if let ([need_1, need_5], Some(weight)) = (&args.need[..], args.weight.last()) {
        let at = args.weight.len() - 1;
        let hit_1 = 100.0 * tables::mean(&reports, at, |scores| scores.hit_at_1.value);
        let hit_5 = 100.0 * tables::mean(&reports, at, |scores| scores.hit_at_5.value);
        ensure!(
            hit_1 >= *need_1 && hit_5 >= *need_5,
            "weight {weight} reaches {hit_1:.1} and {hit_5:.1}, but {need_1} and {need_5} are needed"
        );
    }
    Ok(())
}

fn on_datasets(
    args: &Args,
    settings: &Settings,
    catalog: Catalog,
    evaluation: &Evaluation,
) -> anyhow::Result<Vec<Report>> {
    let mut datasets = args
        .paths
        .iter()
        .map(Dataset::from_path)
        .collect::<Result<Vec<_>, _>>()?;
    let catalog = (!args.catalog.tools.is_empty()).then_some(catalog);
    for dataset in &mut datasets {
        dataset.catalog = catalog
            .clone()
            .unwrap_or_else(|| settings.annotate(dataset.catalog.clone()));
        if args.cold {
            dataset.train.clear();
        }
    }
    let evaluation = with_progress(
        args,
        evaluation.clone(),
        datasets.iter().flat_map(|dataset| &dataset.test),
    );
    Ok(datasets
        .iter()
        .map(|dataset| evaluation.on_dataset(dataset))
        .collect::<Result<_, _>>()?)
}

fn on_history(args: &Args, mut catalog: Catalog, evaluation: Evaluation) -> anyhow::Result<Report> {
    let mut sessions = Vec::new();
    let mut keep = |entry| {
        if let Entry::Session(transcript) = entry {
            sessions.push(transcript);
        }
        ControlFlow::Continue(())
    };
    open_to_read(CoOccurrenceTracker::builder(), args.store.as_deref())?.for_each_entry(&mut keep)?;
    for path in &args.paths {
        LogReader::new().read_path(path, |item| match item {
            LogItem::Entry(entry) => keep(entry),
            LogItem::Skipped(skipped) => {
                note(format_args!("warning: {skipped}"));
                ControlFlow::Continue(())
            }
            LogItem::Warning(warning) => {
                note(format_args!("warning: {warning}"));
                ControlFlow::Continue(())
            }
            _ => ControlFlow::Continue(()),
        })?;
    }
    if catalog.is_empty() {
        note(
            "Without --tools, only the tools that were called are ranked, and text means their names alone. \
             What whole tasks would cost needs their definitions, which `toolcue catalog` saves.",
        );
        let called = CalledTools::of(&sessions);
        if !called.built_ins.is_empty() {
            let named: Vec<_> = called
                .built_ins
                .iter()
                .take(MAX_BUILT_INS_NAMED)
                .map(String::as_str)
                .collect();
            let more = if named.len() < called.built_ins.len() {
                " and others"
            } else {
                ""
            };
            note(format_args!(
                "The host's built-in tools are not routed, so they are left out: {}{more}.",
                named.join(", ")
            ));
            ensure!(
                !called.catalog.is_empty(),
                "only built-in tools were called, so there is nothing to measure"
            );
        }
        catalog = called.catalog;
    }
    Ok(with_progress(args, evaluation, sessions.iter()).on_history(&catalog, sessions)?)
}

fn with_progress<'a>(
    args: &Args,
    evaluation: Evaluation,
    sessions: impl Iterator<Item = &'a Transcript>,
) -> Evaluation {
    let passes = 1 + u64::from(args.whole_tasks);
    let bar = progress(
        "replaying",
        passes * sessions.flat_map(Transcript::calls).count() as u64,
    );
    evaluation.progress(move |calls| bar.inc(calls))
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=100.0).contains(value))
        .ok_or("use a number from 0 to 100")
}
