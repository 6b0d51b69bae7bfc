//! Standard output, for people or as JSON.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::Duration;

use indicatif::HumanCount;
use serde::Serialize;
use serde_json::value::RawValue;
use tabwriter::TabWriter;

use crate::json_object::Fields;

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub json: bool,
}

impl Output {
    /// A command's one result.
    pub fn result(self, json: &impl Serialize, text: impl Display) -> io::Result<()> {
        let written = if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string(json)?)
        } else {
            writeln!(io::stdout(), "{text}")
        };
        match written {
            // A check's exit status must stand even if nobody reads its report.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }

    /// A line for people only.
    pub fn say(self, text: impl Display) -> io::Result<()> {
        if self.json {
            Ok(())
        } else {
            writeln!(io::stdout(), "{text}")
        }
    }

    /// A whole listing. For people, `empty` stands in for a table with no rows.
    pub fn list<T: Serialize>(
        self,
        rows: impl IntoIterator<Item = T>,
        empty: &str,
    ) -> io::Result<()> {
        let mut listing = self.listing();
        listing.page(rows)?;
        listing.finish(empty)
    }

    /// A listing that is written a page at a time.
    pub fn listing(self) -> Listing {
        Listing {
            out: self,
            columns: Vec::new(),
        }
    }
}

/// Objects as JSON Lines, or for people as a table with a column for each field.
pub(super) struct Listing {
    out: Output,
    columns: Vec<String>,
}

impl Listing {
    pub fn page<T: Serialize>(&mut self, rows: impl IntoIterator<Item = T>) -> io::Result<()> {
        let mut lines = Vec::new();
        for row in rows {
            lines.push(serde_json::to_string(&row)?);
        }

        let mut stdout = io::BufWriter::new(io::stdout().lock());
        if self.out.json {
            for line in &lines {
                writeln!(stdout, "{line}")?;
            }
        } else {
            self.write_table(&mut stdout, &lines)?;
        }
        // A table's flush stops short of the buffer, whose drop would swallow an error.
        stdout.flush()
    }

    /// The heading is written again whenever a page brings a new column.
    fn write_table(&mut self, output: impl Write, lines: &[String]) -> io::Result<()> {
        let mut rows: Vec<Fields> = Vec::new();
        for line in lines {
            rows.push(serde_json::from_str(line)?);
        }

        let known_columns = self.columns.len();
        for Fields(fields) in &rows {
            for (name, _) in fields {
                if !self.columns.contains(name) {
                    self.columns.push(name.clone());
                }
            }
        }

        let mut table = TabWriter::new(output);
        if self.columns.len() > known_columns {
            let headings: Vec<_> = self
                .columns
                .iter()
                .map(|name| printable(&name.to_uppercase()))
                .collect();
            writeln!(table, "{}", headings.join("\t"))?;
        }
        for row in &rows {
            let cells: Vec<_> = self.columns.iter().map(|name| cell(row, name)).collect();
            writeln!(table, "{}", cells.join("\t"))?;
        }
        table.flush()
    }

    pub fn finish(self, empty: &str) -> io::Result<()> {
        if self.columns.is_empty() {
            self.out.say(empty)
        } else {
            Ok(())
        }
    }
}

/// A string loses its quotes, and a null or missing field is a dash.
fn cell(Fields(fields): &Fields, column: &str) -> String {
    let Some((_, value)) = fields.iter().find(|(name, _)| name == column) else {
        return "-".into();
    };
    match serde_json::from_str::<Option<String>>(value.get()) {
        Ok(text) => printable(text.as_deref().unwrap_or("-")),
        Err(_) => printable(value.get()),
    }
}

/// Users' text with its control characters escaped, so that it cannot drive the terminal or
/// break a table.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// JSON for people: the top two levels of objects have a field on each line, and values stay as
/// they were written.
pub(super) fn outline(f: &mut fmt::Formatter, json: &RawValue, depth: usize) -> fmt::Result {
    if depth < 2
        && let Ok(Fields(fields)) = serde_json::from_str(json.get())
        && !fields.is_empty()
    {
        let indent = "  ".repeat(depth);
        for (index, (name, value)) in fields.iter().enumerate() {
            let before = if index == 0 { "{" } else { "," };
            write!(f, "{before}\n{indent}  {name:?}: ")?;
            outline(f, value, depth + 1)?;
        }
        write!(f, "\n{indent}}}")
    } else {
        f.write_str(&printable(json.get()))
    }
}

/// A count and its noun: `1 room`, `12,000 rooms`.
pub(super) fn count(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", number(count))
}

pub(super) fn number(number: u64) -> HumanCount {
    HumanCount(number)
}

/// An estimate, rounded up to whole seconds: `1h 2m 5s`.
pub(super) fn seconds(seconds: f64) -> String {
    let rounded = Duration::from_secs(seconds.ceil() as u64);
    humantime::format_duration(rounded).to_string()
}
