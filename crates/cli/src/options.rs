//! Options that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use toolcue::internal::{BudgetSpec, LimitSpec};
use toolcue::{Catalog, CoOccurrenceTracker, Embedder, Limits, Provider, Settings, Source, TrackerBuilder};

use crate::Usage;
use crate::output::note;
use crate::warnings::print_library_warnings;

const DEFAULT_SETTINGS: &str = "toolcue.toml";
/// The folder of a store in which each gateway saves the tools that it offers.
const SAVED_CATALOGS: &str = "catalogs";
const MAX_NOTICES: usize = 10;

#[derive(clap::Args)]
pub(crate) struct CatalogOptions {
    /// A tool catalog: MCP, OpenAI, Anthropic, Gemini or OpenAPI. Repeat for several; SERVER= names a file's
    /// tools SERVER__TOOL
    #[arg(long, value_name = "[SERVER=]FILE")]
    pub(crate) tools: Vec<PathBuf>,
}

impl CatalogOptions {
    /// Reads the files, and says what was skipped. With no files the catalog is empty.
    pub(crate) fn load(&self, settings: &Settings) -> anyhow::Result<Catalog> {
        let source = |path: &PathBuf| match path.to_str().and_then(|text| text.split_once('=')) {
            Some((server, file)) if !path.exists() && !server.is_empty() && !server.contains(['/', '\\']) => {
                Source::new(file).server(server)
            }
            _ => Source::new(path),
        };
        let catalog = Catalog::from_sources(self.tools.iter().map(source))?;
        for notice in catalog.notices().iter().take(MAX_NOTICES) {
            note(format_args!("warning: {notice}"));
        }
        if let more @ 1.. = catalog.notices().len().saturating_sub(MAX_NOTICES) {
            note(format_args!("warning: and {more} more"));
        }
        Ok(settings.annotate(catalog))
    }

    /// Like [`Self::load`], but with no files it takes the tools that gateways have saved in the store.
    pub(crate) fn load_or_saved(&self, settings: &Settings, store: Option<&Path>) -> anyhow::Result<Catalog> {
        let folder = store.map(|store| store.join(SAVED_CATALOGS));
        let Some(folder) = folder.filter(|folder| self.tools.is_empty() && folder.is_dir()) else {
            return self.load(settings);
        };
        let unreadable = |error| anyhow::anyhow!("{}: {error}", folder.display());
        let mut files = Vec::new();
        for entry in std::fs::read_dir(&folder).map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                files.push((path.metadata().and_then(|file| file.modified()).ok(), path));
            }
        }
        // Where gateways differ on a tool, the latest wins.
        files.sort();
        let mut tools = Vec::new();
        for (_, path) in files.iter().rev() {
            tools.extend_from_slice(Catalog::from_path(path)?.tools());
        }
        Ok(settings.annotate(Catalog::new(tools)))
    }
}

/// Which tools may be shown, and in what form.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct FilterOptions {
    /// Start from this profile of toolcue.toml
    #[arg(long, value_name = "NAME")]
    pub(crate) profile: Option<String>,

    /// Read profiles, prices, aliases and tags from this file [default: toolcue.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub(crate) settings: Option<PathBuf>,

    /// Allow only these tools: a name with * and ?, server:NAME or tag:NAME
    #[arg(long, value_name = "PATTERN")]
    allow: Vec<String>,

    /// Never show these tools
    #[arg(long, value_name = "PATTERN")]
    deny: Vec<String>,

    /// Allow only tools that are marked read-only
    #[arg(long)]
    read_only: bool,

    /// The shape that definitions are counted and given in: mcp, openai, openai-responses, anthropic or gemini
    #[arg(long)]
    provider: Option<Provider>,

    /// Count and give only each tool's name and first sentence
    #[arg(long)]
    brief: bool,
}

impl FilterOptions {
    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        read_settings(self.settings.as_deref(), self.profile.as_deref())
    }

    pub(crate) fn limits(&self, settings: &Settings) -> anyhow::Result<Limits> {
        self.resolve(self.spec(), settings)
    }

    /// Filters meet a catalog deep in the library, which is where it finds those that match nothing.
    fn resolve(&self, spec: LimitSpec, settings: &Settings) -> anyhow::Result<Limits> {
        print_library_warnings();
        Ok(spec.resolve(settings, self.profile.as_deref())?)
    }

    fn spec(&self) -> LimitSpec {
        LimitSpec {
            provider: self.provider.map(|provider| provider.to_string()),
            brief: self.brief.then_some(true),
            ..filter_spec(&self.allow, &self.deny, self.read_only)
        }
    }
}

/// The settings file to read, if any. A profile needs one, so then it is an error if the default is missing.
pub(crate) fn settings_path<'a>(given: Option<&'a Path>, profile: Option<&str>) -> Option<&'a Path> {
    let default = Path::new(DEFAULT_SETTINGS);
    given.or((profile.is_some() || default.exists()).then_some(default))
}

pub(crate) fn read_settings(given: Option<&Path>, profile: Option<&str>) -> anyhow::Result<Settings> {
    settings_path(given, profile).map_or(Ok(Settings::default()), |path| Ok(Settings::from_path(path)?))
}

/// The flags `--allow`, `--deny` and `--read-only`. One that is not given leaves the profile's as it is.
pub(crate) fn filter_spec(allow: &[String], deny: &[String], read_only: bool) -> LimitSpec {
    LimitSpec {
        allow: (!allow.is_empty()).then(|| allow.to_vec()),
        deny: deny.to_vec(),
        read_only: read_only.then_some(true),
        ..LimitSpec::default()
    }
}

/// What a shortlist may hold.
#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitOptions {
    /// List the tools for the rest of the conversation, and change them only when that pays. With list,
    /// all are in the request's tools. With inline, later ones are added by deferred loading
    #[arg(long, value_name = "DELIVERY", value_parser = ["list", "inline"])]
    working_set: Option<String>,

    /// The most tools to list, pins aside [default: 5, or as many as fit the budget or pay in a working set]
    #[arg(short, value_name = "N")]
    k: Option<usize>,

    /// The most tokens that the tools may take, pins included, or auto to fit the task
    #[arg(long, value_name = "TOKENS|auto", value_parser = budget)]
    budget: Option<BudgetSpec>,

    /// For --budget auto: how hard the task is, from 1 to 10 [default: estimated from the request]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=10))]
    complexity: Option<u8>,

    /// Always list this tool or server, first
    #[arg(long, value_name = "TOOL")]
    pin: Vec<String>,

    /// Set a share of the budget aside for some tools, as in server:git=0.4
    #[arg(long, value_name = "PATTERN=SHARE", value_parser = share)]
    share: Vec<(String, f64)>,

    /// Leave out tools that score below this share of the best score
    #[arg(long, value_name = "SHARE", value_parser = fraction)]
    floor: Option<f64>,

    /// Leave out near-duplicates of better tools
    #[arg(long)]
    distinct: bool,

    #[command(flatten)]
    pub(crate) filters: FilterOptions,
}

impl LimitOptions {
    pub(crate) fn limits(&self, settings: &Settings) -> anyhow::Result<Limits> {
        self.filters.resolve(self.spec(settings)?, settings)
    }

    pub(crate) fn spec(&self, settings: &Settings) -> anyhow::Result<LimitSpec> {
        let budget = match (&self.budget, self.complexity) {
            (budget, None) => budget.clone(),
            (Some(BudgetSpec::Tokens(_)), Some(_)) => {
                return Err(Usage("--complexity needs --budget auto".to_owned()).into());
            }
            (_, complexity) => {
                let mut budget = settings.task_budget();
                budget.complexity = complexity;
                Some(BudgetSpec::Task(budget))
            }
        };
        Ok(LimitSpec {
            k: self.k,
            working_set: self.working_set.clone(),
            budget,
            pins: self.pin.clone(),
            shares: self.share.clone(),
            floor: self.floor,
            distinct: self.distinct.then_some(true),
            ..self.filters.spec()
        })
    }
}

#[derive(clap::Args)]
pub(crate) struct EmbeddingOptions {
    /// Also rank by meaning, with an embedding model: english, multilingual, a Hugging Face id or a folder.
    /// The first use downloads it
    #[arg(long, value_name = "MODEL")]
    embeddings: Option<String>,
}

impl EmbeddingOptions {
    pub(crate) fn load(&self) -> anyhow::Result<Option<Arc<dyn Embedder>>> {
        match &self.embeddings {
            None => Ok(None),
            #[cfg(feature = "embeddings")]
            Some(name) => Ok(Some(Arc::new(toolcue_embed::Model::load(name)?))),
            #[cfg(not(feature = "embeddings"))]
            Some(_) => Err(Usage("this build lacks the cargo feature `embeddings`".to_owned()).into()),
        }
    }
}

/// How far back follow counts reach.
#[derive(clap::Args)]
pub(crate) struct FadingOptions {
    /// Count only what followed within this time, as in 7d or 12h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    window: Option<Duration>,

    /// Halve the weight of a follow count each time that this passes
    #[arg(long, value_name = "TIME", value_parser = duration)]
    half_life: Option<Duration>,
}

impl FadingOptions {
    pub(crate) fn tracker(&self) -> TrackerBuilder {
        CoOccurrenceTracker::builder()
            .window(self.window)
            .half_life(self.half_life)
    }
}

/// Opens a store, or without one an empty history, and reports any damage.
pub(crate) fn open_store(
    mut builder: TrackerBuilder,
    folder: Option<&Path>,
) -> anyhow::Result<CoOccurrenceTracker> {
    if let Some(folder) = folder {
        builder = builder.path(folder);
    }
    let tracker = builder.build()?;
    for damage in tracker.damage().iter().take(MAX_NOTICES) {
        note(format_args!("warning: {damage}"));
    }
    Ok(tracker)
}

/// A length of time such as `90m`, `7d` or `2 weeks`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let span = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let length = span
        .ok()
        .and_then(|length| Duration::try_from(length).ok())
        .filter(|length| !length.is_zero());
    length.ok_or_else(|| "use a length of time such as 90m, 12h, 7d or 2w".to_owned())
}

fn budget(text: &str) -> Result<BudgetSpec, &'static str> {
    if text == "auto" {
        return Ok(BudgetSpec::Word(text.to_owned()));
    }
    text.parse()
        .map(BudgetSpec::Tokens)
        .or(Err("use a number of tokens, or auto"))
}

pub(crate) fn fraction(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "use a number from 0 to 1".to_owned())
}

fn share(text: &str) -> Result<(String, f64), String> {
    let (pattern, share) = text
        .rsplit_once('=')
        .ok_or("use PATTERN=SHARE, as in server:git=0.4")?;
    Ok((pattern.to_owned(), fraction(share)?))
}
