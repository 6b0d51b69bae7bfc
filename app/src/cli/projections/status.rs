//! `projections status`.

use roomlog_projections::{BuildState, Status};

use crate::cli::context::{Context, OpenMode};
use crate::cli::output::{printable, seconds};

pub(super) async fn run(context: &Context) -> anyhow::Result<()> {
    let projections = context.projections(OpenMode::Read).await?;
    let builds = projections.status().await?;

    let out = context.out;
    if out.json {
        out.list(builds, "")?;
        return Ok(());
    }

    out.list(builds.iter().map(BriefStatus::from), "No projections.")?;
    let parked = parked_lines(&builds);
    if !parked.is_empty() {
        out.say(parked)?;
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
            lines += &format!(
                "\n{} version {} has parked {} at {}, until {} from now: {}",
                build.name,
                build.version,
                parked.room,
                parked.place,
                seconds(parked.retry_in_seconds),
                printable(&parked.cause),
            );
        }
    }
    lines
}
