//! Folding a room's past, and noting each commit that changed what one caller is shown.

use roomlog_core::disclosure::Viewer;
use roomlog_core::{
    At, Caller, Code, Error, Head, Record, Refusal, Result, Review, RoomState, Texts, Time, Tree,
    diff,
};
use roomlog_event_store::{Detail, Store};
use serde_json::value::{RawValue, to_raw_value};

use crate::server::state::ServerState;

const STEPS_A_PAGE: usize = 1000;

/// A page ends with the step that takes it past this.
const BYTES_A_PAGE: usize = 1 << 20;

pub(super) struct Step {
    /// Where the commit ends. It counts hidden events.
    pub seq: u64,
    pub time: Time,
    pub patch: Box<RawValue>,
}

/// A room's state on its way along the timeline.
pub(super) struct Walk {
    caller: Caller,
    shows: Review,
    pub state: RoomState,
    texts: Texts,
    /// What the caller is shown after the last commit that was folded.
    pub shown: Box<RawValue>,
    pub steps: Vec<Step>,
    /// The size of the steps' patches.
    bytes: usize,
}

impl Walk {
    pub async fn begin(
        server: &ServerState,
        head: &Head,
        at: At,
        caller: Caller,
        shows: Review,
    ) -> Result<Self> {
        let state = server.snapshots.hydrate(head, at, &|_| {}).await?.state;
        let json = state.to_json().map_err(hide_cause)?;
        let texts = server
            .store()
            .texts()
            .mentioned_in(head.room.key, [json.get()])
            .await?;

        let mut walk = Self {
            caller,
            shows,
            state,
            texts,
            shown: RawValue::NULL.to_owned(),
            steps: Vec::new(),
            bytes: 0,
        };
        if at.seq > 0 {
            walk.shown = walk.show().map_err(hide_cause)?;
        }
        Ok(walk)
    }

    /// Goes on to `end`, or until the page is full.
    pub async fn follow(mut self, store: &Store, tree: &Tree, end: At) -> Result<Self> {
        let lineage = tree.lineage(end, self.state.seq());
        let mut pages = store.journal().pages(lineage, Detail::Whole);
        while !self.is_full()
            && let Some(page) = pages.next().await?
        {
            let mut records = page.records().collect::<Result<Vec<_>>>()?;
            store.texts().attach(tree.room().key, &mut records).await?;

            // A view for every commit is too slow for the runtime's shared threads.
            let folding = tokio::task::spawn_blocking(move || self.fold(&records).map(|()| self));
            let folded = folding
                .await
                .map_err(|stopped| Error::Unavailable(stopped.to_string()))?;
            self = folded.map_err(hide_cause)?;
        }
        Ok(self)
    }

    fn fold(&mut self, records: &[Record]) -> Result<(), Refusal> {
        for record in records {
            self.texts.extend(record.personal.iter().cloned());
            self.state.fold_records(std::slice::from_ref(record))?;
            if record.ends_commit() {
                self.step(record.time)?;
            }
            if self.is_full() {
                break;
            }
        }
        Ok(())
    }

    fn step(&mut self, time: Time) -> Result<(), Refusal> {
        let shown = self.show()?;
        let changes = diff(&self.shown, &shown, false);
        if !changes.is_empty() {
            let patch = to_raw_value(&changes).map_err(Refusal::invalid)?;
            self.bytes += patch.get().len();
            self.steps.push(Step {
                seq: self.state.seq(),
                time,
                patch,
            });
        }
        self.shown = shown;
        Ok(())
    }

    fn show(&self) -> Result<Box<RawValue>, Refusal> {
        let json = if self.shows == Review::Full {
            self.state.to_json()?
        } else {
            let fog = self.state.fog_without_memory(&self.caller)?;
            self.state.view(&Viewer::new(&self.caller, fog.as_ref()))?
        };
        Ok(self.texts.resolve_raw(json))
    }

    pub fn is_full(&self) -> bool {
        self.steps.len() >= STEPS_A_PAGE || self.bytes >= BYTES_A_PAGE
    }
}

/// Logs a cartridge's failure and gives a bare one, since it may quote what the caller must not
/// see.
pub(super) fn hide_cause(failure: Refusal) -> Refusal {
    tracing::warn!("a walk through a room's past failed: {failure}");
    Refusal::new(
        Code::Panicked,
        "the cartridge failed; the host's log has the cause",
    )
}
