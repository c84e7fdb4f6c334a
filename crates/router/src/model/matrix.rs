//! The features' values for one step, a row for each candidate.

use std::ops::Range;

use super::layout::{Column, FeatureGroup, Layout};
use crate::ToolId;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct FeatureMatrix {
    /// The tool of each row. There may be one row more, which stands for all other tools.
    pub(crate) tools: Vec<ToolId>,
    pub(crate) width: usize,
    pub(crate) values: Vec<f32>,
}

impl FeatureMatrix {
    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        self.values.chunks_exact(self.width)
    }

    pub(crate) fn position(&self, tool: ToolId) -> Option<usize> {
        self.tools.iter().position(|&other| other == tool)
    }

    pub(crate) fn row_of(&self, tool: ToolId) -> Option<(usize, &[f32])> {
        let row = self.position(tool)?;
        Some((row, self.rows().nth(row)?))
    }
}

/// Fills a matrix group by group, in any order. What is not set stays zero.
pub(crate) struct MatrixBuilder<'a> {
    layout: &'a Layout,
    /// For each tool's row, its place in the columns.
    slots: Vec<usize>,
    matrix: FeatureMatrix,
}

impl<'a> MatrixBuilder<'a> {
    /// `rows` are tools with their places in the columns. `extra_rows` and `extra_columns` come last.
    pub(crate) fn new(
        layout: &'a Layout,
        rows: impl Iterator<Item = (usize, ToolId)>,
        extra_rows: usize,
        extra_columns: usize,
    ) -> Self {
        let (slots, tools): (Vec<_>, Vec<_>) = rows.unzip();
        let width = layout.width() + extra_columns;
        let values = vec![0.0; (tools.len() + extra_rows) * width];
        Self {
            layout,
            slots,
            matrix: FeatureMatrix { tools, width, values },
        }
    }

    /// Sets a group whose values differ from tool to tool.
    pub(crate) fn set_columns(&mut self, group: &FeatureGroup, columns: &[Column]) {
        self.set_range(self.layout.range(group), columns);
    }

    /// Sets the extra column of this number.
    pub(crate) fn set_extra_column(&mut self, number: usize, column: &[f32]) {
        let at = self.layout.width() + number;
        self.set_range(at..at + 1, &[column]);
    }

    /// Sets a group whose values are the same in every row, the extra ones too.
    pub(crate) fn set_everywhere(&mut self, group: &FeatureGroup, values: &[f32]) {
        let range = self.layout.range(group);
        for row in self.matrix.values.chunks_exact_mut(self.matrix.width) {
            row[range.clone()].copy_from_slice(values);
        }
    }

    /// Sets a group that is quicker to work out for each row's tool than for every tool.
    pub(crate) fn set_in_each_row<const N: usize>(
        &mut self,
        group: &FeatureGroup,
        values: impl Fn(ToolId) -> [f32; N],
    ) {
        let (range, rows) = (
            self.layout.range(group),
            self.matrix.values.chunks_exact_mut(self.matrix.width),
        );
        for (row, &tool) in rows.zip(&self.matrix.tools) {
            row[range.clone()].copy_from_slice(&values(tool));
        }
    }

    /// Sets a group in the last row alone.
    pub(crate) fn set_in_last_row(&mut self, group: &FeatureGroup, values: &[f32]) {
        if let Some(row) = self.matrix.values.chunks_exact_mut(self.matrix.width).next_back() {
            row[self.layout.range(group)].copy_from_slice(values);
        }
    }

    pub(crate) fn finish(self) -> FeatureMatrix {
        self.matrix
    }

    /// Goes row by row, since a matrix of every tool is larger than the cache.
    fn set_range(&mut self, range: Range<usize>, columns: &[impl AsRef<[f32]>]) {
        let rows = self.matrix.values.chunks_exact_mut(self.matrix.width);
        for (row, &slot) in rows.zip(&self.slots) {
            for (value, column) in row[range.clone()].iter_mut().zip(columns) {
                *value = column.as_ref()[slot];
            }
        }
    }
}
