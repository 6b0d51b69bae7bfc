//! Personal texts are outside the hashes. Each is held to its commitment, and all of a room's to the anchor.

use std::collections::BTreeMap;

use roomlog_core::text::excerpt;
use roomlog_core::{Hash, PersonalText, Result, Salt, check_name};
use roomlog_event_store::{RawText, Store};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::erasures::{Need, NullTexts};
use super::prefix::{AnchoredTexts, TextSet};

/// Few, since a text may be a megabyte.
const TEXTS_AT_ONCE: usize = 256;

/// A row of the table of texts.
struct StoredText {
    room: i64,
    commitment: Vec<u8>,
    subject: String,
    position: u64,
    salt: Option<Vec<u8>>,
    value: Option<String>,
    /// Which of its subject's erasures is the first that can have taken it; 0 if it needs none.
    first_erasure: u64,
    is_in_its_record: bool,
    /// Whether an erasure of its subject that is no older than its record has finished. No write keeps such a text.
    is_due_to_be_null: bool,
}

impl StoredText {
    fn new(raw: RawText) -> Self {
        Self {
            room: raw.room,
            commitment: raw.commitment,
            subject: raw.subject,
            position: raw.position.try_into().unwrap_or(0),
            salt: raw.salt,
            value: raw.value,
            first_erasure: raw.first_erasure.try_into().unwrap_or(0),
            is_in_its_record: raw.offset_in_record.is_some_and(|offset| offset > 0),
            is_due_to_be_null: raw
                .record_time
                .zip(raw.erasure_time)
                .is_some_and(|(written, erased)| written <= erased),
        }
    }

    fn fault(&self) -> Option<&'static str> {
        let is_genuine = self
            .value
            .clone()
            .map(RawValue::from_string)
            .transpose()
            .is_ok_and(|value| {
                let commitment = Hash::from_stored(&self.commitment);
                let salt = self.salt.as_deref().map(Salt::from_stored);
                PersonalText {
                    commitment,
                    subject: self.subject.as_str().into(),
                    salt,
                    value,
                }
                .is_genuine()
            });
        let is_whole = self.commitment.len() == size_of::<Hash>()
            && check_name("subject", &self.subject).is_ok();
        if !is_genuine || !is_whole {
            Some("a personal text does not match its commitment")
        } else if !self.is_in_its_record {
            Some("a personal text is filed under a record that does not commit to it")
        } else if self.is_due_to_be_null && self.salt.is_some() {
            Some("a personal text is still there, or is back, after its subject's erasure")
        } else {
            None
        }
    }
}

/// Gives each of these rooms of one partition, by id, its texts in the order of their commitments.
pub(super) async fn read_texts(
    store: &Store,
    part: i64,
    rooms: &mut BTreeMap<i64, RoomTexts>,
) -> Result<()> {
    let (Some(&first_room), Some(&last_room)) = (rooms.keys().next(), rooms.keys().next_back())
    else {
        return Ok(());
    };
    let mut after = (first_room, Vec::new());
    loop {
        let page = store
            .inspector()
            .texts(part, (after.0, &after.1), last_room, TEXTS_AT_ONCE)
            .await?;
        let is_last = page.len() < TEXTS_AT_ONCE;
        for text in page.into_iter().map(StoredText::new) {
            if let Some(room) = rooms.get_mut(&text.room) {
                room.add(&text);
            }
            after = (text.room, text.commitment);
        }
        if is_last {
            return Ok(());
        }
    }
}

/// What one room's texts have shown so far.
pub(super) struct RoomTexts {
    /// The first bad text's position, and what is wrong.
    pub fault: Option<(u64, &'static str)>,
    /// Of the texts that the anchor vouches for.
    anchored: Summary,
    /// Of those up to the room's head.
    current: Summary,
    /// For each subject and number of erasures, the position of the first null text that needs them.
    needs: BTreeMap<(String, u64), u64>,
    /// The position of the first text after those that the anchor vouches for.
    first_unvouched: Option<u64>,
}

impl RoomTexts {
    pub fn new(head: u64, anchored: Option<&AnchoredTexts>) -> Self {
        Self {
            fault: None,
            anchored: Summary::up_to(anchored.map_or(0, |anchored| anchored.position)),
            current: Summary::up_to(head),
            needs: BTreeMap::new(),
            first_unvouched: None,
        }
    }

    fn add(&mut self, text: &StoredText) {
        if let Some(cause) = text.fault() {
            self.fault = Some(earlier(self.fault, (text.position, cause)));
        }
        if text.salt.is_none() && text.first_erasure > 0 {
            let first = self
                .needs
                .entry((text.subject.clone(), text.first_erasure))
                .or_insert(text.position);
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
        let null_texts = |((subject, count), position): (&(String, u64), &u64)| NullTexts {
            subject: subject.clone(),
            position: Some(*position),
            need: Need::Count(*count),
        };
        self.needs.iter().map(null_texts).collect()
    }

    /// What is wrong, if the room has other texts than the anchor saw, erased or not.
    pub fn differs_from(&self, anchored: &AnchoredTexts) -> Option<String> {
        match self.anchored.all.finish() {
            found if found == anchored.all => None,
            found if found.count < anchored.all.count => {
                Some("a personal text that the anchor saw is gone".into())
            }
            _ => Some(
                "the personal texts, or their subjects, are not those that the anchor saw".into(),
            ),
        }
    }

    /// What is wrong, if the anchor saw more of a subject's texts erased than are now.
    pub fn has_come_back(&self, anchored: &AnchoredTexts) -> Option<String> {
        let erased_now = |subject: &str| {
            self.anchored
                .erased
                .get(subject)
                .map_or(0, |texts| texts.count)
        };
        let (subject, _) = anchored
            .erased
            .iter()
            .find(|(subject, then)| erased_now(subject) < then.count)?;
        Some(format!(
            "a personal text of {} that the anchor saw erased is back",
            excerpt(subject)
        ))
    }

    /// The texts that the anchor saw whole and that are now null.
    pub fn null_since(&self, anchored: &AnchoredTexts) -> Vec<NullTexts> {
        let mut changed = Vec::new();
        for (subject, now) in &self.anchored.erased {
            let position = match anchored.erased.get(subject) {
                None => now.first_position,
                Some(then) if now.count >= then.count && now.finish() != *then => None,
                Some(_) => continue,
            };
            changed.push(NullTexts {
                subject: subject.clone(),
                position,
                need: Need::NoneOfTheFirst(anchored.erasures),
            });
        }
        changed
    }

    /// What a new anchor, which covers this many erasures, is to say of them.
    pub fn to_anchor(&self, erasures: usize) -> AnchoredTexts {
        let Summary {
            position,
            all,
            erased,
        } = &self.current;
        let erased = erased
            .iter()
            .map(|(subject, texts)| (subject.clone(), texts.finish()))
            .collect();
        AnchoredTexts {
            position: *position,
            erasures,
            all: all.finish(),
            erased,
        }
    }
}

/// The texts that records up to a position brought.
struct Summary {
    position: u64,
    all: SetHasher,
    erased: BTreeMap<String, SetHasher>,
}

impl Summary {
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
        if text.salt.is_none() {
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
