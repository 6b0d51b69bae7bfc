use std::marker::PhantomData;
use std::sync::Arc;

use crate::{
    Appended, At, Cartridge, Commit, Error, Fold, Head, Origin, Receipt, Refusal, RequestDigest,
    Result, RoomState, Store,
};

/// Writes one room directly, with no host: for migrations, tools and tests. Loads by replay.
///
/// After an error other than a refusal, the next call reloads the room. A writer that was fenced stays fenced.
#[derive(Debug)]
pub struct Writer<C> {
    store: Store,
    head: Head,
    stored: RoomState,
    /// A second copy of the state, which a commit is folded into before it is stored. None when it may differ.
    trial: Option<RoomState>,
    /// Whether the database may have moved on from `head`.
    stale: bool,
    game: PhantomData<fn() -> C>,
}

impl<C: Fold> Writer<C> {
    /// Takes the room, creating it if need be, and fences its last writer.
    pub async fn open(store: &Store, room: &str) -> Result<Self> {
        let cartridge = Cartridge::of::<C>()?;
        let head = store.take(&store.room(room, C::NAME)?).await?;
        let stored = store.state_at(&head, &cartridge, head.at).await?;
        Ok(Self {
            store: store.clone(),
            head,
            stored,
            trial: None,
            stale: false,
            game: PhantomData,
        })
    }

    /// The state after everything that this writer knows to be stored.
    pub fn state(&self) -> &C {
        self.stored.game()
    }

    /// The head that goes with [`state`](Self::state).
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Stores the events as one commit. A repeat of `command` with the same events returns the first result.
    pub async fn commit(
        &mut self,
        command: &str,
        origin: &Origin,
        events: &[C::Event],
    ) -> Result<Receipt> {
        let request = RequestDigest::of(
            &origin.actor,
            &serde_json::to_string(events).map_err(Error::invalid)?,
        );
        let mut commit = Commit::new(command, request)?.within(self.store.limits());
        self.refresh().await?;
        let mut trial = self.trial.take().unwrap_or_else(|| self.stored.clone());
        if let Err(refusal) = events
            .iter()
            .try_for_each(|event| commit.event(&mut trial, origin, event))
        {
            return self.first_result_or(command, request, refusal).await;
        }
        let append = Arc::new(commit.after(&self.head)?);
        self.append(append.clone(), |writer| {
            writer.trial = Some(trial);
            writer.stored.fold_records(append.records())
        })
        .await
    }

    /// Opens a new branch that continues from `to`. A repeat of `command` returns the first result.
    pub async fn checkout(&mut self, command: &str, origin: &Origin, to: At) -> Result<Receipt> {
        let mut commit = Commit::new(command, RequestDigest::of(&origin.actor, &to.to_string()))?;
        self.refresh().await?;
        let tree = self.store.tree(&self.head).await?;
        let target = self.store.point(&tree, to).await?;
        let mut state = RoomState::new(self.stored.cartridge());
        self.store.replay(&tree, &mut state, to, &|_| {}).await?;
        commit.checkout(&target, &state, origin, None)?;
        self.append(Arc::new(commit.after(&self.head)?), |writer| {
            (writer.stored, writer.trial) = (state, None);
            Ok(())
        })
        .await
    }

    async fn append(
        &mut self,
        append: Arc<crate::Append>,
        follow: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<Receipt> {
        self.stale = true;
        match self.store.append(append.clone()).await? {
            Appended::Repeated(_, receipt) => Ok(receipt),
            Appended::Stored => {
                follow(self).map_err(|cause| self.head.room.unreadable(append.head().at, cause))?;
                (self.head, self.stale) = (append.head().clone(), false);
                Ok(Receipt::of(
                    append.records().last().expect("a commit has a record"),
                ))
            }
        }
    }

    /// A command that was stored once keeps its result, even though the rules would refuse it now.
    async fn first_result_or(
        &self,
        command: &str,
        request: RequestDigest,
        refusal: Refusal,
    ) -> Result<Receipt> {
        let receipt = self.store.receipt(self.head.room.key, command).await?;
        Ok(receipt.ok_or(refusal)?.repeated_by(command, request)?)
    }

    async fn refresh(&mut self) -> Result<()> {
        if self.stale {
            let head = Head {
                epoch: self.head.epoch,
                ..self.store.head(&self.head.room.name).await?
            };
            if head != self.head {
                self.stored = self
                    .store
                    .state_at(&head, self.stored.cartridge(), head.at)
                    .await?;
                (self.head, self.trial) = (head, None);
            }
            self.stale = false;
        }
        Ok(())
    }
}
