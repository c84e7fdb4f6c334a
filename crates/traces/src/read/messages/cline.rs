//! Cline and its forks, whose calls may be XML in the assistant's text, and whose results are text in the user's.
//!
//! So nothing in a user message is a request unless Cline has put it in one of its tags for the user's words.

use std::collections::VecDeque;

use serde_json::{Map, Value};

use super::parts::Part;
use super::text::{element, pieces};
use super::{Message, Role};
use crate::read::draft::{Draft, ToolCall};
use crate::read::fields::get;

const TOOLS: &str = "access_mcp_resource act_mode_respond apply_diff apply_patch ask_followup_question \
    attempt_completion browser_action codebase_search condense edit_file execute_command fetch_instructions \
    generate_explanation insert_content list_code_definition_names list_files load_mcp_documentation new_rule \
    new_task plan_mode_respond plan_mode_response read_file replace_in_file report_bug run_slash_command \
    search_and_replace search_files summarize_task switch_mode update_todo_list use_mcp_tool use_skill \
    use_subagents web_fetch web_search write_to_file";
/// The tools whose result is the user's answer.
const QUESTIONS: [&str; 4] = [
    "ask_followup_question",
    "attempt_completion",
    "plan_mode_respond",
    "plan_mode_response",
];
const USER_TAGS: [&str; 4] = ["task", "user_message", "feedback", "answer"];
/// How the text starts in which Cline passes on the user's words beside any result.
const PREFACES: [&str; 4] = [
    "The user provided the following feedback:",
    "You seem to be having trouble proceeding.",
    "New instructions for task continuation:",
    "New message to respond to with plan_mode_respond",
];
const FAILURES: [&str; 5] = [
    "The tool execution failed",
    "The user denied this operation",
    "Error executing",
    "Error:",
    "Skipping tool",
];

#[derive(Default)]
pub(in crate::read) struct Cline {
    /// The tool and the id of each call of the latest reply that has had no result.
    waiting: VecDeque<(String, String)>,
    calls: u64,
}

/// Whether Cline wrote this user message.
pub(super) fn wrote(content: &Value) -> bool {
    pieces(content).any(|text| {
        after_header(text).is_some_and(|(tool, _)| TOOLS.split(' ').any(|known| known == tool))
            || text.trim_end().ends_with("</environment_details>") && text.contains("<environment_details>\n")
    })
}

/// The tool and the rest of a text that starts as in `[read_file for 'a.txt'] Result:`.
fn after_header(text: &str) -> Option<(&str, &str)> {
    let (header, rest) = text.strip_prefix('[')?.split_once("] Result:")?;
    Some((header.split(' ').next()?, rest.trim_start()))
}

impl Cline {
    pub(super) fn add(&mut self, message: &Message, draft: &mut Draft) -> Result<(), String> {
        match message.role {
            Role::User => self.add_user(message, draft),
            Role::Assistant => {
                self.waiting.clear();
                message.add_to(draft)?;
                for part in message.parts().flatten() {
                    if let Part::Call(ToolCall {
                        name, id: Some(id), ..
                    }) = part
                    {
                        self.waiting.push_back((name, id.to_owned()));
                    }
                }
                if self.waiting.is_empty() {
                    pieces(message.content).for_each(|text| self.add_written_calls(text, draft));
                }
            }
            _ => message.add_to(draft)?,
        }
        Ok(())
    }

    fn add_written_calls(&mut self, mut text: &str, draft: &mut Draft) {
        while let Some((_, rest)) = text.split_once('<') {
            text = rest;
            let opens = |tag: &&str| rest.strip_prefix(tag).is_some_and(|rest| rest.starts_with('>'));
            let Some(tag) = TOOLS.split(' ').chain(["thinking"]).find(opens) else {
                continue;
            };
            let Some((inside, after)) = rest.split_once(&format!("</{tag}>")) else {
                return;
            };
            text = after;
            if tag == "thinking" {
                continue;
            }
            let argument = |key: &str| Some((key.to_owned(), element(inside, key)?.into()));
            let arguments = Map::from_iter(
                ["server_name", "tool_name", "arguments"]
                    .into_iter()
                    .filter_map(argument),
            );
            self.add_call(tag, &arguments.into(), draft);
        }
    }

    fn add_call(&mut self, tool: &str, arguments: &Value, draft: &mut Draft) {
        self.calls += 1;
        let id = self.calls.to_string();
        draft.call(ToolCall {
            arguments,
            ..ToolCall::new(tool, Some(&id))
        });
        self.waiting.push_back((tool.to_owned(), id));
    }

    fn add_user(&mut self, message: &Message, draft: &mut Draft) {
        let mut has_call = draft.has_open_step();
        draft.end_step();
        let mut typed = Vec::new();
        let mut texts: Vec<(&str, Option<&str>)> = Vec::new();
        for part in message.parts().flatten() {
            if let Part::Result { id, body, .. } = part {
                texts.extend(pieces(get(body, "content")).map(|text| (text, id)));
                part.add_to(draft);
            }
        }
        texts.extend(pieces(message.content).map(|text| (text, None)));
        // Until a header says otherwise, text belongs to the result of the first call that waits for one.
        let mut tool = self.waiting.front().map(|(tool, _)| tool.clone());
        let (mut answered, mut is_first_text) = (None, false);
        for (mut text, id) in texts {
            if let Some(id) = id.filter(|&id| answered.as_deref() != Some(id)) {
                tool = draft.tool_of(id).map(str::to_owned).or(tool);
                (answered, is_first_text) = (Some(id.to_owned()), true);
            }
            if let Some((named, rest)) = after_header(text) {
                // Forks add tools, whose calls in XML only their results show.
                if !std::mem::replace(&mut has_call, true) && id.is_none() {
                    self.add_call(named, &Value::Null, draft);
                    draft.end_step();
                }
                let position = self.waiting.iter().position(|(own, _)| own == named);
                let waiting = position.and_then(|position| self.waiting.remove(position));
                answered = id.map(str::to_owned).or(waiting.map(|(_, id)| id));
                (tool, text, is_first_text) = (Some(named.to_owned()), rest, true);
            }
            if text.is_empty() {
                continue;
            }
            if std::mem::take(&mut is_first_text) && FAILURES.iter().any(|start| text.starts_with(start)) {
                draft.fail(answered.as_deref());
            }
            let is_users = match &tool {
                Some(tool) if QUESTIONS.contains(&tool.as_str()) => true,
                Some(_) => false,
                None => text.trim_start().starts_with('<') || text.starts_with("[TASK RESUMPTION]"),
            };
            if is_users || PREFACES.iter().any(|start| text.starts_with(start)) {
                typed.extend(tagged(text));
            }
        }
        self.waiting.clear();
        if !typed.is_empty() {
            draft.ask(typed.join("\n"));
        } else if draft.is_empty() {
            // The first message can hold no result, with or without a tag.
            let first = pieces(message.content).next().unwrap_or_default();
            draft.ask(before_context(first).trim());
        }
    }
}

/// A text without the files that it mentions and the other context, which follow it and may have any tags.
fn before_context(text: &str) -> &str {
    let tags = [
        "<environment_details>",
        "<file_content",
        "<folder_content",
        "<url_content",
    ];
    tags.iter()
        .fold(text, |text, tag| text.split(tag).next().unwrap_or(text))
}

/// What is in the first of the user's tags.
fn tagged(text: &str) -> Option<&str> {
    let own = before_context(text);
    let found = USER_TAGS.iter().filter_map(|tag| {
        let (before, inside) = own.split_once(&format!("<{tag}>"))?;
        Some((before.len(), inside.split_once(&format!("</{tag}>"))?.0.trim()))
    });
    found.min().map(|(_, typed)| typed)
}
