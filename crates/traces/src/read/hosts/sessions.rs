//! The drafts of a file whose sessions may be interleaved.

use std::time::SystemTime;

use hashbrown::HashMap;

use crate::read::draft::Draft;

#[derive(Default)]
pub(in crate::read) struct Sessions {
    pub(in crate::read) drafts: Vec<Draft>,
    by_name: HashMap<Option<String>, usize>,
}

impl Sessions {
    pub(in crate::read) fn bytes(&self) -> usize {
        self.drafts.iter().map(Draft::bytes).sum()
    }

    /// The draft of a session, or of one of its subagents.
    pub(in crate::read) fn draft(
        &mut self,
        session: Option<&str>,
        agent: Option<&str>,
        now: Option<SystemTime>,
    ) -> &mut Draft {
        let name = match agent {
            Some(agent) => Some(format!("{}/{agent}", session.unwrap_or_default())),
            None => session.map(str::to_owned),
        };
        let position = *self.by_name.entry(name).or_insert_with_key(|name| {
            let mut draft = Draft::default();
            draft.name.clone_from(name);
            self.drafts.push(draft);
            self.drafts.len() - 1
        });
        self.drafts[position].now = now;
        &mut self.drafts[position]
    }
}
