//! A game whose commands read what a test tells them to, and which counts the engine's work.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use roomlog::serde::Serializer;
use roomlog::serde_json::{Value, json};
use roomlog::{
    Caller, Context, Declared, Entities, Fold, Refusal, Rules, Snapshot, TestRoom, Viewer, Watched,
};

#[roomlog::state]
#[derive(Default)]
pub struct Keep {
    #[visible(each, when = Thing::is_shown)]
    pub things: Entities<Thing>,
    #[visible(everyone)]
    weather: u32,
    #[visible(everyone)]
    pub notes: Watched<u32>,
}

#[roomlog::state(public, reader)]
#[derive(Default)]
pub struct Thing {
    hp: u32,
    pub x: u32,
    bag: BTreeMap<String, u32>,
    friend: String,
    is_hidden: bool,
    #[visible(nobody)]
    #[serde(serialize_with = "Counter::write")]
    counter: Counter,
}

/// What has been done to things on this thread, which is one test's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub clones: usize,
    pub serialisations: usize,
    pub predicates: usize,
}

thread_local! {
    static WORK: Cell<Work> = Cell::default();
}

impl Work {
    pub fn of(run: impl FnOnce()) -> Self {
        WORK.take();
        run();
        WORK.take()
    }

    fn count(add: fn(&mut Self)) {
        let mut work = WORK.get();
        add(&mut work);
        WORK.set(work);
    }
}

#[derive(
    Debug,
    Default,
    roomlog::serde::Deserialize,
    roomlog::schemars::JsonSchema,
    roomlog::rkyv::Archive,
    roomlog::rkyv::Serialize,
    roomlog::rkyv::Deserialize,
    roomlog::schemas::Shape,
)]
#[serde(crate = "roomlog::serde")]
#[schemars(crate = "roomlog::schemars")]
#[rkyv(crate = roomlog::rkyv)]
#[shape(crate = roomlog::schemas)]
struct Counter(u8);

impl Counter {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Work::count(|work| work.serialisations += 1);
        serializer.serialize_u8(self.0)
    }
}

impl Clone for Counter {
    fn clone(&self) -> Self {
        Work::count(|work| work.clones += 1);
        Self(self.0)
    }
}

impl Thing {
    fn is_shown(&self, _: &Viewer) -> bool {
        Work::count(|work| work.predicates += 1);
        !self.is_hidden
    }
}

#[roomlog::data]
pub enum Event {
    Added(String),
    Removed(String),
    Hid(String),
    Moved(String),
    Healed(String),
    /// A thing, and the item that it gains.
    Gained(String, String),
    /// A thing, and its new friend.
    Befriended(String, String),
    /// Changes a plain field and an entity.
    RainedOn(String),
    Noted,
}

#[roomlog::data]
pub enum Read {
    Nothing,
    Hp(String),
    Position(String),
    Presence(String),
    EveryHp,
    Weather,
    FriendsHp(String),
    Item(String, String),
}

/// Its events never depend on what it reads, so only a premise can void it.
#[roomlog::data]
pub enum Command {
    Do {
        read: Read,
        events: Vec<Event>,
        delay_ms: Option<u64>,
    },
}

pub fn now(read: Read, event: Event) -> Command {
    Command::Do {
        read,
        events: vec![event],
        delay_ms: None,
    }
}

pub fn blindly(event: Event) -> Command {
    now(Read::Nothing, event)
}

pub const DELAY: Duration = Duration::from_secs(2);

/// A macro that takes a note after [`DELAY`].
pub fn later(read: Read) -> Command {
    Command::Do {
        read,
        events: vec![Event::Noted],
        delay_ms: Some(DELAY.as_millis() as u64),
    }
}

pub fn orc() -> String {
    "orc".into()
}

pub fn elf() -> String {
    "elf".into()
}

pub fn ann() -> Caller {
    Caller::player("ann")
}

pub fn bob() -> Caller {
    Caller::player("bob")
}

/// An orc whose friend is an elf, and a hidden spider.
pub fn room<C: Rules<Event = Event>>() -> TestRoom<C> {
    TestRoom::given([
        Event::Added(orc()),
        Event::Added(elf()),
        Event::Befriended(orc(), elf()),
        Event::Added("spider".into()),
        Event::Hid("spider".into()),
    ])
}

impl Keep {
    fn thing(&mut self, name: &str) -> Result<&mut Thing, Refusal> {
        self.things
            .get_mut(name)
            .ok_or_else(|| Refusal::new("NoSuchThing", name))
    }

    fn look_at(&self, read: &Read) -> Option<u32> {
        let things = &self.things;
        match read {
            Read::Nothing => None,
            Read::Hp(name) => Some(*things.read(name)?.hp()),
            Read::Position(name) => Some(*things.read(name)?.x()),
            Read::Presence(name) => Some(things.contains(name).into()),
            Read::EveryHp => Some(things.scan().map(|(_, thing)| thing.hp()).sum()),
            Read::Weather => Some(self.weather),
            Read::FriendsHp(name) => Some(*things.read(things.read(name)?.friend())?.hp()),
            Read::Item(name, item) => things.read(name)?.bag_at(item).copied(),
        }
    }

    pub fn rule<C: Rules>(&self, command: Command, context: &mut Context<C>) -> Vec<Event> {
        let Command::Do {
            read,
            events,
            delay_ms,
        } = command;
        self.look_at(&read);
        if let Some(delay) = delay_ms {
            context.defer(Duration::from_millis(delay));
        }
        events
    }
}

impl Fold for Keep {
    const NAME: &str = "keep";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Added(name) => drop(self.things.insert(&name, Thing::default())),
            Event::Removed(name) => drop(self.things.remove(&name)),
            Event::Hid(name) => self.thing(&name)?.is_hidden = true,
            Event::Moved(name) => self.thing(&name)?.x += 1,
            Event::Healed(name) => self.thing(&name)?.hp += 1,
            Event::Gained(name, item) => *self.thing(&name)?.bag.entry(item).or_default() += 1,
            Event::Befriended(name, friend) => self.thing(&name)?.friend = friend,
            Event::RainedOn(name) => {
                self.weather += 1;
                self.thing(&name)?.x += 1;
            }
            Event::Noted => *self.notes.get_mut() += 1,
        }
        Ok(())
    }
}

impl Snapshot for Keep {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Keep {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(self.rule(command, context))
    }
}

#[roomlog::state]
#[derive(Default)]
pub struct KeepByHand(Keep);

impl Fold for KeepByHand {
    const NAME: &str = "keep-by-hand";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        self.0.apply(event)
    }
}

impl Snapshot for KeepByHand {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for KeepByHand {
    type Command = Command;
    type View = Value;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(self.0.rule(command, context))
    }

    fn view(&self, _: &Viewer) -> Value {
        let keep = &self.0;
        let shown: Vec<_> = keep
            .things
            .iter()
            .filter(|(_, thing)| !thing.is_hidden)
            .collect();
        json!({ "things": shown, "weather": keep.weather, "notes": keep.notes })
    }
}
