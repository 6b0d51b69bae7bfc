//! Standard output, for people or as JSON.

use std::fmt::{self, Display};
use std::io::{self, Write};

use serde::Serialize;
use serde_json::value::RawValue;
use tabwriter::TabWriter;

use crate::fields::Fields;

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub json: bool,
}

impl Output {
    /// A command's one result.
    pub fn result(self, json: &impl Serialize, text: impl Display) -> io::Result<()> {
        let written = match self.json {
            true => writeln!(io::stdout(), "{}", serde_json::to_string(json)?),
            false => writeln!(io::stdout(), "{text}"),
        };
        // A check's exit status must stand even if nobody reads its report.
        written.or_else(|error| {
            if error.kind() == io::ErrorKind::BrokenPipe {
                Ok(())
            } else {
                Err(error)
            }
        })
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
        let mut stdout = io::BufWriter::new(io::stdout().lock());
        let lines = rows
            .into_iter()
            .map(|row| serde_json::to_string(&row))
            .collect::<Result<Vec<_>, _>>()?;
        if self.out.json {
            lines
                .iter()
                .try_for_each(|line| writeln!(stdout, "{line}"))?;
            return stdout.flush();
        }
        let rows = lines
            .iter()
            .map(|line| serde_json::from_str(line))
            .collect::<Result<Vec<Fields>, _>>()?;
        let known = self.columns.len();
        for (name, _) in rows.iter().flat_map(|row| &row.0) {
            if !self.columns.contains(name) {
                self.columns.push(name.clone());
            }
        }
        let mut table = TabWriter::new(&mut stdout);
        if self.columns.len() > known {
            writeln!(
                table,
                "{}",
                self.columns
                    .iter()
                    .map(|name| printable(&name.to_uppercase()))
                    .collect::<Vec<_>>()
                    .join("\t")
            )?;
        }
        for Fields(fields) in rows {
            let cell = |column: &String| {
                fields
                    .iter()
                    .find(|(name, _)| name == column)
                    .map_or("-".into(), |(_, value)| cell(value))
            };
            writeln!(
                table,
                "{}",
                self.columns.iter().map(cell).collect::<Vec<_>>().join("\t")
            )?;
        }
        // A table's flush stops short of the buffer, whose drop would swallow an error.
        table.flush()?;
        stdout.flush()
    }

    pub fn finish(self, empty: &str) -> io::Result<()> {
        if self.columns.is_empty() {
            self.out.say(empty)
        } else {
            Ok(())
        }
    }
}

fn cell(value: &RawValue) -> String {
    match serde_json::from_str::<Option<String>>(value.get()) {
        Ok(text) => printable(text.as_deref().unwrap_or("-")),
        Err(_) => printable(value.get()),
    }
}

/// Users' text with its control characters escaped, so that it cannot drive the terminal or break a table.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default())
        } else {
            shown.push(character)
        }
    }
    shown
}

/// JSON for people: the top two levels of objects have a field on each line, and values stay as they were written.
pub(super) fn outline(f: &mut fmt::Formatter, json: &RawValue, depth: usize) -> fmt::Result {
    let fields = (depth < 2)
        .then(|| serde_json::from_str::<Fields>(json.get()).ok())
        .flatten();
    let Some(Fields(fields)) = fields.filter(|fields| !fields.0.is_empty()) else {
        return f.write_str(&printable(json.get()));
    };
    let indent = "  ".repeat(depth);
    for (index, (name, value)) in fields.iter().enumerate() {
        write!(
            f,
            "{}\n{indent}  {name:?}: ",
            if index == 0 { "{" } else { "," }
        )?;
        outline(f, value, depth + 1)?;
    }
    write!(f, "\n{indent}}}")
}

/// A count and its noun: `1 room`, `12,000 rooms`.
pub(super) fn count(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        number(count),
        if count == 1 { "" } else { "s" }
    )
}

pub(super) fn number(number: u64) -> indicatif::HumanCount {
    indicatif::HumanCount(number)
}

/// An estimate, rounded up to whole seconds: `1h 2m 5s`.
pub(super) fn seconds(seconds: f64) -> String {
    humantime::format_duration(std::time::Duration::from_secs(seconds.ceil() as u64)).to_string()
}
