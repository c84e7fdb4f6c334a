//! What does each tool cost, and does it earn its place?

mod descriptions;
mod renames;
mod usage;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::Engine;
use crate::snapshot::definitions;
use crate::{Error, Limits};
use usage::{Tally, Usage};

/// With fewer sessions than this, one session would move a tool from one tier to the next.
const MIN_SESSIONS: u64 = 20;

/// Cost against use, for every allowed tool and server. Serializes as `toolcue audit --json` prints it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// The sessions in the history that called more than a host's built-in tools. With fewer than 20, no
    /// tiers are given.
    pub sessions: u64,
    /// The calls to tools that are neither in the catalog nor built in. If all are, no tiers are given.
    pub calls_not_in_catalog: u64,
    /// What all the tools take.
    pub catalog_tokens: usize,
    /// The tokens saved on every step by loading only the core tools up front. `None` if no tool is core.
    pub tokens_saved: Option<usize>,
    /// The most used first.
    pub tools: Vec<AuditRow>,
    /// The most used first.
    pub servers: Vec<AuditRow>,
}

/// One tool or server in an [`Audit`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AuditRow {
    /// Its name.
    pub name: String,
    /// What its definitions take.
    pub tokens: usize,
    /// Its calls, failed ones included.
    pub calls: u64,
    /// The share of sessions that used it, from 0 to 1.
    pub session_share: f64,
    /// The share of its calls that failed, from 0 to 1.
    pub failure_rate: f64,
    /// How it should be loaded, if there are enough sessions to say.
    pub tier: Option<Tier>,
    /// What hurts routing to a tool, in plain words: its description, or history under an old name.
    pub flags: Vec<String>,
}

/// How a tool should be loaded, by the share of sessions that used it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tier {
    /// Above 50%.
    Core,
    /// Above 20%.
    Extended,
    /// Above 5%.
    OnDemand,
    /// Up to 5%.
    Deferred,
    /// Never called.
    NeverUsed,
}

impl Audit {
    pub(crate) fn new(engine: &Engine, limits: &Limits) -> Result<Self, Error> {
        let snapshot = engine.snapshot();
        let filter = snapshot.filter(limits)?;
        let (costs, usage) = (
            snapshot.costs(&filter),
            Usage::read(&engine.tracker, &snapshot.index)?,
        );
        let renames = renames::suggest(&engine.tracker, &snapshot.index)?;
        definitions::save(&engine.tracker, &snapshot.index);
        let has_tiers = usage.sessions >= MIN_SESSIONS && usage.tools.iter().any(|tally| tally.calls > 0);
        let row = |name: &str, tokens: usize, tally: Tally, flags: Vec<String>| {
            let session_share = tally.sessions as f64 / usage.sessions.max(1) as f64;
            let failure_rate = tally.failed as f64 / tally.calls.max(1) as f64;
            let tier = has_tiers.then(|| Tier::of(tally, usage.sessions));
            AuditRow {
                name: name.to_owned(),
                tokens,
                calls: tally.calls,
                session_share,
                failure_rate,
                tier,
                flags,
            }
        };
        let (mut tools, mut server_tokens) = (Vec::new(), BTreeMap::<&str, usize>::new());
        for (id, tool) in filter.allowed(snapshot.catalog()) {
            let tokens = costs.each[id as usize];
            let mut flags = descriptions::flags(id, &snapshot.index, &filter, &usage);
            flags.extend(
                renames
                    .iter()
                    .filter(|(new, _)| *new == id)
                    .map(|(_, advice)| advice.clone()),
            );
            tools.push(row(tool.name(), tokens, usage.tools[id as usize], flags));
            if let Some(server) = tool.server() {
                *server_tokens.entry(server).or_default() += tokens;
            }
        }
        let server_row = |(name, tokens)| {
            row(
                name,
                tokens,
                usage.servers.get(name).copied().unwrap_or_default(),
                Vec::new(),
            )
        };
        let mut servers: Vec<_> = server_tokens.into_iter().map(server_row).collect();
        for rows in [&mut tools, &mut servers] {
            rows.sort_by(|a, b| {
                b.session_share
                    .total_cmp(&a.session_share)
                    .then(b.tokens.cmp(&a.tokens))
            });
        }
        let core: usize = tools
            .iter()
            .filter(|row| row.tier == Some(Tier::Core))
            .map(|row| row.tokens)
            .sum();
        let tokens_saved = (core > 0).then(|| costs.total - core);
        Ok(Audit {
            sessions: usage.sessions,
            calls_not_in_catalog: usage.calls_outside,
            catalog_tokens: costs.total,
            tokens_saved,
            tools,
            servers,
        })
    }
}

impl Audit {
    /// The `core` and `extended` profiles that follow from it, for `toolcue.toml`. `None` without tiers.
    pub fn profiles(&self) -> Option<String> {
        self.tools.first()?.tier?;
        let profile = |name: &str, least: Tier| {
            let pinned = self
                .tools
                .iter()
                .filter(|row| row.tier.is_some_and(|tier| tier <= least));
            let pins: String = pinned
                .map(|row| format!("    {},\n", toml::Value::from(row.name.as_str())))
                .collect();
            if pins.is_empty() {
                return format!("# No tool is used often enough to be in the profile `{name}`.\n");
            }
            format!("[profiles.{name}]\npins = [\n{pins}]\n")
        };
        Some(format!(
            "{}\n{}",
            profile("core", Tier::Core),
            profile("extended", Tier::Extended)
        ))
    }
}

impl Tier {
    fn of(used: Tally, sessions: u64) -> Self {
        if used.calls == 0 {
            return Self::NeverUsed;
        }
        let tiers = [(50, Self::Core), (20, Self::Extended), (5, Self::OnDemand)];
        tiers
            .into_iter()
            .find(|(percent, _)| 100 * used.sessions > percent * sessions)
            .map_or(Self::Deferred, |(_, tier)| tier)
    }
}

impl std::fmt::Display for Tier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Core => "core",
            Self::Extended => "extended",
            Self::OnDemand => "on demand",
            Self::Deferred => "deferred",
            Self::NeverUsed => "never used",
        })
    }
}
