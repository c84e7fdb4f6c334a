//! Each tool's count under one condition.

use toolcue_cooccur::internal::NameId;

/// A row of this many tools is also kept as an array by name. A route wants the counts of fewer candidates
/// than that, and can then pick those out without walking the row.
const MIN_DENSE_TOOLS: usize = 128;
/// No array is kept if it would have more than this many places for each tool.
const MAX_PLACES_PER_TOOL: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Counts {
    total: u32,
    /// Sorted by name. No count is zero.
    entries: Vec<(NameId, u32)>,
    /// The counts again, indexed by `NameId`. Empty for a short or sparse row.
    dense: Vec<u32>,
}

impl Counts {
    pub(super) const NONE: &Self = &Self {
        total: 0,
        entries: Vec::new(),
        dense: Vec::new(),
    };

    pub(super) fn entries(&self) -> &[(NameId, u32)] {
        &self.entries
    }

    pub(super) fn add(&mut self, name: NameId) {
        self.total += 1;
        match self.find(name) {
            Ok(at) => self.entries[at].1 += 1,
            Err(at) => self.entries.insert(at, (name, 1)),
        }
        match self.dense.get_mut(name as usize) {
            Some(count) => *count += 1,
            None => self.rebuild_dense(),
        }
    }

    pub(super) fn remove(&mut self, name: NameId) {
        let Ok(at) = self.find(name) else { return };
        self.total -= 1;
        self.entries[at].1 -= 1;
        if self.entries[at].1 == 0 {
            self.entries.remove(at);
        }
        if let Some(count) = self.dense.get_mut(name as usize) {
            *count -= 1;
        }
    }

    fn rebuild_dense(&mut self) {
        let places = self.entries.last().map_or(0, |&(name, _)| name as usize + 1);
        self.dense = Vec::new();
        if self.entries.len() >= MIN_DENSE_TOOLS.max(places / MAX_PLACES_PER_TOOL) {
            // New names get the highest numbers, so some places are left for them.
            self.dense = vec![0; places + places / 8];
            for &(name, count) in &self.entries {
                self.dense[name as usize] = count;
            }
        }
    }

    fn count(&self, name: NameId) -> u32 {
        if self.dense.is_empty() {
            self.find(name).map_or(0, |at| self.entries[at].1)
        } else {
            self.dense.get(name as usize).copied().unwrap_or(0)
        }
    }

    fn find(&self, name: NameId) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&name, |&(name, _)| name)
    }
}

/// The counts under a condition, less those of the episodes that are left out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Row<'a> {
    all: &'a Counts,
    left_out: &'a Counts,
}

impl<'a> Row<'a> {
    pub(super) fn new(all: &'a Counts, left_out: &'a Counts) -> Self {
        Self { all, left_out }
    }

    pub(crate) fn total(self) -> u32 {
        self.all.total - self.left_out.total
    }

    pub(crate) fn count(self, name: NameId) -> u32 {
        self.all.count(name) - self.left_out.count(name)
    }

    /// The number of tools with a count.
    pub(crate) fn tools(self) -> usize {
        let gone = (self.left_out.entries.iter()).filter(|&&(name, count)| self.all.count(name) == count);
        self.all.entries.len() - gone.count()
    }

    /// Those tools with their counts, sorted by name.
    pub(crate) fn counts(self) -> impl Iterator<Item = (NameId, u32)> + 'a {
        let mut left_out = self.left_out.entries();
        self.all
            .entries
            .iter()
            .filter_map(move |&(name, count)| match left_out {
                [(other, times), rest @ ..] if *other == name => {
                    left_out = rest;
                    (count > *times).then_some((name, count - times))
                }
                _ => Some((name, count)),
            })
    }

    /// Writes the count of each of `names` into a column of zeros. `slots` maps each name of the history to
    /// its place in `names`, or past the end.
    pub(crate) fn gather(self, names: &[Option<NameId>], slots: &[u16], column: &mut [f32]) {
        let slot = |name: NameId| usize::from(slots[name as usize]);
        if self.all.dense.is_empty() {
            for &(name, count) in &self.all.entries {
                if let Some(value) = column.get_mut(slot(name)) {
                    *value = count as f32;
                }
            }
        } else {
            for (value, name) in column.iter_mut().zip(names) {
                *value = self.all.count(name.unwrap_or(NameId::MAX)) as f32;
            }
        }
        for &(name, times) in &self.left_out.entries {
            if let Some(value) = column.get_mut(slot(name)) {
                *value -= times as f32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_any_length_agrees_with_a_plain_tally() {
        let (mut random, mut dense_rows) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100 {
            let names = random.u32(1..6_000);
            let (mut all, mut left_out) = (Counts::default(), Counts::default());
            let mut tally = vec![0; names as usize];
            for _ in 0..random.usize(0..1_000) {
                let name = random.u32(0..names) / random.u32(1..9);
                all.add(name);
                match random.u8(0..4) {
                    0 => all.remove(name),
                    1 => left_out.add(name),
                    _ => tally[name as usize] += 1,
                }
            }
            dense_rows += usize::from(!all.dense.is_empty());
            let row = Row::new(&all, &left_out);
            let counted: Vec<_> = (0..).zip(tally.clone()).filter(|&(_, count)| count > 0).collect();
            assert_eq!(Vec::from_iter(row.counts()), counted);
            assert_eq!((row.tools(), row.total()), (counted.len(), tally.iter().sum()));
            assert!((0..names).all(|name| row.count(name) == tally[name as usize]));

            let first: Vec<_> = (0..names / 2).map(Some).collect();
            let mut column = vec![0.0; first.len()];
            row.gather(&first, &Vec::from_iter(0..names as u16), &mut column);
            assert!(
                column
                    .iter()
                    .zip(tally)
                    .all(|(&value, count)| value == count as f32)
            );
        }
        assert!((10..90).contains(&dense_rows), "{dense_rows}");
    }
}
