//! A few lines on the most used tools, for the start of a conversation.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use toolcue_catalog::internal::{first_sentence, printable, split_server, without_mcp};
use toolcue_cooccur::{CoOccurrenceTracker, Entry};

use crate::engine::Engine;
use crate::{Error, Limits};

const HEADER: &str = "## Available Tools\n";
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A tool that is used all week should beat one that was used once, just now.
const FREQUENCY_WEIGHT: f64 = 0.7;
const RECENCY_WEIGHT: f64 = 0.3;
const TOOLS_NAMED: usize = 3;
const LONGEST_SENTENCE: usize = 70;

#[derive(Debug, Default, Clone, Copy)]
struct Use {
    this_week: u64,
    ever: u64,
    idle_for: Option<Duration>,
}

/// A server with its tools, or a tool that has none.
#[derive(Default)]
struct Line<'a> {
    total: Use,
    tools: Vec<(&'a str, Use)>,
}

pub(crate) fn digest(engine: &Engine, max_chars: usize, limits: &Limits) -> Result<String, Error> {
    let logged = uses(&engine.tracker)?;
    let mut snapshot = engine.snapshot();
    let from_history = snapshot.catalog().is_empty();
    if from_history {
        let served = logged.keys().filter(|name| split_server(name).0.is_some());
        let tools = served.map(|name| crate::Tool::new(without_mcp(name), ""));
        snapshot = snapshot.for_catalog(tools.collect()).into();
    }
    let mut uses: BTreeMap<&str, Use> = BTreeMap::new();
    for (name, used) in logged
        .iter()
        .filter(|(name, _)| !from_history || split_server(name).0.is_some())
    {
        if let Some(tool) = snapshot.catalog().resolve(name) {
            uses.entry(tool.name()).or_default().add(*used);
        }
    }
    let mut lines: BTreeMap<(&str, bool), Line> = BTreeMap::new();
    for (_, tool) in snapshot.filter(limits)?.allowed(snapshot.catalog()) {
        let used = uses.get(tool.name()).copied().unwrap_or_default();
        let line = lines
            .entry((tool.server().unwrap_or(tool.name()), tool.server().is_some()))
            .or_default();
        line.total.add(used);
        line.tools.push((
            tool.server()
                .map_or(tool.description(), |_| split_server(tool.name()).1),
            used,
        ));
    }
    let most = lines.values().map(|line| line.total.this_week).max().unwrap_or(0);
    let mut lines: Vec<_> = lines.into_iter().collect();
    lines.sort_by(|(_, a), (_, b)| {
        b.total
            .score(most)
            .total_cmp(&a.total.score(most))
            .then(b.total.ever.cmp(&a.total.ever))
    });
    let lines: Vec<_> = lines
        .into_iter()
        .map(|((name, is_server), line)| line.text(name, is_server))
        .collect();
    Ok(fit(&lines, max_chars))
}

fn uses(tracker: &CoOccurrenceTracker) -> Result<BTreeMap<String, Use>, Error> {
    let (now, mut uses) = (tracker.now(), BTreeMap::<String, Use>::new());
    tracker.for_each_entry(|entry| {
        let Entry::Session(transcript) = entry else {
            return ControlFlow::Continue(());
        };
        for call in transcript.turns.into_iter().flat_map(|turn| turn.calls) {
            let age = call
                .at
                .and_then(|at| now.duration_since(at).ok())
                .unwrap_or_default();
            uses.entry(call.tool).or_default().add(Use {
                this_week: u64::from(age <= WEEK),
                ever: 1,
                idle_for: Some(age),
            });
        }
        ControlFlow::Continue(())
    })?;
    Ok(uses)
}

impl Use {
    fn add(&mut self, other: Self) {
        self.this_week += other.this_week;
        self.ever += other.ever;
        self.idle_for = self.idle_for.into_iter().chain(other.idle_for).min();
    }

    fn score(self, most_this_week: u64) -> f64 {
        let Some(idle) = self.idle_for.filter(|_| self.this_week > 0) else {
            return 0.0;
        };
        let frequency = self.this_week as f64 / most_this_week as f64;
        let recency = 0.5_f64.powf(idle.div_duration_f64(WEEK));
        FREQUENCY_WEIGHT * frequency + RECENCY_WEIGHT * recency
    }
}

impl Line<'_> {
    fn text(mut self, name: &str, is_server: bool) -> String {
        self.tools
            .sort_by_key(|(_, used)| std::cmp::Reverse((used.this_week, used.ever)));
        let about = if is_server {
            let named: Vec<_> = self
                .tools
                .iter()
                .take(TOOLS_NAMED)
                .map(|(name, _)| *name)
                .collect();
            let more = self.tools.len() - named.len();
            named.join(", ")
                + &if more > 0 {
                    format!(" and {more} more")
                } else {
                    String::new()
                }
        } else {
            let sentence = first_sentence(self.tools[0].0);
            if sentence.chars().count() <= LONGEST_SENTENCE {
                sentence
            } else {
                ""
            }
            .to_owned()
        };
        let uses = match self.total.this_week {
            0 => String::new(),
            1 => " (1 use this week)".to_owned(),
            uses => format!(" ({uses} uses this week)"),
        };
        let colon = if about.is_empty() { "" } else { ": " };
        format!("- {}{uses}{colon}{}\n", printable(name), printable(&about))
    }
}

/// The header and as many whole lines as leave room to say how many more there are.
fn fit(lines: &[String], max_chars: usize) -> String {
    let footer = |shown: usize| match lines.len() - shown {
        0 => String::new(),
        more => format!("({more} more available)\n"),
    };
    let (mut length, mut most) = (HEADER.len(), None);
    for shown in 0..=lines.len() {
        if !lines.is_empty() && length + footer(shown).len() <= max_chars {
            most = Some(shown);
        }
        length += lines.get(shown).map_or(0, |line| line.chars().count());
    }
    most.map(|shown| [HEADER, &lines[..shown].concat(), &footer(shown)].concat())
        .unwrap_or_default()
}
