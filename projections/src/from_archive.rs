//! Making an archived room's rows from its archive, for a version that was not there to keep them.

use std::collections::{BTreeMap, VecDeque};

use roomlog_core::{At, Cartridges, Entry, Head, Record, Refusal, Result, Span, Tree};
use roomlog_event_store::Store;

use crate::builds::catalog::kept_rows;
use crate::checkpoint::{self, Checkpoint, NewCheckpoint};
use crate::definition::Definition;
use crate::definitions::Definitions;
use crate::kept;
use crate::model::{RoomModel, RunOutcome};
use crate::projection::Follows;

/// The read models that lack one archived room. Give it each of the room's records, in order.
pub struct ArchivedRoom {
    store: Store,
    marker: Head,
    models: Vec<(Definition, Box<dyn RoomModel>)>,
    /// What is left of the room's last lineage.
    lineage: VecDeque<Span>,
}

impl ArchivedRoom {
    /// None if no read model lacks it.
    pub(crate) async fn open(
        store: &Store,
        definitions: &Definitions,
        cartridges: &Cartridges,
        marker: Head,
    ) -> Result<Option<Self>> {
        let room = marker.room.key;
        let mut by_set = BTreeMap::new();
        for source in definitions.iter().map(Definition::source) {
            if source.keeps_rows_of(&marker.room) {
                by_set.insert(kept_rows(source.name, source.version), source);
            }
        }

        let mut models = Vec::new();
        for (set, definition) in by_set {
            let kept = checkpoint::load(store, set, room.part, &[room]).await?;
            let is_whole = |kept: &Checkpoint| kept.hash == marker.hash && kept.behind == 0;
            if !kept.get(&room.id).is_some_and(is_whole) {
                let model = definition.start(definition.upcasting(cartridges)?, true);
                models.push((definition.clone(), model));
            }
        }

        Ok((!models.is_empty()).then(|| Self {
            store: store.clone(),
            marker,
            models,
            lineage: VecDeque::new(),
        }))
    }

    /// Call this first, with the position and the target of each of the room's checkouts.
    pub fn follow(&mut self, checkouts: Vec<(u64, At)>) -> Result<()> {
        let tree = Tree::new(&self.marker, checkouts)?;
        self.lineage = tree.lineage(self.marker.at, 0).into();
        Ok(())
    }

    /// Fails where a read model would park the room.
    pub fn add(&mut self, record: &Record) -> Result<(), Refusal> {
        self.lineage
            .pop_front_if(|span| span.last < record.position);
        let next_span = self.lineage.front();
        let is_on_timeline = next_span.is_some_and(|span| span.first <= record.position);

        for (definition, model) in &mut self.models {
            if definition.follows == Follows::Timeline && !is_on_timeline {
                continue;
            }
            if let RunOutcome::Failed { cause, .. } = model.run(&[Entry::from(record)]) {
                let name = definition.name;
                let room = &self.marker.room;
                return Err(cause.at(format_args!("{name} fails on {} of {room}", record.at)));
            }
        }
        Ok(())
    }

    /// Stores the rows.
    pub async fn keep(self) -> Result<()> {
        for (definition, mut model) in self.models {
            let mut rows = model.rows().changes(&definition.schema)?;
            rows.retain(|row| row.data.is_some());

            let done = definition.follows.count_at(&self.marker);
            let checkpoint = NewCheckpoint::without_undo(self.marker.clone(), done, 0);
            let set = kept_rows(definition.name, definition.version);
            kept::add(&self.store, set, &checkpoint, &rows).await?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for ArchivedRoom {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "ArchivedRoom({})", self.marker.room)
    }
}
