//! How often each tool was called, and what followed it.
//!
//! Two steps make a pair of every two of their calls, which is a million pairs for two steps of a
//! thousand. So a wide step is counted as one predecessor, and its tools' own counts are summed when
//! they are asked for. Memory then grows with the calls, and the counts stay exact.

use std::sync::Arc;

use hashbrown::HashMap;

use super::predecessor::{Predecessor, StepTools};
use super::sign::Sign;
use super::tally::Outcomes;
use super::timeline::Timeline;
use crate::log::record::CallRecord;
use crate::model::codec::{Decode, Encode};
use crate::model::episode::NameId;
use crate::model::time::Micros;

/// A step with more distinct tools than this is wide, and its pairs are summed when they are read. Such steps are
/// rare.
const MAX_NARROW_STEP: usize = 32;

/// How often each tool followed, sorted by id. A count may have gone back to zero.
type Followers = Vec<(NameId, u64)>;

#[derive(Debug, Clone, Default, Encode, Decode)]
pub(crate) struct ToolCounts {
    pub(crate) name: Arc<str>,
    pub(crate) outcomes: Outcomes,
    followers: Followers,
    /// The wide steps that called it, and how many times each did.
    wide_steps: Vec<(u32, u32)>,
}

#[derive(Debug, Clone, Encode, Decode)]
struct WideStep {
    tools: StepTools,
    followers: Followers,
}

/// The counts as a snapshot holds them.
#[derive(Debug, Clone, Default, Encode, Decode)]
pub(crate) struct Tables {
    tools: Vec<ToolCounts>,
    wide_steps: Vec<WideStep>,
}

impl Tables {
    pub(crate) fn has(&self, predecessor: Predecessor) -> bool {
        match predecessor {
            Predecessor::Tool(tool) => (tool as usize) < self.tools.len(),
            Predecessor::WideStep(step) => (step as usize) < self.wide_steps.len(),
        }
    }

    /// Whether every id in tables that were read from a file is in range.
    pub(crate) fn is_sound(&self) -> bool {
        let are_tools = |row: &Followers| row.iter().all(|&(tool, _)| self.has(Predecessor::Tool(tool)));
        let are_steps = |steps: &[(u32, u32)]| {
            steps
                .iter()
                .all(|&(step, _)| self.has(Predecessor::WideStep(step)))
        };
        self.tools
            .iter()
            .all(|tool| are_tools(&tool.followers) && are_steps(&tool.wide_steps))
            && self.wide_steps.iter().all(|step| are_tools(&step.followers))
    }
}

pub(crate) struct Counts {
    tables: Tables,
    ids: HashMap<Arc<str>, NameId>,
    wide_step_ids: HashMap<StepTools, u32>,
    pub(crate) timeline: Option<Timeline>,
}

impl Counts {
    pub(crate) fn new(tables: Tables, timeline: Option<Timeline>) -> Self {
        let ids = tables
            .tools
            .iter()
            .map(|tool| tool.name.clone())
            .zip(0..)
            .collect();
        let wide_step_ids = tables
            .wide_steps
            .iter()
            .map(|step| step.tools.clone())
            .zip(0..)
            .collect();
        Self {
            tables,
            ids,
            wide_step_ids,
            timeline,
        }
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.tables
    }

    pub(crate) fn tools(&self) -> &[ToolCounts] {
        &self.tables.tools
    }

    pub(crate) fn id(&self, name: &str) -> Option<NameId> {
        self.ids.get(name).copied()
    }

    pub(crate) fn intern(&mut self, name: &str) -> NameId {
        self.id(name).unwrap_or_else(|| {
            let (id, name) = (self.tables.tools.len() as NameId, Arc::<str>::from(name));
            self.ids.insert(name.clone(), id);
            self.tables.tools.push(ToolCounts {
                name,
                ..ToolCounts::default()
            });
            id
        })
    }

    /// Sets `predecessors` to what the calls after a step follow, and how many times each.
    pub(crate) fn predecessors(&mut self, step: &mut [NameId], predecessors: &mut Vec<(Predecessor, u32)>) {
        step.sort_unstable();
        let tools = step
            .chunk_by(NameId::eq)
            .map(|calls| (calls[0], calls.len() as u32));
        predecessors.clear();
        if tools.clone().count() > MAX_NARROW_STEP {
            predecessors.push((Predecessor::WideStep(self.intern_wide_step(tools.collect())), 1));
        } else {
            predecessors.extend(tools.map(|(tool, calls)| (Predecessor::Tool(tool), calls)));
        }
    }

    fn intern_wide_step(&mut self, tools: StepTools) -> u32 {
        if let Some(&id) = self.wide_step_ids.get(&tools) {
            return id;
        }
        let id = self.tables.wide_steps.len() as u32;
        for &(tool, calls) in tools.iter() {
            self.tables.tools[tool as usize].wide_steps.push((id, calls));
        }
        self.wide_step_ids.insert(tools.clone(), id);
        self.tables.wide_steps.push(WideStep {
            tools,
            followers: Vec::new(),
        });
        id
    }

    pub(crate) fn count_call(&mut self, tool: NameId, call: &CallRecord, sign: Sign) {
        self.tables.tools[tool as usize].outcomes.count(call, sign);
    }

    pub(crate) fn count_pair(
        &mut self,
        before: Predecessor,
        after: NameId,
        times: u32,
        at: Micros,
        sign: Sign,
    ) {
        let row = match before {
            Predecessor::Tool(tool) => &mut self.tables.tools[tool as usize].followers,
            Predecessor::WideStep(step) => &mut self.tables.wide_steps[step as usize].followers,
        };
        let index = row
            .binary_search_by_key(&after, |&(tool, _)| tool)
            .unwrap_or_else(|index| {
                row.insert(index, (after, 0));
                index
            });
        sign.apply(&mut row[index].1, times.into());
        if let Some(timeline) = &mut self.timeline {
            timeline.count((before, after), times, at, sign);
        }
    }

    /// Visits each tool that followed this one, once and in the order of ids, with its count. That is
    /// windowed or decayed if there is a timeline and a time.
    pub(crate) fn followers(&self, tool: NameId, now: Option<Micros>, mut visit: impl FnMut(NameId, f64)) {
        let Some(own) = self.tables.tools.get(tool as usize) else {
            return;
        };
        let weight = |before, (after, count): (NameId, u64)| match self.timeline.as_ref().zip(now) {
            Some((timeline, now)) => timeline.weight((before, after), now),
            None => count as f64,
        };
        let direct = own
            .followers
            .iter()
            .map(|&entry| (entry.0, weight(Predecessor::Tool(tool), entry)));
        let mut visit = |(after, count): (NameId, f64)| {
            if count > 0.0 {
                visit(after, count);
            }
        };
        if own.wide_steps.is_empty() {
            return direct.for_each(visit);
        }
        let mut sums: HashMap<NameId, f64> = direct.collect();
        for &(step, calls) in &own.wide_steps {
            for &entry in &self.tables.wide_steps[step as usize].followers {
                *sums.entry(entry.0).or_default() +=
                    f64::from(calls) * weight(Predecessor::WideStep(step), entry);
            }
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_unstable_by_key(|&(after, _)| after);
        sums.into_iter().for_each(&mut visit);
    }

    /// An upper bound on the distinct pairs that wide steps stand for.
    pub(crate) fn wide_pairs(&self) -> u64 {
        let pairs = self
            .tables
            .wide_steps
            .iter()
            .map(|step| step.tools.len() as u64 * step.followers.len() as u64);
        let in_wide_steps = self
            .tools()
            .iter()
            .filter(|tool| !tool.wide_steps.is_empty())
            .count() as u64;
        pairs.sum::<u64>().min(in_wide_steps * self.tools().len() as u64)
    }
}
