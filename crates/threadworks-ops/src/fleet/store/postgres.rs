//! PostgreSQL. Each call is one statement, so it also works behind PgBouncer in transaction mode.
//!
//! The records that need not last are in an unlogged table, so that a snapshot each second writes nothing to the WAL.

use std::sync::Arc;
use std::time::Duration;

use threadworks_connect::postgres::{Address, CallError, Client, Parameter, Row, SqlState, Type};

use super::backend::{
    Backend, Condition, Found, Keys, LARGEST_READ, LARGEST_VALUE, MOST_RECORDS, Put, Record, Shelf, StoreError, Written,
};
use super::postgres_schema;

const NOW: &str = "(extract(epoch FROM clock_timestamp()) * 1000)::int8";

pub struct Postgres {
    client: Client,
    service: String,
    /// The schema of the tables, once that is known.
    schema: Option<String>,
}

impl Postgres {
    pub fn new(url: &str, service: &str) -> Result<Self, StoreError> {
        let client = Client::new(&Arc::new(Address::parse(url, &[])?));
        Ok(Self { client, service: service.to_owned(), schema: None })
    }

    /// Runs the statement that `write` gives for the shelf's table. `$1` is the service, and `parameters` follow. The
    /// tables are made when they are found missing.
    fn query(
        &mut self,
        shelf: &Shelf,
        write: impl Fn(&str) -> String,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>, StoreError> {
        let Self { client, service, schema } = self;
        let table = if shelf.is_lasting() { "threadworks_fleet" } else { "threadworks_fleet_live" };
        let parameters = [&[(&*service as _, Type::TEXT)], parameters].concat();
        let rows = client.call_or_repeat(|connection| {
            if let Some(schema) = schema {
                match connection.query(&write(&format!("{schema}.{table}")), &parameters) {
                    Err(cause) if is_missing_table(&cause) => {}
                    result => return result,
                }
            }
            let schema =
                schema.insert(postgres_schema::find_or_create(connection, client.address().schema(), service)?);
            connection.query(&write(&format!("{schema}.{table}")), &parameters)
        });
        rows.map_err(|cause| client.address().explain(cause).into())
    }
}

fn is_missing_table(cause: &CallError) -> bool {
    matches!(cause.code(), Some(&SqlState::UNDEFINED_TABLE | &SqlState::INVALID_SCHEMA_NAME))
}

impl Backend for Postgres {
    fn name(&self) -> String {
        self.client.address().name().to_owned()
    }

    fn read(&mut self, shelves: &[Shelf], keys: Keys<'_>) -> Result<Found, StoreError> {
        let (first_shelf, (key_filter, keys)) = (shelves.first().unwrap_or(&Shelf::Log), key_filter(keys));
        let size = format!("CASE WHEN length(value) <= {LARGEST_VALUE} THEN length(value) END");
        // The outer join gives the time also when there is no record.
        let statement = |table: &str| {
            format!(
                "SELECT now, place, key, written_at, value FROM (SELECT {NOW} AS now) AS clock LEFT JOIN (
                 SELECT array_position($2, shelf) - 1 AS place, key::text, written_at::int8,
                     CASE WHEN length(value) <= {LARGEST_VALUE}
                         AND sum({size}) OVER (ROWS UNBOUNDED PRECEDING) <= {LARGEST_READ}
                     THEN value::bytea ELSE '' END AS value
                 FROM {table} WHERE service = $1 AND shelf = ANY($2) AND {key_filter} LIMIT {MOST_RECORDS}
             ) AS records ON true"
            )
        };
        let shelves: Vec<_> = shelves.iter().map(Shelf::to_string).collect();
        let rows = self.query(first_shelf, statement, &[(&shelves, Type::TEXT_ARRAY), (&keys, Type::TEXT_ARRAY)])?;
        let record = |row: &Row| {
            let shelf = row.get::<_, Option<i32>>(1)? as usize;
            Some(Record { shelf, key: row.get(2), written_at: row.get::<_, i64>(3).into(), value: row.get(4) })
        };
        Ok(Found { now: rows[0].get::<_, i64>(0).into(), records: rows.iter().filter_map(record).collect() })
    }

    fn write(&mut self, condition: Condition<'_>, records: &[Put]) -> Result<Written, StoreError> {
        let replace =
            "ON CONFLICT (service, shelf, key) DO UPDATE SET written_at = excluded.written_at, value = excluded.value";
        // A conflict's WHERE sees the latest version of the row, and has it locked, so one of two rivals writes
        // nothing.
        let statement = |table: &str| {
            format!(
                "WITH first AS (
                 INSERT INTO {table} AS stored VALUES ($1, $2[1], $3[1], {NOW}, $4[1])
                 {replace} WHERE $5 IS NULL OR stored.value = $5 RETURNING written_at
             ), others AS (
                 INSERT INTO {table} SELECT $1, shelf, key, written_at, value
                 FROM first, unnest($2[2:], $3[2:], $4[2:]) AS records (shelf, key, value) {replace}
             )
             SELECT written_at FROM first"
            )
        };
        let shelves: Vec<_> = records.iter().map(|record| record.shelf.to_string()).collect();
        let keys: Vec<_> = records.iter().map(|record| record.key.as_str()).collect();
        let values: Vec<_> = records.iter().map(|record| record.value.as_slice()).collect();
        let expected = condition.value();
        let parameters: [Parameter<'_>; 4] = [
            (&shelves, Type::TEXT_ARRAY),
            (&keys, Type::TEXT_ARRAY),
            (&values, Type::BYTEA_ARRAY),
            (&expected, Type::BYTEA),
        ];
        let rows = self.query(&records[0].shelf, statement, &parameters)?;
        Ok(if rows.is_empty() { Written::Nothing } else { Written::All })
    }

    fn remove(&mut self, shelf: &Shelf, keys: Keys<'_>, age: Option<Duration>) -> Result<(), StoreError> {
        let (key_filter, keys) = key_filter(keys);
        let statement = |table: &str| {
            format!(
                "DELETE FROM {table}
             WHERE service = $1 AND shelf = $2 AND {key_filter} AND ($4 IS NULL OR written_at <= {NOW} - $4)"
            )
        };
        let (name, age) = (shelf.to_string(), age.map(|age| age.as_millis() as i64));
        self.query(shelf, statement, &[(&name, Type::TEXT), (&keys, Type::TEXT_ARRAY), (&age, Type::INT8)]).map(drop)
    }
}

/// A condition on the parameter `$3`, and that parameter.
fn key_filter(keys: Keys<'_>) -> (&'static str, &[&str]) {
    match keys {
        Keys::All => ("true", &[]),
        Keys::Only(keys) => ("key = ANY($3)", keys),
    }
}
