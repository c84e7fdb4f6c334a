//! How much of the text around calls is read for a route. None of it is ever stored.

/// Of the system prompt, from its start.
pub const SYSTEM_PROMPT_BYTES: usize = 4_000;
/// Of the reply before a request, from its end. Of what was said with a call and of its result, from the start.
pub const CONTEXT_BYTES: usize = 1_000;

/// The start of a text, in at most this many bytes.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The end of a text, in at most this many bytes.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
