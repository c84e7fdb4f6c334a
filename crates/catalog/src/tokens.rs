/// Counts the tokens that a model would be charged for a text. Any `Fn(&str) -> usize` is one.
pub trait TokenCounter: Send + Sync {
    /// The number of tokens in `text`.
    fn count(&self, text: &str) -> usize;

    /// About that number, for a working set that has no budget to keep. By default it is the count itself.
    fn estimate(&self, text: &str) -> usize {
        self.count(text)
    }
}

impl<F: Fn(&str) -> usize + Send + Sync> TokenCounter for F {
    fn count(&self, text: &str) -> usize {
        self(text)
    }
}

/// OpenAI's `o200k_base` tokenizer. Its vocabulary is built in, and loaded on first use.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct O200k;

impl O200k {
    /// The tokenizer.
    pub fn new() -> Self {
        Self
    }
}

// The tokenizer's pattern overflows its stack on a run of about a million like characters.
const MAX_PIECE_BYTES: usize = 100_000;

impl TokenCounter for O200k {
    fn count(&self, text: &str) -> usize {
        count_with(tiktoken_rs::o200k_base_singleton(), text)
    }

    /// Loading the vocabulary takes longer than all else in a first route, so this does without it. The hundredths of
    /// a token for each kind of byte are a least-squares fit to the public catalogs, and miss a tool by 4% on average.
    fn estimate(&self, text: &str) -> usize {
        let (mut hundredths, mut before) = (0, b' ');
        for byte in text.bytes() {
            hundredths += match byte {
                b' ' => 0,
                b'0'..=b'9' => 84,
                b'A'..=b'Z' => 59,
                b'a'..=b'z' if before.is_ascii_alphabetic() => 6,
                b'a'..=b'z' => 79,
                0x80.. => 22,
                _ if before.is_ascii_punctuation() => 17,
                _ => 70,
            };
            before = byte;
        }
        usize::div_ceil(hundredths, 100)
    }
}

/// Counts a text of any length.
pub fn count_with(tokenizer: &tiktoken_rs::CoreBPE, mut text: &str) -> usize {
    let mut tokens = 0;
    while !text.is_empty() {
        let (piece, rest) = text.split_at(piece_end(text));
        tokens += tokenizer.encode_ordinary(piece).len();
        text = rest;
    }
    tokens
}

/// Prefers to cut between a letter and a space, which no token spans.
fn piece_end(text: &str) -> usize {
    if text.len() <= MAX_PIECE_BYTES {
        return text.len();
    }
    let end = text.floor_char_boundary(MAX_PIECE_BYTES);
    let mut pairs = text.as_bytes()[..end].windows(2);
    pairs
        .rposition(|pair| pair[0].is_ascii_alphabetic() && pair[1] == b' ')
        .map_or(end, |at| at + 1)
}
