//! Real tools, requests and history, pooled from dataset folders.

use std::path::PathBuf;

use toolcue::{Catalog, Tool, Transcript, Turn};
use toolcue_eval::Dataset;

/// Catalog sizes. The third is the whole pool, and the last holds five renamed copies of it.
pub(crate) const SIZES: usize = 4;
const COPIES: usize = 5;

pub(crate) struct Corpus {
    /// Those of some requests first, so that a small catalog has requests of its own.
    tools: Vec<Tool>,
    /// Each asks for the step after its first call.
    pub(crate) requests: Vec<Transcript>,
    pub(crate) history: Vec<Transcript>,
}

impl Corpus {
    /// Reads the folders that the command line names. cargo runs a benchmark in its package's folder.
    pub(crate) fn from_arguments() -> Self {
        let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..");
        let folders = std::env::args()
            .skip(1)
            .filter(|argument| !argument.starts_with("--"));
        let datasets: Vec<_> = folders
            .map(|folder| Dataset::from_path(root.join(folder)).unwrap())
            .collect();
        assert!(!datasets.is_empty(), "name the dataset folders");
        let catalog: Catalog = datasets
            .iter()
            .flat_map(|dataset| dataset.catalog.tools().to_vec())
            .collect();
        let turns = datasets
            .iter()
            .flat_map(|dataset| &dataset.test)
            .flat_map(|session| &session.turns);
        let first_step = |turn: &Turn| {
            Some(Transcript::new([
                Turn::new(&turn.request).with_calls([turn.calls.first()?.clone()])
            ]))
        };
        let mut requests: Vec<_> = turns.filter_map(first_step).collect();
        let mut random = fastrand::Rng::with_seed(1);
        random.shuffle(&mut requests);

        let mut tools = catalog.tools().to_vec();
        random.shuffle(&mut tools);
        let called: Vec<_> = requests
            .iter()
            .flat_map(Transcript::calls)
            .map(|call| &call.tool)
            .collect();
        tools.sort_by_cached_key(|tool| {
            called
                .iter()
                .position(|name| *name == tool.name())
                .unwrap_or(usize::MAX)
        });
        let mut history: Vec<_> = datasets.into_iter().flat_map(|dataset| dataset.train).collect();
        random.shuffle(&mut history);
        Self {
            tools,
            requests,
            history,
        }
    }

    pub(crate) fn catalog(&self, size: usize) -> Catalog {
        self.first_tools([128, 1_000, self.tools.len(), COPIES * self.tools.len()][size])
    }

    /// Past the pool come its renamed copies.
    pub(crate) fn first_tools(&self, count: usize) -> Catalog {
        let copy = |number| {
            self.tools
                .iter()
                .map(move |tool| tool.clone().on_server(&format!("copy{number}")))
        };
        let copies = (1..COPIES).flat_map(copy);
        self.tools.iter().cloned().chain(copies).take(count).collect()
    }
}
