//! What the GM does, in every room. Their secrets are all that differs between twins.

use roomlog::Position;
use roomlog::axum::http::Method;
use serde_json::{Value, json};

use super::client::Client;
use crate::bugs::Bug;
use crate::cluster::Cluster;
use crate::history::SeenPreview;
use crate::mix::Ingredient;
use crate::process::GM;
use crate::world::World;

/// The torch is carried in the cells below this.
pub const CORRIDOR: u64 = 8;

pub const NEAR_MONSTERS: [&str; 2] = ["rat", "bat"];

/// No torch reaches them. A run has the first, and its twin the second.
pub const FAR_MONSTERS: [&str; 2] = ["spider", "ghost"];

pub async fn play(cluster: Cluster) {
    let world = &cluster.world;
    let mut clients = Vec::new();
    for room in world.rooms() {
        let mut client = Client::new(&cluster, room, GM);
        if client.has_fog() {
            set_the_scene(&mut client).await;
        }
        clients.push(client);
    }

    for number in 0.. {
        if world.is_calm() {
            return;
        }
        let index = world.pick(0..clients.len() as u64) as usize;
        let client = &mut clients[index];
        match world.pick(0..10) {
            0 | 1 if world.has(Ingredient::Checkouts) => check_out(client).await,
            2 => drop(client.look(false).await),
            3..5 => {
                let scheme = json!({ "type": "Scheme", "id": format!("gm-{number}"), "plot": secret(world) });
                client.send_over_http(&scheme).await;
            }
            _ if client.has_fog() => {
                client
                    .send_over_http(&place(world, &format!("gm-{number}")))
                    .await;
            }
            _ => {}
        }
        world.pause(0..300).await;
    }
}

/// So that players have something to attack from the start.
async fn set_the_scene(client: &mut Client) {
    let torch = json!({ "type": "MoveTorch", "id": "gm-torch", "cell": 4 });
    client.send_over_http(&torch).await;
    for monster in NEAR_MONSTERS {
        let id = format!("gm-{monster}");
        let place = json!({ "type": "Place", "id": id, "monster": monster, "cell": 4, "hp": 0 });
        client.send_over_http(&place).await;
    }
}

/// In a twin it never changes, so anything that tells of a change differs too.
fn secret(world: &World) -> u64 {
    let value = world.pick(0..1000);
    if world.is_twin { 0 } else { value }
}

fn place(world: &World, id: &str) -> Value {
    let (monster, cell) = if world.one_in(4) {
        (
            FAR_MONSTERS[usize::from(world.is_twin)],
            100 + secret(world),
        )
    } else {
        // It often stays where it is, and only its hit points change.
        (world.choose(&NEAR_MONSTERS), world.choose(&[3, 4, 4, 4]))
    };
    json!({ "type": "Place", "id": id, "monster": monster, "cell": cell, "hp": secret(world) })
}

/// Every position in the room that anyone was told of, and its start.
fn known_positions(client: &Client) -> Vec<Position> {
    let mut known = vec![roomlog::At::START.into()];
    for (_, fate) in client.world.history().fates(client.room) {
        known.extend(fate.acknowledged.iter().map(|told| told.at.clone()));
    }
    known
}

async fn check_out(client: &mut Client) {
    let world = client.world.clone();
    let target = json!({ "to": world.choose(&known_positions(client)) });
    let Some((mut preview, build)) = client
        .request(Method::POST, "checkouts", None, &target)
        .await
    else {
        return;
    };
    let Some(candidate) = preview["candidate"].as_str().map(String::from) else {
        return;
    };
    if Bug::PreviewIncomplete.is_planted()
        && let Some(changes) = preview["diff"].as_array_mut()
    {
        changes.pop();
    }
    let room = client.room;
    world.history().previews.push(SeenPreview {
        room,
        build,
        preview,
    });

    let id = format!("roomlog:checkout:{candidate}");
    world.history().fate_mut(room, &id);
    let route = format!("checkouts/{candidate}/commit");
    let answer = client
        .request(Method::POST, &route, None, &Value::Null)
        .await;
    let answer = answer.map(|(answer, _)| answer);
    client.note_answer(&id, answer.as_ref());
    if answer.is_some_and(|answer| answer["at"].is_string()) {
        world.note("checkouts", format_args!("{room}"));
    }
}
