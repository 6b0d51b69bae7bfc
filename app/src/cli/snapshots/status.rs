//! `snapshots status`: a release's progress.

use roomlog_snapshotter::{ReleaseStatus, Releases};

use super::report::{problem_lines, release_line};
use crate::cli::context::{Context, OpenMode};
use crate::cli::output::{count, number, seconds};

pub(super) async fn run(context: &Context, release: Option<&str>) -> anyhow::Result<()> {
    let releases = context.releases(OpenMode::Read).await?;
    let statuses = match release {
        Some(name) => vec![releases.status(name).await?],
        None => open_releases(&releases).await?,
    };

    if statuses.is_empty() {
        context.out.say("No release is running or paused.")?;
    }
    for status in &statuses {
        context.out.result(status, text(status))?;
    }
    Ok(())
}

pub(super) async fn open_releases(releases: &Releases) -> anyhow::Result<Vec<ReleaseStatus>> {
    let mut open = Vec::new();
    for release in releases.all().await? {
        if release.state.is_open() {
            open.push(releases.status(&release.name).await?);
        }
    }
    Ok(open)
}

fn text(status: &ReleaseStatus) -> String {
    let total = status.total;
    let time_left = match status.seconds_left {
        Some(left) => seconds(left),
        None => "an unknown time".into(),
    };

    let mut text = release_line(&status.release);
    text += &format!(
        "\n  {} of {} done, {} pending, {} failed",
        number(total.done),
        count(total.rooms, "room"),
        number(total.pending),
        number(total.failed),
    );
    text += &format!(
        "\n  {} and {time_left} left, with {}",
        count(total.events_left, "event"),
        count(status.workers as u64, "worker"),
    );
    text + &problem_lines(&status.failures)
}
