//! One store joined to one scope, and a round of pushing and pulling between them.

use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::{Event, Exchange};

use crate::connection::Connection;
use crate::error::SyncError;
use crate::fleet::{Fleet, Synced};
use crate::scope::Scope;

/// A push holds up every other host's, so it is kept short.
const PUSH_BYTES: u64 = 256 * 1024;
const PULL_ROWS: i64 = 5000;

/// The state of a sync. It outlives its connections, because rebuilding its index of the store takes a full scan.
pub(crate) struct Link {
    fleet: Fleet,
    tracker: CoOccurrenceTracker,
    scope: Option<Scope>,
    /// With the incarnation of the scope that it is for.
    exchange: Option<(String, Exchange)>,
}

impl Link {
    pub(crate) fn new(fleet: Fleet, tracker: CoOccurrenceTracker) -> Self {
        Self {
            fleet,
            tracker,
            scope: None,
            exchange: None,
        }
    }

    /// Adds what it does to `synced`, even if it then fails.
    pub(crate) fn sync(&mut self, synced: &mut Synced) -> Result<(), SyncError> {
        // A kept connection may have been closed while it was idle, which is no failure.
        if let Some(scope) = self.scope.take()
            && self.round(scope, synced).is_ok()
        {
            return Ok(());
        }
        let connection = Connection::open(&self.fleet.address, self.fleet.timeout)?;
        self.round(Scope::open(connection, &self.fleet.scope)?, synced)
    }

    fn round(&mut self, scope: Scope, synced: &mut Synced) -> Result<(), SyncError> {
        self.exchange
            .take_if(|(incarnation, _)| *incarnation != scope.incarnation);
        let (_, exchange) = self.exchange.get_or_insert_with(|| {
            (
                scope.incarnation.clone(),
                Exchange::new(&self.tracker, scope.incarnation.as_bytes()),
            )
        });
        let (mut head, has_cursor) = scope.find(exchange.last_received()?)?;
        if !has_cursor {
            exchange.start_over()?;
        }
        head = head.max(push(&scope, exchange, synced)?);
        let erased = synced.erased;
        pull(&scope, exchange, head, synced)?;
        // What the pull has forgotten of this host's own events must leave the database now.
        if synced.erased > erased {
            push(&scope, exchange, synced)?;
        }
        self.scope = Some(scope);
        Ok(())
    }
}

/// Returns the last position that it used.
fn push(scope: &Scope, exchange: &Exchange, synced: &mut Synced) -> Result<i64, SyncError> {
    let (up_to, mut head) = (exchange.log_len()?, 0);
    while let Some(outgoing) = exchange.outgoing(PUSH_BYTES, up_to)? {
        let events: Vec<Event> = outgoing.events().collect();
        let mut cursor = None;
        if !events.is_empty() {
            let pushed = scope.push(&events)?;
            synced.pushed += pushed.added;
            head = pushed.base + events.len() as i64;
            // If no other host pushed in between, the cursor skips these events, so that they are not pulled back.
            cursor = pushed
                .last
                .filter(|_| pushed.base == outgoing.last_received().unwrap_or_default().0);
        }
        exchange.sent(outgoing, cursor)?;
    }
    Ok(head)
}

/// Stops at `head`, so that a round ends however fast other hosts push.
fn pull(scope: &Scope, exchange: &mut Exchange, head: i64, synced: &mut Synced) -> Result<(), SyncError> {
    let before = *synced;
    loop {
        let cursor = exchange.last_received()?;
        let position = cursor.unwrap_or_default().0;
        let page = if position < head {
            scope.pull(position, PULL_ROWS)?
        } else {
            None
        };
        let Some(page) = page else { break };
        let received = exchange.receive(&scope.payloads(&page)?, cursor, page.last)?;
        synced.pulled += received.added;
        synced.erased += received.erased;
        synced.unreadable += received.unreadable;
    }
    if *synced != before {
        exchange.settle()?;
    }
    Ok(())
}
