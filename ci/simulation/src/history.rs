//! What clients were told and what the database saw, for the checks at a run's end.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog::At;
use roomlog_room_host::Frame;

use crate::game::Build;

#[derive(Debug, Default)]
pub struct History {
    /// By room and command id.
    commands: BTreeMap<(&'static str, String), Fate>,
    pub views: Vec<SeenView>,
    pub appends: Vec<SeenAppend>,
}

impl History {
    pub fn fate_mut(&mut self, room: &'static str, id: &str) -> &mut Fate {
        self.commands.entry((room, id.into())).or_default()
    }

    /// By command id.
    pub fn fates(&self, room: &str) -> impl Iterator<Item = (&str, &Fate)> {
        self.commands
            .iter()
            .filter(move |((of_room, _), _)| *of_room == room)
            .map(|((_, id), fate)| (id.as_str(), fate))
    }

    pub fn was_acknowledged(&self, room: &'static str, id: &str) -> bool {
        let fate = self.commands.get(&(room, id.into()));
        fate.is_some_and(|fate| !fate.acknowledged.is_empty())
    }
}

/// What a client was told of one command, over all its tries.
#[derive(Debug, Default)]
pub struct Fate {
    pub acknowledged: Vec<At>,
    pub in_doubt: bool,
    /// How many events it was to add.
    pub events: usize,
}

#[derive(Debug)]
pub struct SeenView {
    pub room: &'static str,
    /// That of the host that sent it.
    pub build: Build,
    pub frame: Arc<Frame>,
}

#[derive(Debug)]
pub struct SeenAppend {
    /// The process that made it.
    pub writer: Arc<str>,
    /// The room's owner at that moment.
    pub owner: Option<String>,
}
