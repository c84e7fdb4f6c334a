//! The signals' values for one step: a row for each allowed candidate, and one for all other tools.

use super::scene::Scene;
use super::signals::UNITS;
use crate::binding::ToolId;

#[derive(Debug, Clone)]
pub(crate) struct Sheet {
    pub(crate) tools: Vec<ToolId>,
    /// The built-in columns, two that describe the last row, and one for each of the user's signals.
    pub(crate) width: usize,
    pub(crate) values: Vec<f32>,
}

/// The last row has these, and the columns that are the same for all candidates.
pub(crate) const REST_COLUMNS: [&str; 2] = ["rest.is_rest", "rest.size"];

impl Sheet {
    pub(crate) fn new(scene: &Scene) -> Self {
        let mut columns: Vec<Vec<f32>> = Vec::new();
        for unit in UNITS {
            let measured = (unit.measure)(scene);
            debug_assert_eq!(measured.len(), unit.columns.len(), "{}", unit.name);
            columns.extend(measured);
        }
        let built_in = columns.len();
        let shared = built_in - UNITS.last().map_or(0, |setting| setting.columns.len());
        columns.extend(REST_COLUMNS.map(|_| vec![0.0; scene.len()]));
        columns.extend(scene.sources.custom.iter().map(|scores| scene.spread(scores)));

        let width = columns.len();
        let (mut tools, mut values) =
            (Vec::with_capacity(scene.len()), Vec::with_capacity((scene.len() + 1) * width));
        for (slot, &tool) in
            scene.candidates.tools.iter().enumerate().filter(|&(_, &tool)| (scene.sources.admits)(tool))
        {
            tools.push(tool);
            values.extend(columns.iter().map(|column| column[slot]));
        }
        let others = scene.sources.index.catalog().len() - scene.len();
        let mut rest = vec![0.0; width];
        (shared..built_in).for_each(|column| rest[column] = columns[column][0]);
        (rest[built_in], rest[built_in + 1]) = (1.0, (others as f32).ln_1p() / 8.0);
        values.extend(rest);
        Self { tools, width, values }
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.width)
    }
}
