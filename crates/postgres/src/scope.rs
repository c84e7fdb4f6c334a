//! One scope's rows in the database: every statement that a sync runs.

use tokio_postgres::Row;
use tokio_postgres::types::Type;
use toolcue_cooccur::internal::{Event, PeerPosition};

use crate::connection::Connection;
use crate::error::SyncError;

const SCHEMA_VERSION: i32 = 1;

/// Any number will do, as long as every host uses the same one.
const SCHEMA_LOCK: i64 = i64::from_be_bytes(*b"toolcue\n");

const PUSH: &str = "
    WITH reserved AS (
        UPDATE toolcue.scopes SET head = head + cardinality($2) WHERE id = $1
        RETURNING head - cardinality($2) AS base
    ), added AS (
        INSERT INTO toolcue.events
            (scope, position, id, kind, micros, session, step, tool, other_tool, failed, amends, payload)
        SELECT $1, base + number, id, kind, micros, session, step, tool, other_tool, failed, amends, payload
        FROM reserved, unnest($2, $3, $4, $5, $6, $7, $8, $9, $10, $11) WITH ORDINALITY
            AS sent (id, kind, micros, session, step, tool, other_tool, failed, amends, payload, number)
        ON CONFLICT (scope, id) DO NOTHING
        RETURNING position
    )
    SELECT base, (SELECT count(*) FROM added), (SELECT max(position) FROM added) FROM reserved";

// An erased event keeps its id, so that a host which has not heard yet cannot push it again.
const ERASE: &str = "
    INSERT INTO toolcue.events (scope, id, kind)
    SELECT scope.id, erased.id, 'erased'
    FROM (SELECT id FROM toolcue.scopes WHERE id = $1 FOR UPDATE) scope, (SELECT DISTINCT unnest($2) AS id) erased
    ON CONFLICT (scope, id) DO UPDATE SET kind = 'erased', micros = NULL, session = NULL, step = NULL,
        tool = NULL, other_tool = NULL, failed = NULL, amends = NULL, payload = NULL
    WHERE events.kind <> 'erased'";

const PULL: &str = "
    SELECT position, id, payload FROM toolcue.events
    WHERE scope = $1 AND position > $2 ORDER BY position LIMIT $3";

const FIND: &str = "
    SELECT head, EXISTS (SELECT FROM toolcue.events WHERE scope = $1 AND id = $3 AND position = $2)
    FROM toolcue.scopes WHERE id = $1 AND incarnation::text = $4";

pub(crate) struct Scope {
    connection: Connection,
    id: i32,
    pub(crate) incarnation: String,
}

/// What a push did.
pub(crate) struct Pushed {
    /// The scope's last position before it.
    pub(crate) base: i64,
    pub(crate) added: u64,
    pub(crate) last: Option<PeerPosition>,
}

/// Events in order.
pub(crate) struct Page {
    rows: Vec<Row>,
    pub(crate) last: PeerPosition,
}

impl Scope {
    /// Creates the schema and the scope where they are missing.
    pub(crate) fn open(connection: Connection, name: &str) -> Result<Self, SyncError> {
        prepare_schema(&connection)?;
        let name = [(&name as _, Type::TEXT)];
        let find = "SELECT id, incarnation::text FROM toolcue.scopes WHERE name = $1";
        let mut rows = connection.query("find the scope", find, &name)?;
        if rows.is_empty() {
            let create = "INSERT INTO toolcue.scopes (name) VALUES ($1) ON CONFLICT DO NOTHING";
            connection.query("create the scope", create, &name)?;
            rows = connection.query("find the scope", find, &name)?;
        }
        let row = only_row(&connection, &rows)?;
        Ok(Self {
            id: connection.get(row, 0)?,
            incarnation: connection.get(row, 1)?,
            connection,
        })
    }

    /// The last position in use, and whether the event at `cursor` is still there. It is not after
    /// the database has been restored from a backup.
    pub(crate) fn find(&self, cursor: Option<PeerPosition>) -> Result<(i64, bool), SyncError> {
        let (position, id) = cursor.unwrap_or_default();
        let values = [
            (&self.id as _, Type::INT4),
            (&position as _, Type::INT8),
            (&id.as_slice() as _, Type::BYTEA),
            (&self.incarnation as _, Type::TEXT),
        ];
        let rows = self.connection.query("read events", FIND, &values)?;
        let row = only_row(&self.connection, &rows)?;
        Ok((
            self.connection.get(row, 0)?,
            cursor.is_none() || self.connection.get(row, 1)?,
        ))
    }

    pub(crate) fn push(&self, events: &[Event<'_>]) -> Result<Pushed, SyncError> {
        fn column<'a, T>(events: &'a [Event<'a>], field: impl Fn(&'a Event<'a>) -> T) -> Vec<T> {
            events.iter().map(field).collect()
        }
        let scope = (&self.id as _, Type::INT4);
        for event in events.iter().filter(|event| !event.erases.is_empty()) {
            let ids: Vec<&[u8]> = event.erases.iter().map(|id| id.as_slice()).collect();
            self.connection
                .query("erase events", ERASE, &[scope.clone(), (&ids, Type::BYTEA_ARRAY)])?;
        }
        let rows = self.connection.query(
            "store events",
            PUSH,
            &[
                scope,
                (&column(events, |event| &event.id[..]), Type::BYTEA_ARRAY),
                (&column(events, |event| event.kind), Type::TEXT_ARRAY),
                (&column(events, |event| event.at), Type::INT8_ARRAY),
                (
                    &column(events, |event| event.session.as_ref().map(|key| &key[..])),
                    Type::BYTEA_ARRAY,
                ),
                (
                    &column(events, |event| event.step.map(i64::from)),
                    Type::INT8_ARRAY,
                ),
                (&column(events, |event| event.tool), Type::TEXT_ARRAY),
                (&column(events, |event| event.other_tool), Type::TEXT_ARRAY),
                (&column(events, |event| event.failed), Type::BOOL_ARRAY),
                (
                    &column(events, |event| event.amends.as_ref().map(|id| &id[..])),
                    Type::BYTEA_ARRAY,
                ),
                (&column(events, |event| event.payload), Type::BYTEA_ARRAY),
            ],
        )?;
        let row = only_row(&self.connection, &rows)?;
        let (base, added): (i64, i64) = (self.connection.get(row, 0)?, self.connection.get(row, 1)?);
        let last: Option<i64> = self.connection.get(row, 2)?;
        let last = last.and_then(|last| Some((last, events.get(usize::try_from(last - base - 1).ok()?)?.id)));
        Ok(Pushed {
            base,
            added: added.unsigned_abs(),
            last,
        })
    }

    /// Up to `limit` events after a position, or `None` if there are none.
    pub(crate) fn pull(&self, after: i64, limit: i64) -> Result<Option<Page>, SyncError> {
        let values = [
            (&self.id as _, Type::INT4),
            (&after as _, Type::INT8),
            (&limit as _, Type::INT8),
        ];
        let rows = self.connection.query("read events", PULL, &values)?;
        let Some(row) = rows.last() else { return Ok(None) };
        let id: &[u8] = self.connection.get(row, 1)?;
        let last = (self.connection.get(row, 0)?, id.try_into().unwrap_or_default());
        Ok(Some(Page { rows, last }))
    }

    /// The payloads of the page's events that have not been erased.
    pub(crate) fn payloads<'a>(&self, page: &'a Page) -> Result<Vec<&'a [u8]>, SyncError> {
        page.rows
            .iter()
            .filter_map(|row| self.connection.get(row, 2).transpose())
            .collect()
    }
}

fn only_row<'a>(connection: &Connection, rows: &'a [Row]) -> Result<&'a Row, SyncError> {
    rows.first()
        .ok_or_else(|| connection.refusal("use the scope", "its row is gone; sync again".into()))
}

fn prepare_schema(connection: &Connection) -> Result<(), SyncError> {
    const EXISTS: &str =
        "SELECT FROM pg_tables WHERE schemaname = 'toolcue' AND tablename = 'schema_version'";
    // The schema is looked for before it is created, so that most hosts need no right to create anything.
    if connection.query("look for the schema", EXISTS, &[])?.is_empty() {
        let schema = include_str!("schema.sql");
        let script = format!(
            "SELECT pg_advisory_xact_lock({SCHEMA_LOCK});
             DO $once$ BEGIN IF NOT EXISTS ({EXISTS}) THEN {schema} END IF; END $once$"
        );
        connection.script("create the toolcue schema", &script)?;
    }
    let version = "SELECT coalesce(max(version), 0) FROM toolcue.schema_version";
    let rows = connection.query("read the schema's version", version, &[])?;
    match connection.get(only_row(connection, &rows)?, 0)? {
        found if found > SCHEMA_VERSION => Err(SyncError::NewerSchema {
            server: connection.server.clone(),
            found,
            supported: SCHEMA_VERSION,
        }),
        _ => Ok(()),
    }
}
