//! A document in memory. It does no I/O, and runs only on a [thread of its own](on_own_thread).

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use roomlog_core::{Code, Refusal};
use roomlog_room_host::Rejection;
use tokio::task::spawn_blocking;
use yrs::encoding::read::{Cursor, Read};
use yrs::encoding::write::Write;
use yrs::updates::decoder::Decode;
use yrs::updates::encoder::Encode;
use yrs::{
    ClientID, Doc, OffsetKind, Options, ReadTxn, StateVector, Transact, TransactionMut, Update,
    WriteTxn,
};

use super::closing::Closing;
use super::fit::{Fitted, fit};
use super::limits::{
    DOCUMENT_BYTES, DOCUMENT_BYTES_WHEN_DELETING, LOG_GROWTH, LOG_UPDATES, SHARED_TYPES,
};
use super::lists::Lists;
use super::scan::{self, Outline};

/// A document and an update may each be at the limit, and deleting recurses through both. The
/// system hands out only the pages that are touched.
pub(super) const STACK_BYTES: usize = 2 * SHARED_TYPES * 4096;

/// yrs recurses, so the work gets a thread with a stack for the deepest document that is allowed.
pub(super) async fn on_own_thread<T: Send + 'static>(
    replica: &Arc<Mutex<Replica>>,
    work: impl FnOnce(&mut Replica) -> Result<T, Closing> + Send + 'static,
) -> Result<T, Closing> {
    let replica = replica.clone();
    let thread = std::thread::Builder::new()
        .name("document".into())
        .stack_size(STACK_BYTES);
    let work_on_replica = move || {
        let mut replica = replica.lock().ok()?;
        Some(work(&mut replica))
    };
    let run_thread = || {
        let running = thread.spawn(work_on_replica).ok()?;
        running.join().ok()?
    };

    // Through `spawn_blocking` the runtime knows of the work, and waits for it when it shuts down
    // or its clock is simulated.
    match spawn_blocking(run_thread).await {
        Ok(Some(outcome)) => outcome,
        // The thread could not start, or has panicked, now or earlier.
        Ok(None) | Err(_) => {
            Err(Rejection::soon(Code::Overloaded, "the document could not be worked on").into())
        }
    }
}

pub(super) struct Replica {
    doc: Doc,
    lists: Lists,
    /// The updates of the stored log's rows, to go back to.
    stored: Vec<Bytes>,
    /// How many rows the stored log has.
    rows: usize,
    /// The updates that have been merged since.
    unstored: Vec<Bytes>,
    /// The whole document's size and shared types, estimated by adding up its updates'. They are
    /// measured exactly when they pass a limit.
    bytes: usize,
    shared_types: usize,
}

/// What became of a client's update.
pub(super) struct Merged {
    /// The part of it that the document lacked, as an update.
    pub added: Option<Bytes>,
    /// False if some of it follows edits that the host lacks. That part is dropped.
    pub is_complete: bool,
}

/// The next row of the log: updates, each after its length.
pub(super) struct Row {
    pub bytes: Bytes,
    pub is_whole: bool,
}

impl Replica {
    pub fn new() -> Self {
        let doc = Doc::with_options(Options {
            // As Yjs counts.
            offset_kind: OffsetKind::Utf16,
            // Clients clean up formatting. The host must make no edit of its own.
            cleanup_formatting: false,
            ..Options::default()
        });
        Self {
            doc,
            lists: Lists::default(),
            stored: Vec::new(),
            rows: 0,
            unstored: Vec::new(),
            bytes: 0,
            shared_types: 0,
        }
    }

    pub fn log_bytes(&self) -> usize {
        self.stored.iter().map(Bytes::len).sum()
    }

    pub fn state_vector(&self) -> Vec<u8> {
        self.doc.transact().state_vector().encode_v1()
    }

    /// What a client with this state vector lacks.
    pub fn diff(&self, state_vector: &[u8]) -> Result<Vec<u8>, Closing> {
        scan::check_state_vector(state_vector)?;
        let known = StateVector::decode_v1(state_vector)?;
        Ok(self.doc.transact().encode_diff_v1(&known))
    }

    /// Takes a row that is stored already, and returns its updates.
    pub fn follow(&mut self, row: &Bytes) -> Result<Vec<Bytes>, Closing> {
        let updates = split(row).map_err(damaged)?;
        self.stored.extend(updates.iter().cloned());
        self.rows += 1;
        if updates.iter().any(|one| self.apply_stored(one).is_err()) {
            // This replica knows the lists of runs that compaction has dropped, so it can refuse
            // what the row's writer took. The log alone decides.
            self.rebuild()?;
        }
        Ok(updates)
    }

    /// Merges a client's update. After a refusal the replica is as it was.
    pub fn edit(&mut self, update: &[u8]) -> Result<Merged, Closing> {
        let outline = scan::outline_edit(update)?;
        check_shared_types(outline.shared_types)?;
        let fitted = self.fit(update, &outline)?;

        let merging = AssertUnwindSafe(|| self.merge(fitted, &outline));
        let merged = catch_unwind(merging).unwrap_or_else(|_| Err(unfit()));
        match &merged {
            Ok(merged) => self.unstored.extend(merged.added.clone()),
            Err(_) => self.rebuild()?,
        }
        merged
    }

    /// Whether an update holds anything that the document lacks.
    pub fn lacks_any_of(&self, update: &[u8]) -> Result<bool, Closing> {
        let outline = scan::outline(update)?;
        let update = Update::decode_v1(update)?;
        let deleted = self.doc.transact().snapshot().delete_set;
        Ok(!self.has_insertions_of(&outline) || !update.delete_set().diff(&deleted).is_empty())
    }

    /// Deletes everything. What is left says only which edits there were, so that none comes back.
    pub fn clear(&mut self) -> Result<Bytes, Closing> {
        let everything = Update::decode_v1(&self.whole())?.insertions(true);
        let no_insertions = [0];
        let deletion = [&no_insertions, &everything.encode_v1()[..]].concat();
        self.apply(Update::decode_v1(&deletion)?)?;
        Ok(deletion.into())
    }

    /// The row that holds the edits which are not stored yet.
    pub fn next_row(&self) -> Row {
        let since_whole = self.stored.iter().skip(1).chain(&self.unstored);
        let growth: usize = since_whole.map(Bytes::len).sum();
        if self.rows >= LOG_UPDATES || growth > LOG_GROWTH {
            return self.whole_row();
        }
        Row {
            bytes: join(&self.unstored),
            is_whole: false,
        }
    }

    pub fn whole_row(&self) -> Row {
        Row {
            bytes: join(&[self.whole().into()]),
            is_whole: true,
        }
    }

    pub fn note_stored(&mut self, row: &Row) -> Result<(), Closing> {
        if row.is_whole {
            self.stored.clear();
            self.rows = 0;
        }
        self.stored.extend(split(&row.bytes)?);
        self.rows += 1;
        self.unstored.clear();
        Ok(())
    }

    /// Goes back to what is stored.
    pub fn roll_back(&mut self) -> Result<(), Closing> {
        self.unstored.clear();
        self.rebuild()
    }

    fn rebuild(&mut self) -> Result<(), Closing> {
        let mut rebuilt = Self::new();
        for update in self.stored.iter().chain(&self.unstored) {
            rebuilt.apply_stored(update).map_err(damaged)?;
        }
        self.doc = rebuilt.doc;
        self.lists = rebuilt.lists;
        self.bytes = rebuilt.bytes;
        self.shared_types = rebuilt.shared_types;
        Ok(())
    }

    /// A stored update is checked too: it may have come from an archive, and so from anyone.
    fn apply_stored(&mut self, update: &[u8]) -> Result<(), Closing> {
        let outline = scan::outline(update)?;
        check_shared_types(outline.shared_types)?;
        self.apply_checked(self.fit(update, &outline)?)?;
        self.grow(update.len(), &outline, DOCUMENT_BYTES_WHEN_DELETING)
    }

    fn fit(&self, update: &[u8], outline: &Outline) -> Result<Fitted, Closing> {
        fit(update, outline, self.doc.transact().state_vector())
    }

    fn merge(&mut self, fitted: Fitted, outline: &Outline) -> Result<Merged, Closing> {
        let only_deletes = self.has_insertions_of(outline);
        let mut merged = self.apply_checked(fitted)?;
        merged.is_complete &= self.has_insertions_of(outline);

        if let Some(added) = &merged.added {
            let most_bytes = if only_deletes {
                DOCUMENT_BYTES_WHEN_DELETING
            } else {
                DOCUMENT_BYTES
            };
            // Whatever is stored must pass this when it is loaded.
            let outline = scan::outline(added)?;
            self.grow(added.len(), &outline, most_bytes)?;
        }
        Ok(merged)
    }

    fn apply_checked(&mut self, fitted: Fitted) -> Result<Merged, Closing> {
        let lists = self.lists.check(&fitted)?;
        let merged = self.apply(fitted.update)?;

        let known = self.doc.transact().state_vector();
        self.lists.add(&fitted.runs, lists, &known);
        Ok(merged)
    }

    fn apply(&mut self, update: Update) -> Result<Merged, Closing> {
        let mut transaction = self.doc.transact_mut();
        transaction.apply_update(update).map_err(|_| unfit())?;
        // yrs keeps a part that follows missing edits as pending. That could grow without end, and
        // would later be stored under someone else's name.
        let is_complete = transaction.prune_pending().is_none();
        if has_left_gap(&transaction) {
            return Err(unfit());
        }
        transaction.commit();

        let is_new = !transaction.insert_set().is_empty() || !transaction.delete_set().is_empty();
        Ok(Merged {
            added: is_new.then(|| transaction.encode_update_v1().into()),
            is_complete,
        })
    }

    fn grow(&mut self, bytes: usize, outline: &Outline, most_bytes: usize) -> Result<(), Closing> {
        self.bytes += bytes;
        self.shared_types += outline.shared_types;
        if self.bytes > most_bytes || self.shared_types > SHARED_TYPES {
            let whole = self.whole();
            self.bytes = whole.len();
            self.shared_types = scan::outline(&whole)?.shared_types;
        }

        if self.bytes > most_bytes {
            let cause = format!("a document may have {DOCUMENT_BYTES} bytes");
            return Err(Closing::too_large(cause));
        }
        check_shared_types(self.shared_types)
    }

    fn has_insertions_of(&self, outline: &Outline) -> bool {
        let known = self.doc.transact().state_vector();
        let mut ends = outline.ends.iter();
        ends.all(|(client, end)| known.get(&ClientID::new(*client)) >= *end)
    }

    fn whole(&self) -> Vec<u8> {
        self.doc.transact().encode_diff_v1(&StateVector::default())
    }
}

/// An update that was [fitted](fit) leaves one only if its insertions follow each other in a circle.
fn has_left_gap(transaction: &TransactionMut) -> bool {
    // A state vector ends at each client's first gap.
    let known = transaction.state_vector();
    let mut inserted = transaction.insert_set().iter();
    inserted.any(|(client, ranges)| ranges.iter().any(|range| range.end > known.get(client)))
}

fn check_shared_types(count: usize) -> Result<(), Closing> {
    if count > SHARED_TYPES {
        let cause = format!("a document may have {SHARED_TYPES} maps, lists, texts and elements");
        return Err(Closing::too_large(cause));
    }
    Ok(())
}

fn unfit() -> Closing {
    Closing::malformed("the update does not fit the document")
}

fn damaged(Closing(cause): Closing) -> Closing {
    tracing::error!("a stored document is damaged: {cause}");
    Refusal::new(Code::RoomUnreadable, "the stored document is damaged").into()
}

fn join(updates: &[Bytes]) -> Bytes {
    let mut row = Vec::new();
    for update in updates {
        row.write_buf(update);
    }
    row.into()
}

fn split(row: &Bytes) -> Result<Vec<Bytes>, Closing> {
    let mut cursor = Cursor::new(row);
    let mut updates = Vec::new();
    while cursor.has_content() {
        updates.push(row.slice_ref(cursor.read_buf()?));
    }
    Ok(updates)
}
