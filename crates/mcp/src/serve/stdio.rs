//! The transport to the client. Unlike rmcp's own it answers a line that it cannot read, and lets
//! through arguments that a model wrote as a JSON string.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientRequest, ErrorData, GetExtensions, JsonRpcMessage,
    RequestId, ServerJsonRpcMessage,
};
use rmcp::service::{RoleServer, ServerInitializeError};
use rmcp::transport::{StdioReader, StdioWriter, Transport, stdio_pipes};
use serde::Deserialize;
use serde_json::json;

use crate::backlog::Backlog;
use crate::client::Client;
use crate::error::Error;
use crate::handlers::McpService;
use crate::state::{ClientState, SharedState};
use crate::wire::content::UNPARSED_ARGUMENTS;
use crate::wire::lines::{self, Line, LineReader, LineWriter, MAX_MESSAGE_BYTES};

/// Once the client has closed stdin, how long the requests that it left get to finish.
const LAST_ANSWERS_WAIT: Duration = Duration::from_secs(2);
/// No more is read while the requests in flight take this much.
const MAX_IN_FLIGHT_BYTES: usize = 64 << 20;
/// The most requests in flight, however small they are.
const MAX_IN_FLIGHT_REQUESTS: usize = 1024;

/// Serves the client on stdin and stdout until it leaves.
pub(crate) async fn serve(shared: Arc<SharedState>) -> Result<(), Error> {
    let user = Arc::clone(&shared.registry.users[0]);
    let state = ClientState::new(shared, user);
    let gone = state.client.gone.clone();
    let transport = Stdio::new(Arc::clone(&state.client));
    let serving = async {
        match McpService::new(state).serve(transport).await {
            Ok(service) => _ = service.waiting().await,
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => {
                return Err(Error::Handshake {
                    reason: error.to_string(),
                });
            }
        }
        Ok(())
    };
    let client_left = async {
        gone.cancelled().await;
        tokio::time::sleep(LAST_ANSWERS_WAIT).await;
    };
    tokio::select! {
        served = serving => served,
        () = client_left => Ok(()),
    }
}

struct Stdio {
    reader: LineReader<StdioReader>,
    writer: LineWriter<StdioWriter>,
    client: Arc<Client>,
    in_flight: Backlog,
}

impl Stdio {
    fn new(client: Arc<Client>) -> Self {
        let (stdin, stdout) = stdio_pipes();
        Self {
            reader: LineReader::new(stdin, MAX_MESSAGE_BYTES),
            writer: LineWriter::new(stdout, Some(client.unread.clone())),
            client,
            in_flight: Backlog::new(MAX_IN_FLIGHT_BYTES),
        }
    }

    /// Back-pressure: waits until the client reads its results, and fewer of its requests are in flight.
    async fn next_line(&mut self) -> Option<Line> {
        self.client.unread.room().await;
        tokio::select! {
            biased;
            () = self.in_flight.room() => {}
            // The requests may all wait for the answer to a question, which must be read.
            () = self.client.questions.filled() => {}
        }
        self.reader.next().await
    }

    /// A request counts as in flight until its handler ends. `Err` is the reply to one that is refused.
    fn admit(&self, line: &Line) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
        let mut message = message(line)?;
        if let JsonRpcMessage::Request(request) = &mut message {
            if self.in_flight.is_full() {
                let error =
                    ErrorData::internal_error("too many requests are in flight; nothing was run", None);
                return Err(Box::new(ServerJsonRpcMessage::error(
                    error,
                    Some(request.id.clone()),
                )));
            }
            let bytes = line.bytes.len().max(MAX_IN_FLIGHT_BYTES / MAX_IN_FLIGHT_REQUESTS);
            request
                .request
                .extensions_mut()
                .insert(Arc::new(self.in_flight.add(bytes)));
        }
        Ok(message)
    }
}

/// `Err` is the reply to a line that is no message.
fn message(line: &Line) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    let refusal = |error, id| Box::new(ServerJsonRpcMessage::error(error, id));
    if line.cut {
        let reason = format!(
            "the message is longer than the limit of {} MiB",
            MAX_MESSAGE_BYTES >> 20
        );
        return Err(refusal(ErrorData::invalid_request(reason, None), None));
    }
    let mut message = lines::parse(&line.bytes)
        .map_err(|error| refusal(ErrorData::parse_error(error.to_string(), None), None))?;
    let id = RequestId::deserialize(&message["id"])
        .ok()
        .filter(|_| !message["method"].is_null());
    if message["method"] == "tools/call"
        && let Some(id) = id.clone()
    {
        if let Some(arguments) = message.pointer_mut("/params/arguments")
            && !arguments.is_object()
        {
            *arguments = json!({UNPARSED_ARGUMENTS: arguments.take()});
        }
        return match serde_json::from_value::<CallToolRequest>(message) {
            Ok(call) => Ok(JsonRpcMessage::request(ClientRequest::CallToolRequest(call), id)),
            Err(error) => Err(refusal(
                ErrorData::invalid_params(error.to_string(), None),
                Some(id),
            )),
        };
    }
    let invalid = |_| refusal(ErrorData::invalid_request("not a JSON-RPC 2.0 message", None), id);
    serde_json::from_value::<ClientJsonRpcMessage>(message).map_err(invalid)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, item: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.writer.send(&item)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(line) = self.next_line().await {
            match self.admit(&line) {
                Ok(message) => return Some(message),
                // The write runs in a task of its own, so its future can be dropped.
                Err(refusal) => drop(self.writer.send(&*refusal)),
            }
        }
        self.client.gone.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await;
        Ok(())
    }
}
