//! `audit events`, `branches`, `explain` and `diff`.

use std::io::{self, Write};

use roomlog_audit::history::{self, BranchInfo, Explanation, MOST_MATCHES, Match, Search};
use roomlog_core::{At, Change, Time};
use serde_json::value::RawValue;

use crate::cli::context::{Access, Context};
use crate::cli::output::{count, number, printable};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Search the events of one room or of all
    Events(Events),
    /// Draw a room's branches, with who checked out, when and why
    Branches {
        /// The room's name
        room: String,
    },
    /// Show an event's causes, its commit, and its entities before and after
    Explain {
        /// The room's name
        room: String,
        /// The event
        #[arg(value_name = "B@S")]
        at: At,
    },
    /// Compare a room's state at two positions, on any branches
    Diff {
        /// The room's name
        room: String,
        /// The position to compare from, as B@S
        from: At,
        /// The position to compare with, as B@S
        to: At,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let (store, cartridges) = (
            context.store(Access::Read).await?,
            &context.parts.cartridges,
        );
        let out = context.out;
        match self {
            Self::Events(events) => events.run(context).await?,
            Self::Branches { room } => {
                let branches = history::branches(store, &room).await?;
                if out.json {
                    out.list(&branches, "")?
                } else {
                    out.say(draw(&branches))?
                }
            }
            Self::Explain { room, at } => {
                let explanation = history::explain(store, cartridges, &room, at).await?;
                out.result(&explanation, explained(&explanation))?;
            }
            Self::Diff { room, from, to } => {
                let changes = history::diff(store, cartridges, &room, from, to).await?;
                let text = match changes.is_empty() {
                    true => format!("The state is the same at {from} and {to}."),
                    false => lines(changes.iter().map(changed)),
                };
                out.result(
                    &Compared {
                        room,
                        from,
                        to,
                        changes,
                    },
                    text,
                )?;
            }
        }
        Ok(())
    }
}

#[derive(serde::Serialize)]
struct Compared {
    room: String,
    from: At,
    to: At,
    changes: Vec<Change>,
}

#[derive(Debug, clap::Args)]
pub(super) struct Events {
    /// Only in this room
    #[arg(long)]
    room: Option<String>,
    /// Only by this actor
    #[arg(long)]
    actor: Option<String>,
    /// Only those that touch this entity
    #[arg(long)]
    entity: Option<String>,
    /// Only of this type; roomlog.Checkout lists checkouts
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Only at this time or later
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Only before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// Only with this value in the payload, such as to.x=3
    #[arg(long = "where", value_name = "PATH=VALUE")]
    field: Option<String>,
    /// Include events on abandoned branches
    #[arg(long)]
    all_branches: bool,
    /// Match and show events as stored, not upcast
    #[arg(long)]
    raw: bool,
    /// Write CSV, in which no cell can be taken for a formula
    #[arg(long)]
    csv: bool,
    /// Stop after this many matches
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
}

/// The columns that fit a terminal.
#[derive(serde::Serialize)]
struct Row<'a> {
    room: &'a str,
    at: String,
    time: Time,
    actor: &'a str,
    r#type: &'a str,
    data: &'a RawValue,
}

impl<'a> From<&'a Match> for Row<'a> {
    fn from(event: &'a Match) -> Self {
        let Match {
            room,
            time,
            actor,
            kind,
            data,
            ..
        } = event;
        Self {
            room,
            at: address(event),
            time: *time,
            actor,
            r#type: kind,
            data,
        }
    }
}

impl Events {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Self {
            room,
            actor,
            entity,
            kind,
            since,
            until,
            field,
            csv,
            ..
        } = self;
        let out = context.out;
        anyhow::ensure!(!(csv && out.json), "choose one of --csv and --json");
        let (store, cartridges) = (
            context.store(Access::Read).await?,
            &context.parts.cartridges,
        );
        let (all_branches, raw) = (Some(self.all_branches), Some(self.raw));
        let mut search = Search {
            room,
            actor,
            entity,
            kind,
            since,
            until,
            field,
            all_branches,
            raw,
            ..Search::default()
        };
        let (mut listing, mut left, mut abandoned) =
            (out.listing(), self.limit.map_or(usize::MAX, Into::into), 0);
        // The first page is small so that it comes at once.
        let (mut size, mut archived) = (100, 0);
        loop {
            search.limit = Some(size.min(left));
            let page = history::search(store, cartridges, &search).await?;
            match (csv, out.json) {
                (true, _) => {
                    io::stdout().write_all(&as_csv(&page.matches, search.after.is_none())?)?
                }
                (_, true) => listing.page(&page.matches)?,
                _ => listing.page(page.matches.iter().map(Row::from))?,
            }
            (left, abandoned) = (
                left.saturating_sub(page.matches.len()),
                abandoned + page.abandoned,
            );
            archived += page.archived_rooms;
            (search.after, size) = (page.next, MOST_MATCHES);
            if left == 0 || search.after.is_none() {
                break;
            }
        }
        if !csv {
            listing.finish(if abandoned > 0 {
                "No event on a current lineage matches."
            } else {
                "No event matches."
            })?;
        }
        let verb = if abandoned == 1 {
            "match lies"
        } else {
            "matches lie"
        };
        let hidden = format!(
            "{} more {verb} on abandoned branches: add --all-branches.",
            number(abandoned)
        );
        let stopped = "Stopped at the limit: there may be more, on any branch.".to_owned();
        let left_out = format!(
            "Not searched: {}. Give each one's file to --archive.",
            count(archived, "archived room")
        );
        let notes = [
            (abandoned > 0).then_some(hidden),
            (archived > 0).then_some(left_out),
            search.after.map(|_| stopped),
        ];
        for note in notes.into_iter().flatten() {
            if csv || out.json {
                writeln!(io::stderr(), "{note}")?
            } else {
                out.say(note)?
            }
        }
        Ok(())
    }
}

fn as_csv(events: &[Match], with_header: bool) -> anyhow::Result<Vec<u8>> {
    // With every cell quoted, a spreadsheet that splits at semicolons cannot start a new cell inside one.
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::new());
    if with_header {
        csv.write_record(
            "room,at,position,time,actor,type,version,data,command,cause,entities,abandoned"
                .split(','),
        )?;
    }
    for event in events {
        let cells: [&dyn std::fmt::Display; 12] = [
            &event.room,
            &event.at,
            &event.position,
            &event.time,
            &event.actor,
            &event.kind,
            &event.version,
            &event.data,
            &event.command,
            &event.cause.as_deref().unwrap_or(""),
            &serde_json::to_string(&event.entities)?,
            &event.abandoned,
        ];
        csv.write_record(cells.map(|cell| inert(cell.to_string())))?;
    }
    Ok(csv.into_inner()?)
}

/// An apostrophe makes a cell text. One that begins with its own gets another, so that the step can be undone.
fn inert(cell: String) -> String {
    let formula = cell
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if formula || cell.starts_with(['\t', '\r', '\n', '\'']) {
        format!("'{cell}")
    } else {
        cell
    }
}

/// The tree. The child with the most descendants stays in its parent's column, so depth is logarithmic at worst.
fn draw(branches: &[BranchInfo]) -> String {
    let (mut children, mut weights) = (
        vec![Vec::new(); branches.len()],
        vec![1_usize; branches.len()],
    );
    for (index, branch) in branches.iter().enumerate().rev() {
        if let Some(parent) = branch.parent.map(|parent| parent.branch as usize - 1) {
            weights[parent] += weights[index];
            children[parent].push(index);
        }
    }
    let (mut drawn, mut pending) = (Vec::new(), vec![(0, 0_usize, false)]);
    while let Some((index, depth, forks)) = pending.pop() {
        let BranchInfo {
            branch,
            parent,
            head,
            current,
            actor,
            time,
            reason,
        } = &branches[index];
        let rails = if forks {
            "│ ".repeat(depth - 1) + "├─"
        } else {
            "│ ".repeat(depth)
        };
        let (node, mark) = if *current {
            ('●', " (current)")
        } else {
            ('○', "")
        };
        let mut line = format!("{rails}{node} branch {branch}{mark}, head {head}");
        if let (Some(parent), Some(actor), Some(time)) = (parent, actor, time) {
            line += &format!(", from {parent} by {actor} at {time}");
        }
        drawn.push(
            line + &reason
                .as_ref()
                .map_or(String::new(), |reason| format!(": {reason}")),
        );
        let trunk = children[index]
            .iter()
            .copied()
            .max_by_key(|child| (weights[*child], *child));
        pending.extend(trunk.map(|trunk| (trunk, depth, false)));
        let sides = children[index]
            .iter()
            .filter(|child| Some(**child) != trunk);
        pending.extend(sides.map(|child| (*child, depth + 1, true)));
    }
    lines(drawn)
}

fn explained(explanation: &Explanation) -> String {
    let Explanation {
        event,
        commit,
        cartridge_version,
        stored_version,
        hash,
        causes,
        entities,
    } = explanation;
    let brief = |event: &Match| format!("{} {} {}", address(event), event.kind, event.data);
    let mut text = vec![
        brief(event),
        format!("In {}, by {} at {}.", event.room, event.actor, event.time),
        format!(
            "Stored as version {stored_version} by rules {cartridge_version}, with hash {hash}."
        ),
        String::new(),
        "Cause:".into(),
    ];
    if causes.is_empty() {
        text.push(format!(
            "  {}'s own command {}.",
            event.actor, event.command
        ));
    }
    for cause in causes {
        text.push(format!("  {}: {}", cause.cause, cause.summary));
        text.extend(
            cause
                .event
                .iter()
                .map(|event| format!("    {}", brief(event))),
        );
    }
    text.extend([
        String::new(),
        format!(
            "Commit {}, of {}:",
            event.command,
            count(commit.len() as u64, "event")
        ),
    ]);
    text.extend(commit.iter().map(|it| {
        format!(
            "{} {}",
            if it.position == event.position {
                '>'
            } else {
                ' '
            },
            brief(it)
        )
    }));
    for (name, entity) in entities {
        let (before, after) = (
            value(entity.before.as_deref()),
            value(entity.after.as_deref()),
        );
        text.extend([
            String::new(),
            format!("Entity {name}:"),
            format!("  before {before}"),
            format!("  after  {after}"),
        ]);
    }
    lines(text)
}

fn changed(
    Change {
        op,
        path,
        value: new,
        was,
    }: &Change,
) -> String {
    let (was, new) = (value(was.as_deref()), value(new.as_deref()));
    match *op {
        "add" => format!("+ {path}: {new}"),
        "remove" => format!("- {path}: {was}"),
        _ => format!("~ {path}: {was} -> {new}"),
    }
}

fn address(event: &Match) -> String {
    format!(
        "{}{}",
        event.at,
        if event.abandoned { " (abandoned)" } else { "" }
    )
}

fn value(json: Option<&RawValue>) -> &str {
    json.map_or("(absent)", RawValue::get)
}

/// Any line may hold users' text.
fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| printable(&line))
        .collect::<Vec<_>>()
        .join("\n")
}
