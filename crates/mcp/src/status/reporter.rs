//! Turns what a running gateway knows into its status.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::timeout;
use toolcue::TokenCounter;
use toolcue::internal::priced_tools;

use super::{GatewayStatus, ServerHealth, Usage, files};
use crate::handlers::{directory, own_tools_text};
use crate::registry::{Activity, ToolRegistry};
use crate::state::SharedState;

/// How long a report is waited for. A slower write, such as one behind a suspended gateway's lock, finishes in the
/// background.
const WRITE_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Reporter {
    presence: Arc<OnceLock<File>>,
    reported: Option<GatewayStatus>,
}

impl Reporter {
    /// Writes to the store if there is news. Pricing may have to wait, as for the tokenizer.
    pub(crate) async fn report(&mut self, shared: &Arc<SharedState>, pricing_wait: Duration) {
        let is_quiet = shared
            .registry
            .users
            .iter()
            .all(|user| *user.activity.lock() == Activity::default());
        let mut usage = Usage::default();
        if !is_quiet {
            let priced = Arc::clone(shared);
            let pricing = shared.searcher.run(move |_| take_usage(&priced));
            usage = timeout(pricing_wait, pricing)
                .await
                .ok()
                .flatten()
                .unwrap_or_default();
        }
        let gateway = health_of(shared);
        if !shared.is_started() || (is_quiet && self.reported.as_ref() == Some(&gateway)) {
            return;
        }
        let (registry, presence, report) = (
            Arc::clone(&shared.registry),
            Arc::clone(&self.presence),
            gateway.clone(),
        );
        let writing = tokio::task::spawn_blocking(move || {
            if let Err(error) = write(&registry, report, &usage, &presence) {
                registry.warn_once(format!("cannot keep the status in the store: {}", error.kind()));
            }
        });
        _ = timeout(WRITE_WAIT, writing).await;
        self.reported = Some(gateway);
    }
}

pub(crate) fn health_of(shared: &SharedState) -> GatewayStatus {
    let mut servers = Vec::new();
    for upstream in shared.upstreams() {
        let reason = upstream.down_reason();
        let state = match upstream.connection() {
            Some(_) => "up",
            None if reason.is_some() => "down",
            None if upstream.is_starting() && !upstream.is_idle() => "starting",
            None => "idle",
        };
        servers.push(ServerHealth {
            name: upstream.name().to_owned(),
            state: state.to_owned(),
            tools: shared.registry.tool_count(upstream.name()),
            reason,
        });
    }
    GatewayStatus {
        id: shared.config_id.clone(),
        config: shared.config_files.clone(),
        running: true,
        servers,
    }
}

fn write(
    registry: &ToolRegistry,
    gateway: GatewayStatus,
    usage: &Usage,
    presence: &OnceLock<File>,
) -> io::Result<()> {
    let Some(store) = registry.store() else {
        return Ok(());
    };
    if presence.get().is_none() {
        _ = presence.set(files::mark_running(store, &gateway.id)?);
    }
    files::update(store, gateway, usage)
}

/// Prices what the users have done since the last time.
fn take_usage(shared: &SharedState) -> Usage {
    let (registry, mut usage) = (&shared.registry, Usage::default());
    for user in &registry.users {
        let (activity, view) = (std::mem::take(&mut *user.activity.lock()), user.view());
        usage.conversations += activity.conversations;
        usage.searches += activity.searches;
        usage.calls += activity.calls;
        if activity.conversations == 0 && activity.schemas.is_empty() {
            continue;
        }
        let priced: HashMap<_, _> = priced_tools(&user.router, &view.rules.filters)
            .into_iter()
            .flatten()
            .collect();
        let tokens = |name: &str| priced.get(name).map_or(0, |&tokens| tokens as u64);
        let pinned: u64 = view.pinned.values().map(|tool| tokens(tool.name())).sum();
        let carried: u64 = activity
            .schemas
            .iter()
            .map(|(name, times)| times * tokens(name))
            .sum();
        let own_tools = own_tools_text(&directory(shared, user));
        usage.tokens_spent +=
            activity.conversations * (registry.tokens.count(&own_tools) as u64 + pinned) + carried;
        usage.tokens_without_gateway += activity.conversations * priced.values().sum::<usize>() as u64;
    }
    registry.release_tokenizer();
    usage
}
