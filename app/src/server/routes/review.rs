//! Stepping through a room's past, for those whom its rules allow.
//!
//! A step is a commit that changed what the caller is shown. So neither the steps nor the pages
//! count hidden events.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use roomlog_core::disclosure::Viewer;
use roomlog_core::{
    At, Caller, Change, Code, Error, Head, Position, Record, Refusal, Result, Review, RoomState,
    Texts, Time, diff,
};
use roomlog_event_store::Detail;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::server::auth::identity::Identity;
use crate::server::extract::{Params, RoomName};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

const STEPS_A_PAGE: usize = 1000;

/// A page ends with the step that takes it past this.
const BYTES_A_PAGE: usize = 1 << 20;

/// Where to go on.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReviewQuery {
    /// The `next` of the page before.
    after: Option<Position>,
}

/// Some steps of the room's timeline, oldest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct ReviewPage {
    /// What the steps are of.
    shows: Review,
    steps: Vec<Step>,
    /// What to pass as `after` for the next page; null after the last.
    next: Option<Position>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ReviewStep")]
struct Step {
    /// When it was stored.
    time: Time,
    /// A JSON Patch on the step before. The very first is on null.
    #[schemars(with = "Vec<Change>")]
    patch: Box<RawValue>,
}

pub(super) async fn steps(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Params(ReviewQuery { after }): Params<ReviewQuery>,
) -> Result<Json<ReviewPage>, Problem> {
    let caller = identity.caller();
    let (end, state) = server.host_for(&identity).state_for(&room, &caller).await?;
    let shows = state.review(&caller).map_err(withheld)?;
    if shows == Review::No {
        let message = "the rules do not let you review this room now";
        return Err(Refusal::new(Code::Forbidden, message).into());
    }

    let positions = server.positions(&room, &caller);
    let start = after.map_or(end.with_seq(0), |after| positions.open(&after, false));
    if start.branch != end.branch || start > end {
        return Err(Refusal::invalid("`after` is not on the room's timeline: start again").into());
    }

    let head = server.store().head(&room).await?;
    let mut walk = Walk::begin(&server, &head, start, caller, shows).await?;
    walk = walk.follow(&server, &head, end).await?;

    let stopped_at = end.with_seq(walk.state.seq());
    Ok(Json(ReviewPage {
        shows,
        next: walk.is_full().then(|| positions.seal(stopped_at, false)),
        steps: walk.steps,
    }))
}

/// A room's state on its way along the timeline.
struct Walk {
    caller: Caller,
    shows: Review,
    state: RoomState,
    texts: Texts,
    shown: Box<RawValue>,
    steps: Vec<Step>,
    bytes: usize,
}

impl Walk {
    async fn begin(
        server: &ServerState,
        head: &Head,
        at: At,
        caller: Caller,
        shows: Review,
    ) -> Result<Self> {
        let state = server.snapshots.hydrate(head, at, &|_| {}).await?.state;
        let json = state.to_json().map_err(withheld)?;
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
            walk.shown = walk.show().map_err(withheld)?;
        }
        Ok(walk)
    }

    /// Goes on to `end`, or until the page is full.
    async fn follow(mut self, server: &ServerState, head: &Head, end: At) -> Result<Self> {
        let store = server.store();
        let tree = store.journal().tree(head).await?;
        let mut pages = store
            .journal()
            .pages(tree.lineage(end, self.state.seq()), Detail::Whole);
        while !self.is_full()
            && let Some(page) = pages.next().await?
        {
            let mut records = page.records().collect::<Result<Vec<_>>>()?;
            store.texts().attach(head.room.key, &mut records).await?;

            // A view for every commit is too slow for the runtime's shared threads.
            let folding = tokio::task::spawn_blocking(move || self.fold(&records).map(|()| self));
            let folded = folding
                .await
                .map_err(|stopped| Error::Unavailable(stopped.to_string()))?;
            self = folded.map_err(withheld)?;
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
            self.steps.push(Step { time, patch });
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

    fn is_full(&self) -> bool {
        self.steps.len() >= STEPS_A_PAGE || self.bytes >= BYTES_A_PAGE
    }
}

/// A cartridge's failure may quote what the caller is not to see.
fn withheld(failure: Refusal) -> Refusal {
    tracing::warn!("a review failed: {failure}");
    Refusal::new(
        Code::Panicked,
        "the cartridge failed; the host's log has the cause",
    )
}
