//! Rooms that are played at random, and the rows that they should come to.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use roomlog::Writer;
use roomlog_core::At;

use crate::support::*;

pub struct ModelRoom {
    pub name: &'static str,
    writer: Writer<Tally>,
    /// The end of each commit, with the events that lead to it. The last is the head.
    lineages: Vec<(At, Vec<Event>)>,
    /// The events of all branches, and one for each checkout.
    ever: Vec<Event>,
}

impl ModelRoom {
    pub async fn open(service: &Service, name: &'static str) -> Self {
        Self {
            name,
            writer: service.writer(name).await,
            lineages: vec![(At::START, Vec::new())],
            ever: Vec::new(),
        }
    }

    /// Goes back to the end of any commit.
    pub async fn check_out(&mut self, random: &mut ChaCha8Rng) {
        let (to, lineage) = self.lineages[random.random_range(0..self.lineages.len())].clone();
        let receipt = self.writer.checkout(&fresh_id(), &origin(), to).await;
        self.lineages.push((receipt.unwrap().at, lineage));
        self.ever.push(added("checkouts", 1));
    }

    /// Commits a few events that add to one of these keys, or clear it.
    pub async fn append(&mut self, random: &mut ChaCha8Rng, keys: &[&str], amount: u64) {
        let key = keys[random.random_range(0..keys.len())];
        let event = if random.random_ratio(1, 6) {
            Event::Cleared(key.into())
        } else {
            added(key, amount)
        };
        let events = vec![event; random.random_range(1..4)];

        let lineage = [self.lineage(), &events].concat();
        let at = commit(&mut self.writer, &events).await;
        self.lineages.push((at, lineage));
        self.ever.extend(events);
    }

    fn lineage(&self) -> &[Event] {
        &self.lineages.last().unwrap().1
    }
}

/// The rows of [`Totals`].
pub fn expected_totals(rooms: &[ModelRoom]) -> BTreeMap<String, u64> {
    let rows = rooms.iter().flat_map(|room| sum(room.name, room.lineage()));
    rows.collect()
}

/// The rows of [`EverAdded`].
pub fn expected_ever_added(rooms: &[ModelRoom]) -> BTreeMap<String, u64> {
    let rows = rooms.iter().flat_map(|room| sum(room.name, &room.ever));
    rows.collect()
}

fn sum(room: &str, events: &[Event]) -> BTreeMap<String, u64> {
    let mut rows = BTreeMap::new();
    for event in events {
        match event {
            Event::Added(key, amount) => {
                *rows.entry(format!("{room}/{key}")).or_default() += amount
            }
            Event::Cleared(key) => _ = rows.remove(&format!("{room}/{key}")),
        }
    }
    rows
}
