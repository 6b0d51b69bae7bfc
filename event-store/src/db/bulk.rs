//! The statements that insert or delete many rows.

use roomlog_migrations::Dialect;

use super::statement::{Statement, sql};
use super::table_parameter::TableParameter;

/// Keeps a statement under SQLite's limit of 32,766 parameters.
const MAX_ROWS_PER_INSERT: usize = 256;

/// The statements must run in a transaction, since one that fails halfway is not undone.
/// `on_conflict` is a clause, or empty.
pub(super) fn inserts<'a>(
    dialect: Dialect,
    table: &str,
    rows: &TableParameter<'a>,
    on_conflict: &str,
) -> Vec<Statement<'a>> {
    match dialect {
        Dialect::Postgres => vec![postgres_insert(table, rows, on_conflict)],
        Dialect::Sqlite => sqlite_inserts(table, rows, on_conflict),
    }
}

fn postgres_insert<'a>(table: &str, rows: &TableParameter<'a>, on_conflict: &str) -> Statement<'a> {
    let columns = rows.column_names().join(", ");
    let text =
        format!("INSERT INTO {table} ({columns}) SELECT * FROM {{rows}} AS new {on_conflict}");
    sql(text).rows(rows.clone())
}

/// Each cell is a parameter, which is twice as fast as JSON.
fn sqlite_inserts<'a>(
    table: &str,
    rows: &TableParameter<'a>,
    on_conflict: &str,
) -> Vec<Statement<'a>> {
    let columns = rows.column_names().join(", ");
    let row_placeholders = format!("({})", vec!["?"; rows.columns.len()].join(","));

    let mut inserts = Vec::new();
    let mut start = 0;
    while start < rows.row_count() {
        // The sizes are powers of two, to keep the prepared statements few.
        let remaining = rows.row_count() - start;
        let size = 1 << remaining.min(MAX_ROWS_PER_INSERT).ilog2();

        let placeholders = vec![row_placeholders.as_str(); size].join(",");
        let text =
            format!("INSERT OR FAIL INTO {table} ({columns}) VALUES {placeholders} {on_conflict}");
        let values = (start..start + size).flat_map(|index| rows.row(index));
        inserts.push(sql(text).bind_all(values));
        start += size;
    }
    inserts
}

/// Deletes the rows of one partition whose primary key goes on with the columns of `keys`.
///
/// A `DELETE` with a join or a list would leave it to the planner whether to look each key up, or
/// to go through the partition. So PostgreSQL is given the rows' addresses, and SQLite a statement
/// for each key.
pub(super) fn postgres_delete<'a>(
    table: &str,
    part: i64,
    keys: &TableParameter<'a>,
) -> Statement<'a> {
    let columns = keys.column_names();
    let (last, leading) = columns.split_last().expect("a row has a column");
    let leading_conditions: String = leading
        .iter()
        .map(|column| format!(" AND t.{column} = k.{column}"))
        .collect();

    // Citus needs the partition, and finds it in the `coalesce`. The planner can use no index for
    // that.
    let text = format!(
        "DELETE FROM {table}
         WHERE part = coalesce($1, part) AND ctid = ANY (ARRAY(
             SELECT found.ctid
             FROM {{rows}} AS k
             CROSS JOIN LATERAL (
                 SELECT t.ctid
                 FROM {table} t
                 WHERE t.part = $1{leading_conditions} AND t.{last} BETWEEN k.{last} AND k.{last}
                 ORDER BY t.{last}
                 OFFSET 0
             ) AS found))"
    );
    sql(text).bind(part).rows(keys.clone())
}

/// Finds the indexes of the keys that have rows. Most that a deleted room might have do not.
pub(super) fn sqlite_find<'a>(table: &str, part: i64, keys: &TableParameter<'a>) -> Statement<'a> {
    let key_conditions: String = keys
        .column_names()
        .iter()
        .map(|column| format!(" AND t.{column} = k.{column}"))
        .collect();
    let text = format!(
        "SELECT k.key_index
         FROM {{rows}} AS k
         WHERE (SELECT 1 FROM {table} t {{by_key {table}}} WHERE t.part = $1{key_conditions}) = 1"
    );
    let numbered = keys.clone().integer("key_index", 0..keys.row_count());
    sql(text).bind(part).rows(numbered)
}

pub(super) fn sqlite_deletes<'a>(
    table: &str,
    part: i64,
    keys: &TableParameter<'a>,
    indexes: impl Iterator<Item = usize>,
) -> Vec<Statement<'a>> {
    let key_conditions: String = keys
        .column_names()
        .iter()
        .map(|column| format!(" AND {column} = ?"))
        .collect();
    let text = format!("DELETE FROM {table} {{by_key {table}}} WHERE part = ?{key_conditions}");

    indexes
        .map(|index| sql(text.clone()).bind(part).bind_all(keys.row(index)))
        .collect()
}
