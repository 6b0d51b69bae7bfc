//! Why one event happened, and what it did.

use std::collections::BTreeMap;

use roomlog_core::{At, Cartridge, Cartridges, Error, Hash, Record, Result, RoomState, Span, Tree};
use roomlog_event_store::{Detail, Store};
use serde::Serialize;
use serde_json::value::RawValue;

use super::found::{Match, resolve};
use super::spans::Lineage;

/// A timer that sets itself again makes a chain as long as the journal.
const MOST_CAUSES: usize = 1000;

/// An event in its context.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Explanation {
    /// The event, upcast. Of a split one, the first part; of a dropped one, what is stored.
    pub event: Match,
    /// Everything that was committed with it, itself included.
    pub commit: Vec<Match>,
    /// The version of the rules that wrote it.
    pub cartridge_version: String,
    /// The version of its type that it is stored in.
    pub stored_version: u32,
    /// Its record's hash.
    pub hash: Hash,
    /// What led to it, nearest first. There is none for a person's own command.
    pub causes: Vec<Cause>,
    /// Each entity that it touched.
    pub entities: BTreeMap<String, Transition>,
}

/// One step from an event back towards a person's command.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Cause {
    /// The cause as it is recorded.
    pub cause: String,
    /// What that means, as a sentence.
    pub summary: String,
    /// For a timer, the event that set it.
    pub event: Option<Match>,
}

/// An entity on each side of an event; none where it did not exist.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Transition {
    /// Just before the event.
    pub before: Option<Box<RawValue>>,
    /// Just after it.
    pub after: Option<Box<RawValue>>,
}

/// Explains the event at `at`, which may be inside a commit or on an abandoned branch.
pub async fn explain(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    at: At,
) -> Result<Explanation> {
    let tree = store.journal().tree(&store.head(room).await?).await?;
    tree.check(at)?;
    if at.seq == 0 {
        return Err(Error::invalid(format_args!(
            "{at} is the start of {}, before any event",
            tree.room()
        )));
    }
    let journal = Journal {
        store,
        tree: &tree,
        lineage: Lineage::of(&tree),
        rules: cartridges.of(tree.room())?,
    };
    let record = store
        .journal()
        .record(tree.room(), tree.position(at))
        .await?;
    Ok(Explanation {
        event: journal.event(&record).await?,
        commit: journal.commit(&record).await?,
        cartridge_version: record.cartridge_version.to_string(),
        stored_version: record.version,
        hash: record.hash,
        entities: journal.entities(&record, at).await?,
        causes: journal.causes(record).await?,
    })
}

struct Journal<'a> {
    store: &'a Store,
    tree: &'a Tree,
    lineage: Lineage<'a>,
    rules: &'a Cartridge,
}

impl Journal<'_> {
    /// Never empty: a record that upcasters drop is shown as stored.
    fn parts(&self, record: &Record) -> Result<Vec<Match>> {
        let (room, abandoned) = (self.tree.room(), self.lineage.abandons(record));
        let parts = Match::all(room, Some(self.rules), record, abandoned)?;
        Ok(if parts.is_empty() {
            vec![Match::stored(room, record, abandoned)?]
        } else {
            parts
        })
    }

    async fn event(&self, record: &Record) -> Result<Match> {
        Ok(resolve(self.store, self.tree.room(), self.parts(record)?)
            .await?
            .remove(0))
    }

    async fn commit(&self, record: &Record) -> Result<Vec<Match>> {
        let (room, first) = (
            self.tree.room(),
            record.position.saturating_sub(record.commit_index.into()),
        );
        let span = Span {
            room: room.clone(),
            first,
            last: (first + u64::from(record.commit_size)).saturating_sub(1),
        };
        let (mut pages, mut events) = (
            self.store.journal().pages(vec![span], Detail::Whole),
            Vec::new(),
        );
        while let Some(page) = pages.next().await? {
            for record in page.records() {
                events.extend(self.parts(&record?)?);
            }
        }
        resolve(self.store, room, events).await
    }

    async fn entities(&self, record: &Record, at: At) -> Result<BTreeMap<String, Transition>> {
        if record.entities.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut state = RoomState::new(self.rules);
        self.store
            .journal()
            .replay(self.tree, &mut state, at.with_seq(at.seq - 1), &|_| {})
            .await?;
        let before = state.entities(&record.entities)?;
        self.store
            .journal()
            .replay(self.tree, &mut state, at, &|_| {})
            .await?;
        let after = state.entities(&record.entities)?;
        let values: Vec<_> = before
            .values()
            .chain(after.values())
            .flatten()
            .map(|value| value.get())
            .collect();
        let texts = self
            .store
            .texts()
            .mentioned_in(self.tree.room().key, values)
            .await?;
        let shown = |value: Option<Box<RawValue>>| value.map(|value| texts.resolve_raw(value));
        let transitions =
            before
                .into_iter()
                .zip(after.into_values())
                .map(|((name, before), after)| {
                    (
                        name.to_string(),
                        Transition {
                            before: shown(before),
                            after: shown(after),
                        },
                    )
                });
        Ok(transitions.collect())
    }

    async fn causes(&self, mut record: Record) -> Result<Vec<Cause>> {
        let mut causes = Vec::new();
        while let Some(cause) = record.cause.as_deref().map(String::from) {
            let (summary, earlier) = match causes.len() {
                MOST_CAUSES => (
                    format!(
                        "The chain goes on: explain {} to follow it further.",
                        record.at
                    ),
                    None,
                ),
                _ => self.step(&record, &cause).await?,
            };
            let Some(earlier) = earlier else {
                causes.push(Cause {
                    cause,
                    summary,
                    event: None,
                });
                break;
            };
            causes.push(Cause {
                cause,
                summary,
                event: Some(self.event(&earlier).await?),
            });
            record = earlier;
        }
        Ok(causes)
    }

    /// What a record's cause means, and the record that the chain goes on from.
    async fn step(&self, record: &Record, cause: &str) -> Result<(String, Option<Record>)> {
        // An import may give any text. Following only what came earlier rules out loops.
        let earlier =
            |at: &At| self.tree.check(*at).is_ok() && self.tree.position(*at) < record.position;
        let known = roomlog_core::Cause::parse(cause).filter(|cause| earlier(&cause.at()));
        let summary = match known {
            Some(roomlog_core::Cause::Timer(at)) if at.seq > 0 => {
                let set = self
                    .store
                    .journal()
                    .record(self.tree.room(), self.tree.position(at))
                    .await?;
                if set.kind == "roomlog.TimerSet" {
                    let by = match set.cause {
                        None => format!(" by {}'s command {}", set.actor, set.command),
                        Some(_) => String::new(),
                    };
                    return Ok((
                        format!("A timer fired that was set at {}{by}.", set.at),
                        Some(set),
                    ));
                }
                format!("The cause names a timer set at {at}, but the event there sets none.")
            }
            Some(roomlog_core::Cause::Effect(at)) => {
                format!(
                    "It is the outcome of an effect that {} began when the room was at {at}.",
                    record.actor
                )
            }
            Some(roomlog_core::Cause::Migration(at)) => {
                format!(
                    "Version {} of the rules migrated the room, which was at {at}.",
                    record.cartridge_version
                )
            }
            _ => "The writer gave this cause, which names no earlier timer, effect or migration."
                .into(),
        };
        Ok((summary, None))
    }
}
