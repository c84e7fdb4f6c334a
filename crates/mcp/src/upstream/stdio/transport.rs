//! The transport to a server on stdio. Unlike rmcp's own it keeps results as they were sent, unknown
//! fields included, and answers no stray line.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, CustomResult, ErrorData, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use serde::Deserialize;
use tokio::process::{ChildStdin, ChildStdout};

use super::late_discovery::LateDiscovery;
use super::output::Output;
use crate::upstream::event::Failure;
use crate::upstream::traffic::Traffic;
use crate::wire::lines::{self, LineReader, LineWriter, MAX_MESSAGE_BYTES};

pub(crate) struct StdioTransport {
    reader: LineReader<ChildStdout>,
    writer: LineWriter<ChildStdin>,
    /// The requests that rmcp made itself, and whose results it expects in its own types.
    typed: HashSet<RequestId>,
    late_discovery: LateDiscovery,
    output: Arc<Output>,
    traffic: Arc<Traffic>,
}

/// What can still be read of a message that is nested too deeply.
#[derive(Deserialize)]
struct Envelope {
    id: RequestId,
    #[serde(rename = "result")]
    _result: serde::de::IgnoredAny,
}

impl StdioTransport {
    pub(super) fn new(
        stdout: ChildStdout,
        stdin: ChildStdin,
        output: Arc<Output>,
        traffic: Arc<Traffic>,
    ) -> Self {
        let (reader, writer) = (
            LineReader::new(stdout, MAX_MESSAGE_BYTES),
            LineWriter::new(stdin, None),
        );
        Self {
            reader,
            writer,
            typed: HashSet::new(),
            late_discovery: LateDiscovery::default(),
            output,
            traffic,
        }
    }

    fn message(&mut self, line: &[u8]) -> Option<ServerJsonRpcMessage> {
        let unreadable = |id, error: serde_json::Error| {
            let error =
                ErrorData::internal_error(format!("the server's answer is unreadable: {error}"), None);
            JsonRpcMessage::error(error, Some(id))
        };
        let mut message = match lines::parse(line) {
            Ok(message) => message,
            Err(error) => {
                return Some(unreadable(
                    serde_json::from_slice::<Envelope>(line).ok()?.id,
                    error,
                ));
            }
        };
        if message["jsonrpc"] != "2.0" {
            return None;
        }
        let answered = RequestId::deserialize(&message["id"])
            .ok()
            .filter(|_| message["method"].is_null());
        let Some(id) = answered else {
            return serde_json::from_value(message).ok();
        };
        // Some servers turn a numeric id into a string.
        let number = message["id"]
            .as_str()
            .and_then(|text| text.parse().ok())
            .map(RequestId::Number);
        let typed = self.typed.remove(number.as_ref().unwrap_or(&id));
        if !typed && !message["result"].is_null() {
            let result = ServerResult::CustomResult(CustomResult(message["result"].take()));
            return Some(JsonRpcMessage::response(result, id));
        }
        Some(serde_json::from_value(message).unwrap_or_else(|error| unreadable(id, error)))
    }
}

impl Transport<RoleClient> for StdioTransport {
    type Error = io::Error;

    fn send(&mut self, item: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &item
            && !matches!(sent.request, ClientRequest::CustomRequest(_))
        {
            self.typed.insert(sent.id.clone());
            self.late_discovery.note_request(&sent.id, &sent.request);
        }
        self.writer.send(&item)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            self.traffic.unread.room().await;
            let line = self.reader.next().await?;
            // Nobody can tell which call a cut message answers, so all must fail rather than one hang.
            if line.cut && line.bytes.trim_ascii_start().starts_with(b"{") {
                self.output.set_fault(Failure::TooLarge.to_string());
                self.traffic.too_large.store(true, Ordering::Relaxed);
                return None;
            }
            if !line.cut
                && let Some(message) = self.message(&line.bytes)
            {
                match self.late_discovery.pass(message) {
                    Some(message) => return Some(message),
                    None => continue,
                }
            }
            self.output.log(&line);
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await;
        Ok(())
    }
}
