//! From bytes to text, for every reader.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// How much of a file an encoding is detected from, and how much is decoded at a time.
const CHUNK_BYTES: u64 = 256 << 10;
/// How many distinct characters another code page must read differently to be preferred to Windows-1252, the
/// commonest. With fewer, the detector takes `£20` for the Polish `Ł20`.
const MIN_DIFFERING_CHARACTERS: usize = 3;

/// Turns UTF-16 into UTF-8 and drops a byte-order mark. Other bytes pass through unchecked.
///
/// That is all that JSON, YAML and TOML need, since they are Unicode by definition.
pub fn decoded(mut reader: impl Read) -> io::Result<impl Read> {
    let mut start = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut start)?;
    // UTF-16 without a byte-order mark is recognised by its zero bytes, because every format starts with ASCII.
    let encoding = match start[..] {
        [1..=255, 0, 1..=255, 0] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, 0, 1..=255] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    let whole = Cursor::new(start).chain(reader);
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(whole))
}

/// Text without the byte-order mark that a joined file or a pipe can leave at the start of any line.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// JSON with U+FFFD for each half of an emoji that JavaScript cut in two, and that serde refuses.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut repaired, mut next) = (Cow::Borrowed(json), 0);
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        match unit(at) {
            Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => next = at + 12,
            Some(0xd800..0xe000) => repaired.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => next = at + 2,
        }
    }
    repaired
}

/// Follows [`decoded`] for CSV, which spreadsheets also save in the system's code page. `chardetng` tells which.
pub struct CodePageDecoder<R> {
    input: R,
    undecoded: Vec<u8>,
    text: Cursor<Vec<u8>>,
    encoding: Option<&'static Encoding>,
    /// Whether a line that is valid UTF-8 is taken as that. Joined files have both kinds of line.
    keeps_utf8: bool,
}

impl<R: Read> CodePageDecoder<R> {
    /// Passes UTF-8 through until a line is not that.
    pub fn new(input: R) -> Self {
        Self {
            input,
            undecoded: Vec::new(),
            text: Cursor::default(),
            encoding: None,
            keeps_utf8: true,
        }
    }

    /// The code page, if what has been read needed one.
    pub fn encoding(&self) -> Option<&'static Encoding> {
        self.encoding
    }

    /// The next bytes, up to the end of a character.
    fn next_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut chunk = std::mem::take(&mut self.undecoded);
        if self.input.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? as u64 == CHUNK_BYTES {
            let last = |is_end: fn(&u8) -> bool| chunk.iter().rposition(is_end).map(|at| at + 1);
            // A chunk must end between characters. No code page has a byte below '0' inside a character, and no
            // UTF-8 character starts with a 10xxxxxx byte.
            let end = last(|&byte| byte == b'\n')
                .or_else(|| last(|&byte| byte < b'0'))
                .or_else(|| {
                    last(|&byte| byte >> 6 != 0b10)
                        .map(|end| end - 1)
                        .filter(|&end| end > 0)
                });
            self.undecoded = chunk.split_off(end.unwrap_or(chunk.len()));
        }
        Ok(chunk)
    }

    fn decode(&mut self, chunk: Vec<u8>) -> Vec<u8> {
        if self.keeps_utf8 && str::from_utf8(&chunk).is_ok() {
            return chunk;
        }
        let encoding = self.encoding.unwrap_or_else(|| self.detect(&chunk));
        let mut text = Vec::with_capacity(chunk.len());
        for line in lines(&chunk) {
            if self.keeps_utf8 && str::from_utf8(line).is_ok() {
                text.extend_from_slice(line);
            } else {
                text.extend_from_slice(encoding.decode_without_bom_handling(line).0.as_bytes());
            }
        }
        text
    }

    fn detect(&mut self, chunk: &[u8]) -> &'static Encoding {
        let (utf8, others): (Vec<_>, Vec<_>) = lines(chunk)
            .filter(|line| !line.is_ascii())
            .partition(|line| str::from_utf8(line).is_ok());
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let sample = others.concat();
        detector.feed(&sample, false);
        let mut encoding = detector.guess(None, Utf8Detection::Deny);
        let [detected, western] = [encoding, WINDOWS_1252].map(|encoding| {
            encoding
                .decode_without_bom_handling(&sample)
                .0
                .chars()
                .collect::<HashSet<_>>()
        });
        if western.difference(&detected).count() < MIN_DIFFERING_CHARACTERS {
            encoding = WINDOWS_1252;
        }
        // A short line in a code page of two bytes to a character can be valid UTF-8 by chance.
        self.keeps_utf8 = encoding.is_single_byte() || utf8.len() > others.len();
        self.encoding = Some(encoding);
        encoding
    }
}

impl<R: Read> Read for CodePageDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            let chunk = self.next_chunk()?;
            self.text = Cursor::new(self.decode(chunk));
        }
        self.text.read(buffer)
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'))
}
