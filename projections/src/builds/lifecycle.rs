//! Starting builds, putting them to use and retiring them.

use std::time::Duration;

use roomlog_core::{Error, Result, Time};
use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::joins::partitions;

use super::catalog::{self, Build, BuildState};
use super::lock::LockedBuilds;
use super::purge::purge;
use crate::definition::Definition;
use crate::definitions::Definitions;
use crate::{kept, views};

/// Makes sure that the definition has a build. A subscription that starts from now leaves out the
/// records up to `since`.
pub(crate) async fn register(db: &Db, definition: &Definition, since: Time) -> Result<()> {
    add_unless(db, definition, since, |build| build.is_of(definition)).await
}

/// Makes sure that the definition has a build under way.
pub(crate) async fn rebuild(db: &Db, definition: &Definition) -> Result<()> {
    let is_under_way = |build: &Build| build.is_of(definition) && !build.is_complete();
    add_unless(db, definition, db.now(), is_under_way).await
}

async fn add_unless(
    db: &Db,
    definition: &Definition,
    since: Time,
    will_do: impl Fn(&Build) -> bool,
) -> Result<()> {
    let mut locked = LockedBuilds::open(db, definition.name).await?;
    if !locked.has(will_do) {
        locked.add(definition, since).await?;
    }
    locked.commit().await?;

    views::refresh(db, definition.name).await
}

pub(crate) async fn activate(db: &Db, definition: &Definition) -> Result<()> {
    register(db, definition, db.now()).await?;

    let mut locked = LockedBuilds::open(db, definition.name).await?;
    locked.choose_successor(definition).await?;
    locked.commit().await
}

/// Lets this version take over although it lacks archived rooms.
pub(crate) async fn do_without_archived(db: &Db, definition: &Definition) -> Result<()> {
    register(db, definition, db.now()).await?;

    let mut locked = LockedBuilds::open(db, definition.name).await?;
    for build in locked.builds().to_vec() {
        if build.is_of(definition) {
            locked.do_without_archived(&build).await?;
        }
    }
    locked.commit().await
}

/// Whether totals would lose archived rooms if this build took over. Finding out goes through
/// every room.
pub(crate) async fn would_lose_archived_rooms(db: &Db, build: &Build) -> Result<bool> {
    if !build.is_across_rooms() || !build.successor || build.shape.does_without_archived {
        return Ok(false);
    }
    let builds = catalog::all(db).await?;
    let is_live = |other: &&Build| other.name == build.name && other.is_live();
    match builds.iter().find(is_live) {
        Some(live) => kept::lacks_any_of(db, build, live).await,
        None => Ok(false),
    }
}

/// Puts a build that has caught up to use, unless it parks a room that the build it would replace
/// serves.
pub(crate) async fn complete(db: &Db, caught_up: &Build) -> Result<()> {
    let mut locked = LockedBuilds::open(db, &caught_up.name).await?;
    let Some(build) = locked.find(|build| build.id == caught_up.id && build.is_waiting()) else {
        return locked.rollback().await;
    };

    let same_version = locked.find(|other| {
        other.id != build.id && other.version == build.version && other.is_complete()
    });
    let live = locked.find(Build::is_live);
    let replaced_live = live
        .as_ref()
        .filter(|live| build.successor || live.version == build.version);
    let goes_live = replaced_live.is_some() || live.is_none();

    for replaced in [same_version.as_ref(), replaced_live].into_iter().flatten() {
        if locked.has_regressions(&build, replaced).await? {
            return locked.rollback().await;
        }
    }

    if let Some(live) = replaced_live {
        locked.set_state(live, BuildState::Standby).await?;
    }
    if let Some(same_version) = &same_version {
        locked.mark_dropped(same_version).await?;
    }
    if build.successor {
        locked.cancel_older_successors(&build).await?;
    }
    let state = if goes_live {
        BuildState::Live
    } else {
        BuildState::Standby
    };
    locked.set_state(&build, state).await?;
    locked.commit().await?;

    tracing::info!(
        projection = build.name,
        version = build.version,
        live = goes_live,
        "a build has caught up and is in use"
    );
    views::refresh(db, &build.name).await
}

/// Drops a version's builds and deletes their rows. Returns the number of rows.
pub(crate) async fn retire(
    db: &Db,
    own: &Definitions,
    name: &str,
    version: u32,
    force: bool,
) -> Result<u64> {
    // Counted first, since any running worker shares in the deleting.
    let rows = count_rows(db, name, version).await?;

    let mut locked = LockedBuilds::open(db, name).await?;
    let mut retiring = locked.builds().to_vec();
    retiring.retain(|build| build.version == version);
    if retiring.is_empty() {
        return Err(Error::NotFound(format!(
            "{name:?} has no version {version}"
        )));
    }
    let is_in_use = own.has(name, version) || retiring.iter().any(Build::is_live);
    if is_in_use && !force {
        return Err(Error::invalid(format_args!(
            "version {version} of {name} is live, or this binary's own, and goes only by force"
        )));
    }

    for build in &retiring {
        locked.mark_dropped(build).await?;
    }
    locked.commit().await?;

    views::refresh(db, name).await?;
    purge(db, Duration::MAX).await?;
    Ok(rows)
}

async fn count_rows(db: &Db, name: &str, version: u32) -> Result<u64> {
    let query = sql(format!(
        "SELECT (SELECT count(*)
            FROM roomlog_rows w WHERE w.part = {part} AND w.build = b.build)
         FROM roomlog_builds b, {all_partitions}
         WHERE b.name = $1 AND b.version = $2 AND b.state <> 'dropped'",
        all_partitions = partitions::all(),
        part = partitions::PART,
    ));
    let counts: Vec<(i64,)> = db.read(query.bind(name).bind(version)).await?;
    Ok(counts.iter().map(|(rows,)| *rows as u64).sum())
}
