//! `projections status`: each build's lag, and what holds it up.

use roomlog_projections::{BuildState, ParkedRoom, Status};

use crate::cli::context::{Context, OpenMode};
use crate::cli::output::{count, printable, seconds};

pub(super) async fn run(context: &Context) -> anyhow::Result<()> {
    let projections = context.projections(OpenMode::Read).await?;
    let builds = projections.status().await?;

    let out = context.out;
    if out.json {
        out.list(builds, "")?;
        return Ok(());
    }

    out.list(builds.iter().map(BriefStatus::from), "No projections.")?;
    let notes = parked_lines(&builds) + &lacking_lines(&builds) + &feed_holder_lines(&builds);
    if !notes.is_empty() {
        out.say(notes)?;
    }
    Ok(())
}

/// The columns that fit a terminal.
#[derive(serde::Serialize)]
struct BriefStatus<'a> {
    name: &'a str,
    version: u32,
    state: BuildState,
    lag: u64,
    seconds: u64,
    parked: u64,
    holders: String,
}

impl<'a> From<&'a Status> for BriefStatus<'a> {
    fn from(build: &'a Status) -> Self {
        let holders: Vec<_> = build
            .holders
            .iter()
            .map(|(worker, partitions)| format!("{worker} ({partitions})"))
            .collect();
        Self {
            name: &build.name,
            version: build.version,
            state: build.state,
            lag: build.lag,
            seconds: build.lag_seconds as u64,
            parked: build.parked,
            holders: holders.join(", "),
        }
    }
}

pub(super) fn parked_lines(builds: &[Status]) -> String {
    let mut lines = String::new();
    for build in builds {
        for parked in &build.parked_rooms {
            let Status { name, version, .. } = build;
            let ParkedRoom { room, place, .. } = parked;
            let what = match room.as_str() {
                "" => "stopped".into(),
                _ => format!("parked {room}"),
            };
            let until = match parked.retry_in_seconds {
                0.0 => String::new(),
                wait => format!(", until {} from now", seconds(wait)),
            };
            let cause = printable(&parked.cause);
            lines += &format!("\n{name} version {version} has {what} at {place}{until}: {cause}");
        }
    }
    lines
}

pub(super) fn lacking_lines(builds: &[Status]) -> String {
    let mut lines = String::new();
    for build in builds.iter().filter(|build| build.lacking > 0) {
        let is_cut = build.lacking > build.lacking_rooms.len() as u64;
        lines += &format!(
            "\n{} version {} lacks rows of {}, which --archives DIR would make: {}{}",
            build.name,
            build.version,
            count(build.lacking, "archived room"),
            build.lacking_rooms.join(", "),
            if is_cut { ", …" } else { "" },
        );
    }
    lines
}

pub(in crate::cli) fn feed_holder_lines(builds: &[Status]) -> String {
    let line = |build: &Status| {
        let Status { name, version, .. } = build;
        let force = if build.state == BuildState::Live {
            " --force"
        } else {
            ""
        };
        format!(
            "\n{name} version {version} holds the feed back, and no worker runs it. If none will \
             again: projections retire {name} --version {version}{force}"
        )
    };
    let holders = builds.iter().filter(|build| build.holds_back_feed);
    holders.map(line).collect()
}
