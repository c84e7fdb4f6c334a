//! Numbers for names, so that millions of calls fit in memory.

use std::sync::Arc;

use hashbrown::HashMap;

/// Names numbered in the order of their first appearance.
#[derive(Debug, Default)]
pub(crate) struct Names {
    numbers: HashMap<Arc<str>, u32>,
    names: Vec<Arc<str>>,
    text_bytes: usize,
}

impl Names {
    pub(crate) fn number(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let (number, name) = (self.names.len() as u32, Arc::<str>::from(name));
        self.text_bytes += name.len();
        self.numbers.insert(name.clone(), number);
        self.names.push(name);
        number
    }

    /// About how much memory they take.
    pub(crate) fn bytes(&self) -> usize {
        self.text_bytes + 80 * self.names.len()
    }

    pub(crate) fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }
}
