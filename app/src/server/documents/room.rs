//! The task for one room's documents. It works in rounds, and each takes all that has come.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Admission, Code, DocumentAccess, Refusal, RoomKey};
use roomlog_room_host::{Onlooker, Rejection};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::awareness::{Awareness, Presence};
use super::closing::Closing;
use super::context::Context;
use super::editing::Editing;
use super::inbox::{Inbox, Input, Work};
use super::limits::WAITING_INPUTS;
use super::member::{Member, MemberId, Members, Sync};
use super::open_document::OpenDocument;
use super::relay::Relay;
use super::wire;

/// Between two rounds, so that quick typing is stored together.
const PAUSE: Duration = Duration::from_millis(25);

/// With no edits, the rules are asked this often, but only while the database is awake anyway or
/// someone moves their cursor.
const RECHECK: Duration = Duration::from_secs(15);

/// How long the task tries to take its host off the room's list. Failing that, another host does.
const WITHDRAW_TIME: Duration = Duration::from_secs(2);

pub(super) struct RoomDocuments {
    context: Arc<Context>,
    room: String,
    key: RoomKey,
    members: Members,
    documents: BTreeMap<String, OpenDocument>,
    awareness: Awareness,
    relay: Relay,
    onlooker: Option<Onlooker>,
    looked: Instant,
    /// Whether this host may be on the room's list.
    is_entered: bool,
}

impl RoomDocuments {
    pub fn new(context: Arc<Context>, room: &str) -> Self {
        Self {
            room: room.into(),
            key: context.store.key(room),
            members: Members::default(),
            documents: BTreeMap::new(),
            awareness: Awareness::default(),
            relay: Relay::new(&context, room),
            onlooker: None,
            looked: Instant::now(),
            is_entered: false,
            context,
        }
    }

    /// Until nobody is left.
    pub async fn serve(mut self, inputs: &mut mpsc::Receiver<Input>) {
        let stopping = self.context.stopping.clone();
        let rounds = async {
            loop {
                let inbox = self.collect(inputs).await;
                self.round(inbox).await;
                if self.members.0.is_empty() {
                    return;
                }
                sleep(PAUSE).await;
            }
        };
        stopping.run_until_cancelled(rounds).await;

        if self.is_entered {
            let hosts = self.context.store.document_hosts();
            let _ = timeout(WITHDRAW_TIME, hosts.remove(self.key, &self.context.address)).await;
        }
    }

    async fn collect(&mut self, inputs: &mut mpsc::Receiver<Input>) -> Inbox {
        let mut received = Vec::new();
        let recheck = async {
            sleep_until(self.looked + RECHECK).await;
            self.context.host.wakefulness().wakes().await;
        };
        let mut inbox = Inbox::default();
        tokio::select! {
            _ = inputs.recv_many(&mut received, WAITING_INPUTS) => {}
            () = recheck => inbox.must_look = true,
        }
        for input in received {
            inbox.add(input, &mut self.members);
        }

        let mut presences = inbox.presences.iter();
        let is_in_use = presences.any(|(presence, _)| self.awareness.is_change(presence));
        inbox.must_look |= is_in_use && self.looked.elapsed() >= RECHECK;
        inbox
    }

    async fn round(&mut self, mut inbox: Inbox) {
        if (inbox.must_look || !inbox.work.is_empty())
            && let Err(closing) = self.work_with_database(&mut inbox.work).await
        {
            self.close_all(&closing);
            let clearings = inbox
                .work
                .values_mut()
                .flat_map(|work| work.clearings.drain(..));
            for reply in clearings {
                let _ = reply.send(Err(closing.0.clone()));
            }
        }

        for id in &inbox.leaving {
            self.members.0.remove(id);
        }
        self.share_awareness(inbox.presences, inbox.want_awareness);
        self.documents
            .retain(|name, _| !self.members.of(name).is_empty());
    }

    async fn work_with_database(
        &mut self,
        work: &mut BTreeMap<String, Work>,
    ) -> Result<(), Closing> {
        self.ask_the_rules().await?;
        work.retain(|name, work| !work.clearings.is_empty() || !self.members.of(name).is_empty());
        if work.is_empty() && self.members.0.is_empty() {
            return Ok(());
        }

        // Before it reads, so that no edit falls between its reading and its being told.
        if !self.is_entered {
            self.enter().await?;
        }
        let marks = self.context.store.document_logs().marks(self.key).await?;
        for name in self.documents.keys() {
            work.entry(name.clone()).or_default();
        }

        let mut has_stored = false;
        for (name, work) in work {
            let mark = marks.get(name).copied().unwrap_or(0);
            if mark == 0 {
                for reply in work.clearings.drain(..) {
                    let absent = Refusal::new(Code::NotFound, "the room has no such document");
                    let _ = reply.send(Err(absent.into()));
                }
            }
            let outcome = self.work_on(name, mark, work).await;
            // One that failed may have been stored.
            has_stored |= *outcome.as_ref().unwrap_or(&!work.edits.is_empty());
            for reply in work.clearings.drain(..) {
                let _ = reply.send(outcome.clone().map(drop).map_err(|closing| closing.0));
            }
            if let Err(closing) = outcome {
                self.documents.remove(name);
                for id in self.members.of(name) {
                    self.members.close(id, closing.clone());
                }
            }
        }

        // After it wrote, for the same reason.
        let hosts = self.context.store.document_hosts().of_room(self.key).await;
        self.relay.tell(has_stored, &[]);
        let hosts = hosts?;
        if !hosts.contains(&self.context.address) {
            self.enter().await?;
        }
        self.relay.set_hosts(hosts, || self.awareness.local());
        Ok(())
    }

    /// Returns whether it stored anything.
    async fn work_on(&mut self, name: &str, mark: i64, work: &mut Work) -> Result<bool, Closing> {
        let is_new_here = !self.documents.contains_key(name);
        let document = match self.documents.entry(name.into()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(free) => free.insert(OpenDocument::new(&self.context, &self.room, name)?),
        };
        let mut editing = Editing {
            name,
            document,
            members: &mut self.members,
        };
        if editing.document.mark() != mark {
            if is_new_here {
                // Its clients each ask for what they lack.
                editing.document.catch_up().await?;
            } else {
                editing.catch_up().await?;
            }
        }

        let mut has_stored = editing.merge(&work.edits).await?;
        if !work.clearings.is_empty() {
            editing.clear().await?;
            has_stored = true;
        }
        editing.answer(std::mem::take(&mut work.requests)).await?;
        Ok(has_stored)
    }

    async fn enter(&mut self) -> Result<(), Closing> {
        let store = &self.context.store;
        // An older binary would archive the room without its documents.
        if !store.db().is_upgrade_finished().await? {
            let message = "documents start once the host's operator has run `upgrade --finish`";
            return Err(Rejection::soon(Code::Unavailable, message).into());
        }
        self.is_entered = true;
        let hosts = store.document_hosts();
        Ok(hosts.add(self.key, &self.context.address).await?)
    }

    /// Sends away those who may no longer read.
    async fn ask_the_rules(&mut self) -> Result<(), Closing> {
        self.looked = Instant::now();
        let looking = self.context.host.look_on(&self.room, self.onlooker.take());
        let onlooker = self.onlooker.insert(looking.await?);
        let now = self.context.store.now();

        let mut unwelcome = Vec::new();
        for member in self.members.0.values_mut() {
            let admission = onlooker.admit(&member.caller, member.is_visitor, now);
            let access =
                admission.map(|one| onlooker.document(&member.document, &member.caller, one));
            match access {
                Err(refusal) => unwelcome.push((member.id, refusal.into())),
                Ok(DocumentAccess::No) => {
                    let closing = Closing::forbidden("the rules do not let you read this document");
                    unwelcome.push((member.id, closing));
                }
                Ok(access) => set_access(member, access),
            }
        }
        for (id, closing) in unwelcome {
            self.members.close(id, closing);
        }
        Ok(())
    }

    fn close_all(&mut self, closing: &Closing) {
        self.documents.clear();
        let is_absent = matches!(closing.0.kind(), Code::NotFound | Code::RoomUnreadable);
        for member in std::mem::take(&mut self.members.0).into_values() {
            if is_absent && member.is_visitor {
                member.close(Admission::no_such_room().into());
            } else {
                member.close(closing.clone());
            }
        }
    }

    fn share_awareness(
        &mut self,
        mut presences: Vec<(Presence, Option<MemberId>)>,
        newcomers: Vec<MemberId>,
    ) {
        for id in newcomers {
            if let Some(member) = self.members.0.get(&id) {
                let everyone = self.awareness.of_document(&member.document);
                self.members.send(id, wire::awareness(&everyone));
            }
        }

        let mut local = Vec::new();
        let mut latest = BTreeMap::new();
        presences.retain(|(_, member)| member.is_none_or(|id| self.members.0.contains_key(&id)));
        for (presence, member) in self.awareness.accept_all(presences) {
            if member.is_some() {
                local.push(presence.clone());
            }
            latest.insert(presence.key(), presence);
        }
        for presence in self
            .awareness
            .remove_absent(|id| self.members.0.contains_key(&id))
        {
            local.push(presence.clone());
            latest.insert(presence.key(), presence);
        }
        self.relay.tell(false, &local);

        let latest: Vec<_> = latest.into_values().collect();
        for of_one in latest.chunk_by(|one, next| one.document == next.document) {
            let states: Vec<_> = of_one.iter().map(|presence| &presence.client).collect();
            self.members
                .send_to_all(&of_one[0].document, &wire::awareness(&states), None);
        }
    }
}

fn set_access(member: &mut Member, access: DocumentAccess) {
    // A reader too may have edits, and must not be told that they are stored.
    if access > member.access {
        member.sync = Sync::Due;
    }
    member.access = access;
}
