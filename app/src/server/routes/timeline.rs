//! What a GM needs to choose a checkout: the branches, and how each commit changed their own view.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use roomlog_audit::history;
use roomlog_core::{At, Change, Error, Refusal, Review, Time, Tree};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::walk::Walk;
use crate::server::auth::identity::Identity;
use crate::server::extract::{Params, RoomName};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

/// How far back a page begins unless it is told: some dozens of commits.
const EVENTS_A_PAGE: u64 = 200;

/// Which part of which branch.
#[derive(Deserialize, JsonSchema)]
pub(super) struct TimelineQuery {
    /// Where it ends: by default at the head. It may be on any branch.
    to: Option<At>,
    /// Where it begins, as a page's `next`: by default 200 events earlier.
    from: Option<At>,
}

/// Some commits of one lineage, oldest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct Timeline {
    branches: Vec<Branch>,
    /// Where they begin. Pass it as `to` for those before.
    from: At,
    /// Where they are to end.
    to: At,
    /// The caller's view at `from`; null at the room's start.
    view: Box<RawValue>,
    /// Those that changed it.
    commits: Vec<Commit>,
    /// If the page was full before `to`: what to pass as `from`.
    next: Option<At>,
}

/// A checkout's reason and actor are left out: they are for auditors.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TimelineBranch")]
struct Branch {
    /// What was checked out to open it.
    parent: Option<At>,
    head: At,
    /// When it was opened.
    time: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TimelineCommit")]
struct Commit {
    /// Where it ends.
    at: At,
    time: Time,
    /// A JSON Patch on the view before.
    #[schemars(with = "Vec<Change>")]
    patch: Box<RawValue>,
}

pub(super) async fn commits(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Params(query): Params<TimelineQuery>,
) -> Result<Json<Timeline>, Problem> {
    let store = server.store();
    server
        .host
        .check_not_expelled(&room, &identity.actor)
        .await?;
    let head = store.head(&room).await?;
    let tree = store.journal().tree(&head).await?;

    let asked = query.to.unwrap_or(head.at);
    let commit_end = store.journal().commit_end(&tree, asked).await?;
    let to = asked.with_seq(commit_end.at.seq);
    let earlier = to.with_seq(to.seq.saturating_sub(EVENTS_A_PAGE));
    let from = query.from.unwrap_or(earlier);
    if from.branch != to.branch || from > to {
        return Err(Refusal::invalid("`from` must come before `to`, on its branch").into());
    }
    let start = start_of_commit(store, &tree, from).await?;

    let walk = Walk::begin(&server, &head, start, identity.caller(), Review::OwnView).await?;
    let view = walk.shown.clone();
    let walk = walk.follow(store, &tree, to).await?;
    let reached = to.with_seq(walk.state.seq());

    let commits = walk.steps.into_iter().map(|step| Commit {
        at: to.with_seq(step.seq),
        time: step.time,
        patch: step.patch,
    });
    let branches = history::branches(store, &room).await?;
    let branches = branches.into_iter().map(|info| Branch {
        parent: info.parent,
        head: info.head,
        time: info.time,
    });
    Ok(Json(Timeline {
        branches: branches.collect(),
        from: start,
        to,
        view,
        commits: commits.collect(),
        next: (reached < to).then_some(reached),
    }))
}

/// `at` itself, unless that is inside a commit.
async fn start_of_commit(store: &Store, tree: &Tree, at: At) -> Result<At, Error> {
    let journal = store.journal();
    let is_between_commits =
        async |at| Ok::<_, Error>(journal.commit_end(tree, at).await?.at == at);
    if is_between_commits(at).await? {
        return Ok(at);
    }

    let record = journal.record(tree.room(), tree.position(at)).await?;
    let first = at.with_seq(at.seq.saturating_sub(record.commit_index.into()));
    // A checkout begins its commit, and has the address of what it continues from.
    if is_between_commits(first).await? {
        return Ok(first);
    }
    Ok(first.with_seq(first.seq - 1))
}
