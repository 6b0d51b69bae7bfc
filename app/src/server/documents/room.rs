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
use super::inbox::{DocumentWork, Inbox, Input};
use super::limits::WAITING_INPUTS;
use super::member::{Member, MemberId, Members, SyncState};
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

/// The mark of a document that has no log.
const NEVER_WRITTEN: i64 = 0;

pub(super) struct RoomDocuments {
    context: Arc<Context>,
    room: String,
    key: RoomKey,
    members: Members,
    documents: BTreeMap<String, OpenDocument>,
    awareness: Awareness,
    relay: Relay,
    /// The room's state, for asking its rules who may read and write.
    onlooker: Option<Onlooker>,
    rules_asked: Instant,
    /// Whether this host may be on the room's list.
    is_registered: bool,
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
            rules_asked: Instant::now(),
            is_registered: false,
            context,
        }
    }

    /// Runs rounds until no connection is left, or the server stops.
    pub async fn serve(mut self, inputs: &mut mpsc::Receiver<Input>) {
        let stopping = self.context.stopping.clone();
        let rounds = async {
            loop {
                let inbox = self.collect(inputs).await;
                self.round(inbox).await;
                if self.members.by_id.is_empty() {
                    return;
                }
                sleep(PAUSE).await;
            }
        };
        stopping.run_until_cancelled(rounds).await;

        if self.is_registered {
            let hosts = self.context.store.document_hosts();
            let _ = timeout(WITHDRAW_TIME, hosts.remove(self.key, &self.context.address)).await;
        }
    }

    async fn collect(&mut self, inputs: &mut mpsc::Receiver<Input>) -> Inbox {
        let mut received = Vec::new();
        let recheck = async {
            sleep_until(self.rules_asked + RECHECK).await;
            self.context.host.wakefulness().wakes().await;
        };
        let mut inbox = Inbox::default();
        tokio::select! {
            _ = inputs.recv_many(&mut received, WAITING_INPUTS) => {}
            () = recheck => inbox.must_read_database = true,
        }
        for input in received {
            inbox.add(input, &mut self.members);
        }

        let mut presences = inbox.presences.iter();
        let is_in_use = presences.any(|(presence, _)| self.awareness.is_change(presence));
        inbox.must_read_database |= is_in_use && self.rules_asked.elapsed() >= RECHECK;
        inbox
    }

    async fn round(&mut self, mut inbox: Inbox) {
        if (inbox.must_read_database || !inbox.work.is_empty())
            && let Err(closing) = self.work_with_database(&mut inbox.work).await
        {
            self.close_all(&closing);
            for work in inbox.work.values_mut() {
                work.answer_clearings(&Err(closing.0.clone()));
            }
        }

        for id in &inbox.leaving {
            self.members.by_id.remove(id);
        }
        self.share_awareness(inbox.presences, inbox.want_awareness);
        self.documents
            .retain(|name, _| !self.members.in_document(name).is_empty());
    }

    async fn work_with_database(
        &mut self,
        work: &mut BTreeMap<String, DocumentWork>,
    ) -> Result<(), Closing> {
        self.ask_the_rules().await?;
        work.retain(|name, work| {
            !work.clearings.is_empty() || !self.members.in_document(name).is_empty()
        });
        if work.is_empty() && self.members.by_id.is_empty() {
            return Ok(());
        }

        // Before reading: then another host's edit is either read now, or relayed here later.
        if !self.is_registered {
            self.register().await?;
        }
        let marks = self.context.store.document_logs().marks(self.key).await?;
        for name in self.documents.keys() {
            work.entry(name.clone()).or_default();
        }

        let mut has_stored = false;
        for (name, work) in work {
            let mark = marks.get(name).copied().unwrap_or(NEVER_WRITTEN);
            has_stored |= self.work_and_reply(name, mark, work).await;
        }

        // After writing: then a host that is not listed yet will read these edits itself.
        let hosts = self.context.store.document_hosts().of_room(self.key).await;
        self.relay.tell(has_stored, &[]);
        let hosts = hosts?;
        if !hosts.contains(&self.context.address) {
            self.register().await?;
        }
        self.relay.set_hosts(hosts, || self.awareness.local());
        Ok(())
    }

    /// A failure closes only this document. Returns whether anything may have been stored.
    async fn work_and_reply(&mut self, name: &str, mark: i64, work: &mut DocumentWork) -> bool {
        if mark == NEVER_WRITTEN {
            let absent = Refusal::new(Code::NotFound, "the room has no such document");
            work.answer_clearings(&Err(absent.into()));
        }

        match self.work_on(name, mark, work).await {
            Ok(has_stored) => {
                work.answer_clearings(&Ok(()));
                has_stored
            }
            Err(closing) => {
                work.answer_clearings(&Err(closing.0.clone()));
                self.documents.remove(name);
                for id in self.members.in_document(name) {
                    self.members.close(id, closing.clone());
                }
                // A write that failed may have been stored all the same.
                !work.edits.is_empty()
            }
        }
    }

    /// Returns whether it stored anything.
    async fn work_on(
        &mut self,
        name: &str,
        mark: i64,
        work: &mut DocumentWork,
    ) -> Result<bool, Closing> {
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

    /// Puts this host on the room's list, so that the others tell it of their edits.
    async fn register(&mut self) -> Result<(), Closing> {
        let store = &self.context.store;
        // An older binary would archive the room without its documents.
        if !store.db().is_upgrade_finished().await? {
            let message = "documents start once the host's operator has run `upgrade --finish`";
            return Err(Rejection::soon(Code::Unavailable, message).into());
        }
        self.is_registered = true;
        let hosts = store.document_hosts();
        Ok(hosts.add(self.key, &self.context.address).await?)
    }

    /// Sends away those who may no longer read.
    async fn ask_the_rules(&mut self) -> Result<(), Closing> {
        self.rules_asked = Instant::now();
        let looking = self.context.host.look_on(&self.room, self.onlooker.take());
        let onlooker = self.onlooker.insert(looking.await?);
        let now = self.context.store.now();

        let mut unwelcome = Vec::new();
        for member in self.members.by_id.values_mut() {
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
        for member in std::mem::take(&mut self.members.by_id).into_values() {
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
            if let Some(member) = self.members.by_id.get(&id) {
                let everyone = self.awareness.of_document(&member.document);
                self.members.send(id, wire::awareness(&everyone));
            }
        }

        let mut local = Vec::new();
        let mut latest = BTreeMap::new();
        presences
            .retain(|(_, member)| member.is_none_or(|id| self.members.by_id.contains_key(&id)));
        for (presence, member) in self.awareness.accept_all(presences) {
            if member.is_some() {
                local.push(presence.clone());
            }
            latest.insert(presence.key(), presence);
        }
        let is_connected = |id| self.members.by_id.contains_key(&id);
        for presence in self.awareness.remove_absent(is_connected) {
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
        member.sync = SyncState::Due;
    }
    member.access = access;
}
