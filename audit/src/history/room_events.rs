//! Reading single events and commits of one room, upcast and with their personal texts.

use roomlog_core::{At, Cartridge, Record, Result, Span, Tree};
use roomlog_event_store::{Detail, Store};

use super::found::{Match, resolve_texts};
use super::lineage::Lineage;

pub(super) struct RoomEvents<'a> {
    store: &'a Store,
    tree: &'a Tree,
    lineage: Lineage<'a>,
    rules: &'a Cartridge,
}

impl<'a> RoomEvents<'a> {
    pub fn new(store: &'a Store, tree: &'a Tree, rules: &'a Cartridge) -> Self {
        Self {
            store,
            tree,
            lineage: Lineage::of(tree),
            rules,
        }
    }

    /// Whether `at` exists, and was written before the record.
    pub fn precedes(&self, at: At, record: &Record) -> bool {
        self.tree.check(at).is_ok() && self.tree.position(at) < record.position
    }

    pub async fn record(&self, at: At) -> Result<Record> {
        let position = self.tree.position(at);
        self.store
            .journal()
            .record(self.tree.room(), position)
            .await
    }

    /// Of a split event, the first part.
    pub async fn event(&self, record: &Record) -> Result<Match> {
        let parts = self.parts(record)?;
        let mut parts = resolve_texts(self.store, self.tree.room(), parts).await?;
        Ok(parts.remove(0))
    }

    /// All the events of the record's commit.
    pub async fn commit(&self, record: &Record) -> Result<Vec<Match>> {
        let room = self.tree.room();
        let first = record.position.saturating_sub(record.commit_index.into());
        let last = (first + u64::from(record.commit_size)).saturating_sub(1);
        let span = Span {
            room: room.clone(),
            first,
            last,
        };

        let mut events = Vec::new();
        let mut pages = self.store.journal().pages(vec![span], Detail::Whole);
        while let Some(page) = pages.next().await? {
            for record in page.records() {
                events.extend(self.parts(&record?)?);
            }
        }
        resolve_texts(self.store, room, events).await
    }

    /// Never empty: a record that upcasters drop is shown as stored.
    fn parts(&self, record: &Record) -> Result<Vec<Match>> {
        let room = self.tree.room();
        let abandoned = self.lineage.abandons(record);
        let mut parts = Match::all(room, Some(self.rules), record, abandoned)?;
        if parts.is_empty() {
            parts.push(Match::stored(room, record, abandoned)?);
        }
        Ok(parts)
    }
}
