//! What limits a replay's memory. `docs/manage-history.md` states these, and tests make them small.

#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    /// The most requests and calls that the window holds.
    pub(crate) window_items: usize,
    pub(crate) window_request_bytes: u64,
    /// The latest requests and calls, which stay in the window whatever their source. They show how
    /// often each task is done now.
    pub(crate) recent_items: usize,
    /// The most items that one task can have in the rest of the window.
    pub(crate) items_per_task: usize,
    /// The most items that one session can have there. This is higher, because a long session is often varied work.
    pub(crate) items_per_session: usize,
    /// The most sessions that are kept in memory, so that they can go on without a scan of the log.
    pub(crate) sessions: usize,
    /// The requests and calls in those sessions' open episodes.
    pub(crate) session_items: usize,
    /// How far the log may run ahead of its snapshot before opening it writes a new one.
    pub(crate) snapshot_lag: u64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            window_items: 1 << 16,
            window_request_bytes: 8 << 20,
            // A repeated job can fill `recent_items` plus `items_per_task`. Beside histories of 500 to 1,800 items,
            // these values cost up to 3 points of hit@5, and twice these values cost 4.
            recent_items: 1 << 10,
            items_per_task: 1 << 9,
            items_per_session: 1 << 11,
            sessions: 1 << 15,
            session_items: 1 << 19,
            snapshot_lag: 512 << 10,
        }
    }
}
