//! The commands that run projectors: `projections run`, `rebuild` and `activate`.

use std::time::Duration;

use roomlog_core::{Code, Error};
use roomlog_event_store::WorkerOptions;
use roomlog_projections::{BuildState, Projections, Projector, Status};
use serde_json::json;

use super::archives::Archives;
use super::status::{lacking_lines, parked_lines};
use super::target::Target;
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::exit::Verdict;
use crate::cli::flags::Pace;
use crate::cli::output::count;
use crate::cli::webhook_flags::WebhookFlags;
use crate::cli::workers::run_workers;

#[derive(Debug, clap::Args)]
#[command(after_help = example("projections run --until-idle"))]
pub(in crate::cli) struct Run {
    /// Exit once they have caught up
    #[arg(long)]
    until_idle: bool,
    /// Feed the subscriptions too, as `serve` does
    #[arg(long, env = "ROOMLOG_DELIVER")]
    deliver: bool,
    #[command(flatten)]
    archives: Archives,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    webhook: WebhookFlags,
}

impl Run {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let mut definitions = context.registrations.projections.clone();
        definitions.extend(self.webhook.definition(context.cartridges())?);
        let mut projections = Projections::new(context.store(OpenMode::Write).await?, definitions)?;
        if !self.deliver && projections.has_subscriptions() {
            tracing::info!("subscriptions get nothing without --deliver");
            projections = projections.read_models();
        }

        self.archives.read_into(context, &projections).await?;
        let records = project(context, &projections, self.pace.into(), self.until_idle).await?;

        let mut builds = projections.status().await?;
        let parked: u64 = builds.iter().map(|build| build.parked).sum();
        builds.retain(|build| projections.has(build) && build.state == BuildState::Building);

        let report = json!({ "records": records, "parked": parked });
        let text = format!(
            "Projected {}, counting a record once for each read model or subscription; \
             {} parked.{}",
            count(records, "record"),
            count(parked, "room"),
            lacking_lines(&builds),
        );
        Ok(context.out.result(&report, text)?)
    }
}

pub(super) async fn rebuild(
    context: &Context,
    Target { name, room }: &Target,
    archives: &Archives,
    options: WorkerOptions,
) -> anyhow::Result<Verdict> {
    let projections = context.projections(OpenMode::Write).await?.only(name)?;
    archives.read_into(context, &projections).await?;
    match room {
        Some(room) => projections.rebuild_room(name, room).await?,
        None => projections.rebuild(name).await?,
    }
    let records = project(context, &projections, options, true).await?;

    let builds = own_builds(&projections).await?;
    let done = match room {
        Some(room) => !is_parked(context, &projections, &builds, name, room).await?,
        None => builds
            .iter()
            .all(|build| build.state != BuildState::Building),
    };
    report(context, done, records, &builds)
}

async fn is_parked(
    context: &Context,
    projections: &Projections,
    builds: &[Status],
    name: &str,
    room: &str,
) -> anyhow::Result<bool> {
    let mut listed = builds.iter().flat_map(|build| &build.parked_rooms);
    if listed.any(|parked| parked.room == room) {
        return Ok(true);
    }
    let lists_all = |build: &Status| build.parked_rooms.len() as u64 >= build.parked;
    if builds.iter().all(lists_all) {
        return Ok(false);
    }

    // A status lists only the first of its parked rooms.
    let head = context.store(OpenMode::Read).await?.head(room).await?;
    let reflected = projections.wait_for(name, room, head.at, Duration::ZERO);
    match reflected.await {
        Ok(()) => Ok(false),
        Err(Error::Refused(refusal)) => Ok(refusal.code == Code::RoomParked),
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn activate(
    context: &Context,
    name: &str,
    archives: &Archives,
    without_archived: bool,
    options: WorkerOptions,
) -> anyhow::Result<Verdict> {
    let projections = context.projections(OpenMode::Amend).await?.only(name)?;
    projections.activate(name).await?;
    archives.read_into(context, &projections).await?;
    if without_archived {
        projections.do_without_archived(name).await?;
    }
    let records = project(context, &projections, options, true).await?;

    let builds = own_builds(&projections).await?;
    let is_live = |build: &Status| build.state == BuildState::Live;
    let mut by_name = builds.chunk_by(|one, next| one.name == next.name);
    let done = by_name.all(|builds| builds.iter().any(is_live));
    report(context, done, records, &builds)
}

/// Returns the number of records projected.
pub(in crate::cli) async fn project(
    context: &Context,
    projections: &Projections,
    options: WorkerOptions,
    until_idle: bool,
) -> anyhow::Result<u64> {
    let builds = own_builds(projections).await?;
    let lag = builds.iter().map(|build| build.lag).sum();
    let bar = context.progress("Projecting", "records", until_idle.then_some(lag));

    let mut workers: Vec<_> = projections
        .lanes()
        .iter()
        .map(|lane| Projector::new(lane, context.cartridges(), options))
        .collect();
    let store = context.store(OpenMode::Write).await?;
    run_workers(store, &mut workers, options, until_idle, &bar).await
}

/// The builds of this binary's versions.
async fn own_builds(projections: &Projections) -> anyhow::Result<Vec<Status>> {
    let mut builds = projections.status().await?;
    builds.retain(|build| projections.has(build));
    Ok(builds)
}

fn report(
    context: &Context,
    done: bool,
    records: u64,
    builds: &[Status],
) -> anyhow::Result<Verdict> {
    let most = |of: fn(&Status) -> u64| builds.iter().map(of).max().unwrap_or(0);
    let parked = most(|build| build.parked);
    let lacking = most(|build| build.lacking);
    let text = if done {
        format!(
            "Done, after {}.{}",
            count(records, "record"),
            lacking_lines(builds)
        )
    } else if parked == 0 && lacking > 0 {
        format!(
            "Not done: the live version counts archived rooms that this one lacks. Give it \
             --archives DIR, or activate it with --without-archived.{}",
            lacking_lines(builds)
        )
    } else {
        let rooms = count(parked, "room");
        format!("Not done: it parks {rooms}.{}", parked_lines(builds))
    };

    let report = json!({ "done": done, "records": records, "parked": parked, "lacking": lacking });
    context.out.result(&report, text)?;
    Ok(done.into())
}
