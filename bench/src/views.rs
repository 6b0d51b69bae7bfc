//! What it costs a `serve` process to show a room, and to answer a command that shows nothing.

mod chat;
mod games;
mod installation;
mod loading;
mod node_peers;
mod quiet;
mod room;
mod showing;
mod units;
mod unshown;

use anyhow::Result;

pub use self::games::app;
use crate::bench::{Bench, Part};
use crate::report::Report;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    for _ in 0..bench.runs {
        for part in bench.parts() {
            match part {
                Part::Declared => showing::declared(bench, report).await?,
                Part::ByHand => showing::by_hand(bench, report).await?,
                Part::Document => showing::document(bench, report).await?,
                Part::Colyseus => node_peers::colyseus(bench, report).await?,
                Part::Script => showing::scripts(bench, report).await?,
                Part::Boardgame => node_peers::boardgame(bench, report).await?,
                Part::Unshown => unshown::measure(bench, report).await?,
                Part::Chat => chat::measure(bench, report).await?,
                Part::Quiet => quiet::measure(bench, report).await?,
                Part::Load => loading::measure(bench, report).await?,
            }
        }
    }
    Ok(())
}
