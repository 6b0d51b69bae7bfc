//! The part of a search that the store cannot do: testing the records that may match.

use roomlog_core::{Cartridge, Head, Record, Result};
use roomlog_event_store::{Detail, Page, Pages, Store};

use super::field::Field;
use super::found::{Match, resolve_texts};
use super::lineage::Lineage;
use super::query::Search;
use super::spans::coalesce;

/// Reads records of one room, and applies the conditions that SQL cannot settle.
pub(super) struct Matcher<'a> {
    pub store: &'a Store,
    pub head: &'a Head,
    /// Given if events are upcast.
    pub rules: Option<&'a Cartridge>,
    pub search: &'a Search,
    pub field: Option<&'a Field>,
    pub lineage: &'a Lineage<'a>,
}

impl Matcher<'_> {
    /// The records at these positions, which are in order.
    pub fn pages(&self, positions: &[u64]) -> Pages {
        let spans = coalesce(&self.head.room, positions);
        self.store.journal().pages(spans, Detail::Whole)
    }

    pub async fn matches(&self, page: &Page) -> Result<Vec<Match>> {
        let room = &self.head.room;
        let mut events = Vec::new();
        for record in page.records() {
            let record = record?;
            if !self.touches_entity(&record) {
                continue;
            }
            let parts = Match::all(room, self.rules, &record, self.lineage.abandons(&record))?;
            events.extend(parts.into_iter().filter(|part| self.has_kind(part)));
        }

        let mut events = resolve_texts(self.store, room, events).await?;
        if let Some(field) = self.field {
            events.retain(|event| field.holds(&event.data));
        }
        Ok(events)
    }

    /// The number of matches in the records at these positions.
    pub async fn count(&self, positions: &[u64]) -> Result<u64> {
        let mut count = 0;
        let mut pages = self.pages(positions);
        while let Some(page) = pages.next().await? {
            count += self.matches(&page).await?.len() as u64;
        }
        Ok(count)
    }

    fn touches_entity(&self, record: &Record) -> bool {
        match &self.search.entity {
            Some(wanted) => record.entities.iter().any(|entity| entity == wanted),
            None => true,
        }
    }

    fn has_kind(&self, event: &Match) -> bool {
        match &self.search.kind {
            Some(wanted) => event.kind == *wanted,
            None => true,
        }
    }
}
