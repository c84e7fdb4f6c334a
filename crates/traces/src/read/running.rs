//! The calls that have started and not ended, in a log that records both.

use std::collections::VecDeque;

/// A call whose end was never logged must not be kept, and searched through, for good.
const MAX_UNNAMED: usize = 1_024;

#[derive(Default)]
pub(super) struct Running {
    /// The turn and position of the first of the latest calls that started with no end between them.
    pub(super) since: Option<(u32, u32)>,
    /// Whether a call has ended since the latest one started.
    pub(super) has_ended: bool,
    reply: Option<String>,
    /// The tool and the number of each call that has no id.
    unnamed: VecDeque<(String, u64)>,
    started: u64,
}

impl Running {
    /// Whether the call before this one came from the same reply of the model.
    pub(super) fn is_same_reply(&mut self, reply: Option<&str>) -> bool {
        let before = std::mem::replace(&mut self.reply, reply.map(str::to_owned));
        before.is_some() && before == self.reply
    }

    /// Makes up an id for a call.
    pub(super) fn start_unnamed(&mut self, tool: &str) -> String {
        if self.unnamed.len() == MAX_UNNAMED {
            self.unnamed.pop_front();
        }
        self.started += 1;
        self.unnamed.push_back((tool.to_owned(), self.started));
        self.started.to_string()
    }

    /// The id of this tool's latest call. An earlier one may have been refused, and so never end.
    pub(super) fn end_unnamed(&mut self, tool: &str) -> Option<String> {
        let position = self.unnamed.iter().rposition(|(own, _)| own == tool)?;
        Some(self.unnamed.remove(position)?.1.to_string())
    }
}
