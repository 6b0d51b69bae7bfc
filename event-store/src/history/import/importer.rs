//! An import's main loop: it reads a chunk of lines, folds them, and sends the commits to be
//! stored.

use std::io::Read;

use roomlog_core::{Cartridges, Error, Result};

use super::closed::{ClosedCommits, Imported};
use super::rooms::ImportedRooms;
use crate::history::reader::{NumberedLine, read_chunks};
use crate::store::Store;

/// Stores the history lines of one input, folding each event first. Commits that are stored already
/// are skipped.
///
/// A bad line ends it with a refusal that names the line. The commits that closed before that line
/// are stored.
pub async fn import(
    store: &Store,
    cartridges: &Cartridges,
    input: impl Read + Send + 'static,
) -> Result<Imported> {
    let may_seal = store.db().is_upgrade_finished().await?;
    import_lines(store, cartridges, input, may_seal).await
}

/// The same, with every record left a row. It is for measuring and testing rows.
pub async fn import_as_rows(
    store: &Store,
    cartridges: &Cartridges,
    input: impl Read + Send + 'static,
) -> Result<Imported> {
    let may_seal = false;
    import_lines(store, cartridges, input, may_seal).await
}

async fn import_lines(
    store: &Store,
    cartridges: &Cartridges,
    input: impl Read + Send + 'static,
    may_seal: bool,
) -> Result<Imported> {
    let mut importer = Importer {
        store,
        rooms: ImportedRooms::new(store, cartridges),
        closed: ClosedCommits::new(store, cartridges, may_seal),
    };
    let outcome = importer.read(input).await;

    let sender = importer.closed.sender();
    if let Ok(()) | Err(Error::Refused(_) | Error::Unreadable { .. }) = outcome {
        sender.store_all().await?;
    }
    if sender.dropped_texts() > 0 {
        tracing::warn!(
            texts = sender.dropped_texts(),
            "personal texts of erased subjects were stored as null"
        );
    }

    outcome?;
    Ok(importer.closed.totals())
}

struct Importer<'a> {
    store: &'a Store,
    rooms: ImportedRooms<'a>,
    closed: ClosedCommits<'a>,
}

impl Importer<'_> {
    async fn read(&mut self, input: impl Read + Send + 'static) -> Result<()> {
        let mut chunks = read_chunks(input, self.store.limits().line_bytes());
        loop {
            let Some(chunk) = chunks.recv().await else {
                return Err(Error::Unavailable("reading the input failed".into()));
            };
            self.rooms.begin_chunk(&chunk.lines).await?;
            let commands = self.rooms.commands_to_look_up(&chunk.lines, &self.closed);
            self.closed.look_up(commands).await?;

            for line in chunk.lines {
                self.add_line(line).await?;
            }
            if let Some(fault) = chunk.fault {
                return Err(fault.into());
            }
            if chunk.last {
                return self.close_all();
            }

            self.closed.sender().send_all().await?;
            self.rooms.end_chunk();
        }
    }

    /// A refusal from closing a commit names its own line, which may be an earlier one.
    async fn add_line(&mut self, numbered: NumberedLine) -> Result<()> {
        let number = numbered.number;
        let at_this_line = |error| match error {
            Error::Refused(refusal) => refusal.at(format_args!("line {number}")).into(),
            other => other,
        };

        let room = self.rooms.room_of(&numbered.line).map_err(at_this_line)?;
        if room.has_other_commit_open(&numbered.command) {
            room.close(&mut self.closed)?;
        }

        let added = room.add(numbered, self.store, &mut self.closed).await;
        let ends_commit = added.map_err(at_this_line)?;
        if ends_commit {
            room.close(&mut self.closed)?;
        }
        Ok(())
    }

    fn close_all(&mut self) -> Result<()> {
        for room in self.rooms.in_order_of_name() {
            room.close(&mut self.closed)?;
        }
        Ok(())
    }
}
