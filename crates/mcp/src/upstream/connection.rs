//! One live connection to a server, and the requests in flight on it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{
    CancelledNotificationParam, ClientNotification, ClientRequest, CustomRequest, RequestMetaObject,
    ServerResult,
};
use rmcp::service::{Peer, PeerRequestOptions, RequestHandle, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::event::{Event, Failure};
use super::refusal::Refusal;
use super::traffic::{PendingEntry, Traffic};
use crate::client::ClientId;
use crate::wire::integers;

/// A server that makes up a new cursor for ever is stopped here.
const MAX_PAGES: usize = 10_000;
const MAX_WAITING_EVENTS: usize = 1024;
/// A request waits out a `Retry-After` up to this long. Past that, the model is told when to come back.
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct UpstreamConnection {
    pub(super) peer: Peer<RoleClient>,
    pub(super) traffic: Arc<Traffic>,
    /// Whether it speaks 2026-07-28 or later.
    pub(crate) modern: bool,
    pub(super) is_remote: bool,
    pub(crate) capabilities: Value,
    /// What it wants a model to know about its tools.
    pub(super) instructions: Option<String>,
}

/// All the pages of a list.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) items: Vec<Value>,
    /// How long the server says that the list holds.
    pub(super) lifetime: Option<Duration>,
}

impl UpstreamConnection {
    pub(crate) fn offers(&self, capability: &str) -> bool {
        self.capabilities[capability].is_object()
    }

    pub(crate) async fn notify(&self, notification: ClientNotification) {
        // A failure is ignored here, because the supervisor notices a closed connection.
        _ = self.peer.send_notification(notification).await;
    }

    /// Sends a request once, for a client or for the gateway itself. Dropping what is returned cancels it.
    pub(super) async fn send(
        &self,
        method: &str,
        params: Value,
        meta: RequestMetaObject,
        client: Option<ClientId>,
    ) -> Result<PendingRequest, Failure> {
        let wait = self.traffic.rate_limit.wait();
        if wait > MAX_RATE_LIMIT_WAIT {
            return Err(Failure::NotTaken(Refusal::RateLimited(Some(wait))));
        } else if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        if let Some(client) = client {
            self.traffic.note_user(client.user);
        }
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let options = PeerRequestOptions::no_options().with_meta(meta);
        let handle = self.peer.send_cancellable_request(request, options).await?;
        let (sender, events) = mpsc::channel(MAX_WAITING_EVENTS);
        self.traffic.pending.lock().push(PendingEntry {
            token: handle.progress_token.clone(),
            events: sender,
            id: handle.id.clone(),
            client,
        });
        Ok(PendingRequest {
            handle,
            events,
            traffic: Arc::clone(&self.traffic),
            client,
            answered: false,
            answer: None,
            awaits_progress: false,
        })
    }

    /// A request of the gateway's own. The caller sets the deadline.
    pub(crate) async fn request(&self, method: &str, params: Value) -> Result<Value, Failure> {
        let mut pending = self.send(method, params, RequestMetaObject::new(), None).await?;
        loop {
            if let Event::Done(result) = pending.event().await {
                return result;
            }
        }
    }

    pub(crate) async fn list(&self, method: &str, field: &str) -> Result<Listing, Failure> {
        let (mut listing, mut cursors, mut params) = (Listing::default(), HashSet::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let mut page = self.request(method, params).await?;
            integers::round(&mut page);
            let Some(Value::Array(items)) = page.get_mut(field).map(Value::take) else {
                return Err(Failure::Lost(format!(
                    "its answer to {method} has no list of {field}"
                )));
            };
            listing.items.extend(items.into_iter().filter(Value::is_object));
            listing.lifetime = page["ttlMs"].as_u64().map(Duration::from_millis);
            // An empty string is a cursor like any other.
            match page["nextCursor"]
                .as_str()
                .filter(|&cursor| cursors.insert(cursor.to_owned()))
            {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(listing),
            }
        }
        Err(Failure::Lost(format!(
            "its list of {field} did not end within {MAX_PAGES} pages"
        )))
    }
}

pub(crate) struct PendingRequest {
    handle: RequestHandle<RoleClient>,
    events: mpsc::Receiver<Event>,
    traffic: Arc<Traffic>,
    client: Option<ClientId>,
    answered: bool,
    /// Held back until the progress before it has been taken.
    answer: Option<Result<ServerResult, ServiceError>>,
    pub(super) awaits_progress: bool,
}

impl PendingRequest {
    /// What happens next. Not to be called after [`Event::Done`].
    pub(crate) async fn next(&mut self, time_limit: Duration) -> Event {
        let event = loop {
            match tokio::time::timeout(time_limit, self.event()).await {
                Ok(event) => break event,
                Err(_) if self.traffic.waits_for_client() => {}
                Err(_) => break Event::Done(Err(Failure::Silent(time_limit))),
            }
        };
        if let Event::Done(Err(Failure::Silent(_) | Failure::Lost(_))) = event {
            self.traffic.relist.notify_one();
        }
        event
    }

    async fn event(&mut self) -> Event {
        if !self.answered {
            tokio::select! {
                biased;
                Some(event) = self.events.recv() => {
                    self.traffic.note_sign_of_life();
                    return event;
                }
                answer = &mut self.handle.rx => {
                    self.answered = true;
                    self.answer = Some(answer.unwrap_or(Err(ServiceError::TransportClosed)));
                }
            }
            // rmcp hands over each notice in a task of its own, which the result can overtake. A bare yield
            // would not do: it ends at the next poll, whatever causes that.
            if self.awaits_progress {
                _ = tokio::spawn(tokio::task::yield_now()).await;
            }
        }
        // Progress that was sent before the result is relayed before it.
        if let Ok(progress @ Event::Progress(_)) = self.events.try_recv() {
            return progress;
        }
        let event = Event::Done(result_object(
            self.answer.take().unwrap_or(Err(ServiceError::TransportClosed)),
        ));
        self.traffic.note_sign_of_life();
        if let Event::Done(Err(Failure::NotTaken(refusal))) = &event {
            self.traffic.rate_limit.note(refusal);
        }
        match event {
            Event::Done(Err(Failure::Lost(_))) if self.traffic.too_large.load(Ordering::Relaxed) => {
                Event::Done(Err(Failure::TooLarge))
            }
            event => event,
        }
    }
}

fn result_object(answer: Result<ServerResult, ServiceError>) -> Result<Value, Failure> {
    let result = match answer? {
        ServerResult::CustomResult(result) => result.0,
        typed => json!(typed),
    };
    if !result.is_object() {
        return Err(Failure::Lost("its result is not a JSON object".to_owned()));
    }
    Ok(result)
}

impl Drop for PendingRequest {
    fn drop(&mut self) {
        self.traffic
            .pending
            .lock()
            .retain(|entry| entry.token != self.handle.progress_token);
        if !self.answered
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.traffic.note_given_up(self.client);
            let (peer, id) = (self.handle.peer.clone(), self.handle.id.clone());
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { _ = peer.notify_cancelled(notice).await });
        }
    }
}
