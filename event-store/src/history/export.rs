//! Writing rooms' records out as a history file.

use std::io::{self, Write};

use roomlog_core::{Error, Head, Record, Result, Room};

use super::line::Line;
use crate::read::Progress;
use crate::store::Store;

const ROOMS_AT_ONCE: usize = 1000;

/// How an export writes a record.
#[derive(Clone, Copy, Debug)]
pub struct LineFormat {
    /// The record as one line, with no line end.
    pub line: fn(&Room, &Record) -> Result<String>,
    /// Whether the line needs the record's personal texts.
    pub with_texts: bool,
}

/// Writes one room's stored records, or every room's by name, as history lines.
///
/// Each room is written up to the head that it had when it was listed, so no commit is cut short.
/// The outer error is the output's, and the inner one the store's.
pub async fn export(
    store: &Store,
    room: Option<&str>,
    output: &mut (dyn Write + Send),
    progress: Progress<'_>,
) -> io::Result<Result<()>> {
    let format = LineFormat {
        line: history_line,
        with_texts: true,
    };
    export_as(store, room, format, output, progress).await
}

/// Like [`export`], in another format.
pub async fn export_as(
    store: &Store,
    room: Option<&str>,
    format: LineFormat,
    output: &mut (dyn Write + Send),
    progress: Progress<'_>,
) -> io::Result<Result<()>> {
    match export_rooms(store, room, format, output, progress).await {
        Ok(()) => {
            output.flush()?;
            Ok(Ok(()))
        }
        Err(Stopped::Store(error)) => Ok(Err(error)),
        Err(Stopped::Output(error)) => Err(error),
    }
}

#[derive(Debug, thiserror::Error)]
enum Stopped {
    #[error(transparent)]
    Store(#[from] Error),
    #[error(transparent)]
    Output(#[from] io::Error),
}

async fn export_rooms(
    store: &Store,
    room: Option<&str>,
    format: LineFormat,
    output: &mut (dyn Write + Send),
    progress: Progress<'_>,
) -> Result<(), Stopped> {
    if let Some(room) = room {
        let head = store.head(room).await?;
        return export_room(store, &head, format, output, progress).await;
    }

    let rooms = store.rooms();
    let mut heads = rooms.by_name("", ROOMS_AT_ONCE).await?;
    while let Some(last) = heads.last() {
        for head in &heads {
            export_room(store, head, format, output, progress).await?;
        }
        heads = rooms.by_name(&last.room.name, ROOMS_AT_ONCE).await?;
    }
    Ok(())
}

async fn export_room(
    store: &Store,
    head: &Head,
    format: LineFormat,
    output: &mut (dyn Write + Send),
    progress: Progress<'_>,
) -> Result<(), Stopped> {
    let mut pages = store.journal().records(head);
    if !format.with_texts {
        pages.skip_texts();
    }

    while let Some(records) = pages.next().await? {
        for record in &records {
            let line = (format.line)(&head.room, record)?;
            writeln!(output, "{line}")?;
        }
        progress(records.len() as u64);
    }
    Ok(())
}

/// A record as a line of a history file, with no line end.
pub fn history_line(room: &Room, record: &Record) -> Result<String> {
    let not_json = |_| room.damaged(record.position, "the payload is not JSON");
    let line = Line::of(room, record).map_err(not_json)?;
    serde_json::to_string(&line).map_err(not_json)
}
