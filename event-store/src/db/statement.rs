//! A statement with its parameters, and the form that it takes on each backend.

use std::borrow::Cow;

use roomlog_migrations::Dialect;
use sqlx::postgres::PgArguments;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Arguments, AssertSqlSafe, Encode, Type};

use super::table_parameter::{Cells, Column, TableParameter};
use super::value::Value;

/// Starts a query. Parameters are `$1`, `$2`…, and the text may hold the marks of
/// [`Dialect::expand`].
///
/// Users' text goes in parameters, never in `text`.
pub fn sql<'a>(text: impl Into<Cow<'static, str>>) -> Statement<'a> {
    Statement {
        text: text.into(),
        values: Vec::new(),
        tables: Vec::new(),
    }
}

/// A statement and its parameters, for either backend.
#[derive(Debug)]
pub struct Statement<'a> {
    text: Cow<'static, str>,
    values: Vec<Value<'a>>,
    tables: Vec<TableParameter<'a>>,
}

impl<'a> Statement<'a> {
    /// Gives the next parameter its value. A duration is bound as microseconds.
    pub fn bind(mut self, value: impl Into<Value<'a>>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Gives the next `{rows}` in the text its table. On PostgreSQL each column is an array
    /// parameter, and `{columns}` in place of `{rows}` lists them, for a call of a function.
    pub fn rows(mut self, rows: TableParameter<'a>) -> Self {
        self.tables.push(rows);
        self
    }

    pub(super) fn bind_all(mut self, values: impl Iterator<Item = Value<'a>>) -> Self {
        self.values.extend(values);
        self
    }

    /// Roughly, the size of its parameters.
    pub(super) fn byte_size(&self) -> usize {
        let values: usize = self.values.iter().map(Value::byte_size).sum();
        let tables: usize = self.tables.iter().map(TableParameter::byte_size).sum();
        values + tables
    }

    pub(super) fn for_postgres(self) -> sqlx::Result<(AssertSqlSafe<String>, PgArguments)> {
        let mut arguments = PgArguments::default();
        bind_values(self.values, &mut arguments)?;

        let mut text = self.text.into_owned();
        for table in self.tables {
            text = bind_postgres_table(&text, table, &mut arguments)?;
        }
        Ok((AssertSqlSafe(Dialect::Postgres.expand(&text)), arguments))
    }

    pub(super) fn for_sqlite(self) -> sqlx::Result<(AssertSqlSafe<String>, SqliteArguments)> {
        let mut arguments = SqliteArguments::default();
        bind_values(self.values, &mut arguments)?;

        let mut text = self.text.into_owned();
        for table in self.tables {
            text = bind_sqlite_table(&text, &table, &mut arguments)?;
        }
        Ok((AssertSqlSafe(Dialect::Sqlite.expand(&text)), arguments))
    }
}

fn bind_values<'a, A: Arguments>(values: Vec<Value<'a>>, arguments: &mut A) -> sqlx::Result<()>
where
    Option<i64>: Encode<'a, A::Database> + Type<A::Database>,
    Option<&'a str>: Encode<'a, A::Database> + Type<A::Database>,
    &'a [u8]: Encode<'a, A::Database> + Type<A::Database>,
{
    for value in values {
        let added = match value {
            Value::Integer(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Blob(bytes) => arguments.add(bytes),
        };
        added.map_err(sqlx::Error::Encode)?;
    }
    Ok(())
}

/// Adds an array parameter for each column, and returns `text` with the table's mark filled in.
fn bind_postgres_table(
    text: &str,
    table: TableParameter<'_>,
    arguments: &mut PgArguments,
) -> sqlx::Result<String> {
    if table.is_often_one_row && table.row_count() == 1 {
        return bind_postgres_row(text, &table, arguments);
    }

    let mut parameters = Vec::new();
    let mut select_list = Vec::new();
    for Column { name, cells } in table.columns {
        let added = match cells {
            Cells::Integer(numbers) => arguments.add(numbers),
            Cells::Text(texts) => arguments.add(texts),
            Cells::Blob(blobs) => arguments.add(blobs),
        };
        added.map_err(sqlx::Error::Encode)?;

        let parameter = format!("${}", arguments.len());
        // The subquery hides the array's length, which would else have each call planned afresh.
        select_list.push(format!("unnest((SELECT {parameter})) AS {name}"));
        parameters.push(parameter);
    }

    if text.contains("{columns}") {
        return Ok(text.replacen("{columns}", &parameters.join(", "), 1));
    }
    let subquery = format!("(SELECT {})", select_list.join(", "));
    Ok(text.replacen("{rows}", &subquery, 1))
}

fn bind_postgres_row(
    text: &str,
    table: &TableParameter<'_>,
    arguments: &mut PgArguments,
) -> sqlx::Result<String> {
    let first_number = arguments.len() + 1;
    let mut select_list = Vec::new();
    for (number, name) in (first_number..).zip(table.column_names()) {
        select_list.push(format!("${number} AS {name}"));
    }
    bind_values(table.row(0).collect(), arguments)?;

    let subquery = format!("(SELECT {})", select_list.join(", "));
    Ok(text.replacen("{rows}", &subquery, 1))
}

/// Adds the table as one JSON parameter, and returns `text` with the table's mark filled in. The
/// statement's text, and its cached plan, is then the same for any size.
fn bind_sqlite_table(
    text: &str,
    table: &TableParameter<'_>,
    arguments: &mut SqliteArguments,
) -> sqlx::Result<String> {
    let json = serde_json::to_string(table).map_err(|error| sqlx::Error::Encode(error.into()))?;
    arguments.add(json).map_err(sqlx::Error::Encode)?;

    let mut select_list = Vec::new();
    for (index, Column { name, cells }) in table.columns.iter().enumerate() {
        select_list.push(match cells {
            Cells::Blob(_) => format!("unhex(value ->> {index}) AS {name}"),
            Cells::Integer(_) | Cells::Text(_) => format!("value ->> {index} AS {name}"),
        });
    }
    let subquery = format!(
        "(SELECT {} FROM jsonb_each(${}))",
        select_list.join(", "),
        arguments.len()
    );
    Ok(text.replacen("{rows}", &subquery, 1))
}
