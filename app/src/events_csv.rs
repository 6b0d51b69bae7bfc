//! Events as CSV, in which a spreadsheet can take no cell for a formula.

use csv::{QuoteStyle, WriterBuilder};
use roomlog_audit::history::Match;

const HEADER: [&str; 12] = [
    "room",
    "at",
    "position",
    "time",
    "actor",
    "type",
    "version",
    "data",
    "command",
    "cause",
    "entities",
    "abandoned",
];

pub(crate) fn encode(events: &[Match], with_header: bool) -> anyhow::Result<Vec<u8>> {
    // With every cell quoted, a spreadsheet that splits at semicolons cannot start a new cell
    // inside one.
    let mut csv = WriterBuilder::new()
        .quote_style(QuoteStyle::Always)
        .from_writer(Vec::new());

    if with_header {
        csv.write_record(HEADER)?;
    }
    for event in events {
        let cells = [
            event.room.clone(),
            event.at.to_string(),
            event.position.to_string(),
            event.time.to_string(),
            event.actor.clone(),
            event.kind.clone(),
            event.version.to_string(),
            event.data.to_string(),
            event.command.clone(),
            event.cause.clone().unwrap_or_default(),
            serde_json::to_string(&event.entities)?,
            event.abandoned.to_string(),
        ];
        csv.write_record(cells.map(escape_formula))?;
    }
    Ok(csv.into_inner()?)
}

/// An apostrophe makes a cell text. One that begins with its own gets another, so that the
/// step can be undone.
fn escape_formula(cell: String) -> String {
    let formula = cell
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if formula || cell.starts_with(['\t', '\r', '\n', '\'']) {
        format!("'{cell}")
    } else {
        cell
    }
}
