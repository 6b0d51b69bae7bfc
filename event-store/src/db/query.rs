use std::borrow::Cow;

use serde::Serialize;
use sqlx::postgres::PgArguments;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Arguments, AssertSqlSafe};

use super::Dialect;

/// Keeps a statement under SQLite's limit of 32,766 parameters.
const MOST_BOUND_ROWS: usize = 256;

/// Starts a query. Parameters are `$1`, `$2`…, and the text may hold the marks of [`Dialect::expand`].
///
/// Users' text goes in parameters, never in `text`.
pub fn sql<'a>(text: impl Into<Cow<'static, str>>) -> Query<'a> {
    Query {
        text: text.into(),
        values: Vec::new(),
        tables: Vec::new(),
    }
}

/// A statement and its parameters, for either backend.
#[derive(Debug)]
pub struct Query<'a> {
    text: Cow<'static, str>,
    values: Vec<Value<'a>>,
    tables: Vec<Rows<'a>>,
}

/// One parameter.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Blob(&'a [u8]),
}

impl Value<'_> {
    fn bytes(&self) -> usize {
        match self {
            Self::Integer(_) => size_of::<i64>(),
            Self::Text(text) => text.map_or(0, str::len),
            Self::Blob(bytes) => bytes.len(),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => |$from:ident| $value:expr;)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from($from: $type) -> Self {
                $value
            }
        }
    )*};
}

value_from! {
    i64 => |number| Self::Integer(Some(number));
    Option<i64> => |number| Self::Integer(number);
    u32 => |number| Self::Integer(Some(number.into()));
    u64 => |number| Self::Integer(Some(number.try_into().unwrap_or(i64::MAX)));
    usize => |number| Self::from(number as u64);
    crate::Time => |time| Self::from(time.micros());
    std::time::Duration => |duration| Self::from(duration.as_micros().min(1 << 60) as i64);
    &'a str => |text| Self::Text(Some(text));
    Option<&'a str> => |text| Self::Text(text);
    &'a [u8] => |bytes| Self::Blob(bytes);
}

impl<'a> Query<'a> {
    /// Gives the next parameter its value. A duration is bound as microseconds.
    pub fn bind(mut self, value: impl Into<Value<'a>>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Gives the next `{rows}` in the text its table. On PostgreSQL each column is an array parameter, and
    /// `{columns}` in place of `{rows}` lists them, for a call of a function.
    pub fn rows(mut self, rows: Rows<'a>) -> Self {
        self.tables.push(rows);
        self
    }

    /// Roughly, the size of its parameters.
    pub(super) fn bytes(&self) -> usize {
        let values: usize = self.values.iter().map(Value::bytes).sum();
        let columns = self.tables.iter().flat_map(|table| &table.0);
        values + columns.map(|(_, column)| column.bytes()).sum::<usize>()
    }

    pub(super) fn for_postgres(self) -> sqlx::Result<(AssertSqlSafe<String>, PgArguments)> {
        let (mut text, mut arguments) = (self.text.into_owned(), PgArguments::default());
        add_values(self.values, |value| match value {
            Value::Integer(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Blob(bytes) => arguments.add(bytes),
        })?;
        for Rows(columns) in self.tables {
            let (mut cells, mut arrays) = (Vec::new(), Vec::new());
            for (name, column) in columns {
                match column {
                    Column::Integer(numbers) => arguments.add(numbers),
                    Column::Text(texts) => arguments.add(texts),
                    Column::Blob(blobs) => arguments.add(blobs),
                }
                .map_err(sqlx::Error::Encode)?;
                // The subquery hides the array's length, which would else have each call planned afresh.
                cells.push(format!("unnest((SELECT ${})) AS {name}", arguments.len()));
                arrays.push(format!("${}", arguments.len()));
            }
            let (cells, arrays) = (cells.join(", "), arrays.join(", "));
            text = match text.contains("{columns}") {
                true => text.replacen("{columns}", &arrays, 1),
                false => text.replacen("{rows}", &format!("(SELECT {cells})"), 1),
            };
        }
        Ok((AssertSqlSafe(Dialect::Postgres.expand(&text)), arguments))
    }

    pub(super) fn for_sqlite(self) -> sqlx::Result<(AssertSqlSafe<String>, SqliteArguments)> {
        let (mut text, mut arguments) = (self.text.into_owned(), SqliteArguments::default());
        add_values(self.values, |value| match value {
            Value::Integer(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Blob(bytes) => arguments.add(bytes),
        })?;
        // A table goes as one JSON parameter, so the statement's text, and its cached plan, is the same for any size.
        for rows in self.tables {
            let json =
                serde_json::to_string(&rows).map_err(|error| sqlx::Error::Encode(error.into()))?;
            arguments.add(json).map_err(sqlx::Error::Encode)?;
            let cells = rows
                .0
                .iter()
                .enumerate()
                .map(|(index, (name, column))| match column {
                    Column::Blob(_) => format!("unhex(value ->> {index}) AS {name}"),
                    _ => format!("value ->> {index} AS {name}"),
                });
            let cells = cells.collect::<Vec<_>>().join(", ");
            text = text.replacen(
                "{rows}",
                &format!("(SELECT {cells} FROM jsonb_each(${}))", arguments.len()),
                1,
            );
        }
        Ok((AssertSqlSafe(Dialect::Sqlite.expand(&text)), arguments))
    }
}

fn add_values<'a>(
    values: Vec<Value<'a>>,
    add: impl FnMut(Value<'a>) -> Result<(), sqlx::error::BoxDynError>,
) -> sqlx::Result<()> {
    values
        .into_iter()
        .try_for_each(add)
        .map_err(sqlx::Error::Encode)
}

/// A table passed as a parameter, built a column at a time.
#[derive(Clone, Debug, Default)]
pub struct Rows<'a>(Vec<(&'static str, Column<'a>)>);

#[derive(Clone, Debug)]
enum Column<'a> {
    Integer(Vec<Option<i64>>),
    Text(Vec<&'a str>),
    Blob(Vec<&'a [u8]>),
}

impl Column<'_> {
    fn bytes(&self) -> usize {
        match self {
            Self::Integer(cells) => cells.len() * size_of::<i64>(),
            Self::Text(cells) => cells.iter().map(|cell| cell.len()).sum(),
            Self::Blob(cells) => cells.iter().map(|cell| cell.len()).sum(),
        }
    }
}

impl<'a> Rows<'a> {
    /// Adds a column of integers, times or durations.
    pub fn integer(
        mut self,
        name: &'static str,
        cells: impl IntoIterator<Item: Into<Value<'a>>>,
    ) -> Self {
        let integer = |cell: Value| {
            if let Value::Integer(number) = cell {
                number
            } else {
                panic!("{name}: {cell:?}")
            }
        };
        self.0.push((
            name,
            Column::Integer(cells.into_iter().map(|cell| integer(cell.into())).collect()),
        ));
        self
    }

    /// Adds a column of text.
    pub fn text(mut self, name: &'static str, cells: impl IntoIterator<Item = &'a str>) -> Self {
        self.0
            .push((name, Column::Text(cells.into_iter().collect())));
        self
    }

    /// Adds a column of bytes.
    pub fn blob(mut self, name: &'static str, cells: impl IntoIterator<Item = &'a [u8]>) -> Self {
        self.0
            .push((name, Column::Blob(cells.into_iter().collect())));
        self
    }

    fn count(&self) -> usize {
        self.0.first().map_or(0, |(_, column)| match column {
            Column::Integer(cells) => cells.len(),
            Column::Text(cells) => cells.len(),
            Column::Blob(cells) => cells.len(),
        })
    }

    /// The statements that insert these rows. They must run in a transaction, since one that fails is not undone.
    ///
    /// SQLite gets a parameter for each cell, which is twice as fast as JSON. The sizes are powers of two, to keep the
    /// prepared statements few.
    pub(super) fn inserts(&self, table: &str, dialect: Dialect) -> Vec<Query<'a>> {
        let names = self
            .0
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(", ");
        if dialect == Dialect::Postgres {
            return vec![
                sql(format!(
                    "INSERT INTO {table} ({names}) SELECT * FROM {{rows}} AS new"
                ))
                .rows(self.clone()),
            ];
        }
        let (row, mut done, mut inserts) = (
            format!("({})", vec!["?"; self.0.len()].join(",")),
            0,
            Vec::new(),
        );
        while let Some(size) = (self.count() - done)
            .min(MOST_BOUND_ROWS)
            .checked_ilog2()
            .map(|log| 1 << log)
        {
            let mut insert = sql(format!(
                "INSERT OR FAIL INTO {table} ({names}) VALUES {}",
                vec![&*row; size].join(",")
            ));
            insert
                .values
                .extend((done..done + size).flat_map(|index| self.row(index)));
            inserts.push(insert);
            done += size;
        }
        inserts
    }

    /// The statements that delete the rows of one partition whose primary key goes on with these columns.
    ///
    /// A `DELETE` with a join or a list would leave it to the planner whether to look each key up, or to go through
    /// the partition. So PostgreSQL is given the rows' addresses, and SQLite a statement for each key.
    pub(super) fn deletes(&self, table: &str, part: i64, dialect: Dialect) -> Vec<Query<'a>> {
        let names: Vec<_> = self.0.iter().map(|(name, _)| *name).collect();
        let Some((last, leading)) = names.split_last().filter(|_| self.count() > 0) else {
            return Vec::new();
        };
        if dialect == Dialect::Sqlite {
            let key: String = names
                .iter()
                .map(|name| format!(" AND {name} = ?"))
                .collect();
            let text = format!("DELETE FROM {table} {{by_key {table}}} WHERE part = ?{key}");
            let delete = |index| {
                self.row(index)
                    .fold(sql(text.clone()).bind(part), Query::bind)
            };
            return (0..self.count()).map(delete).collect();
        }
        let leading: String = leading
            .iter()
            .map(|name| format!(" AND t.{name} = k.{name}"))
            .collect();
        // Citus needs the partition, and finds it in the `coalesce`. The planner can use no index for that.
        let text = format!(
            "DELETE FROM {table} WHERE part = coalesce($1, part) AND ctid = ANY (ARRAY(
                SELECT found.ctid FROM {{rows}} AS k CROSS JOIN LATERAL (
                    SELECT t.ctid FROM {table} t WHERE t.part = $1{leading} AND t.{last} BETWEEN k.{last} AND k.{last}
                    ORDER BY t.{last} OFFSET 0
                ) AS found))"
        );
        vec![sql(text).bind(part).rows(self.clone())]
    }

    fn row(&self, index: usize) -> impl Iterator<Item = Value<'a>> {
        self.0.iter().map(move |(_, column)| match column {
            Column::Integer(cells) => Value::Integer(cells[index]),
            Column::Text(cells) => Value::Text(Some(cells[index])),
            Column::Blob(cells) => Value::Blob(cells[index]),
        })
    }
}

impl Serialize for Rows<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.count()).map(|index| RowOf(self, index)))
    }
}

struct RowOf<'a>(&'a Rows<'a>, usize);

impl Serialize for RowOf<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeSeq;
        let Self(Rows(columns), index) = *self;
        let mut row = serializer.serialize_seq(Some(columns.len()))?;
        for (_, column) in columns {
            match column {
                Column::Integer(cells) => row.serialize_element(&cells[index])?,
                Column::Text(cells) => row.serialize_element(cells[index])?,
                Column::Blob(cells) => row.serialize_element(&hex::encode(cells[index]))?,
            }
        }
        row.end()
    }
}
