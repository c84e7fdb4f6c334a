//! Any bytes open as a store's log or are refused, and what opens can be exported and mined.

#![no_main]

use std::io;

use toolcue_traces::{Filter, Format, export, mine_chains};

const LOG_HEADER: usize = 24;
const FRAME_HEADER: usize = 12;

/// Mutation never hits a checksum by chance, so without this no changed record would be decoded.
fn with_right_checksums(log: &[u8]) -> Vec<u8> {
    let mut log = log.to_vec();
    let mut rest = log.get_mut(LOG_HEADER..).unwrap_or_default();
    while let Some(&length) = rest.first_chunk()
        && let Some((frame, after)) =
            rest.split_at_mut_checked(FRAME_HEADER + u32::from_le_bytes(length) as usize)
    {
        let of_payload = crc32fast::hash(&frame[FRAME_HEADER..]);
        frame[4..8].copy_from_slice(&of_payload.to_le_bytes());
        let of_header = crc32fast::hash(&frame[..8]);
        frame[8..FRAME_HEADER].copy_from_slice(&of_header.to_le_bytes());
        rest = after;
    }
    log
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for log in [bytes, &with_right_checksums(bytes)] {
        if let Ok(tracker) = toolcue_cooccur::internal::decode_log(log) {
            for format in [Format::Counts, Format::Sessions, Format::Csv, Format::Dfg] {
                export(&tracker, format, &Filter::new(), io::sink()).unwrap();
            }
            mine_chains(&tracker, &Filter::new(), 5).unwrap();
        }
    }
});
