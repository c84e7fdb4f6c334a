//! Groups chains, since one workflow gives many: its parts, its rotations and its repeats.

use std::collections::HashSet;

use toolcue_traces::Chain;

/// How many chains are mined, so that enough workflows are left of them.
pub(crate) const MINED_CHAINS: usize = 200;

pub(crate) struct Workflow<'a> {
    /// The one of its chains that would save the most.
    pub(crate) chain: &'a Chain,
    /// How many others it has.
    pub(crate) variants: u64,
}

/// `chains` has the best first, and so has the result.
pub(crate) fn workflows(chains: &[Chain]) -> Vec<Workflow<'_>> {
    let mut workflows: Vec<Workflow> = Vec::new();
    for chain in chains {
        match workflows.iter_mut().find(|known| is_variant(chain, known.chain)) {
            Some(known) => known.variants += 1,
            None => workflows.push(Workflow { chain, variants: 0 }),
        }
    }
    workflows
}

/// Whether more than half of a chain's tools are in a better one.
fn is_variant(chain: &Chain, better: &Chain) -> bool {
    let tools = HashSet::<&String>::from_iter(&chain.tools);
    2 * tools.iter().filter(|tool| better.tools.contains(tool)).count() > tools.len()
}
