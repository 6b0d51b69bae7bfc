//! What a player does.

use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Client, id_of, is_worth_repeating};
use super::gm::{CORRIDOR, FAR_MONSTERS, NEAR_MONSTERS};
use super::text_of;
use crate::history::SeenIntent;
use crate::mix::Ingredient;
use crate::world::ATTIC;

/// In milliseconds. A room lets go of a timer that is more than two seconds away, and sleeps.
const LONGEST_TIMER: u64 = 12_000;

pub async fn play(mut client: Client) {
    let world = client.world.clone();
    let mut sent: Vec<Value> = Vec::new();
    for number in 0.. {
        if world.is_calm() {
            return;
        }
        let id = format!("{}-{number}", client.actor);
        match world.pick(0..20) {
            0..2 if !sent.is_empty() => send(&mut client, &world.choose(&sent)).await,
            2 => {
                client.leave();
                world.pause(0..1500).await;
            }
            3..7 if world.has(Ingredient::Intents) => play_offline(&mut client, &id).await,
            _ => {
                let command = new_command(&client, &id);
                send(&mut client, &command).await;
                sent.push(command);
            }
        }
        client
            .listen(Duration::from_millis(world.pick(0..400)))
            .await;
    }
}

async fn send(client: &mut Client, command: &Value) {
    if client.world.one_in(3) {
        client.send_over_http(command).await;
    } else {
        client.send_over_socket(command).await;
    }
}

fn new_command(client: &Client, id: &str) -> Value {
    let world = &client.world;
    match world.pick(0..10) {
        0 | 1 if world.has(Ingredient::Timers) => {
            let longest = world.choose(&[2000, LONGEST_TIMER]);
            json!({ "type": "AddLater", "id": id, "after_ms": world.pick(0..longest) })
        }
        2..5 if world.has(Ingredient::Erasure) && client.room != ATTIC => {
            json!({ "type": "Say", "id": id, "text": text_of(id) })
        }
        5..8 if client.has_fog() => {
            json!({ "type": "MoveTorch", "id": id, "cell": world.pick(0..CORRIDOR) })
        }
        8 if client.has_fog() => {
            let monster = world.choose(&[NEAR_MONSTERS, FAR_MONSTERS].concat());
            json!({ "type": "Attack", "id": id, "monster": monster })
        }
        _ => json!({ "type": "Add", "id": id, "events": world.pick(1..4) }),
    }
}

/// Loses the link, acts on the last view, and sends that when it is back.
async fn play_offline(client: &mut Client, id: &str) {
    let world = client.world.clone();
    let Some(made_at) = client.shown_at.clone() else {
        return;
    };
    client.leave();
    world.pause(0..1000).await;

    let monster = world.choose(&NEAR_MONSTERS);
    let mut commands = vec![json!({ "type": "Add", "id": format!("{id}-a"), "events": 1 })];
    if client.has_fog() {
        commands.push(json!({ "type": "Attack", "id": format!("{id}-b"), "monster": monster }));
    }
    let mut intents = Vec::new();
    for command in &commands {
        client.note_sending(command);
        intents.push(json!({ "id": id_of(command), "command": command }));
    }
    let message = json!({ "type": "intents", "id": id, "at": made_at, "intents": intents });

    for _ in 0..4 {
        let is_answer = |answer: &Value| answer["type"] == "intents" || answer["id"] == id;
        let answer = client.ask(&message, is_answer).await;
        for (nth, command) in commands.iter().enumerate() {
            let result = answer
                .as_ref()
                .map(|answer| answer["results"].get(nth).unwrap_or(answer));
            client.note_answer(id_of(command), result);
        }

        if let Some(result) = answer.as_ref().and_then(|answer| answer["results"].get(1)) {
            world.history().intents.push(SeenIntent {
                room: client.room,
                id: id_of(result).into(),
                monster: monster.into(),
                made_at: made_at.clone(),
                refusal_code: result["refused"]["code"].as_str().map(Into::into),
            });
        }
        if !is_worth_repeating(answer.as_ref()) {
            world.note("queues of intents answered", format_args!("{id}"));
            return;
        }
    }
}
