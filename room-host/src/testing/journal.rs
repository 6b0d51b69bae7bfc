use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::Cartridge;
use roomlog_core::{
    Append, At, Error, Hash, Head, Point, Receipt, Record, Result, Room, RoomKey, RoomState, Texts,
    Tree,
};
use roomlog_event_store::{Appended, Blob};
use roomlog_snapshotter::{Hydrated, SnapshotKey, format};

use crate::Destination;
use crate::machine::{Load, Loaded, Operation, Outcome};

/// One room's journal in memory, which answers a machine's operations as the store would.
#[derive(Debug)]
pub struct MemoryJournal {
    cartridge: Cartridge,
    head: Head,
    tree: Tree,
    records: Vec<Record>,
    explored: BTreeMap<String, Blob>,
    /// The address of each snapshot that was asked for.
    pub snapshots: Vec<At>,
}

impl MemoryJournal {
    /// An empty room.
    pub fn new(cartridge: Cartridge) -> Self {
        let room = Room {
            key: RoomKey { part: 0, id: 0 },
            name: "test".into(),
            cartridge: cartridge.name().into(),
        };
        let head = Head::empty(Arc::new(room));
        Self {
            tree: Tree::new(&head, []).expect("an empty room has a tree"),
            cartridge,
            head,
            records: Vec::new(),
            explored: BTreeMap::new(),
            snapshots: Vec::new(),
        }
    }

    /// The same records, read by another build of the cartridge.
    pub fn read_by(self, cartridge: Cartridge) -> Self {
        Self { cartridge, ..self }
    }

    /// Every record.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Takes the room, as another writer would.
    pub fn take(&mut self) -> Head {
        self.head.epoch += 1;
        self.head.clone()
    }

    /// The head.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The state at an address, by replay and then by way of a snapshot, which must give the same.
    pub fn state_at(&self, at: At) -> Result<RoomState> {
        self.tree.check(at)?;
        let mut state = RoomState::new(&self.cartridge);
        for span in self.tree.lineage(at, 0) {
            let records = &self.records[span.first as usize - 1..span.last as usize];
            state
                .fold_records(records)
                .map_err(|cause| self.head.room.unreadable(at, cause))?;
        }
        let key = SnapshotKey::new(
            self.head.room.key,
            at,
            self.cartridge.snapshot_format().version(),
        );
        let bytes = format::encode(key, Hash::default(), &state)?;
        let mut restored = format::decode(&self.cartridge, key, Hash::default(), &bytes)
            .expect("a snapshot can be read back");
        assert_eq!(
            restored.to_json()?.get(),
            state.to_json()?.get(),
            "the state does not survive a snapshot"
        );
        for span in self.tree.lineage(at, 0) {
            for record in &self.records[span.first as usize - 1..span.last as usize] {
                restored.note_major(roomlog_core::major_of(&record.cartridge_version));
            }
        }
        restored
            .check_not_newer()
            .map_err(|newer| self.head.room.unreadable(at, newer))?;
        Ok(restored)
    }

    fn point(&self, at: At) -> Result<Point> {
        self.tree.check(at)?;
        let event = (self.tree.position(at) as usize)
            .checked_sub(1)
            .map(|index| &self.records[index]);
        Point::after(at, event)
            .ok_or_else(|| Error::invalid(format_args!("{at} is inside a commit")))
    }

    fn texts(&self) -> Texts {
        let mut texts = Texts::default();
        texts.extend(
            self.records
                .iter()
                .flat_map(|record| record.personal.iter().cloned()),
        );
        texts
    }

    fn receipt(&self, command: &str) -> Option<Receipt> {
        self.records
            .iter()
            .rfind(|record| record.command == command)
            .map(Receipt::of)
    }

    /// Appends, with the store's checks.
    pub fn append(&mut self, append: &Append) -> Result<Appended> {
        let first = &append.records()[0];
        for (command, submission) in append.commands() {
            if let Some(receipt) = self.receipt(command) {
                let receipt = receipt.repeated_by(command, submission)?;
                return Ok(Appended::Repeated(command.into(), receipt));
            }
        }
        if append.head().epoch != self.head.epoch {
            return Err(Error::Fenced(self.head.room.to_string()));
        } else if first.position != self.head.position + 1 {
            return Err(Error::Conflict {
                room: self.head.room.name.clone(),
                expected: first.position - 1,
            });
        }
        self.records.extend_from_slice(append.records());
        self.tree.extend(append.records());
        self.head = append.head().clone();
        Ok(Appended::Stored)
    }

    /// Carries out an operation.
    pub fn perform(&mut self, operation: Operation) -> Outcome {
        match operation {
            Operation::Load => Outcome::Loaded(self.load()),
            Operation::Append(append) => Outcome::Appended(self.append(&append)),
            Operation::Probe(commands) => {
                let receipts = commands
                    .into_iter()
                    .filter_map(|command| self.receipt(&command).map(|receipt| (command, receipt)));
                Outcome::Probed(Ok((self.head.clone(), receipts.collect())))
            }
            Operation::Build(blueprint) if blueprint.head.epoch != self.head.epoch => {
                Outcome::Built(Err(Error::Fenced(self.head.room.to_string())))
            }
            Operation::Build(blueprint) => {
                let to = match blueprint.to {
                    Destination::Exactly(at) => at,
                    Destination::EndOfCommit(at) => {
                        let onwards = (at.seq..).map(|seq| at.with_seq(seq));
                        onwards
                            .take_while(|at| self.tree.check(*at).is_ok())
                            .find(|at| self.point(*at).is_ok())
                            .unwrap_or(at)
                    }
                };
                Outcome::Built(self.point(to).and_then(|target| {
                    Ok(blueprint.build(target, self.state_at(to)?, self.texts())?)
                }))
            }
            Operation::Snapshot(head, _) | Operation::Unload(head, Some(_)) => {
                self.snapshots.push(head.at);
                Outcome::Saved
            }
            Operation::Remember(head, explored, next) => {
                let stored = self.remember(&head, explored);
                next.map_or(Outcome::Remembered(stored), |next| self.perform(*next))
            }
            Operation::Unload(_, None) => Outcome::Saved,
        }
    }

    fn remember(&mut self, head: &Head, explored: Vec<Blob>) -> Result<()> {
        if head.epoch != self.head.epoch {
            return Err(Error::Fenced(self.head.room.to_string()));
        }
        self.explored
            .extend(explored.into_iter().map(|blob| (blob.key.clone(), blob)));
        Ok(())
    }

    fn load(&mut self) -> Result<Load> {
        let head = self.take();
        let at = head.at;
        let hydrated = Hydrated {
            state: self.state_at(at)?,
            at,
            snapshot: None,
            replayed: at.seq,
            ignored: Vec::new(),
        };
        Ok(Load::Here(Box::new(Loaded {
            head,
            hydrated,
            texts: self.texts(),
            explored: self.explored.values().cloned().collect(),
        })))
    }
}
