//! The people in the rooms. They speak the real protocol, and note all that they are told.

mod client;
pub mod editor;
mod gm;
mod player;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;

use self::client::Client;
use crate::cluster::Cluster;
use crate::process::GM;

const PLAYERS: usize = 3;

/// The player whose texts are erased.
pub const FORGOTTEN: &str = "player-0";

/// What the command with this id says.
pub fn text_of(id: &str) -> String {
    format!("the words of {id}, in confidence")
}

/// Each player, and their room.
fn seats(cluster: &Cluster) -> impl Iterator<Item = (String, &'static str)> {
    let rooms = cluster.world.rooms().iter().copied().cycle();
    (0..PLAYERS)
        .map(|number| format!("player-{number}"))
        .zip(rooms)
}

/// Until the faults end.
pub async fn play(cluster: &Cluster) -> Result<()> {
    let mut people = vec![tokio::spawn(gm::play(cluster.clone()))];
    for (actor, room) in seats(cluster) {
        let client = Client::new(cluster, room, &actor);
        people.push(tokio::spawn(player::play(client)));
    }
    try_join_all(people).await?;
    Ok(())
}

/// Once the faults are over, each of these rooms must take a command again, and show itself.
pub async fn return_to(cluster: &Cluster, rooms: &[&'static str]) -> Result<()> {
    let last = json!({ "type": "Add", "id": "last", "events": 1 });
    for room in rooms {
        let answered = Client::new(cluster, room, GM).send_over_http(&last).await;
        ensure!(
            answered,
            "{room} takes no command, though the faults are over"
        );
    }
    for (actor, room) in seats(cluster).filter(|(_, room)| rooms.contains(room)) {
        let is_last = true;
        let shown = Client::new(cluster, room, &actor).look(is_last).await;
        ensure!(shown, "{room} shows no view, though the faults are over");
    }
    Ok(())
}
