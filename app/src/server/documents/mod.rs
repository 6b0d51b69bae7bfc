//! Rooms' shared documents: Yjs CRDTs, which any host serves.
//!
//! A room whose documents are open here has one task, in [`room`]. It stores each edit before it
//! passes it on, and tells the room's other hosts through [`relay`].

mod awareness;
mod closing;
mod context;
mod editing;
mod fit;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod inbox;
pub(super) mod limits;
mod lists;
mod member;
mod open_document;
mod relay;
mod replica;
mod room;
mod scan;
pub(super) mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use roomlog_core::{Code, check_name};
use roomlog_event_store::Store;
use roomlog_room_host::{Host, Rejection};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(super) use self::closing::Closing;
use self::context::Context;
pub(super) use self::inbox::{Input, Received};
use self::member::Member;
pub(super) use self::member::{MemberId, Outgoing};
pub(super) use self::relay::{News, relay_secret};
use self::room::RoomDocuments;

use super::auth::identity::Identity;
use super::fairness::allowance::{Allowance, Share};
use super::fairness::per_actor::PerActor;
use super::limits::{HELD_BYTES, HELD_BYTES_AN_ACTOR};
use super::options::ServerOptions;

/// The rooms whose documents are open on this host. Cheap to clone.
#[derive(Clone)]
pub(super) struct Documents {
    context: Arc<Context>,
    rooms: Arc<Mutex<HashMap<String, mpsc::Sender<Input>>>>,
}

/// One connection's ends of the channels to its room's task.
pub(super) struct Membership {
    pub id: MemberId,
    pub inputs: mpsc::Sender<Input>,
    pub outgoing: mpsc::UnboundedReceiver<Outgoing>,
}

impl Documents {
    pub fn new(
        store: &Store,
        host: &Host,
        options: &ServerOptions,
        tasks: &TaskTracker,
        stopping: &CancellationToken,
    ) -> Self {
        let context = Context {
            store: store.clone(),
            host: host.clone(),
            address: options.advertise.clone(),
            tasks: tasks.clone(),
            stopping: stopping.clone(),
            network: options.network.clone(),
            relays: PerActor::new(),
            writing: Semaphore::new(limits::WRITING_ROOMS),
            connections: Allowance::new("documents open", limits::CONNECTIONS_AN_ACTOR, usize::MAX),
            loaded_bytes: Allowance::new(
                "large documents open",
                limits::LOADED_BYTES_A_ROOM,
                limits::LOADED_BYTES,
            ),
            large_messages: Allowance::new("documents under way", HELD_BYTES_AN_ACTOR, HELD_BYTES),
        };
        Self {
            context: Arc::new(context),
            rooms: Arc::default(),
        }
    }

    /// To be held for as long as a connection to a document is open.
    pub fn count_connection(&self, identity: &Identity) -> Result<Share, Rejection> {
        self.context.connections.take(&identity.actor, 1)
    }

    /// The room's task asks the rules afterwards. If they say no, the first [`Outgoing`] is a
    /// close.
    pub fn join(
        &self,
        room: &str,
        name: &str,
        identity: &Identity,
    ) -> Result<Membership, Rejection> {
        check_name("document's name", name)?;
        let (member, outgoing) = Member::new(name, identity, &self.context);
        Ok(Membership {
            id: member.id,
            inputs: self.send(room, Input::Join(member))?,
            outgoing,
        })
    }

    /// Deletes all that is in a document, in a way that every client takes over.
    pub async fn clear(&self, room: &str, name: &str) -> Result<(), Rejection> {
        check_name("document's name", name)?;
        let (reply, cleared) = oneshot::channel();
        self.send(room, Input::Clear(name.into(), reply))?;
        cleared.await.unwrap_or(Err(Rejection::OutcomeUnknown))
    }

    /// Passes news to the room's task. Returns false if there is no such task, or its queue is
    /// full.
    pub fn tell(&self, room: &str, news: News) -> bool {
        let rooms = self.rooms();
        let inputs = rooms.get(room);
        inputs.is_some_and(|inputs| inputs.try_send(Input::News(news)).is_ok())
    }

    /// Has the rules asked again now, if the room has documents open here.
    pub fn recheck(&self, room: &str) {
        let news = News {
            changed: true,
            presences: Vec::new(),
        };
        self.tell(room, news);
    }

    /// Sends to the room's task, which is started if need be.
    fn send(&self, room: &str, input: Input) -> Result<mpsc::Sender<Input>, Rejection> {
        check_name("room name", room)?;
        let mut rooms = self.rooms();
        if rooms.get(room).is_none_or(mpsc::Sender::is_closed) {
            let (inputs, received) = mpsc::channel(limits::WAITING_INPUTS);
            let running = self.clone().run(room.into(), received);
            self.context.tasks.spawn(running);
            rooms.insert(room.into(), inputs);
        }

        let inputs = rooms[room].clone();
        match inputs.try_send(input) {
            Ok(()) => Ok(inputs),
            Err(_) => Err(Rejection::soon(
                Code::Overloaded,
                "too much is waiting already",
            )),
        }
    }

    async fn run(self, room: String, mut inputs: mpsc::Receiver<Input>) {
        loop {
            let documents = RoomDocuments::new(self.context.clone(), &room);
            documents.serve(&mut inputs).await;

            // Under the lock, so that `send` cannot add an input that nobody would take.
            let mut rooms = self.rooms();
            if inputs.is_empty() || self.context.stopping.is_cancelled() {
                rooms.remove(&room);
                return;
            }
        }
    }

    fn rooms(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Input>>> {
        self.rooms.lock().expect("sending does not panic")
    }
}
