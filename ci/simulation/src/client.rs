//! Clients, and their record of what they were told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use roomlog::{At, Caller};
use roomlog_core::wire;
use roomlog_room_host::{Frame, Host, Rejection, Update};

use crate::cluster::{Cluster, Process};
use crate::game::{Build, Command};
use crate::world::{ROOMS, World};

const PATIENCE: Duration = Duration::from_millis(1500);

#[derive(Debug, Default)]
pub struct History {
    /// By room and command id.
    pub commands: BTreeMap<(&'static str, String), Fate>,
    pub views: Vec<(&'static str, Build, Arc<Frame>)>,
    /// For each append: the process that made it, and the room's owner at that moment.
    pub appends: Vec<(Arc<str>, Option<String>)>,
}

/// What a client was told of one command, over all its tries.
#[derive(Debug, Default)]
pub struct Fate {
    pub acknowledged: Vec<At>,
    pub in_doubt: bool,
    /// How many events it was to add.
    pub events: usize,
}

struct Client {
    world: Arc<World>,
    cluster: Cluster,
    room: &'static str,
    caller: Caller,
    /// Where it last found the room.
    address: Arc<str>,
}

pub async fn play(world: Arc<World>, cluster: Cluster, number: usize) {
    let (caller, room) = (
        Caller::player(&format!("player-{number}")),
        ROOMS[number % ROOMS.len()],
    );
    let (mut client, mut sent) = (
        Client {
            world: world.clone(),
            cluster,
            room,
            caller,
            address: "".into(),
        },
        Vec::new(),
    );
    while !world.is_calm() {
        let id = format!("{number}-{}", sent.len());
        match world.pick(0..20) {
            0..12 => {
                sent.push((
                    id.clone(),
                    Command::Add {
                        id,
                        events: world.pick(1..4) as u32,
                    },
                ));
                client.send(&sent[sent.len() - 1]).await;
            }
            12 => {
                sent.push((
                    id.clone(),
                    Command::AddLater {
                        id,
                        after_ms: world.pick(0..2000),
                    },
                ));
                client.send(&sent[sent.len() - 1]).await;
            }
            13 | 14 if !sent.is_empty() => client.send(&world.choose(&sent)).await,
            15 | 16 => client.check_out().await,
            17 => client.address = "".into(),
            _ => client.watch().await,
        }
        world.pause(0..400).await;
    }
}

/// Once the faults are over, each room must take a command again.
pub async fn every_room_answers(world: &Arc<World>, cluster: &Cluster) -> Result<()> {
    for room in ROOMS {
        let caller = Caller::player("last");
        let mut client = Client {
            world: world.clone(),
            cluster: cluster.clone(),
            room,
            caller,
            address: "".into(),
        };
        let answered = || {
            world
                .history()
                .commands
                .get(&(room, "last".into()))
                .is_some_and(|it| !it.acknowledged.is_empty())
        };
        for _ in 0..10 {
            if !answered() {
                client
                    .send(&(
                        "last".into(),
                        Command::Add {
                            id: "last".into(),
                            events: 1,
                        },
                    ))
                    .await;
                world.pause(300..301).await;
            }
        }
        ensure!(
            answered(),
            "{room} takes no command, though the faults are over"
        );
    }
    Ok(())
}

impl Client {
    /// Asks the host that had the room, or else any. A host that dies or is slow leaves the outcome unknown.
    async fn ask<T, F>(&mut self, request: impl FnOnce(Host) -> F) -> Result<(T, Build), Rejection>
    where
        F: Future<Output = Result<T, Rejection>>,
    {
        let all = self.cluster.processes();
        let chosen = self
            .cluster
            .at(&self.address)
            .or_else(|| (!all.is_empty()).then(|| self.world.choose(&all)));
        let Process { link, build, host } =
            chosen.ok_or_else(|| Rejection::soon("NoHost".into(), "no host is up"))?;
        let answer =
            tokio::time::timeout(PATIENCE, link.died.run_until_cancelled(request(host))).await;
        let answer = answer
            .ok()
            .flatten()
            .filter(|_| !link.died.is_cancelled())
            .unwrap_or(Err(Rejection::OutcomeUnknown));
        self.address = match &answer {
            Ok(_) => link.name,
            Err(Rejection::Moved(owner)) => owner.clone(),
            Err(_) => "".into(),
        };
        answer.map(|answer| (answer, build))
    }

    async fn send(&mut self, (id, command): &(String, Command)) {
        let events = if let Command::Add { events, .. } = command {
            *events as usize
        } else {
            1
        };
        self.world
            .history()
            .commands
            .entry((self.room, id.clone()))
            .or_default()
            .events = events;
        for _ in 0..self.world.pick(2..5) {
            let (room, caller, command) = (
                self.room,
                self.caller.clone(),
                wire::encode(command).expect("it is plain"),
            );
            let answer = self
                .ask(async |host| host.command(room, &caller, id, command).await)
                .await;
            if self.record(id, answer.map(|(at, _)| at)) {
                return;
            }
            self.world.pause(0..100).await;
        }
    }

    /// Returns whether the command was acknowledged.
    fn record(&self, id: &str, answer: Result<At, Rejection>) -> bool {
        let mut history = self.world.history();
        let fate = history.commands.entry((self.room, id.into())).or_default();
        fate.acknowledged.extend(answer.as_ref().ok());
        fate.in_doubt |= answer == Err(Rejection::OutcomeUnknown);
        let kind = match &answer {
            Ok(_) => "acknowledgements",
            Err(Rejection::OutcomeUnknown) => "unknown outcomes",
            Err(_) => "refusals and redirections",
        };
        self.world
            .note(kind, format_args!("{} {id} {answer:?}", self.room));
        answer.is_ok()
    }

    async fn check_out(&mut self) {
        let (room, gm) = (self.room, Caller::gm("gm"));
        let known: Vec<_> = (self
            .world
            .history()
            .commands
            .iter()
            .filter(|((of, _), _)| *of == room))
        .flat_map(|(_, fate)| fate.acknowledged.clone())
        .chain([At::START])
        .collect();
        let to = self.world.choose(&known);
        let Ok((preview, _)) = self
            .ask(async |host| host.prepare_checkout(room, &gm, to, None).await)
            .await
        else {
            return;
        };
        let answer = self
            .ask(async |host| host.commit_checkout(room, &gm, &preview.candidate).await)
            .await;
        if self.record(
            &format!("roomlog:checkout:{}", preview.candidate),
            answer.map(|(at, _)| at),
        ) {
            self.world.note("checkouts", format_args!("{room} {to}"));
        }
    }

    /// Stays connected for a while, beside its own later commands.
    async fn watch(&mut self) {
        let (room, caller, world) = (self.room, self.caller.clone(), self.world.clone());
        let Ok((mut connection, build)) = self
            .ask(async |host| host.connect(room, &caller, true).await)
            .await
        else {
            return;
        };
        tokio::spawn(tokio::time::timeout(PATIENCE, async move {
            loop {
                match connection.next().await {
                    Update::View(frame) | Update::Patch(frame, _) => {
                        world.note("views", format_args!("{room} {} {}", frame.at, frame.view));
                        world.history().views.push((room, build, frame));
                    }
                    Update::Notice(_) => {}
                    Update::Closed(_) => return,
                }
            }
        }));
    }
}
