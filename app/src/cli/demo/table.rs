//! The part of the demo that is played: the GM undoes the last thing that happened, and then two
//! people look at the room.

use std::io::Write;

use roomlog_core::{At, Caller, Change, diff};
use roomlog_room_host::{Destination, Host, HostOptions, NoPeers};
use serde::Serialize;
use serde_json::value::RawValue;
use tabwriter::TabWriter;

use crate::cli::context::{Context, OpenMode};
use crate::cli::output::{count, printable};

pub(super) const PLAYER: &str = "player-1";

/// A table shows this many differences, and this many characters of each value.
const ROWS: usize = 8;
const WIDTH: usize = 34;

pub(super) struct Shown {
    pub undo: Undo,
    /// From the GM's view to the player's.
    pub views: Vec<Change>,
}

#[derive(Serialize)]
pub(super) struct Undo {
    from: At,
    at: At,
    /// In the GM's view.
    changes: Vec<Change>,
}

pub(super) async fn show(context: &Context, room: &str) -> anyhow::Result<Shown> {
    let snapshots = context.snapshots(OpenMode::Write).await?;
    let host = Host::start(&snapshots, HostOptions::default(), "demo", NoPeers);
    let shown = play(context, &host, room).await;
    host.drain().await;
    shown
}

async fn play(context: &Context, host: &Host, room: &str) -> anyhow::Result<Shown> {
    let gm = Caller::gm("gm");
    let undo = undo_last_commit(context, host, room, &gm).await?;
    let Undo { from, at, .. } = undo;
    context.out.say(format_args!(
        "\nThe GM undoes the last move in {room}. Play goes on from {at}, and {from} stays in its history.\n\n{}",
        table(["", "before", "after"], &undo.changes)?
    ))?;

    let gms_view = host.view(room, &gm).await?;
    let players_view = host.view(room, &Caller::player(PLAYER)).await?;
    let views = diff(&gms_view.view, &players_view.view, true);
    context.out.say(format_args!(
        "\nEach person is sent only what they may see.\n\n{}",
        table(["", "the GM's view", &format!("{PLAYER}'s view")], &views)?
    ))?;
    Ok(Shown { undo, views })
}

async fn undo_last_commit(
    context: &Context,
    host: &Host,
    room: &str,
    gm: &Caller,
) -> anyhow::Result<Undo> {
    let store = context.store(OpenMode::Write).await?;
    let head = store.head(room).await?;
    let last = store.journal().record(&head.room, head.position).await?;
    let before = head
        .at
        .with_seq(head.at.seq.saturating_sub(last.commit_size.into()));

    let target = Destination::EndOfCommit(before);
    let preview = host
        .prepare_checkout(room, gm, target, Some("the demo"))
        .await?;
    Ok(Undo {
        from: preview.from,
        at: host.commit_checkout(room, gm, &preview.candidate).await?,
        changes: preview.diff.clone(),
    })
}

/// The changes are spread over the fields that differ, so that one long list does not fill it.
fn table(headings: [&str; 3], changes: &[Change]) -> anyhow::Result<String> {
    let field = |change: &Change| change.path.split('/').nth(1).map(str::to_owned);
    let fields: Vec<_> = changes
        .chunk_by(|one, next| field(one) == field(next))
        .collect();
    let rows_a_field = (ROWS / fields.len().max(1)).max(1);
    let shown: Vec<_> = fields
        .iter()
        .flat_map(|changes| changes.iter().take(rows_a_field))
        .collect();

    let mut table = TabWriter::new(Vec::new());
    write!(table, "  {}", headings.join("\t"))?;
    for Change {
        path, was, value, ..
    } in &shown
    {
        write!(
            table,
            "\n  {}\t{}\t{}",
            cut_short(path),
            cell(was),
            cell(value)
        )?;
    }
    if changes.len() > shown.len() {
        let rest = (changes.len() - shown.len()) as u64;
        write!(table, "\n  and {}", count(rest, "more difference"))?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

fn cell(value: &Option<Box<RawValue>>) -> String {
    value
        .as_ref()
        .map_or("(absent)".into(), |json| cut_short(json.get()))
}

fn cut_short(text: &str) -> String {
    let mut start: String = text.chars().take(WIDTH).collect();
    if start.len() < text.len() {
        start.push('…');
    }
    printable(&start)
}
