use std::io::{self, Write};

use super::line::Line;
use crate::{Detail, Progress, Store};
use roomlog_core::{Error, Head, Record, Result, Room, Span};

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
/// Each room is written up to the head that it had when it was listed, so no commit is cut short. The outer error
/// is the output's, and the inner one the store's.
pub async fn export(
    store: &Store,
    room: Option<&str>,
    output: &mut (dyn Write + Send),
    progress: Progress<'_>,
) -> io::Result<Result<()>> {
    export_as(
        store,
        room,
        LineFormat {
            line: history_line,
            with_texts: true,
        },
        output,
        progress,
    )
    .await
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
        Ok(()) => output.flush().map(Ok),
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
        return export_room(store, &store.head(room).await?, format, output, progress).await;
    }
    let mut heads = store.rooms().by_name("", ROOMS_AT_ONCE).await?;
    while let Some(last) = heads.last() {
        for head in &heads {
            export_room(store, head, format, output, progress).await?;
        }
        heads = store
            .rooms()
            .by_name(&last.room.name, ROOMS_AT_ONCE)
            .await?;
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
    let room = &head.room;
    let mut pages = store.journal().pages(
        vec![Span {
            room: room.clone(),
            first: 1,
            last: head.position,
        }],
        Detail::Whole,
    );
    while let Some(page) = pages.next().await? {
        let mut records = page.records().collect::<Result<Vec<_>>>()?;
        if format.with_texts {
            store.texts().attach_own(room.key, &mut records).await?;
        }
        for record in &records {
            writeln!(output, "{}", (format.line)(room, record)?)?;
        }
        progress(page.count());
    }
    Ok(())
}

/// A record as a line of a history file, with no line end.
pub fn history_line(room: &Room, record: &Record) -> Result<String> {
    let line = Line::of(room, record).and_then(|line| serde_json::to_string(&line));
    line.map_err(|_| room.damaged(record.position, "the payload is not JSON"))
}
