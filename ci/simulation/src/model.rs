//! A room's records, and the lineage of each address, worked out with none of the store's
//! arithmetic.

use anyhow::{Context, Result};
use roomlog::{At, Position, Store};
use roomlog_core::{Head, PositionKey, Record, RoomState, Span};
use roomlog_event_store::Detail;

use crate::facts::Facts;
use crate::game::Build;
use crate::world::ATTIC;

pub struct RoomModel {
    pub head: Head,
    pub records: Vec<Record>,
    /// For each branch: its lineage, as indexes of `records`.
    lineages: Vec<Vec<usize>>,
    key: PositionKey,
}

impl RoomModel {
    pub async fn read(store: &Store, room: &str) -> Result<Self> {
        let head = store.head(room).await?;
        let whole_room = Span {
            room: head.room.clone(),
            first: 1,
            last: head.position,
        };
        let mut pages = store.journal().pages(vec![whole_room], Detail::Whole);
        let mut records = Vec::new();
        while let Some(page) = pages.next().await? {
            for record in page.records() {
                records.push(record?);
            }
        }

        let lineages = lineages(&records);
        Ok(Self {
            head,
            records,
            lineages,
            key: store.position_key().clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.head.room.name
    }

    /// The last address of each branch.
    pub fn tips(&self) -> impl Iterator<Item = At> {
        (1..).zip(&self.lineages).map(|(branch, lineage)| At {
            branch,
            seq: lineage.len() as u64,
        })
    }

    pub fn lineage(&self, at: At) -> Result<impl Iterator<Item = &Record>> {
        let indexes = self
            .lineages
            .get(at.branch as usize - 1)
            .and_then(|lineage| lineage.get(..at.seq as usize))
            .with_context(|| format!("{at} was shown, and is not stored"))?;
        Ok(indexes.iter().map(|index| &self.records[*index]))
    }

    pub fn open(&self, position: &Position) -> Result<At> {
        Ok(self.key.open(self.name(), position)?)
    }

    /// The last record of the command with this id, if it is stored.
    pub fn commit_of(&self, id: &str) -> Option<&Record> {
        self.records.iter().rfind(|record| record.command == id)
    }

    pub fn facts(&self, at: At) -> Result<Facts> {
        let mut facts = Facts::new(self.name() == ATTIC);
        for record in self.lineage(at)? {
            facts.learn(&record.kind, &serde_json::from_str(&record.data)?);
        }
        Ok(facts)
    }

    pub fn replay(&self, build: Build, at: At) -> Result<RoomState> {
        let mut state = RoomState::new(build.cartridges(self.name() == ATTIC).of(&self.head.room)?);
        for record in self.lineage(at)? {
            state.fold_records(std::slice::from_ref(record))?;
        }
        Ok(state)
    }
}

fn lineages(records: &[Record]) -> Vec<Vec<usize>> {
    let mut lineages = vec![Vec::new()];
    for (index, record) in records.iter().enumerate() {
        if let Some(checkout) = record.checkout() {
            let parent = &lineages[checkout.to.branch as usize - 1];
            let inherited = parent[..checkout.to.seq as usize].to_vec();
            lineages.push(inherited);
        } else {
            let current = lineages.last_mut().expect("there is a first branch");
            current.push(index);
        }
    }
    lineages
}
