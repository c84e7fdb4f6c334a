//! Pushing and pulling, beside a bare batched insert of the same rows.
//!
//! `cargo bench -p toolcue-postgres --bench sync`. It starts its own PostgreSQL.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../crates/postgres/tests/fleet/server.rs"]
mod server;

use std::time::Instant;

use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, NoTls, Row};
use toolcue_cooccur::{CoOccurrenceTracker, Transcript, Turn};
use toolcue_postgres::Fleet;

use crate::server::Server;

const SESSIONS: usize = 5000;
const BATCH_ROWS: usize = 2500;
const ROUNDS: usize = 5;
const COLUMNS: &str =
    "scope, position, id, kind, micros, session, step, tool, other_tool, failed, amends, payload";
const INSERT: &str =
    "INSERT INTO bare SELECT * FROM unnest($1::int4[], $2::int8[], $3::bytea[], $4::text[], $5::int8[],
    $6::bytea[], $7::int8[], $8::text[], $9::text[], $10::bool[], $11::bytea[], $12::bytea[])";

type Column = Box<dyn ToSql + Sync>;

fn main() {
    let server = Server::new();
    let fleet = Fleet::new(&server.url()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let (client, connection) = runtime
        .block_on(tokio_postgres::connect(&server.url(), NoTls))
        .unwrap();
    runtime.spawn(connection);

    let mut rates = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        server.sql("DROP SCHEMA IF EXISTS toolcue CASCADE");
        fleet.sync(&CoOccurrenceTracker::new()).unwrap();
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [sender, receiver] = folders
            .each_ref()
            .map(|folder| CoOccurrenceTracker::open(folder).unwrap());
        sender.learn((0..SESSIONS).map(session)).unwrap();
        let pushed = rate(|| fleet.sync(&sender).unwrap().pushed);
        let pulled = rate(|| fleet.sync(&receiver).unwrap().pulled);

        let select = format!("SELECT {COLUMNS} FROM toolcue.events ORDER BY position");
        let rows = runtime.block_on(client.query(&select, &[])).unwrap();
        let batches: Vec<[Column; 12]> = rows.chunks(BATCH_ROWS).map(columns).collect();
        let [keyed, unkeyed] = [", PRIMARY KEY (scope, id)", ""].map(|key| {
            server.sql(&format!(
                "DROP TABLE IF EXISTS bare; CREATE TABLE bare (LIKE toolcue.events {key})"
            ));
            rate(|| runtime.block_on(insert(&client, &batches)))
        });
        rates
            .iter_mut()
            .zip([keyed, unkeyed, pushed, pulled])
            .for_each(|(rates, rate)| rates.push(rate));
    }
    let rates = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[ROUNDS / 2]
    });
    for (name, rate) in [
        "bare insert, primary key",
        "bare insert, no index",
        "push",
        "pull",
    ]
    .iter()
    .zip(rates)
    {
        println!(
            "{name:26} {rate:8.0} rows a second  {:.2} of the first",
            rate / rates[0]
        );
    }
    let size = "SELECT pg_total_relation_size('toolcue.events') / count(*) FROM toolcue.events";
    println!(
        "{} bytes a row in the database, indexes included",
        server.sql(size)
    );
}

fn session(number: usize) -> Transcript {
    let turns = (0..3).map(|turn| {
        let calls = (0..3).map(|call| {
            format!(
                "mcp__server__do_thing_{:03}",
                (number * 7 + turn * 3 + call) % 500
            )
        });
        Turn::new(format!(
            "find the open tickets of customer {number} and send a summary to the team"
        ))
        .with_calls(calls)
    });
    Transcript::new(turns).named(number.to_string())
}

/// `work` returns how many rows it moved.
fn rate(work: impl FnOnce() -> u64) -> f64 {
    let began = Instant::now();
    let rows = work();
    assert_eq!(rows, 12 * SESSIONS as u64);
    rows as f64 / began.elapsed().as_secs_f64()
}

fn columns(rows: &[Row]) -> [Column; 12] {
    fn column<T: FromSqlOwned + ToSql + Sync + 'static>(rows: &[Row], index: usize) -> Column {
        Box::new(rows.iter().map(|row| row.get(index)).collect::<Vec<Option<T>>>())
    }
    std::array::from_fn(|index| match rows[0].columns()[index].type_().name() {
        "int4" => column::<i32>(rows, index),
        "int8" => column::<i64>(rows, index),
        "text" => column::<String>(rows, index),
        "bool" => column::<bool>(rows, index),
        _ => column::<Vec<u8>>(rows, index),
    })
}

async fn insert(client: &Client, batches: &[[Column; 12]]) -> u64 {
    let (statement, mut rows) = (client.prepare(INSERT).await.unwrap(), 0);
    for batch in batches {
        rows += client
            .execute(&statement, &batch.each_ref().map(|column| &**column))
            .await
            .unwrap();
    }
    rows
}
