//! What `ci/fuzz-targets` needs of this module's private parsers.

use axum::body::Bytes;

use super::closing::Closing;
use super::replica::{self, Replica};
use super::wire::{self, Message};

/// The stack that a [`Document`] needs.
pub const DOCUMENT_STACK_BYTES: usize = replica::STACK_BYTES;

fn cause(Closing(rejection): Closing) -> String {
    rejection.to_string()
}

/// A message of y-websocket, read and written again.
pub fn rewrite_document_message(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let bytes = Bytes::copy_from_slice(bytes);
    let written = match wire::decode(&bytes).map_err(cause)? {
        Message::Request(state_vector) => wire::request(&state_vector),
        Message::Answer(update) => wire::answer(&update),
        Message::Update(update) => wire::update(&update),
        Message::Awareness(states) => wire::awareness(&Vec::from_iter(&states)),
        Message::Confirm(number) => wire::confirm(number),
        // A host never sends one.
        Message::QueryAwareness => bytes,
    };
    Ok(written.into())
}

/// A host's replica of a document.
pub struct Document(Replica);

impl Document {
    /// From the rows of a stored log.
    pub fn load(rows: &[Vec<u8>]) -> Result<Self, String> {
        let mut replica = Replica::new();
        for row in rows {
            replica.follow(&row.clone().into()).map_err(cause)?;
        }
        Ok(Self(replica))
    }

    /// Takes a writer's update, and returns the row that stores it.
    pub fn edit(&mut self, update: &[u8]) -> Result<Vec<u8>, String> {
        self.0.edit(update).map_err(cause)?;
        let row = self.0.next_row();
        self.0.note_stored(&row).map_err(cause)?;
        Ok(row.bytes.into())
    }

    /// Judges a reader's update.
    pub fn lacks_any_of(&self, update: &[u8]) -> Result<bool, String> {
        self.0.lacks_any_of(update).map_err(cause)
    }

    /// What a client with this state vector lacks.
    pub fn diff(&self, state_vector: &[u8]) -> Result<Vec<u8>, String> {
        self.0.diff(state_vector).map_err(cause)
    }

    /// Deletes everything.
    pub fn clear(&mut self) -> Result<(), String> {
        self.0.clear().map(drop).map_err(cause)
    }

    /// Says which edits it has.
    pub fn state_vector(&self) -> Vec<u8> {
        self.0.state_vector()
    }

    /// The one row that its log is compacted to.
    pub fn whole_row(&self) -> Vec<u8> {
        self.0.whole_row().bytes.into()
    }
}
