//! The inputs of a room's task, and the [`Inbox`] that sorts them for one round.

use std::collections::BTreeMap;

use axum::body::Bytes;
use roomlog_core::Code;
use roomlog_room_host::Rejection;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::awareness::Presence;
use super::editing::Edit;
use super::limits::CONNECTIONS_A_ROOM;
use super::member::{Member, MemberId, Members};
use super::relay::News;
use super::wire::Message;

type ClearReply = oneshot::Sender<Result<(), Rejection>>;

pub(crate) enum Input {
    Join(Member),
    Message(Received),
    Leave(MemberId),
    Clear(String, ClearReply),
    News(News),
}

pub(crate) struct Received {
    pub from: MemberId,
    pub message: Message,
    /// These count the message against its sender until the round is over.
    pub permits: Vec<OwnedSemaphorePermit>,
}

/// What is asked of one document.
#[derive(Default)]
pub(super) struct DocumentWork {
    pub edits: Vec<Edit>,
    /// Clients' state vectors.
    pub requests: Vec<(MemberId, Bytes)>,
    /// The requests to clear the document.
    pub clearings: Vec<ClearReply>,
}

impl DocumentWork {
    pub fn answer_clearings(&mut self, answer: &Result<(), Rejection>) {
        for reply in self.clearings.drain(..) {
            let _ = reply.send(answer.clone());
        }
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    /// Whether the round must look at the database, even with no work.
    pub must_read_database: bool,
    pub work: BTreeMap<String, DocumentWork>,
    /// Each with its connection, unless it comes from another host.
    pub presences: Vec<(Presence, Option<MemberId>)>,
    /// The connections that are to be told of everyone in their document.
    pub want_awareness: Vec<MemberId>,
    /// These are removed at the end of the round, so that their last edits are still stored.
    pub leaving: Vec<MemberId>,
    permits: Vec<OwnedSemaphorePermit>,
}

impl Inbox {
    pub fn add(&mut self, input: Input, members: &mut Members) {
        match input {
            Input::Join(member) if members.by_id.len() >= CONNECTIONS_A_ROOM => {
                let full = Rejection::soon(Code::Overloaded, "too many have its documents open");
                member.close(full.into());
            }
            Input::Join(member) => {
                self.work.entry(member.document.clone()).or_default();
                self.want_awareness.push(member.id);
                members.by_id.insert(member.id, member);
            }
            Input::Message(received) => {
                self.permits.extend(received.permits);
                if let Some(member) = members.by_id.get_mut(&received.from) {
                    self.add_message(member, received.message);
                }
            }
            Input::Leave(id) => self.leaving.push(id),
            Input::Clear(name, reply) => self.work.entry(name).or_default().clearings.push(reply),
            Input::News(news) => {
                self.must_read_database |= news.changed;
                let presences = news.presences.into_iter();
                self.presences.extend(presences.map(|one| (one, None)));
            }
        }
    }

    fn add_message(&mut self, member: &mut Member, message: Message) {
        let is_answer = matches!(message, Message::Answer(_));
        match message {
            Message::Request(state_vector) => {
                self.work_of(member)
                    .requests
                    .push((member.id, state_vector));
            }
            Message::Answer(update) | Message::Update(update) => {
                self.work_of(member).edits.push(Edit {
                    member: member.id,
                    update,
                    is_answer,
                });
            }
            Message::Confirm(number) => {
                member.confirmation = Some(number);
                // Only a document with an entry is looked at in this round.
                self.work_of(member);
            }
            Message::QueryAwareness => self.want_awareness.push(member.id),
            Message::Awareness(states) => {
                for client in states {
                    let presence = Presence {
                        document: member.document.clone(),
                        actor: member.caller.actor.to_string(),
                        client,
                    };
                    self.presences.push((presence, Some(member.id)));
                }
            }
        }
    }

    fn work_of(&mut self, member: &Member) -> &mut DocumentWork {
        self.work.entry(member.document.clone()).or_default()
    }
}
