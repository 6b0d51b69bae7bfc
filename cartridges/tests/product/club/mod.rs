//! Admission, presence and take-backs, in a cartridge that does nothing else.

mod admission;
mod deciding;
mod listing;
mod presence;
mod review;
mod take_backs;

use std::time::Duration;

use roomlog::serde_json::{Value, json};
use roomlog::{
    Admission, Caller, Context, Declared, Entities, Fold, OnPresence, Personal, Refusal, Review,
    Rules, Savepoint, Sensitive, Snapshot, TestRoom, Viewer, Watched,
};

const PATIENCE: Duration = Duration::from_secs(20);
const SECOND: Duration = Duration::from_secs(1);

#[roomlog::state]
#[derive(Default)]
#[computed(here = Club::here, of())]
struct Club {
    #[visible(everyone)]
    members: Entities<Member>,
    #[visible(everyone)]
    count: Watched<u32>,
    #[visible(everyone)]
    chat: Watched<Vec<Personal<String>>>,
    secret: Watched<u32>,
    saved: Watched<Option<Savepoint>>,
}

#[roomlog::state(public)]
#[derive(Copy, PartialEq)]
enum Member {
    Watching,
    Playing,
    Away,
    /// The rules refuse to count them as away.
    Stubborn,
}

#[roomlog::data]
enum Event {
    Set {
        actor: String,
        member: Option<Member>,
    },
    Added {
        before: Option<Savepoint>,
    },
    Whispered,
    Said {
        text: Personal<String>,
    },
    Shuffled {
        order: Vec<u8>,
        chosen: u8,
    },
    Impossible,
}

#[roomlog::data]
enum Command {
    Set {
        actor: String,
        member: Option<Member>,
    },
    Add,
    AddLater,
    AddUpTo {
        count: u32,
    },
    Whisper,
    Say {
        text: Sensitive<String>,
    },
    Shuffle,
    Undo,
    UndoTo {
        to: Savepoint,
    },
    Schedule {
        command: Box<Command>,
    },
}

impl Fold for Club {
    const NAME: &str = "club";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Set {
                actor,
                member: Some(member),
            } => drop(self.members.insert(&actor, member)),
            Event::Set {
                actor,
                member: None,
            } => drop(self.members.remove(&actor)),
            Event::Added { before } => {
                *self.count.get_mut() += 1;
                *self.saved.get_mut() = before;
            }
            Event::Whispered => *self.secret.get_mut() += 1,
            Event::Said { text } => self.chat.get_mut().push(text),
            Event::Shuffled { .. } => {}
            Event::Impossible => {
                *self.count.get_mut() = 1000;
                return Err("that cannot happen".into());
            }
        }
        Ok(())
    }
}

impl Snapshot for Club {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Club {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let before = Some(context.savepoint());
        Ok(match command {
            Command::Set { actor, .. } if self.members.get(&actor) == Some(&Member::Stubborn) => {
                return Err("they stay".into());
            }
            Command::Set { actor, member } => vec![Event::Set { actor, member }],
            Command::Add => vec![Event::Added { before }],
            Command::AddLater => {
                context.defer(SECOND);
                vec![Event::Added { before }]
            }
            Command::AddUpTo { count } => {
                assert!(context.emit(Event::Impossible).is_err());
                while *context.emit(Event::Added { before })?.count.get() < count {}
                vec![Event::Whispered]
            }
            Command::Whisper => vec![Event::Whispered],
            Command::Say { text } => vec![Event::Said {
                text: context.personal("ann", text)?,
            }],
            Command::Shuffle => {
                let mut order = vec![1, 2, 3];
                context.shuffle(&mut order);
                let chosen = *context.choose(&[1, 2, 3]).unwrap();
                vec![Event::Shuffled { order, chosen }]
            }
            Command::Undo => {
                // These two go with the rest.
                context.emit(Event::Added { before })?;
                context.set_timer("too early", PATIENCE, &Command::Whisper)?;
                context.take_back(self.saved.get().ok_or("there is nothing to undo")?);
                assert!(context.emit(Event::Whispered).is_err());
                context.cancel_timer("scheduled");
                vec![Event::Whispered]
            }
            Command::UndoTo { to } => {
                context.take_back(to);
                Vec::new()
            }
            Command::Schedule { command } => {
                context.set_timer("scheduled", PATIENCE, &command)?;
                Vec::new()
            }
        })
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        match self.members.get(&visitor.actor) {
            None => Admission::No,
            Some(Member::Watching) => Admission::Watch,
            Some(_) => Admission::Play,
        }
    }

    fn on_presence(&self) -> Vec<OnPresence<Command>> {
        let waiting = self
            .members
            .iter()
            .filter_map(|(actor, member)| match member {
                Member::Watching => None,
                Member::Away => Some(OnPresence::here(actor, set(actor, Member::Playing))),
                _ => Some(OnPresence::gone(actor, PATIENCE, set(actor, Member::Away))),
            });
        waiting.collect()
    }

    fn carry_over(&self, abandoned: &Self) -> Vec<Event> {
        let since = abandoned.chat.get().iter().skip(self.chat.get().len());
        since.map(|text| Event::Said { text: *text }).collect()
    }

    fn review(&self, _: &Caller) -> Review {
        Review::OwnView
    }
}

impl Club {
    fn here(&self, viewer: &Viewer) -> Vec<String> {
        viewer.connected().map(String::from).collect()
    }
}

fn ann() -> Caller {
    Caller::player("ann")
}

fn gm() -> Caller {
    Caller::gm("gm")
}

fn set(actor: &str, member: impl Into<Option<Member>>) -> Command {
    Command::Set {
        actor: actor.into(),
        member: member.into(),
    }
}

fn with_ann(member: Member) -> TestRoom<Club> {
    TestRoom::given([Event::Set {
        actor: "ann".into(),
        member: Some(member),
    }])
}

fn anns_standing(room: &TestRoom<Club>) -> Value {
    json!(room.state().members.get("ann"))
}
