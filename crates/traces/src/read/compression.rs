//! Unpacks gzip and Zstandard, which are known by their first bytes.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

pub(super) const EXTENSIONS: [&str; 2] = ["gz", "zst"];

/// Packed data that could be read, but not unpacked.
#[derive(Debug, thiserror::Error)]
#[error("the compressed data is damaged or cut short")]
pub(super) struct Corrupt;

pub(super) fn unpacked<'a>(mut input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    let whole = Cursor::new(start.clone()).chain(input);
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => Box::new(Gzip(MultiGzDecoder::new(BufReader::new(whole)))),
        // The second is a skippable frame, with which `pzstd` starts a file.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(Zstandard {
            input: BufReader::new(whole),
            frame: FrameDecoder::new(),
        }),
        _ => Box::new(whole),
    })
}

fn corrupt() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, Corrupt)
}

struct Gzip<R>(MultiGzDecoder<R>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::InvalidData | ErrorKind::UnexpectedEof => corrupt(),
            _ => error,
        })
    }
}

/// Reads frame after frame. The library's own reader stops at the end of the first.
struct Zstandard<R> {
    input: R,
    frame: FrameDecoder,
}

impl<R: BufRead> Read for Zstandard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame
                    .decode_blocks(&mut self.input, one_block)
                    .map_err(|_| corrupt())?;
                continue;
            }
            let stated = self.frame.get_checksum_from_data();
            if stated.is_some() && stated != self.frame.get_calculated_checksum() {
                return Err(corrupt());
            }
            if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match self.frame.reset(&mut self.input) {
                Ok(()) => {}
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    io::copy(&mut self.input.by_ref().take(length.into()), &mut io::sink())?;
                }
                Err(_) => return Err(corrupt()),
            }
        }
        self.frame.read(buffer)
    }
}
