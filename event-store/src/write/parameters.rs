//! Appends as tables of parameters. PostgreSQL's function takes their columns in this order.

use roomlog_core::{Append, PersonalText, Record, RoomKey, Time};

use crate::db::TableParameter;
use crate::entities;
use crate::segment::Fingerprint;

/// For each append, the head that it expects and the one that it leaves.
pub(super) fn head_rows<'a>(appends: &'a [&Append]) -> TableParameter<'a> {
    let heads = || appends.iter().map(|append| append.head());
    let expected = appends.iter().map(|append| append.previous_position());
    let expected_hashes = appends.iter().map(|append| &append.previous_hash().0[..]);
    let next_due = heads().map(|head| head.next_due.map(Time::micros));

    TableParameter::default()
        .integer("part", heads().map(|head| head.room.key.part))
        .integer("room", heads().map(|head| head.room.key.id))
        .integer("epoch", heads().map(|head| head.epoch))
        .integer("expected", expected)
        .blob("expected_hash", expected_hashes)
        .integer("position", heads().map(|head| head.position))
        .integer("branch", heads().map(|head| head.at.branch))
        .integer("seq", heads().map(|head| head.at.seq))
        .blob("hash", heads().map(|head| &head.hash.0[..]))
        .integer("time", heads().map(|head| head.time))
        .integer("next_due", next_due)
        .integer("mark", heads().map(|head| head.hash.mark()))
        .text("types", heads().map(|head| head.types.as_stored()))
}

/// The commands that may be stored already.
pub(super) struct UncheckedCommands<'a>(Vec<UncheckedCommand<'a>>);

struct UncheckedCommand<'a> {
    room: RoomKey,
    id: &'a str,
    fingerprint: Fingerprint,
}

impl<'a> UncheckedCommands<'a> {
    pub fn of_appends(appends: &[&'a Append]) -> Self {
        let mut commands = Vec::new();
        for append in appends.iter().filter(|append| !append.is_known_new()) {
            let room = append.head().room.key;
            commands.extend(append.commands().map(|(id, _)| UncheckedCommand {
                room,
                id,
                fingerprint: Fingerprint::of(room, id),
            }));
        }
        Self(commands)
    }

    /// What finds them among the sealed.
    pub fn rows(&self) -> TableParameter<'_> {
        let each = || self.0.iter();
        TableParameter::default()
            .integer("part", each().map(|one| one.room.part))
            .integer("room", each().map(|one| one.room.id))
            .integer("number", each().map(|one| one.fingerprint.number()))
            .blob("fingerprint", each().map(|one| &one.fingerprint.0[..]))
    }

    pub fn rows_with_ids(&self) -> TableParameter<'_> {
        let ids = self.0.iter().map(|one| one.id);
        self.rows().text("command", ids)
    }
}

fn records_of<'a>(appends: &[&'a Append]) -> impl Iterator<Item = (RoomKey, &'a Record)> {
    appends.iter().flat_map(|append| {
        let room = append.head().room.key;
        append.records().iter().map(move |record| (room, record))
    })
}

/// Records on their way to the table.
pub(super) struct NewRecords<'a>(Vec<NewRecord<'a>>);

struct NewRecord<'a> {
    room: RoomKey,
    record: &'a Record,
    /// As JSON.
    entities: String,
}

impl<'a> NewRecord<'a> {
    fn new(room: RoomKey, record: &'a Record) -> Self {
        let entities = entities::to_json(&record.entities);
        Self {
            room,
            record,
            entities,
        }
    }
}

impl<'a> NewRecords<'a> {
    pub fn of_appends(appends: &[&'a Append]) -> Self {
        let records = records_of(appends).map(|(room, record)| NewRecord::new(room, record));
        Self(records.collect())
    }

    pub fn of_room(room: RoomKey, records: &'a [Record]) -> Self {
        let records = records.iter().map(|record| NewRecord::new(room, record));
        Self(records.collect())
    }

    pub fn rows(&self) -> TableParameter<'_> {
        let records = || self.0.iter().map(|new| new.record);
        let indexed = records().map(|record| i64::from(record.in_actor_index));
        let causes = records().map(|record| record.cause.as_deref().unwrap_or(""));
        let cartridge_versions = records().map(|record| &*record.cartridge_version);

        TableParameter::default()
            .integer("part", self.0.iter().map(|new| new.room.part))
            .integer("room", self.0.iter().map(|new| new.room.id))
            .integer("position", records().map(|record| record.position))
            .integer("branch", records().map(|record| record.at.branch))
            .integer("seq", records().map(|record| record.at.seq))
            .integer("time", records().map(|record| record.time))
            .integer("commit_index", records().map(|record| record.commit_index))
            .integer("commit_size", records().map(|record| record.commit_size))
            .integer("version", records().map(|record| record.version))
            .integer("signpost", indexed)
            .text("type", records().map(|record| &*record.kind))
            .text("data", records().map(|record| &*record.data))
            .text("actor", records().map(|record| &*record.actor))
            .text("command", records().map(|record| &*record.command))
            .text("cause", causes)
            .text("cartridge_version", cartridge_versions)
            .text("entities", self.0.iter().map(|new| &*new.entities))
            .blob("request", records().map(|record| &record.request.0[..]))
            .blob("hash", records().map(|record| &record.hash.0[..]))
    }
}

/// Personal texts on their way to the table.
#[derive(Default)]
pub(super) struct NewTexts<'a>(Vec<NewText<'a>>);

struct NewText<'a> {
    room: RoomKey,
    position: u64,
    text: &'a PersonalText,
    /// An erasure of its subject at this time or later drops it.
    time: Time,
}

impl<'a> NewTexts<'a> {
    pub fn of_appends(appends: &[&'a Append]) -> Self {
        let mut texts = Self::default();
        for append in appends {
            for record in append.records() {
                let time = if append.is_undated(record.position) {
                    // Any erasure of its subject drops it.
                    Time::from_micros(i64::MIN)
                } else {
                    record.time
                };
                texts.add(append.head().room.key, record, time);
            }
        }
        texts
    }

    pub fn of_room(room: RoomKey, records: &'a [Record], written_by: Time) -> Self {
        let mut texts = Self::default();
        for record in records {
            texts.add(room, record, record.time.min(written_by));
        }
        texts
    }

    fn add(&mut self, room: RoomKey, record: &'a Record, time: Time) {
        for text in &record.personal {
            self.0.push(NewText {
                room,
                position: record.position,
                text,
                time,
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn rows(&self) -> TableParameter<'a> {
        let texts = || self.0.iter().map(|new| new.text);
        let salts = texts().map(|text| match &text.salt {
            Some(salt) => &salt.0[..],
            None => &[],
        });

        TableParameter::default()
            .integer("part", self.0.iter().map(|new| new.room.part))
            .integer("room", self.0.iter().map(|new| new.room.id))
            .blob("commitment", texts().map(|text| &text.commitment.0[..]))
            .text("subject", texts().map(|text| &*text.subject))
            .integer("position", self.0.iter().map(|new| new.position))
            .blob("salt", salts)
            .text("text", texts().map(PersonalText::json))
            .integer("time", self.0.iter().map(|new| new.time))
    }
}
