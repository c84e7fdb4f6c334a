use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use toolcue::internal::{BudgetSpec, LimitSpec};
use toolcue::{CoOccurrenceTracker, RequestStorage, Settings, Weight};
use toolcue_http::{Http, read_users};
use toolcue_mcp::{Confirm, Gateway, Servers, way_to_project};

use crate::fleet::FleetOptions;
use crate::options::{EmbeddingOptions, duration, filter_spec, fraction, open_store, read_settings};
use crate::output::note;

const EXAMPLES: &str = "\
Examples:
  toolcue serve --config servers.json
  toolcue serve --config .vscode/servers.json --pin git__git_status --deny 'delete_*'
  toolcue serve --config servers.toml --store ~/.toolcue --no-predict
  toolcue serve --config servers.json --http 0.0.0.0:8080 --tokens tokens.toml

Without --http, an MCP client runs this command. toolcue init sets that up.";

/// Records are queued, and wait for another writer however long it takes.
const LOCK_TIMEOUT: Duration = Duration::MAX;

/// Serve many MCP servers as one, behind a search that learns what comes next
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    servers: ServerOptions,

    /// Where history is kept. Several gateways can share one store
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

    /// How much of each search's words the store keeps: redacted, off or full
    #[arg(long, value_name = "HOW", default_value = "redacted")]
    requests: RequestStorage,

    /// List this tool or server beside the gateway's own tools
    #[arg(long, value_name = "TOOL")]
    pin: Vec<String>,

    /// Ask the user before each call of these tools, and refuse it if the client cannot ask
    #[arg(long, value_name = "PATTERN", help_heading = "Filters")]
    ask: Vec<String>,

    /// Ask the user before a tool runs, until they allow it for good. With writes, not before a read-only one
    #[arg(long, value_name = "WHICH", value_parser = ["all", "writes"], help_heading = "Filters")]
    confirm: Option<String>,

    /// The most tools that one query finds [default: 5]
    #[arg(short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    k: Option<u16>,

    /// The most tokens that the tools of one search may take [default: 4000]
    #[arg(long, value_name = "TOKENS")]
    budget: Option<usize>,

    /// Send a tool's schema unasked if the conversation is at least this likely to use it [default: 0.1]
    #[arg(long, value_name = "P", value_parser = fraction)]
    confidence: Option<f64>,

    /// Add nothing to results, and nothing unasked to searches
    #[arg(long, conflicts_with = "confidence")]
    no_predict: bool,

    /// Calls without a handle start a new conversation after a pause this long [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pause: Option<Duration>,

    /// Give up on a call after this long without a result or progress [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    call_timeout: Option<Duration>,

    /// Start a server whose tools are known from an earlier run only when it is needed
    #[arg(long)]
    lazy: bool,

    /// List pinned tools and prompts without their server's name, where no other has the same
    #[arg(long)]
    short_names: bool,

    #[command(flatten)]
    http: HttpOptions,

    #[command(flatten)]
    fleet: FleetOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP")]
struct HttpOptions {
    /// Serve many clients at http://ADDRESS/mcp: HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDRESS")]
    http: Option<String>,

    /// The users, each with a bearer token and a profile. It is needed beyond loopback
    // `--allow` would replace each profile's own list, and could so widen it.
    #[arg(long, value_name = "FILE", requires = "http", conflicts_with_all = ["profile", "allow"])]
    tokens: Option<PathBuf>,

    /// Let users learn from one history. Each can then find out what the others have searched for
    #[arg(long, requires = "tokens")]
    share_history: bool,

    /// A name under which clients reach the gateway, beside localhost and its own address
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,

    /// Take requests with this Origin header, such as https://app.example.com
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
}

/// Which servers there are, and which of their tools are allowed.
#[derive(clap::Args)]
pub(crate) struct ServerOptions {
    /// A client's MCP configuration. Repeat it for several; of two servers of one name, the later counts
    #[arg(long, value_name = "FILE", required = true)]
    config: Vec<PathBuf>,

    /// How long a server may take to start and list its tools [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    start_timeout: Option<Duration>,

    /// Start from this profile of toolcue.toml
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    profile: Option<String>,

    /// Read profiles, aliases and tags from this file [default: toolcue.toml, if there is one]
    #[arg(long, value_name = "FILE", help_heading = "Filters")]
    settings: Option<PathBuf>,

    /// Allow only these tools: a name with * and ?, server:NAME or tag:NAME
    #[arg(long, value_name = "PATTERN", help_heading = "Filters")]
    allow: Vec<String>,

    /// Never show or run these tools
    #[arg(long, value_name = "PATTERN", help_heading = "Filters")]
    deny: Vec<String>,

    /// Allow only tools that are marked read-only
    #[arg(long, help_heading = "Filters")]
    read_only: bool,
}

impl ServerOptions {
    pub(crate) fn gateway(&self) -> anyhow::Result<Gateway> {
        let settings = read_settings(self.settings.as_deref(), self.profile.as_deref())?;
        self.gateway_with(self.filters(), settings)
    }

    fn filters(&self) -> LimitSpec {
        filter_spec(&self.allow, &self.deny, self.read_only)
    }

    fn gateway_with(&self, limits: LimitSpec, settings: Settings) -> anyhow::Result<Gateway> {
        let mut gateway = Gateway::new(Servers::from_paths(&self.config)?);
        gateway.set_limits(&limits.resolve(&settings, self.profile.as_deref())?)?;
        let options = &mut gateway.options;
        options.settings = settings;
        options.timeouts.start = self.start_timeout.unwrap_or(options.timeouts.start);
        Ok(gateway)
    }
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<()> {
    args.store = way_to_project(&args.servers.config[0]).join(&args.store);
    let open = |store: &Path| {
        let builder = CoOccurrenceTracker::builder()
            .requests(args.requests)
            .lock_timeout(LOCK_TIMEOUT);
        open_store(builder, Some(store))
    };
    let limits = LimitSpec {
        k: args.k.map(usize::from),
        budget: args.budget.map(BudgetSpec::Tokens),
        pins: args.pin,
        ..args.servers.filters()
    };
    if args.http.tokens.is_some() && args.fleet.syncs() && !args.http.share_history {
        note("toolcue: --sync does not share the users' own histories; give --share-history to pool them");
    }
    let users = args.http.tokens.map(read_users).transpose()?.unwrap_or_default();
    let any_profile = args
        .servers
        .profile
        .as_deref()
        .or(users.iter().find_map(|user| user.profile.as_deref()));
    let settings = read_settings(args.servers.settings.as_deref(), any_profile)?;
    let mut gateway = args.servers.gateway_with(limits.clone(), settings.clone())?;
    for user in users {
        let own_limits = limits.clone().resolve(&settings, user.profile.as_deref());
        let own_limits = own_limits.map_err(|error| anyhow!("user {:?}: {error}", user.name))?;
        let own_store = (!args.http.share_history).then(|| user.own_store(&args.store));
        let history = user
            .store
            .clone()
            .or(own_store)
            .as_deref()
            .map(open)
            .transpose()?;
        gateway.add_user(user, &own_limits, history)?;
    }
    if let Some(address) = args.http.http {
        gateway.http = Some(Http {
            address,
            hosts: args.http.allow_host,
            origins: args.http.allow_origin,
        });
    } else if std::io::stdin().is_terminal() {
        note("Waiting for an MCP client on stdin. To try the configuration, use toolcue catalog.");
    }
    let options = &mut gateway.options;
    options.ask = args.ask;
    options.confirm = args.confirm.map(|which| {
        if which == "all" {
            Confirm::All
        } else {
            Confirm::Writes
        }
    });
    options.embedder = args.embeddings.load()?;
    options.lazy = args.lazy;
    options.short_names = args.short_names;
    options.pause = args.pause.unwrap_or(options.pause);
    options.timeouts.call = args.call_timeout.unwrap_or(options.timeouts.call);
    if args.no_predict || args.confidence.is_some() {
        options.confidence = args.confidence.map(|least| least as f32);
    }
    let tracker = open(&args.store)?;
    Ok(args
        .fleet
        .beside(&tracker, || gateway.serve(tracker.clone(), args.weight))??)
}
