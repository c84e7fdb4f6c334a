use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use toolcue::{
    Adapter, AdapterMode, AdapterOptions, Catalog, CoOccurrenceTracker, RequestStorage, Router, Weight,
};
use toolcue_http::{Http, read_users};
use toolcue_proxy::{Account, Proxy};

use crate::fleet::FleetOptions;
use crate::options::{EmbeddingOptions, LimitOptions, fraction, open_store, read_settings};
use crate::output::note;

const EXAMPLES: &str = "\
Examples:
  toolcue proxy --upstream https://api.anthropic.com
  toolcue proxy --upstream http://127.0.0.1:8080 --embeddings english
  toolcue proxy --upstream https://api.openai.com --listen 0.0.0.0:8787 --tokens tokens.toml

Then give the agent http://127.0.0.1:8787 in place of the upstream's URL.";

/// An agent should not stand still for long behind a stuck writer.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Stand between any agent and its model, and send the model only the tools that it needs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
// Each request has its own shape, and the model needs whole definitions.
#[command(mut_arg("provider", |flag| flag.hide(true)), mut_arg("brief", |flag| flag.hide(true)))]
#[command(mut_arg("k", |flag| flag.help("The most tools to list for each model call, in place of a working set")))]
pub(crate) struct Args {
    /// The model's server. A request's path is added to this
    #[arg(long, value_name = "URL")]
    upstream: String,

    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8787")]
    listen: String,

    /// Where history is kept, and the searches that conversations under way have made
    #[arg(long, value_name = "DIR", default_value = ".toolcue")]
    store: PathBuf,

    /// auto, or from 0 (text alone) to 1 (only what followed the last tool)
    #[arg(
        long,
        value_name = "W|auto",
        default_value = "auto",
        allow_negative_numbers = true
    )]
    weight: Weight,

    #[command(flatten)]
    embeddings: EmbeddingOptions,

    /// How much of each request's words the history keeps: redacted, off or full
    #[arg(long, value_name = "HOW", default_value = "redacted")]
    requests: RequestStorage,

    /// Send the model every tool, and only record what would have been sent
    #[arg(long)]
    shadow: bool,

    /// The share of conversations that get every tool, so that the saving can be measured
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = fraction)]
    unrouted: f64,

    /// Print a line for each model call, with the words of its searches
    #[arg(long)]
    verbose: bool,

    #[command(flatten)]
    limits: LimitOptions,

    #[command(flatten)]
    access: AccessOptions,

    #[command(flatten)]
    fleet: FleetOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
struct AccessOptions {
    /// The users, each with a token to send as X-Toolcue-Token, and a profile. It is needed beyond loopback
    // `--allow` would replace each profile's own list, and could so widen it.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["profile", "allow"])]
    tokens: Option<PathBuf>,

    /// Let all users and keys learn from one history. Each can then find out what the others have asked for
    #[arg(long)]
    share_history: bool,

    /// A name under which clients reach the proxy, beside localhost and its own address
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,

    /// Take requests with this Origin header, such as https://app.example.com
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let (access, filters) = (args.access, &args.limits.filters);
    if access.tokens.is_some() && args.fleet.syncs() && !access.share_history {
        note("toolcue: --sync does not share the users' own histories; give --share-history to pool them");
    }
    let users = access.tokens.map(read_users).transpose()?.unwrap_or_default();
    let any_profile = users.iter().find_map(|user| user.profile.as_deref());
    let settings = read_settings(
        filters.settings.as_deref(),
        filters.profile.as_deref().or(any_profile),
    )?;
    let (limits, embedder) = (args.limits.spec(&settings)?, args.embeddings.load()?);
    let open = |store: &Path| {
        let builder = CoOccurrenceTracker::builder().requests(args.requests);
        open_store(builder.lock_timeout(LOCK_TIMEOUT), Some(store))
    };
    let adapter = |tracker: CoOccurrenceTracker, profile: Option<&str>| {
        let mut router = Router::builder(Catalog::default()).tracker(tracker);
        if let Some(embedder) = &embedder {
            router = router.embeddings(embedder.clone());
        }
        let options = AdapterOptions {
            mode: if args.shadow {
                AdapterMode::Shadow
            } else {
                AdapterMode::Narrow
            },
            requests: Some(args.requests),
            unrouted: args.unrouted,
            ..AdapterOptions::default()
        };
        let router = router.co_occurrence_weight(args.weight).build()?;
        Adapter::new(&router, limits.clone().resolve(&settings, profile)?, options)
    };

    let (tracker, mut accounts) = (open(&args.store)?, Vec::new());
    if users.is_empty() {
        accounts.push(Account {
            user: None,
            adapter: adapter(tracker.clone(), filters.profile.as_deref())?,
            store: args.store.clone(),
        });
    }
    for user in users {
        let own_store = (!access.share_history).then(|| user.own_store(&args.store));
        let own_store = user.store.clone().or(own_store);
        let history = own_store.as_deref().map_or_else(|| Ok(tracker.clone()), open)?;
        let adapter = adapter(history, user.profile.as_deref());
        accounts.push(Account {
            adapter: adapter.map_err(|error| anyhow!("user {:?}: {error}", user.name))?,
            user: Some(user),
            store: own_store.unwrap_or_else(|| args.store.clone()),
        });
    }
    let proxy = Proxy {
        upstream: args.upstream,
        http: Http {
            address: args.listen,
            hosts: access.allow_host,
            origins: access.allow_origin,
        },
        accounts,
        settings,
        shares_history: access.share_history,
        is_verbose: args.verbose,
    };
    Ok(args.fleet.beside(&tracker, || proxy.serve())??)
}
