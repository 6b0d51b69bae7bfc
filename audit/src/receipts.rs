//! Files of receipts: a line of JSON for each deletion.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use roomlog_core::{Error, Result};
use roomlog_event_store::Deletion;

use crate::new_file::{open_folder_of, unwritable};

/// How every receipt's line begins.
const LINE_START: &str = r#"{"room":"#;

/// Adds receipts to a file, durably. It is done before the deletions are recorded, so that none can
/// be without its receipt, and no receipt is ever made from a record, which could be forged.
pub(crate) fn append(path: &Path, receipts: &[Deletion]) -> Result<()> {
    if path.exists() {
        check_is_of_receipts(path)?;
    }
    write_lines(path, receipts).map_err(|error| unwritable(path, error))
}

fn write_lines(path: &Path, receipts: &[Deletion]) -> io::Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let mut lines = String::new();
    if file.metadata()?.len() > 0 {
        // A crash may have cut the last line short.
        lines.push('\n');
    }
    for receipt in receipts {
        lines += &serde_json::to_string(receipt)?;
        lines.push('\n');
    }

    file.write_all(lines.as_bytes())?;
    file.sync_all()?;
    open_folder_of(path)?.sync_all()
}

/// A slip of the hand must not spoil an anchor or an archive.
fn check_is_of_receipts(path: &Path) -> Result<()> {
    let length = LINE_START.len() as u64;
    let start = File::open(path).and_then(|file| io::read_to_string(file.take(length)));
    // The first line is shorter if the file is empty, or if a crash cut it short.
    if start.is_ok_and(|start| LINE_START.starts_with(start.lines().next().unwrap_or_default())) {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "{} exists, and is not a file of receipts",
        path.display()
    )))
}

/// The receipts in these files.
pub fn read(paths: &[PathBuf]) -> Result<HashSet<Deletion>> {
    let mut receipts = HashSet::new();
    for path in paths {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::invalid(format_args!(
                "{} cannot be read as receipts: {cause}",
                path.display()
            ))
        };
        let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
        // A crash may have cut a line inside a character.
        let text = String::from_utf8_lossy(&bytes);
        receipts.extend(parse(&text).map_err(|error| unreadable(&error))?);
    }
    Ok(receipts)
}

/// The receipts in a file's text. A line that was cut short is of a deletion that never began.
pub fn parse(text: &str) -> Result<Vec<Deletion>> {
    let mut receipts = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match serde_json::from_str(line.trim_start_matches('\u{feff}')) {
            Ok(receipt) => receipts.push(receipt),
            Err(error) if error.is_eof() => {}
            Err(_) => {
                return Err(Error::invalid(format_args!(
                    "line {number} is not a receipt"
                )));
            }
        }
    }
    Ok(receipts)
}
