//! Which schema holds a service's records in PostgreSQL, and making their tables.

use threadworks_connect::postgres::{CallError, Connection, Type};

/// It is also the one that `postgres.sql` names.
const OWN_SCHEMA: &str = "threadworks_fleet";

/// Gives the schema of the service's tables, quoted for SQL, and makes them if there are none. `named` is the URL's.
///
/// Tables on the search path stay in use where they have the service's records, or where no other place is named or set
/// up.
pub(super) fn find_or_create(
    connection: &mut Connection,
    named: Option<&str>,
    service: &str,
) -> Result<String, CallError> {
    // Another service's schema, which this user may not use, counts as none.
    let sql = "SELECT quote_ident($1),
                      EXISTS (SELECT FROM pg_class JOIN pg_namespace AS schema ON schema.oid = relnamespace
                              WHERE relname = 'threadworks_fleet' AND nspname = $1
                                  AND has_schema_privilege(schema.oid, 'USAGE')),
                      (SELECT relnamespace::regnamespace::text FROM pg_class
                       WHERE oid = to_regclass('threadworks_fleet'))";
    let row = connection.query(sql, &[(&named.unwrap_or(OWN_SCHEMA), Type::TEXT)])?.remove(0);
    let (wanted, exists, on_path): (String, bool, Option<String>) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    if let Some(on_path) = on_path.filter(|on_path| *on_path != wanted) {
        let is_only_place = named.is_none() && !exists;
        let has_moved = exists && has_records(connection, &wanted, service)?;
        if is_only_place || (!has_moved && has_records(connection, &on_path, service)?) {
            return Ok(on_path);
        }
    }
    if !exists {
        create(connection, &wanted)?;
    }
    Ok(wanted)
}

/// Tables that this user may not read have none.
fn has_records(connection: &mut Connection, schema: &str, service: &str) -> Result<bool, CallError> {
    let tables = ["threadworks_fleet", "threadworks_fleet_live"].map(|table| format!("{schema}.{table}"));
    let may_read = "SELECT FROM unnest($1) AS name WHERE has_table_privilege(to_regclass(name), 'SELECT')";
    if connection.query(may_read, &[(&&tables[..], Type::TEXT_ARRAY)])?.len() < tables.len() {
        return Ok(false);
    }
    let [lasting, live] = tables;
    let sql =
        format!("SELECT FROM {lasting} WHERE service = $1 UNION ALL SELECT FROM {live} WHERE service = $1 LIMIT 1");
    Ok(!connection.query(&sql, &[(&service, Type::TEXT)])?.is_empty())
}

fn create(connection: &mut Connection, schema: &str) -> Result<(), CallError> {
    let tables = include_str!("postgres.sql").replace(&format!("{OWN_SCHEMA}."), &format!("{schema}."));
    // Two sessions that create a table at once collide in spite of `IF NOT EXISTS`, so they take turns. To make a
    // schema that exists needs the right to make one, even with `IF NOT EXISTS`.
    let script = format!(
        "BEGIN
             PERFORM pg_advisory_xact_lock(hashtext('threadworks_fleet'));
             IF NOT EXISTS (SELECT FROM pg_namespace WHERE quote_ident(nspname) = {}) THEN
                 CREATE SCHEMA {schema};
             END IF;
             {tables}
         END",
        literal(schema)
    );
    connection.query(&format!("DO {}", literal(&script)), &[]).map(drop)
}

/// A string constant that means the same under any setting of `standard_conforming_strings`.
fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
