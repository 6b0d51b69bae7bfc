//! Text that several of these commands print.

use roomlog_snapshotter::{Release, RoomProblem};

use crate::cli::output::{count, printable};

pub(super) fn release_line(release: &Release) -> String {
    let targets: Vec<_> = release
        .targets
        .iter()
        .map(|(name, target)| format!("{name} version {}", target.version))
        .collect();
    let targets = targets.join(", ");
    let scope = match release.active_since {
        Some(since) => format!("rooms active since {since}"),
        None => "all rooms".into(),
    };
    let rate = match release.rate {
        Some(rate) => format!("{} a second", count(rate.get().into(), "event")),
        None => "no rate limit".into(),
    };

    let name = &release.name;
    let state = release.state.name();
    let start = release.not_before;
    format!("Release {name} is {state}: {targets}; {scope}; from {start}; {rate}.")
}

pub(super) fn problem_lines(problems: &[RoomProblem]) -> String {
    let mut lines = String::new();
    for RoomProblem { room, place, cause } in problems {
        lines += &format!("\n  {room} at {place}: {}", printable(cause));
    }
    lines
}
