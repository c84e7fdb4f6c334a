//! A blocking connection on which nothing waits for ever.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Row};

use crate::address::Address;
use crate::connect::{Connected, connect, within};
use crate::error::{SyncError, describe, system};

const GOODBYE_TIMEOUT: Duration = Duration::from_millis(200);

/// Its settings end with the transaction, so behind a pooler they reach no other client. The server
/// ends it if this client goes quiet while it holds a lock.
const BEGIN_READ_COMMITTED: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";

pub(crate) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(crate) struct Connection {
    /// Taken on drop, so that the runtime can still say goodbye to the server.
    client: Option<Client>,
    driver: tokio::task::JoinHandle<()>,
    runtime: EventLoop,
    timeout: Duration,
    pub(crate) server: String,
}

impl Connection {
    pub(crate) fn open(address: &Address, timeout: Duration) -> Result<Self, SyncError> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(system)?;
        let runtime = EventLoop(Some(runtime));
        let Connected {
            client,
            driver,
            server,
        } = runtime.run(connect(address, timeout))?;
        Ok(Self {
            client: Some(client),
            driver,
            runtime,
            timeout,
            server,
        })
    }

    /// Runs one statement as its own transaction, in one round trip. The server commits without
    /// hearing from the client again, so a client that dies holds no lock.
    pub(crate) fn query(
        &self,
        action: &'static str,
        sql: &str,
        values: &[Parameter],
    ) -> Result<Vec<Row>, SyncError> {
        let client = self.client();
        self.finish(action, async {
            match client.query_typed(sql, values).await {
                // The database's default isolation level is stricter than this needs, and another
                // host came first. Under read committed the statement waits its turn.
                Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {
                    client.batch_execute(BEGIN_READ_COMMITTED).await?;
                    let rows = client.query_typed(sql, values).await?;
                    client.batch_execute("COMMIT").await?;
                    Ok(rows)
                }
                result => result,
            }
        })
    }

    /// Runs several statements as one transaction, in which each sees what others have committed.
    pub(crate) fn script(&self, action: &'static str, sql: &str) -> Result<(), SyncError> {
        let sql = format!("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {sql}");
        self.finish(action, self.client().batch_execute(&sql))
    }

    /// A column of a row, which has another type only if someone has altered the tables.
    pub(crate) fn get<'a, T: FromSql<'a>>(&self, row: &'a Row, column: usize) -> Result<T, SyncError> {
        row.try_get(column)
            .map_err(|error| self.refusal("give the expected columns", describe(&error)))
    }

    pub(crate) fn refusal(&self, action: &'static str, reason: String) -> SyncError {
        SyncError::Database {
            server: self.server.clone(),
            action,
            reason,
        }
    }

    fn client(&self) -> &Client {
        self.client.as_ref().expect("the client is only taken on drop")
    }

    fn finish<T>(
        &self,
        action: &'static str,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, SyncError> {
        let lost = |reason| SyncError::Connection {
            server: self.server.clone(),
            reason,
        };
        self.runtime
            .run(within(self.timeout, work))
            .map_err(lost)?
            .map_err(|error| match error.code() {
                // Classes 08 and 57 are a broken connection and a server that is shutting down.
                Some(state) if !matches!(state.code().get(..2), Some("08" | "57")) => {
                    self.refusal(action, describe(&error))
                }
                _ => lost(describe(&error)),
            })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.client = None;
        let _ = self.runtime.run(within(GOODBYE_TIMEOUT, &mut self.driver));
    }
}

/// A runtime that, when dropped, does not wait for a name look-up that hangs.
struct EventLoop(Option<Runtime>);

impl EventLoop {
    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.0
            .as_ref()
            .expect("the runtime is only taken on drop")
            .block_on(work)
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
