//! Storing an import's commits, as rows or as segments, while the next chunk is folded.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::sync::Arc;

use roomlog_core::{Append, Cartridges, Error, Head, Result};
use smol_str::SmolStr;
use tokio::task::JoinHandle;

use crate::erasure::ErasedTexts;
use crate::store::Store;
use crate::write::{Appended, PendingAppend, WORTH_SEALING};

/// Takes closed commits to the store.
pub(super) struct Sender<'a> {
    store: &'a Store,
    cartridges: &'a Cartridges,
    /// Whether a long append goes straight into segments.
    may_seal: bool,
    /// Each room's closed commits, as one append.
    unsent: BTreeMap<SmolStr, Append>,
    /// One chunk is stored while the next is folded.
    in_flight: Vec<InFlight>,
    /// The epoch of each room that this import has taken. A room is taken only once there is
    /// something to add to it, so that a repeated import fences nobody.
    epochs: HashMap<SmolStr, u64>,
    erased: ErasedTexts,
    dropped_texts: usize,
}

enum InFlight {
    Rows(PendingAppend),
    Segments(JoinHandle<Result<Appended>>),
}

impl<'a> Sender<'a> {
    pub fn new(store: &'a Store, cartridges: &'a Cartridges, may_seal: bool) -> Self {
        Self {
            store,
            cartridges,
            may_seal,
            unsent: BTreeMap::new(),
            in_flight: Vec::new(),
            epochs: HashMap::new(),
            erased: ErasedTexts::default(),
            dropped_texts: 0,
        }
    }

    /// How many texts of erased subjects it has sent, which are stored as null.
    pub fn dropped_texts(&self) -> usize {
        self.dropped_texts
    }

    pub fn queue(&mut self, append: Append) {
        let name = &append.head().room.name;
        match self.unsent.get_mut(name) {
            Some(unsent) => unsent.extend(append),
            None => {
                self.unsent.insert(name.clone(), append);
            }
        }
    }

    /// Sends all that is queued, and does not wait for it to be stored.
    pub async fn send_all(&mut self) -> Result<()> {
        let names: Vec<_> = self.unsent.keys().cloned().collect();
        self.send(&names).await
    }

    pub async fn store_all(&mut self) -> Result<()> {
        self.send_all().await?;
        self.await_in_flight().await
    }

    /// Waits until a room's journal can be read up to `head`, which is after its closed commits.
    pub async fn store_up_to(&mut self, head: &Head) -> Result<()> {
        if head.position == 0 {
            return Ok(());
        }
        self.send(std::slice::from_ref(&head.room.name)).await?;
        self.await_in_flight().await
    }

    async fn send(&mut self, names: &[SmolStr]) -> Result<()> {
        self.await_in_flight().await?;
        self.take_rooms(names).await?;

        let appends = names.iter().filter_map(|name| self.unsent.get(name));
        let records: Vec<_> = appends.flat_map(Append::records).collect();
        self.erased.look_up(self.store.erasures(), &records).await?;

        for name in names {
            let Some(mut append) = self.unsent.remove(name) else {
                continue;
            };
            append.set_epoch(self.epochs[name]);
            self.dropped_texts += self.erased.count_in(&append);
            self.erased.drop_from(append.texts_mut());
            append.mark_known_new();

            let in_flight = self.submit(Arc::new(append)).await;
            self.in_flight.push(in_flight);
        }
        Ok(())
    }

    async fn submit(&self, append: Arc<Append>) -> InFlight {
        let is_long = append.records().len() as u64 >= WORTH_SEALING;
        if !(self.may_seal && is_long) {
            return InFlight::Rows(self.store.appender().submit(append).await);
        }

        let store = self.store.clone();
        InFlight::Segments(tokio::spawn(async move {
            if store.sealer().append(&append).await? {
                return Ok(Appended::Stored);
            }
            // If it cannot be stored at all, this finds out why.
            store.appender().append(append).await
        }))
    }

    /// Takes those of the rooms that have their first commits to send.
    async fn take_rooms(&mut self, names: &[SmolStr]) -> Result<()> {
        let untaken: Vec<_> = names
            .iter()
            .filter(|name| !self.epochs.contains_key(*name))
            .filter_map(|name| self.unsent.get(name))
            .map(|append| append.head().room.clone())
            .collect();
        for taken in self.store.rooms().take_all(&untaken).await? {
            let cartridge = self.cartridges.of(&taken.room)?;
            if cartridge.is_script() {
                self.store.blobs().note_artefacts(&taken, cartridge).await?;
            }
            self.epochs.insert(taken.room.name.clone(), taken.epoch);
        }
        Ok(())
    }

    async fn await_in_flight(&mut self) -> Result<()> {
        for in_flight in std::mem::take(&mut self.in_flight) {
            let outcome = match in_flight {
                InFlight::Rows(pending) => self.store.appender().finish(pending).await,
                InFlight::Segments(task) => task
                    .await
                    .unwrap_or_else(|stopped| Err(Error::OutcomeUnknown(stopped.to_string()))),
            };
            match outcome {
                Ok(Appended::Stored) => {}
                Ok(Appended::Repeated(command, _)) => {
                    return Err(lost_race(format!("it stored command {command:?}")));
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => return Err(lost_race(error)),
            }
        }
        Ok(())
    }
}

fn lost_race(cause: impl Display) -> Error {
    Error::Unavailable(format!(
        "something else wrote to a room during the import ({cause}): run it again"
    ))
}
