//! JSON-RPC over pipes, one message to a line of bounded length.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use toolcue_catalog::internal::{without_bom, without_lone_surrogates};

use super::integers;
use crate::backlog::Backlog;

pub(crate) const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// What a pipe holds on Linux, so that one read can empty it.
const READ_BUFFER_BYTES: usize = 64 << 10;
/// About what the task that writes a line takes.
const WRITE_OVERHEAD_BYTES: usize = 1 << 10;

pub(crate) struct Line {
    pub(crate) bytes: Vec<u8>,
    /// The line goes on past the limit. The rest of it will be dropped.
    pub(crate) cut: bool,
}

pub(crate) struct LineReader<R> {
    source: BufReader<R>,
    limit: usize,
    /// Kept here, so that a read that is cancelled loses nothing.
    partial: Vec<u8>,
    dropping: bool,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub(crate) fn new(source: R, limit: usize) -> Self {
        Self {
            source: BufReader::with_capacity(READ_BUFFER_BYTES, source),
            limit,
            partial: Vec::new(),
            dropping: false,
        }
    }

    /// The next line that is not blank, or `None` once the pipe has closed or broken.
    pub(crate) async fn next(&mut self) -> Option<Line> {
        loop {
            let available = self.source.fill_buf().await.ok()?;
            let closed = available.is_empty();
            let end = memchr::memchr(b'\n', available);
            let used = end.map_or(available.len(), |end| end + 1);
            if !self.dropping {
                self.partial.extend_from_slice(&available[..end.unwrap_or(used)]);
            }
            self.source.consume(used);
            let cut = self.partial.len() > self.limit;
            self.dropping = end.is_none() && (self.dropping || cut);
            if cut || closed || end.is_some() {
                let bytes = std::mem::take(&mut self.partial);
                if !bytes.trim_ascii().is_empty() {
                    return Some(Line { bytes, cut });
                }
            }
            if closed {
                return None;
            }
        }
    }
}

pub(crate) struct LineWriter<W> {
    sink: Arc<Mutex<Option<W>>>,
    /// Counts the bytes that wait to be written.
    backlog: Option<Backlog>,
}

impl<W: AsyncWrite + Unpin + Send + 'static> LineWriter<W> {
    pub(crate) fn new(sink: W, backlog: Option<Backlog>) -> Self {
        Self {
            sink: Arc::new(Mutex::new(Some(sink))),
            backlog,
        }
    }

    pub(crate) fn send<T: serde::Serialize>(
        &self,
        message: &T,
    ) -> impl Future<Output = io::Result<()>> + Send + use<W, T> {
        let (sink, line) = (Arc::clone(&self.sink), serde_json::to_vec(message));
        let bytes = WRITE_OVERHEAD_BYTES + line.as_ref().map_or(0, Vec::len);
        let entry = self.backlog.as_ref().map(|backlog| backlog.add(bytes));
        let write = async move {
            let _entry = entry;
            let mut line = line?;
            if let Cow::Owned(restored) = integers::restored(&line) {
                line = restored;
            }
            line.push(b'\n');
            let mut sink = sink.lock().await;
            let sink = sink.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
            sink.write_all(&line).await?;
            sink.flush().await
        };
        // A task of its own, because a write that is given up halfway would corrupt the next line.
        let task = tokio::spawn(write);
        async move { task.await? }
    }

    pub(crate) async fn close(&self) {
        self.sink.lock().await.take();
    }
}

/// Parses a line. Bytes that are not UTF-8, and halves of characters that JavaScript cut in two, become
/// U+FFFD, since one of them should not cost a whole result.
pub(crate) fn parse(line: &[u8]) -> serde_json::Result<Value> {
    let line = &*integers::marked(line);
    serde_json::from_slice(line).or_else(|_| {
        let text = String::from_utf8_lossy(line);
        serde_json::from_str(&without_lone_surrogates(without_bom(&text)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let parsed = parse(br#"["\ud83d", "\ud83d\ude00", "\\ud83d"]"#).unwrap();
        assert_eq!(parsed, serde_json::json!(["\u{fffd}", "😀", "\\ud83d"]));
    }

    #[tokio::test]
    async fn a_long_line_is_cut_once_and_the_next_is_whole() {
        let text = format!("{}\n\nnext\nlast", "x".repeat(300_000));
        let mut reader = LineReader::new(text.as_bytes(), 10);
        assert!(reader.next().await.unwrap().cut);
        assert_eq!(reader.next().await.unwrap().bytes, b"next");
        assert_eq!(reader.next().await.unwrap().bytes, b"last");
        assert!(reader.next().await.is_none());
    }
}
