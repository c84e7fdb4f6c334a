//! The session files of coding agents, which wrap messages in events of their own.

pub(super) mod claude_code;
pub(super) mod codex;
pub(super) mod events;
pub(super) mod sessions;
