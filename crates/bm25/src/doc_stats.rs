//! A few figures for each tool, side by side in memory, for comparing many tools quickly.

use toolcue_catalog::Tool;
use toolcue_catalog::internal::without_mcp;

use crate::impacts::{FIELDS, Occurrence};

const NAME_START: usize = 16;

#[derive(Debug, Clone, Copy, Default)]
pub struct DocStats {
    /// The summed rarity of the tool's terms.
    pub rarity: u32,
    /// The summed rarity of the terms in each field.
    pub field_rarity: [u32; FIELDS],
    pub name_terms: u32,
    name_start: [u8; NAME_START],
}

impl DocStats {
    pub(crate) fn new(tool: &Tool, terms: &[Occurrence], rarity: impl Fn(u32) -> u32) -> Self {
        let mut doc_stats = Self::default();
        let name = without_mcp(tool.name());
        doc_stats
            .name_start
            .iter_mut()
            .zip(name.bytes())
            .for_each(|(place, byte)| *place = byte);
        for own in terms {
            let rarity = rarity(own.term);
            doc_stats.rarity += rarity;
            doc_stats.name_terms += u32::from(own.in_name());
            for (sum, count) in doc_stats.field_rarity.iter_mut().zip(own.counts) {
                *sum += rarity * u32::from(count > 0);
            }
        }
        doc_stats
    }

    /// How much of their start two names share, from 0 to 1. A few letters are chance, or a verb.
    #[inline]
    pub fn prefix_similarity(&self, other: &Self) -> f32 {
        let differences = u128::from_be_bytes(self.name_start) ^ u128::from_be_bytes(other.name_start);
        let shared = differences.leading_zeros() / 8;
        if shared < 5 {
            0.0
        } else {
            shared as f32 / NAME_START as f32
        }
    }
}
