//! One user's requests in flight.
//!
//! An old client that loses its connection may come back for the result, so its request runs on. But it may also have
//! vanished, so such a request is the first to be cancelled when there is no room for a new one.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// The most bytes that the requests may take.
const MAX_BYTES: usize = 64 << 20;
/// The most requests, however small they are.
const MAX_REQUESTS: usize = 256;

pub(super) struct InFlight {
    /// Has one permit for each byte.
    room: Arc<Semaphore>,
    /// The oldest first.
    places: Mutex<Vec<Weak<Place>>>,
}

/// Held until a request's handler has ended.
pub(super) struct Place {
    bytes: Mutex<Option<OwnedSemaphorePermit>>,
    /// Lives while the client's connection waits for the answer.
    client: Weak<()>,
    cancel: CancellationToken,
}

impl InFlight {
    pub(super) fn new() -> Self {
        Self {
            room: Arc::new(Semaphore::new(MAX_BYTES)),
            places: Mutex::default(),
        }
    }

    pub(super) fn admit(
        &self,
        bytes: usize,
        client: &Arc<()>,
        cancel: CancellationToken,
    ) -> Option<Arc<Place>> {
        let (bytes, mut places) = (bytes.max(MAX_BYTES / MAX_REQUESTS) as u32, self.places.lock());
        places.retain(|place| place.strong_count() > 0);
        let mut abandoned = places
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|place| place.client.strong_count() == 0);
        let permit = loop {
            if let Ok(permit) = Arc::clone(&self.room).try_acquire_many_owned(bytes) {
                break permit;
            }
            let oldest = abandoned.next()?;
            oldest.cancel.cancel();
            oldest.bytes.lock().take();
        };
        let place = Arc::new(Place {
            bytes: Mutex::new(Some(permit)),
            client: Arc::downgrade(client),
            cancel,
        });
        places.push(Arc::downgrade(&place));
        Some(place)
    }
}
