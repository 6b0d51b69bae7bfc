//! Commits, checkouts and migrations of one room, for a writer of any cartridge.

use std::sync::Arc;

use roomlog_core::{
    Append, At, Batch, Cartridge, Commit, Error, Head, Origin, PreparedCheckout, Receipt, Refusal,
    RequestDigest, Result, Room, RoomState, Submission, migration,
};
use roomlog_event_store::{Appended, Store};
use serde::Serialize;

/// A [`Writer`](crate::Writer) for a cartridge that has no Rust type, such as a script.
#[derive(Debug)]
pub struct UntypedWriter {
    store: Store,
    head: Head,
    stored: RoomState,
    /// A second copy of the state, which a commit is folded into before it is stored. None when it
    /// may differ.
    trial: Option<RoomState>,
    /// Whether the database may have moved on from `head`.
    is_stale: bool,
}

impl UntypedWriter {
    /// Takes the room, creating it if need be, and fences its last writer.
    pub async fn open(store: &Store, room: &str, cartridge: &Cartridge) -> Result<Self> {
        let room = store.room(room, cartridge.name())?;
        check_not_newer(store, &room, cartridge).await?;

        let head = store.rooms().take(&room).await?;
        let stored = store.journal().state_at(&head, cartridge, head.at).await?;
        let mut writer = Self {
            store: store.clone(),
            head,
            stored,
            trial: None,
            is_stale: false,
        };
        writer.refresh().await?;
        Ok(writer)
    }

    /// The state after everything that this writer knows to be stored.
    pub fn state(&self) -> &RoomState {
        &self.stored
    }

    /// The head that goes with [`state`](Self::state).
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Stores the events, which are variants of an enum, as one commit. A repeat of `command` with
    /// the same events returns the first result.
    pub async fn commit<E: Serialize>(
        &mut self,
        command: &str,
        origin: &Origin,
        events: &[E],
    ) -> Result<Receipt> {
        let content = serde_json::to_string(events).map_err(Error::invalid)?;
        let request = RequestDigest::of(&origin.actor, &content);
        let mut commit = self.new_commit(command, request)?;
        self.refresh().await?;

        let mut trial = self.trial.take().unwrap_or_else(|| self.stored.clone());
        let added = commit.add(&mut trial, origin, &Batch::of(events)?);
        if let Err(refusal) = added.and_then(|()| commit.update_listing(&mut trial, origin)) {
            return self.first_result_or(command, request.into(), refusal).await;
        }
        let append = Arc::new(commit.after(&self.head)?);
        if let Appended::Repeated(_, receipt) = self.append(&append).await? {
            return Ok(receipt);
        }

        let folded = self.stored.fold_records(append.records());
        folded.map_err(|cause| self.head.room.unreadable(append.head().at, cause))?;
        self.trial = Some(trial);
        Ok(self.follow(&append))
    }

    /// Opens a new branch that continues from `to`. A repeat of `command` returns the first result.
    pub async fn checkout(&mut self, command: &str, origin: &Origin, to: At) -> Result<Receipt> {
        let request = RequestDigest::of(&origin.actor, &to.to_string());
        let commit = self.new_commit(command, request)?;
        self.refresh().await?;

        let journal = self.store.journal();
        let tree = journal.tree(&self.head).await?;
        let target = journal.point(&tree, to).await?;
        let mut state = RoomState::new(self.stored.cartridge());
        journal.replay(&tree, &mut state, to, &|_| {}).await?;

        let mut prepared = PreparedCheckout::new(commit, target, &mut state, origin, None)?;
        prepared.carry_over(&mut state, self.head.at, &self.stored, origin)?;
        let commit = prepared.confirm(&mut state, origin)?;
        let append = Arc::new(commit.after(&self.head)?);
        if let Appended::Repeated(_, receipt) = self.append(&append).await? {
            return Ok(receipt);
        }
        self.replace_state(state);
        Ok(self.follow(&append))
    }

    fn new_commit(&self, command: &str, request: RequestDigest) -> Result<Commit, Refusal> {
        Ok(Commit::new(command, request)?.within(self.store.limits()))
    }

    /// The writer is stale until it has [followed](Self::follow) the append.
    async fn append(&mut self, append: &Arc<Append>) -> Result<Appended> {
        self.is_stale = true;
        self.store.appender().append(append.clone()).await
    }

    fn follow(&mut self, stored: &Append) -> Receipt {
        self.head = stored.head().clone();
        self.is_stale = false;
        stored.receipt()
    }

    fn replace_state(&mut self, state: RoomState) {
        self.stored = state;
        self.trial = None;
    }

    /// A command that was stored once keeps its result, even though the rules would refuse it now.
    async fn first_result_or(
        &self,
        command: &str,
        request: Submission,
        refusal: Refusal,
    ) -> Result<Receipt> {
        let journal = self.store.journal();
        match journal.receipt(self.head.room.key, command).await? {
            Some(receipt) => Ok(receipt.repeated_by(command, &request)?),
            None => Err(refusal.into()),
        }
    }

    /// Brings the state up to the database, and the room up to these rules.
    async fn refresh(&mut self) -> Result<()> {
        if self.is_stale {
            self.reload().await?;
        }
        if self.stored.is_outdated() {
            self.migrate().await?;
        }
        Ok(())
    }

    async fn reload(&mut self) -> Result<()> {
        let mut head = self.store.head(&self.head.room.name).await?;
        // With its own epoch, a writer that has been fenced stays fenced.
        head.epoch = self.head.epoch;
        if head != self.head {
            let journal = self.store.journal();
            let state = journal
                .state_at(&head, self.stored.cartridge(), head.at)
                .await?;
            self.replace_state(state);
            self.head = head;
        }
        self.is_stale = false;
        Ok(())
    }

    async fn migrate(&mut self) -> Result<()> {
        let mut state = self.stored.clone();
        let migration = migration(
            &self.head,
            &mut state,
            self.store.now(),
            self.store.limits(),
        );
        let migration =
            migration.map_err(|cause| self.head.room.unreadable(self.head.at, cause))?;
        if let Some(append) = migration.map(Arc::new) {
            if self.append(&append).await? != Appended::Stored {
                return Err(Error::Fenced(self.head.room.to_string()));
            }
            self.follow(&append);
        }
        self.replace_state(state);
        Ok(())
    }
}

/// Refuses a room of later rules before it is taken, so that its host is not fenced for nothing.
async fn check_not_newer(store: &Store, room: &Room, cartridge: &Cartridge) -> Result<()> {
    let mut heads = store.rooms().heads([room.key]).await?;
    heads.retain(|head| head.room.name == room.name && head.room.cartridge == room.cartridge);
    let majors = store.journal().last_majors(&heads).await?;

    for (head, major) in heads.iter().zip(majors) {
        let checked = cartridge.check_reads_major(major);
        checked.map_err(|newer| room.unreadable(head.at, newer))?;
    }
    Ok(())
}
