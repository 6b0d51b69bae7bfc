//! A table that is passed to a statement as a parameter.

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use super::value::Value;

/// A table passed as a parameter, built a column at a time.
#[derive(Clone, Debug, Default)]
pub struct TableParameter<'a> {
    pub(super) columns: Vec<Column<'a>>,
    pub(super) is_often_one_row: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Column<'a> {
    pub name: &'static str,
    pub cells: Cells<'a>,
}

#[derive(Clone, Debug)]
pub(super) enum Cells<'a> {
    Integer(Vec<Option<i64>>),
    Text(Vec<&'a str>),
    Blob(Vec<&'a [u8]>),
}

impl<'a> Cells<'a> {
    fn len(&self) -> usize {
        match self {
            Self::Integer(cells) => cells.len(),
            Self::Text(cells) => cells.len(),
            Self::Blob(cells) => cells.len(),
        }
    }

    fn byte_size(&self) -> usize {
        match self {
            Self::Integer(cells) => cells.len() * size_of::<i64>(),
            Self::Text(cells) => cells.iter().map(|cell| cell.len()).sum(),
            Self::Blob(cells) => cells.iter().map(|cell| cell.len()).sum(),
        }
    }

    fn value(&self, index: usize) -> Value<'a> {
        match self {
            Self::Integer(cells) => Value::Integer(cells[index]),
            Self::Text(cells) => Value::Text(Some(cells[index])),
            Self::Blob(cells) => Value::Blob(cells[index]),
        }
    }
}

impl<'a> TableParameter<'a> {
    /// Adds a column of integers, times or durations.
    pub fn integer(
        self,
        name: &'static str,
        cells: impl IntoIterator<Item: Into<Value<'a>>>,
    ) -> Self {
        let numbers = cells.into_iter().map(|cell| match cell.into() {
            Value::Integer(number) => number,
            other => panic!("{name}: {other:?}"),
        });
        self.with_column(name, Cells::Integer(numbers.collect()))
    }

    /// Adds a column of text.
    pub fn text(self, name: &'static str, cells: impl IntoIterator<Item = &'a str>) -> Self {
        self.with_column(name, Cells::Text(cells.into_iter().collect()))
    }

    /// Adds a column of bytes.
    pub fn blob(self, name: &'static str, cells: impl IntoIterator<Item = &'a [u8]>) -> Self {
        self.with_column(name, Cells::Blob(cells.into_iter().collect()))
    }

    /// Has PostgreSQL take a single row as plain values, which is quicker than arrays. The
    /// statement then has two forms to prepare.
    pub(crate) fn often_one_row(mut self) -> Self {
        self.is_often_one_row = true;
        self
    }

    fn with_column(mut self, name: &'static str, cells: Cells<'a>) -> Self {
        self.columns.push(Column { name, cells });
        self
    }

    pub(super) fn column_names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|column| column.name).collect()
    }

    pub(super) fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    pub(super) fn row(&self, index: usize) -> impl Iterator<Item = Value<'a>> {
        self.columns
            .iter()
            .map(move |column| column.cells.value(index))
    }

    pub(super) fn byte_size(&self) -> usize {
        self.columns
            .iter()
            .map(|column| column.cells.byte_size())
            .sum()
    }
}

/// An array of rows, each an array of cells. Bytes are in hex.
impl Serialize for TableParameter<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows = (0..self.row_count()).map(|index| JsonRow {
            columns: &self.columns,
            index,
        });
        serializer.collect_seq(rows)
    }
}

struct JsonRow<'a> {
    columns: &'a [Column<'a>],
    index: usize,
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_seq(Some(self.columns.len()))?;
        for column in self.columns {
            match column.cells.value(self.index) {
                Value::Integer(number) => row.serialize_element(&number)?,
                Value::Text(text) => row.serialize_element(&text)?,
                Value::Blob(bytes) => row.serialize_element(&const_hex::encode(bytes))?,
            }
        }
        row.end()
    }
}
