//! What agents do after a tool fails.

use std::cmp::Reverse;

use hashbrown::HashMap;
use toolcue_cooccur::{Call, Link, Transcript, Turn};

use super::Failure;

const NEXT_TOOLS: usize = 5;

/// By tool: its figures, and the other tools that followed its failures.
#[derive(Default)]
pub(super) struct Failures(HashMap<String, (Failure, HashMap<String, u64>)>);

impl Failures {
    pub(super) fn add(&mut self, session: &Transcript) {
        let mut steps = session.turns.iter().flat_map(Turn::steps).peekable();
        while let Some(step) = steps.next() {
            // Made on the first failure, so that a wide step is looked through only once.
            let mut next_tools = None;
            for call in step {
                let (figures, followers) = self.0.entry_ref(&call.tool).or_default();
                figures.calls += 1;
                if call.succeeded() {
                    continue;
                }
                figures.failures += 1;
                match steps.peek() {
                    None => figures.stopped += 1,
                    Some(next) if next[0].link == Link::AfterGap => {}
                    Some(next) => {
                        for (&tool, &worked) in &*next_tools.get_or_insert_with(|| outcomes(next)) {
                            if tool == call.tool {
                                figures.retried += 1;
                                figures.recovered += u64::from(worked);
                            } else {
                                *followers.entry_ref(tool).or_default() += 1;
                            }
                        }
                    }
                }
            }
        }
    }

    pub(super) fn most(self, top: usize) -> Vec<Failure> {
        let failing = self
            .0
            .into_iter()
            .filter(|(_, (figures, _))| figures.failures > 0);
        let mut failures: Vec<_> = failing
            .map(|(tool, (figures, followers))| {
                let mut next = Vec::from_iter(followers);
                next.sort_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
                next.truncate(NEXT_TOOLS);
                Failure {
                    tool,
                    next,
                    ..figures
                }
            })
            .collect();
        failures.sort_by(|a, b| (Reverse(a.failures), &a.tool).cmp(&(Reverse(b.failures), &b.tool)));
        failures.truncate(top);
        failures
    }
}

/// The distinct tools of a step, and whether any call of each worked.
fn outcomes(step: &[Call]) -> HashMap<&str, bool> {
    let mut tools = HashMap::new();
    step.iter()
        .for_each(|call| *tools.entry(call.tool.as_str()).or_default() |= call.succeeded());
    tools
}
