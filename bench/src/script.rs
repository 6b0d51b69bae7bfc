//! The benchmark's games as scripts.

use std::collections::BTreeMap;

use anyhow::Result;
use roomlog::Store;
use roomlog_core::Cartridge;
use roomlog_event_store::blocking;
use roomlog_script::{Script, ScriptOptions, Source};
use serde::Deserialize;
use test_support::Binary;
use workload::Board;

use crate::bench::Bench;
use crate::report::Report;
use crate::{appending, hosting, replaying};

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    replaying::of_script(bench, report).await?;
    appending::of_script(bench, report).await?;
    hosting::of_script(bench, report).await
}

/// The binary has only the script of the cartridge with this name.
pub fn in_place_of_rust(binary: Binary, cartridge: &str) -> Binary {
    binary
        .with("ROOMLOG_RULES", path(cartridge))
        .with("ROOMLOG_ONLY_RULES", "true")
}

fn path(cartridge: &str) -> String {
    format!("{}/scripts/{cartridge}.js", env!("CARGO_MANIFEST_DIR"))
}

/// Loaded as `--rules` would load it.
pub fn game() -> Result<Cartridge> {
    let file = path("game");
    let source = Source {
        text: std::fs::read_to_string(&file)?.into(),
        file: file.into(),
    };
    let options = ScriptOptions {
        blocking: |work| blocking(work),
        is_watched: false,
    };
    Ok(Script::load(source, options)?.cartridge)
}

#[derive(Deserialize)]
struct State {
    pieces: BTreeMap<String, Piece>,
    actions: u64,
}

#[derive(Deserialize)]
struct Piece {
    x: i32,
    y: i32,
    hit_points: i64,
}

/// Loads a room from its events alone.
pub async fn replay(store: &Store, game: &Cartridge, room: &str) -> Result<Board> {
    let head = store.head(room).await?;
    let state = store.journal().state_at(&head, game, head.at).await?;
    let State { pieces, actions } = serde_json::from_str(state.to_json()?.get())?;

    let plain = |(name, piece): (String, Piece)| (name, ((piece.x, piece.y), piece.hit_points));
    Ok(Board {
        pieces: pieces.into_iter().map(plain).collect(),
        actions,
    })
}
