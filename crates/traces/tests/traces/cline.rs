//! Cline puts results where other agents put requests.

use serde_json::{Value, json};

use crate::read;

const DETAILS: &str = "<environment_details>\n# Open tabs\nglazes.txt\n</environment_details>";

fn user(texts: &[&str]) -> Value {
    let parts = texts.iter().chain([&DETAILS]);
    json!({"role": "user", "content": Value::from_iter(parts.map(|text| json!({"type": "text", "text": text})))})
}

fn says(text: &str) -> Value {
    json!({"role": "assistant", "content": [{"type": "text", "text": text}]})
}

#[test]
fn calls_in_xml_are_read_and_only_the_users_words_are_requests() {
    let log = json!([
        user(&[
            "<task>\nFire 'a.txt'\n</task>\n\n<file_content path=\"a.txt\">\n<task>secret</task>\n</file_content>"
        ]),
        says("<thinking>Not <list_files>.</list_files></thinking><read_file><path>a</path></read_file>"),
        user(&["[read_file for 'a'] Result:", "<task>secret</task>"]),
        says("<use_mcp_tool><server_name>kiln</server_name><tool_name>fire</tool_name></use_mcp_tool>"),
        user(&["[use_mcp_tool for 'kiln'] Result:\nThe tool execution failed with the following error:"]),
        says("No call."),
        user(&["[ERROR] You did not use a tool in your previous response!"]),
        says("<attempt_completion><result>Done</result></attempt_completion>"),
        user(&[
            "[attempt_completion] Result:",
            "The user has provided feedback.\n<feedback>\nHotter\n</feedback>"
        ]),
        says("<write_to_file><content><read_file>x</read_file></content></write_to_file>"),
        user(&["secret, with no header"]),
        says("<new_tool></new_tool>"),
        user(&["[new_tool] Result:", "secret"]),
    ]);
    assert_eq!(
        read(log.to_string()).sketches(),
        ["Fire 'a.txt': read_file mcp__kiln__fire! attempt_completion | Hotter: write_to_file new_tool"]
    );
}

#[test]
fn native_calls_are_answered_by_text_or_by_blocks() {
    let calls = |id: &str, name: &str| json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": {}}]});
    let answer = |id: &str, text: &str| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]});
    let log = json!([
        user(&["<task>Glaze it</task>"]),
        calls("1", "read_file"),
        user(&["[read_file for 'a'] Result:\nsecret"]),
        calls("2", "cAb12x0mcp0dip"),
        answer("2", "The user denied this operation."),
        calls("3", "ask_followup_question"),
        answer("3", "<answer>\nBlue\n</answer>"),
    ]);
    assert_eq!(
        read(log.to_string()).sketches(),
        ["Glaze it: read_file dip! ask_followup_question | Blue:"]
    );
}
