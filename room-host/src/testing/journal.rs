//! What stands in for the store in a test: one room's journal, in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::{
    Append, At, Cartridge, Error, Hash, Head, Point, Receipt, Record, Result, Room, RoomKey,
    RoomState, Texts, Tree,
};
use roomlog_event_store::{Appended, Blob};
use roomlog_snapshotter::{Hydrated, SnapshotKey, format};
use smol_str::SmolStr;

use crate::machine::{Candidate, CandidateBuilder, Load, Loaded, Operation, Outcome};
use crate::messages::Destination;

/// One room's journal in memory, which answers a machine's operations as the store would.
#[derive(Debug)]
pub struct MemoryJournal {
    cartridge: Cartridge,
    head: Head,
    tree: Tree,
    records: Vec<Record>,
    /// By kind and key: each scene has a kind of its own.
    explored: BTreeMap<(String, String), Blob>,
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

    /// The rules that read it.
    pub fn cartridge(&self) -> &Cartridge {
        &self.cartridge
    }

    /// Every record, on all branches, in the order in which they were stored.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Takes the room under a new epoch, as another writer would, and returns its head.
    pub fn take(&mut self) -> Head {
        self.head.epoch += 1;
        self.head.clone()
    }

    /// Erases a subject's personal texts. It takes the room, so the machine loads it again when it
    /// next stores or rechecks.
    pub fn erase(&mut self, subject: &str) {
        self.take();
        let texts = self
            .records
            .iter_mut()
            .flat_map(|record| &mut record.personal);
        for text in texts.filter(|text| text.subject == subject) {
            text.salt = None;
            text.value = None;
        }
    }

    /// Where the room is now.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The state at an address, by replay and then by way of a snapshot, which must give the same.
    ///
    /// # Panics
    ///
    /// If the state does not survive a snapshot.
    pub fn state_at(&self, at: At) -> Result<RoomState> {
        self.tree.check(at)?;
        let room = &self.head.room;

        let mut replayed = RoomState::new(&self.cartridge);
        for records in self.lineage(at) {
            replayed
                .fold_records(records)
                .map_err(|cause| room.unreadable(at, cause))?;
        }

        let restored = self.through_snapshot(&replayed, at)?;
        restored
            .check_not_newer()
            .map_err(|newer| room.unreadable(at, newer))?;
        Ok(restored)
    }

    /// Appends, with the store's checks: for a repeated command, then the epoch, then the position.
    pub fn append(&mut self, append: &Append) -> Result<Appended> {
        for (command, submission) in append.commands() {
            if let Some(receipt) = self.receipt(command) {
                let receipt = receipt.repeated_by(command, submission)?;
                return Ok(Appended::Repeated(command.into(), receipt));
            }
        }
        self.check_epoch(append.head())?;
        let first = &append.records()[0];
        if first.position != self.head.position + 1 {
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

    /// Carries out an operation of the machine, as a host would.
    pub fn perform(&mut self, operation: Operation) -> Outcome {
        match operation {
            Operation::Load => Outcome::Loaded(self.load()),
            Operation::Append(append) => Outcome::Appended(self.append(&append)),
            Operation::Probe(commands) => {
                Outcome::Probed(Ok((self.head.clone(), self.receipts(commands))))
            }
            Operation::Build(builder) => Outcome::Built(self.build(*builder)),
            Operation::Recall(head, seqs) => {
                let state_at = |seq| self.state_at(head.at.with_seq(seq));
                Outcome::Recalled(seqs.into_iter().map(state_at).collect())
            }
            Operation::Snapshot(head, _) => {
                self.snapshots.push(head.at);
                Outcome::Saved
            }
            Operation::StoreExplored(head, explored) => {
                Outcome::ExploredStored(self.store_explored(&head, explored))
            }
            Operation::Unload {
                head,
                explored,
                snapshot,
            } => {
                // The machine has ended, so there is nobody to tell of a failure.
                let _ = self.store_explored(&head, explored);
                if snapshot.is_some() {
                    self.snapshots.push(head.at);
                }
                Outcome::Saved
            }
        }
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
            blobs: self.explored.values().cloned().collect(),
        })))
    }

    fn build(&self, builder: CandidateBuilder) -> Result<Box<Candidate>> {
        self.check_epoch(&builder.head)?;
        let to = match builder.to {
            Destination::Exactly(at) => at,
            Destination::EndOfCommit(at) => self.commit_end(at),
        };
        let target = self.point(to)?;
        let state = self.state_at(to)?;
        Ok(builder.build(target, state, self.texts())?)
    }

    fn store_explored(&mut self, head: &Head, explored: Vec<Blob>) -> Result<()> {
        self.check_epoch(head)?;
        for blob in explored {
            let name = (blob.kind.clone(), blob.key.clone());
            self.explored.insert(name, blob);
        }
        Ok(())
    }

    fn check_epoch(&self, head: &Head) -> Result<()> {
        if head.epoch != self.head.epoch {
            return Err(Error::Fenced(self.head.room.to_string()));
        }
        Ok(())
    }

    /// The runs of records that lead to an address, oldest first.
    fn lineage(&self, at: At) -> Vec<&[Record]> {
        let mut runs = Vec::new();
        for span in self.tree.lineage(at, 0) {
            runs.push(&self.records[span.first as usize - 1..span.last as usize]);
        }
        runs
    }

    fn through_snapshot(&self, state: &RoomState, at: At) -> Result<RoomState> {
        let version = self.cartridge.snapshot_format().version();
        let key = SnapshotKey::new(self.head.room.key, at, version);
        let bytes = format::encode(key, Hash::default(), state)?;
        let restored = format::decode(&self.cartridge, key, Hash::default(), &bytes)
            .expect("a snapshot can be read back");
        assert_eq!(
            restored.to_json()?.get(),
            state.to_json()?.get(),
            "the state does not survive a snapshot"
        );
        Ok(restored)
    }

    fn point(&self, at: At) -> Result<Point> {
        self.tree.check(at)?;
        let position = self.tree.position(at) as usize;
        let event = position.checked_sub(1).map(|index| &self.records[index]);
        Point::after(at, event)
            .ok_or_else(|| Error::invalid(format_args!("{at} is inside a commit")))
    }

    /// An address that the room never had is given back as it is.
    fn commit_end(&self, at: At) -> At {
        let mut end = at;
        while self.tree.check(end).is_ok() {
            if self.point(end).is_ok() {
                return end;
            }
            end = end.with_seq(end.seq + 1);
        }
        at
    }

    fn texts(&self) -> Texts {
        let mut texts = Texts::default();
        for record in &self.records {
            texts.extend(record.personal.iter().cloned());
        }
        texts
    }

    fn receipt(&self, command: &str) -> Option<Receipt> {
        self.records
            .iter()
            .rfind(|record| record.command == command)
            .map(Receipt::of)
    }

    fn receipts(&self, commands: Vec<SmolStr>) -> Vec<(SmolStr, Receipt)> {
        let mut receipts = Vec::new();
        for command in commands {
            if let Some(receipt) = self.receipt(&command) {
                receipts.push((command, receipt));
            }
        }
        receipts
    }
}
