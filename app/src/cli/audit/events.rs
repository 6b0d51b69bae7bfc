//! `audit events`: searching the events of one room or of all.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use roomlog_audit::history::{self, MOST_MATCHES, Match, Search, UnreadableRoom};
use roomlog_core::{Cartridge, ENGINE_PREFIX, Time};
use serde_json::value::RawValue;

use super::source;
use super::text::address;
use crate::cli::context::Context;
use crate::cli::examples::example;
use crate::cli::output::{Output, count, number, printable};
use crate::events_csv;

/// The first page is small so that it comes at once.
const FIRST_PAGE: usize = 100;

#[derive(Debug, clap::Args)]
#[command(after_help = example("audit events --room friday --type Died --all-branches"))]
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
    limit: Option<NonZeroUsize>,
}

impl Events {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<()> {
        let store = source::open(context, archives).await?;
        let out = context.out;
        anyhow::ensure!(!(self.csv && out.json), "choose one of --csv and --json");

        let mut search = self.search();
        let mut left = self.limit.map_or(usize::MAX, NonZeroUsize::get);
        let mut listing = out.listing();
        let mut omitted = Omitted::default();
        let mut unreadable = Vec::new();
        let mut has_matches = false;
        loop {
            let is_first = search.after.is_none();
            let page_size = if is_first { FIRST_PAGE } else { MOST_MATCHES };
            search.limit = Some(page_size.min(left));
            let page = history::search(store, context.cartridges(), &search).await?;

            if self.csv {
                io::stdout().write_all(&events_csv::encode(&page.matches, is_first)?)?;
            } else if out.json {
                listing.page(&page.matches)?;
            } else {
                listing.page(page.matches.iter().map(BriefMatch::from))?;
            }

            has_matches |= !page.matches.is_empty();
            left = left.saturating_sub(page.matches.len());
            omitted.abandoned_matches += page.abandoned;
            omitted.archived_rooms += page.archived_rooms;
            omitted.similar_type = page.similar_type;
            unreadable.extend(page.unreadable);
            search.after = page.next;
            if left == 0 || search.after.is_none() {
                break;
            }
        }
        omitted.stopped_at_limit = search.after.is_some();
        if !has_matches {
            omitted.unknown_type = search.kind.filter(|kind| !is_known_type(context, kind));
        }

        if !self.csv && unreadable.is_empty() {
            let if_empty = if omitted.abandoned_matches > 0 {
                "No event on a current lineage matches."
            } else {
                "No event matches."
            };
            listing.finish(if_empty)?;
        }
        omitted.report(out, self.csv)?;

        let unreadable: Vec<_> = unreadable.iter().map(unreadable_line).collect();
        anyhow::ensure!(unreadable.is_empty(), "{}", unreadable.join("\n"));
        Ok(())
    }

    fn search(&self) -> Search {
        Search {
            room: self.room.clone(),
            actor: self.actor.clone(),
            entity: self.entity.clone(),
            kind: self.kind.clone(),
            since: self.since,
            until: self.until,
            field: self.field.clone(),
            all_branches: Some(self.all_branches),
            raw: Some(self.raw),
            ..Search::default()
        }
    }
}

fn is_known_type(context: &Context, kind: &str) -> bool {
    let has_it = |cartridge: &Cartridge| cartridge.manifest().events.newest(kind).is_some();
    kind.starts_with(ENGINE_PREFIX) || context.cartridges().iter().any(has_it)
}

fn unreadable_line(unreadable: &UnreadableRoom) -> String {
    let UnreadableRoom { room, place, cause } = unreadable;
    format!(
        "room {room:?} cannot be read at {place}: {}",
        printable(cause)
    )
}

/// What a search did not show.
#[derive(Default)]
struct Omitted {
    abandoned_matches: u64,
    archived_rooms: u64,
    stopped_at_limit: bool,
    similar_type: Option<String>,
    unknown_type: Option<String>,
}

impl Omitted {
    /// On standard error, if a program reads standard output.
    fn report(&self, out: Output, csv: bool) -> io::Result<()> {
        for note in self.notes() {
            if csv || out.json {
                writeln!(io::stderr(), "{note}")?;
            } else {
                out.say(note)?;
            }
        }
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.abandoned_matches > 0 {
            let matches_lie = match self.abandoned_matches {
                1 => "match lies",
                _ => "matches lie",
            };
            notes.push(format!(
                "{} more {matches_lie} on abandoned branches: add --all-branches.",
                number(self.abandoned_matches)
            ));
        }
        if self.archived_rooms > 0 {
            notes.push(format!(
                "Not searched: {}. Give each one's file to --archive.",
                count(self.archived_rooms, "archived room")
            ));
        }
        if let Some(kind) = &self.similar_type {
            notes.push(format!("There is no such type. Did you mean {kind}?"));
        } else if let Some(kind) = &self.unknown_type {
            notes.push(format!("No loaded cartridge has the event type {kind:?}."));
        }
        if self.stopped_at_limit {
            notes.push("Stopped at the limit: there may be more, on any branch.".into());
        }
        notes
    }
}

/// The columns that fit a terminal.
#[derive(serde::Serialize)]
struct BriefMatch<'a> {
    room: &'a str,
    at: String,
    time: Time,
    actor: &'a str,
    r#type: &'a str,
    data: &'a RawValue,
}

impl<'a> From<&'a Match> for BriefMatch<'a> {
    fn from(event: &'a Match) -> Self {
        Self {
            room: &event.room,
            at: address(event),
            time: event.time,
            actor: &event.actor,
            r#type: &event.kind,
            data: &event.data,
        }
    }
}
