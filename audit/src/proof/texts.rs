//! Personal texts are outside the hashes. Each is held to its commitment, and all of a room's to
//! the anchor.

use std::collections::BTreeMap;

use roomlog_core::text::excerpt;
use roomlog_core::{Hash, Result};
use roomlog_event_store::Store;
use sha2::{Digest, Sha256};

use super::erasures::{ErasureRequirement, NullTexts};
use super::prefix::{AnchoredTexts, TextSet};
use super::row::LiveRoom;
use super::stored_text::StoredText;
use super::text_records::TextRecords;

/// Few, since a text may be a megabyte.
const TEXTS_AT_ONCE: usize = 256;

/// The texts of each of these rooms, which are of one partition and sorted by id.
pub(super) async fn read_texts(store: &Store, rooms: &[LiveRoom]) -> Result<Vec<RoomTexts>> {
    let (Some(first), Some(last)) = (rooms.first(), rooms.last()) else {
        return Ok(Vec::new());
    };
    let part = first.row.room.key.part;
    let mut by_room = BTreeMap::new();
    for room in rooms {
        let texts = RoomTexts::new(room.row.records(), room.anchored_texts());
        by_room.insert(room.row.id(), (&room.row.room, texts));
    }

    // Each room's texts come in the order of their commitments, which the digests depend on.
    let mut after_room = first.row.id();
    let mut after_commitment = Vec::new();
    let mut records = TextRecords::default();
    loop {
        let after = (after_room, after_commitment.as_slice());
        let page = store
            .inspector()
            .texts(part, after, last.row.id(), TEXTS_AT_ONCE)
            .await?;
        let is_last_page = page.len() < TEXTS_AT_ONCE;
        for text in page.into_iter().map(StoredText::new) {
            if let Some((room, texts)) = by_room.get_mut(&text.room) {
                texts.add(&text);
                match text.fault() {
                    Some(cause) => texts.note_fault(text.position, cause),
                    None => records.add(room, &text),
                }
            }
            after_room = text.room;
            after_commitment = text.commitment;
        }

        if is_last_page || records.is_full() {
            for fault in records.check(store).await? {
                if let Some((_, texts)) = by_room.get_mut(&fault.room) {
                    texts.note_fault(fault.position, fault.cause);
                }
            }
        }
        if is_last_page {
            return Ok(by_room.into_values().map(|(_, texts)| texts).collect());
        }
    }
}

/// What one room's texts have shown so far.
pub(super) struct RoomTexts {
    /// The first bad text's position, and what is wrong.
    pub fault: Option<(u64, &'static str)>,
    /// Of the texts that the anchor vouches for.
    anchored: TextDigests,
    /// Of those up to the room's head.
    current: TextDigests,
    /// For each subject and number of erasures, the position of the first null text that needs
    /// them.
    first_nulls: BTreeMap<(String, u64), u64>,
    /// The position of the first text after those that the anchor vouches for.
    first_unvouched: Option<u64>,
}

impl RoomTexts {
    fn new(head: u64, anchored: Option<&AnchoredTexts>) -> Self {
        Self {
            fault: None,
            anchored: TextDigests::up_to(anchored.map_or(0, |anchored| anchored.position)),
            current: TextDigests::up_to(head),
            first_nulls: BTreeMap::new(),
            first_unvouched: None,
        }
    }

    fn note_fault(&mut self, position: u64, cause: &'static str) {
        self.fault = Some(earlier(self.fault, (position, cause)));
    }

    fn add(&mut self, text: &StoredText) {
        if text.is_null() && text.first_erasure > 0 {
            let key = (text.subject.clone(), text.first_erasure);
            let first = self.first_nulls.entry(key).or_insert(text.position);
            *first = text.position.min(*first);
        }
        if text.position > self.anchored.position {
            self.first_unvouched = Some(earlier(self.first_unvouched, text.position));
        }

        self.anchored.add(text);
        self.current.add(text);
    }

    /// Whether records up to this position brought texts that the anchor says nothing of.
    pub fn has_unvouched(&self, position: u64) -> bool {
        self.first_unvouched.is_some_and(|first| first <= position)
    }

    /// The texts that were stored whole and are now null.
    pub fn null_since_stored(&self) -> Vec<NullTexts> {
        let mut null_texts = Vec::new();
        for ((subject, count), position) in &self.first_nulls {
            null_texts.push(NullTexts {
                subject: subject.clone(),
                position: Some(*position),
                requires: ErasureRequirement::Count(*count),
            });
        }
        null_texts
    }

    /// What is wrong, if the room has other texts than the anchor saw, erased or not.
    pub fn differs_from(&self, anchored: &AnchoredTexts) -> Option<&'static str> {
        let found = self.anchored.all.finish();
        if found == anchored.all {
            None
        } else if found.count < anchored.all.count {
            Some("a personal text that the anchor saw is gone")
        } else {
            Some("the personal texts, or their subjects, are not those that the anchor saw")
        }
    }

    /// What is wrong, if the anchor saw more of a subject's texts erased than are now.
    pub fn has_come_back(&self, anchored: &AnchoredTexts) -> Option<String> {
        for (subject, then) in &anchored.erased {
            let now = self.anchored.erased.get(subject);
            if now.map_or(0, |texts| texts.count) < then.count {
                return Some(format!(
                    "a personal text of {} that the anchor saw erased is back",
                    excerpt(subject)
                ));
            }
        }
        None
    }

    /// The texts that the anchor saw whole and that are now null.
    pub fn null_since(&self, anchored: &AnchoredTexts) -> Vec<NullTexts> {
        let mut changed = Vec::new();
        for (subject, now) in &self.anchored.erased {
            let position = match anchored.erased.get(subject) {
                None => now.first_position,
                // A digest does not say which of them changed.
                Some(then) if now.count >= then.count && now.finish() != *then => None,
                Some(_) => continue,
            };
            changed.push(NullTexts {
                subject: subject.clone(),
                position,
                requires: ErasureRequirement::NoneOfTheFirst(anchored.erasures),
            });
        }
        changed
    }

    /// What a new anchor, which covers this many erasures, is to say of them.
    pub fn to_anchor(&self, erasures: usize) -> AnchoredTexts {
        let current = &self.current;
        let erased = current
            .erased
            .iter()
            .map(|(subject, texts)| (subject.clone(), texts.finish()))
            .collect();
        AnchoredTexts {
            position: current.position,
            erasures,
            all: current.all.finish(),
            erased,
        }
    }
}

/// The texts that records up to a position brought.
struct TextDigests {
    position: u64,
    all: SetHasher,
    erased: BTreeMap<String, SetHasher>,
}

impl TextDigests {
    fn up_to(position: u64) -> Self {
        Self {
            position,
            all: SetHasher::default(),
            erased: BTreeMap::new(),
        }
    }

    fn add(&mut self, text: &StoredText) {
        if text.position > self.position {
            return;
        }
        self.all.add(text);
        if text.is_null() {
            self.erased
                .entry(text.subject.clone())
                .or_default()
                .add(text);
        }
    }
}

#[derive(Default)]
struct SetHasher {
    count: u64,
    digest: Sha256,
    first_position: Option<u64>,
}

impl SetHasher {
    /// `docs/formats.md` gives the same recipe in words.
    fn add(&mut self, text: &StoredText) {
        self.count += 1;
        self.digest.update(format!(
            "{} {} {}\n",
            hex::encode(&text.commitment),
            text.position,
            text.subject
        ));
        self.first_position = Some(earlier(self.first_position, text.position));
    }

    fn finish(&self) -> TextSet {
        TextSet {
            count: self.count,
            digest: Hash(self.digest.clone().finalize().into()),
        }
    }
}

fn earlier<T: Ord>(so_far: Option<T>, next: T) -> T {
    match so_far {
        Some(so_far) => so_far.min(next),
        None => next,
    }
}
