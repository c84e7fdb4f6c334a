//! Asks the model until it has something for the client. Dropping the future, or the reply's body, ends the request to
//! the upstream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::poll_fn;
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::{Bytes, Frame};
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use tokio::sync::{Semaphore, mpsc};
use toolcue::Api;
use toolcue::internal::{Exchange, Next};
use toolcue_http::{Response, whole};

use crate::error::Fault;
use crate::log;
use crate::upstream::{Upstream, head_of, passed};

/// The most bytes of one round's reply. A stream of 128,000 tokens, one to an event, takes about half of this.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// While the model writes a call that is held back, the client gets a ping this often.
const PING_PAUSE: Duration = Duration::from_secs(2);
/// After a stream's last event, its end is awaited for this long, so that the connection can be used again.
const END_WAIT: Duration = Duration::from_secs(1);
const BETA_HEADER: &str = "anthropic-beta";
/// The requests that are routed at once. More threads than this would add memory and no speed, and fewer would let
/// a store that is being read hold up the others.
const MAX_WORKERS: usize = 8;

/// What all requests share.
pub(crate) struct Shared {
    pub(crate) upstream: Upstream,
    is_verbose: bool,
    workers: Arc<Semaphore>,
}

impl Shared {
    pub(crate) fn new(upstream: Upstream, is_verbose: bool) -> Arc<Self> {
        Arc::new(Self {
            upstream,
            is_verbose,
            workers: Arc::new(Semaphore::new(MAX_WORKERS)),
        })
    }

    /// Runs what ranks or waits for the disk, off the thread that relays.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, toolcue::Error> + Send + 'static,
    ) -> Result<T, Fault> {
        let turn = Arc::clone(&self.workers).acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
        Ok(done.map_err(|error| Fault::new(StatusCode::INTERNAL_SERVER_ERROR, error))??)
    }
}

pub(crate) struct Rounds {
    pub(crate) shared: Arc<Shared>,
    pub(crate) api: Api,
    pub(crate) request: Parts,
    /// The client's. It is needed only if the first round sends it.
    pub(crate) body: Bytes,
}

type Sender = mpsc::Sender<Bytes>;

impl Rounds {
    pub(crate) async fn answer(mut self, mut exchange: Box<Exchange>) -> Result<Response, Fault> {
        // The replies are read here, so they must not be compressed.
        (self.request.headers).insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        loop {
            let (reply, next);
            (exchange, reply) = self.ask(exchange).await?;
            let is_compressed = reply
                .headers()
                .get(CONTENT_ENCODING)
                .is_some_and(|how| how != "identity");
            if !reply.status().is_success() || is_compressed {
                return Ok(passed(reply));
            }
            if is_stream(&reply) {
                return Ok(self.stream(exchange, reply));
            }
            let (head, body) = (head_of(&reply), read_whole(reply).await?);
            (exchange, next) = self.with(exchange, |exchange| exchange.whole(body)).await?;
            if let Next::End(body) = next {
                return Ok(head.map(|()| whole(body)));
            }
        }
    }

    fn stream(mut self, exchange: Box<Exchange>, reply: reqwest::Response) -> Response {
        let (head, (sender, mut receiver)) = (head_of(&reply), mpsc::channel(1));
        tokio::spawn(async move {
            let last = tokio::select! {
                last = self.relay(exchange, reply, &sender) => last,
                () = sender.closed() => return,
            };
            let last = last.unwrap_or_else(|fault| {
                log(&fault.reason);
                Exchange::error_event(self.api, fault.body().as_bytes())
            });
            _ = sender.send(last.into()).await;
        });
        let frames = poll_fn(move |context| {
            let piece = receiver.poll_recv(context);
            piece.map(|piece| piece.map(|piece| Ok(Frame::data(piece))))
        });
        head.map(|()| StreamBody::new(frames).boxed_unsync())
    }

    /// Gives the stream's last bytes.
    async fn relay(
        &mut self,
        mut exchange: Box<Exchange>,
        mut reply: reqwest::Response,
        client: &Sender,
    ) -> Result<Vec<u8>, Fault> {
        let mut last_sent = Instant::now();
        loop {
            let mut bytes = 0;
            while !exchange.is_round_over()
                && let Some(piece) = next_piece(&mut reply, &mut bytes).await?
            {
                let mut events = exchange.piece(&piece);
                if events.is_empty() && last_sent.elapsed() >= PING_PAUSE {
                    events.extend(exchange.ping());
                }
                if !events.is_empty() {
                    // If the client has gone, the caller drops this future.
                    _ = client.send(events.into()).await;
                    last_sent = Instant::now();
                }
            }
            tokio::spawn(tokio::time::timeout(END_WAIT, read_whole(reply)));
            let next;
            (exchange, next) = self.with(exchange, Exchange::end_round).await?;
            if let Next::End(last) = next {
                return Ok(last);
            }
            (exchange, reply) = self.ask(exchange).await?;
            if !reply.status().is_success() || !is_stream(&reply) {
                // The client has its status already, so the error can only be an event.
                let status = reply.status().to_string();
                let error = Some(read_whole(reply).await?).filter(|error| !error.is_empty());
                return Ok(Exchange::error_event(self.api, &error.unwrap_or(status.into())));
            }
        }
    }

    async fn ask(&mut self, exchange: Box<Exchange>) -> Result<(Box<Exchange>, reqwest::Response), Fault> {
        let (exchange, outgoing) = self.with(exchange, Exchange::request).await?;
        if let Some(report) = outgoing.report.filter(|_| self.shared.is_verbose) {
            log(report);
        }
        if let Some(beta) = outgoing.beta {
            add_beta(&mut self.request, beta);
        }
        let own = std::mem::take(&mut self.body);
        let body = outgoing.body.map_or(own, Bytes::from);
        Ok((exchange, self.shared.upstream.send(&self.request, body).await?))
    }

    async fn with<T: Send + 'static>(
        &self,
        mut exchange: Box<Exchange>,
        work: impl FnOnce(&mut Exchange) -> Result<T, toolcue::Error> + Send + 'static,
    ) -> Result<(Box<Exchange>, T), Fault> {
        self.shared
            .work(move || work(&mut exchange).map(|done| (exchange, done)))
            .await
    }
}

fn add_beta(request: &mut Parts, beta: &str) {
    let lists = request
        .headers
        .get_all(BETA_HEADER)
        .iter()
        .map(HeaderValue::as_bytes);
    let mut betas = Vec::from_iter(lists.flat_map(|list| list.split(|&byte| byte == b',')));
    betas.retain(|own| !own.trim_ascii().is_empty() && own.trim_ascii() != beta.as_bytes());
    betas.push(beta.as_bytes());
    if let Ok(betas) = HeaderValue::from_bytes(&betas.join(&b',')) {
        request.headers.insert(BETA_HEADER, betas);
    }
}

fn is_stream(reply: &reqwest::Response) -> bool {
    let kind = reply.headers().get(CONTENT_TYPE);
    kind.is_some_and(|kind| {
        kind.as_bytes()
            .to_ascii_lowercase()
            .starts_with(b"text/event-stream")
    })
}

/// `bytes` counts those of the reply so far.
async fn next_piece(reply: &mut reqwest::Response, bytes: &mut usize) -> Result<Option<Bytes>, Fault> {
    let piece = reply.chunk().await?;
    *bytes += piece.as_ref().map_or(0, Bytes::len);
    if *bytes > MAX_REPLY_BYTES {
        let reason = format!(
            "the upstream's reply is over the limit of {} MiB",
            MAX_REPLY_BYTES >> 20
        );
        return Err(Fault::new(StatusCode::BAD_GATEWAY, reason));
    }
    Ok(piece)
}

async fn read_whole(mut reply: reqwest::Response) -> Result<Vec<u8>, Fault> {
    let (mut body, mut bytes) = (Vec::new(), 0);
    while let Some(piece) = next_piece(&mut reply, &mut bytes).await? {
        body.extend(piece);
    }
    Ok(body)
}
