//! Clients, which record what they are told.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use roomlog::{At, Caller};
use roomlog_core::wire;
use roomlog_room_host::{Host, Rejection, Update};
use tokio::time::timeout;

use crate::cluster::{Cluster, Process};
use crate::game::{Build, Command};
use crate::history::SeenView;
use crate::world::{ROOMS, World};

const PATIENCE: Duration = Duration::from_millis(1500);

pub async fn play(world: Arc<World>, cluster: Cluster, number: usize) {
    let room = ROOMS[number % ROOMS.len()];
    let mut client = Client::new(&world, cluster, room, &format!("player-{number}"));
    let mut sent = Vec::new();
    while !world.is_calm() {
        let id = format!("{number}-{}", sent.len());
        match world.pick(0..20) {
            0..12 => {
                let events = world.pick(1..4) as u32;
                let command = Command::Add { id, events };
                client.send(&command).await;
                sent.push(command);
            }
            12 => {
                let after_ms = world.pick(0..2000);
                let command = Command::AddLater { id, after_ms };
                client.send(&command).await;
                sent.push(command);
            }
            13 | 14 if !sent.is_empty() => client.send(&world.choose(&sent)).await,
            15 | 16 => client.check_out().await,
            17 => client.address = None,
            _ => client.watch().await,
        }
        world.pause(0..400).await;
    }
}

/// Once the faults are over, each room must take a command again.
pub async fn every_room_answers(world: &Arc<World>, cluster: &Cluster) -> Result<()> {
    let command = Command::Add {
        id: "last".into(),
        events: 1,
    };
    for room in ROOMS {
        let mut client = Client::new(world, cluster.clone(), room, "last");
        let answered = || world.history().was_acknowledged(room, command.id());
        for _ in 0..10 {
            if answered() {
                break;
            }
            client.send(&command).await;
            world.pause(300..301).await;
        }
        ensure!(
            answered(),
            "{room} takes no command, though the faults are over"
        );
    }
    Ok(())
}

struct Client {
    world: Arc<World>,
    cluster: Cluster,
    room: &'static str,
    caller: Caller,
    /// Where it last found the room.
    address: Option<Arc<str>>,
}

impl Client {
    fn new(world: &Arc<World>, cluster: Cluster, room: &'static str, actor: &str) -> Self {
        Self {
            world: world.clone(),
            cluster,
            room,
            caller: Caller::player(actor),
            address: None,
        }
    }

    /// The process that had the room, or else any.
    fn choose_process(&self, running: &[Process]) -> Result<Process, Rejection> {
        if let Some(address) = &self.address
            && let Some(process) = self.cluster.at(address)
        {
            return Ok(process);
        }
        if running.is_empty() {
            return Err(Rejection::soon("NoHost".into(), "no host is up"));
        }
        Ok(self.world.choose(running))
    }

    /// A host that dies or is slow leaves the outcome unknown.
    async fn ask<T, F>(&mut self, request: impl FnOnce(Host) -> F) -> Result<(T, Build), Rejection>
    where
        F: Future<Output = Result<T, Rejection>>,
    {
        let running = self.cluster.processes();
        let Process { link, build, host } = self.choose_process(&running)?;

        let asking = link.died.run_until_cancelled(request(host));
        let answer = match timeout(PATIENCE, asking).await {
            Ok(Some(answer)) if !link.died.is_cancelled() => answer,
            _ => Err(Rejection::OutcomeUnknown),
        };

        self.address = match &answer {
            Ok(_) => Some(link.name),
            Err(Rejection::Moved(owner)) => Some(owner.clone()),
            Err(_) => None,
        };
        Ok((answer?, build))
    }

    async fn send(&mut self, command: &Command) {
        let room = self.room;
        let id = command.id();
        self.world.history().fate_mut(room, id).events = command.events();

        let tries = self.world.pick(2..5);
        for _ in 0..tries {
            let caller = self.caller.clone();
            let encoded = wire::encode(command).expect("it is plain");
            let request = async |host: Host| host.command(room, &caller, id, encoded).await;
            let answer = self.ask(request).await.map(|(at, _)| at);
            self.record(id, &answer);
            if answer.is_ok() {
                return;
            }
            self.world.pause(0..100).await;
        }
    }

    fn record(&self, id: &str, answer: &Result<At, Rejection>) {
        let mut history = self.world.history();
        let fate = history.fate_mut(self.room, id);
        let kind = match answer {
            Ok(at) => {
                fate.acknowledged.push(*at);
                "acknowledgements"
            }
            Err(Rejection::OutcomeUnknown) => {
                fate.in_doubt = true;
                "unknown outcomes"
            }
            Err(_) => "refusals and redirections",
        };
        self.world
            .note(kind, format_args!("{} {id} {answer:?}", self.room));
    }

    /// Every address in the room that any client was told of, and its start.
    fn known_addresses(&self) -> Vec<At> {
        let mut known = Vec::new();
        for (_, fate) in self.world.history().fates(self.room) {
            known.extend(&fate.acknowledged);
        }
        known.push(At::START);
        known
    }

    async fn check_out(&mut self) {
        let room = self.room;
        let gm = Caller::gm("gm");
        let to = self.world.choose(&self.known_addresses());

        let prepare = async |host: Host| host.prepare_checkout(room, &gm, to, None).await;
        let Ok((preview, _)) = self.ask(prepare).await else {
            return;
        };

        let commit = async |host: Host| host.commit_checkout(room, &gm, &preview.candidate).await;
        let answer = self.ask(commit).await.map(|(at, _)| at);
        self.record(&format!("roomlog:checkout:{}", preview.candidate), &answer);
        if answer.is_ok() {
            self.world.note("checkouts", format_args!("{room} {to}"));
        }
    }

    /// Stays connected for a while, beside its own later commands.
    async fn watch(&mut self) {
        let room = self.room;
        let caller = self.caller.clone();
        let connect = async |host: Host| host.connect(room, &caller, true).await;
        let Ok((mut connection, build)) = self.ask(connect).await else {
            return;
        };

        let world = self.world.clone();
        tokio::spawn(timeout(PATIENCE, async move {
            loop {
                match connection.next().await {
                    Update::View(frame) | Update::Patch(frame, _) => {
                        world.note("views", format_args!("{room} {} {}", frame.at, frame.view));
                        world.history().views.push(SeenView { room, build, frame });
                    }
                    Update::Notice(_) => {}
                    Update::Closed(_) => return,
                }
            }
        }));
    }
}
