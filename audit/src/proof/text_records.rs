//! Holding personal texts to the records that brought them.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::{Entry, Hash, Result, Room, Time};
use roomlog_event_store::{Detail, Store};

use super::stored_text::{MISFILED, StoredText};

/// Texts come in no order of position. With this many at once, a segment is unpacked for many.
const TEXTS_AT_ONCE: usize = 1 << 16;

/// Texts whose records are still to be read, by room id and position.
#[derive(Default)]
pub(super) struct TextRecords {
    waiting: BTreeMap<(i64, u64), Vec<WaitingText>>,
    positions: Vec<(Arc<Room>, u64)>,
}

struct WaitingText {
    commitment: Hash,
    /// If it is still there: its subject's latest finished erasure. No write keeps a text whose
    /// record is no later than that.
    outlasted: Option<Time>,
}

pub(super) struct TextFault {
    pub room: i64,
    pub position: u64,
    pub cause: &'static str,
}

impl TextRecords {
    pub fn add(&mut self, room: &Arc<Room>, text: &StoredText) {
        self.positions.push((room.clone(), text.position));
        let of_record = self.waiting.entry((text.room, text.position)).or_default();
        of_record.push(WaitingText {
            commitment: Hash::from_stored(&text.commitment),
            outlasted: text.erasure_time.filter(|_| !text.is_null()),
        });
    }

    pub fn is_full(&self) -> bool {
        self.positions.len() >= TEXTS_AT_ONCE
    }

    /// Reads the records, and forgets the texts.
    pub async fn check(&mut self, store: &Store) -> Result<Vec<TextFault>> {
        let Self {
            mut waiting,
            positions,
        } = std::mem::take(self);

        let mut faults = Vec::new();
        let reading = store.journal().visit(positions, Detail::Entry, |page| {
            for entry in page.entries() {
                let (room, entry) = entry?;
                let texts = waiting.remove(&(room.key.id, entry.position));
                if let Some(cause) = fault(&entry, &texts.unwrap_or_default()) {
                    faults.push(TextFault {
                        room: room.key.id,
                        position: entry.position,
                        cause,
                    });
                }
            }
            Ok(())
        });
        reading.await?;

        // These have no record that can be read.
        faults.extend(waiting.into_keys().map(|(room, position)| TextFault {
            room,
            position,
            cause: MISFILED,
        }));
        Ok(faults)
    }
}

fn fault(record: &Entry, texts: &[WaitingText]) -> Option<&'static str> {
    let data = record.data.to_ascii_lowercase();
    texts.iter().find_map(|text| {
        if !data.contains(&text.commitment.to_string()) {
            Some(MISFILED)
        } else if text.outlasted.is_some_and(|erased| record.time <= erased) {
            Some("a personal text is still there, or is back, after its subject's erasure")
        } else {
            None
        }
    })
}
