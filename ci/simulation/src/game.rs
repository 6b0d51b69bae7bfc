//! A game with secrets, fog and personal text, whose state tells any two histories apart. Its two
//! builds fold alike but for one number.

use std::sync::LazyLock;
use std::time::Duration;

use roomlog::disclosure::Sight;
use roomlog::{
    Caller, Context, Declared, DocumentAccess, Entities, Fold, Personal, Refusal, Rules, Sensitive,
    Snapshot, Viewer, Watched,
};
use roomlog_core::{Cartridge, Cartridges};
use roomlog_script::{Script, ScriptOptions, Source};

use crate::bugs::Bug;

/// The torch lights the cells of a corridor that are this near.
pub const TORCH_REACH: u16 = 2;

/// It keeps a digest exact in JavaScript too.
pub const DIGEST_MODULUS: u64 = 1_000_000_007;

/// Each is sent under its `id`.
#[roomlog::data]
pub enum Command {
    /// One commit of this many events.
    Add {
        id: String,
        events: u32,
    },
    /// Sets a timer that adds one.
    AddLater {
        id: String,
        after_ms: u64,
    },
    Say {
        id: String,
        text: Sensitive<String>,
    },
    MoveTorch {
        id: String,
        cell: u16,
    },
    /// It rests on the monster, and on nothing else.
    Attack {
        id: String,
        monster: String,
    },
    /// A GM's: no player sees the plot, and nobody the deck.
    Scheme {
        id: String,
        plot: u64,
    },
    /// A GM's.
    Place {
        id: String,
        monster: String,
        cell: u16,
        hp: u64,
    },
}

#[roomlog::data]
pub enum Event {
    Added {
        id: String,
        roll: u32,
    },
    Paid {
        actor: String,
    },
    Said {
        id: String,
        text: Personal<String>,
    },
    TorchMoved {
        id: String,
        cell: u16,
    },
    Schemed {
        id: String,
        plot: u64,
    },
    Placed {
        id: String,
        monster: String,
        cell: u16,
        hp: u64,
    },
}

#[roomlog::state]
pub struct Monster {
    #[visible(everyone)]
    cell: u16,
    #[visible(gm)]
    hp: u64,
}

impl Monster {
    fn is_seen(&self, viewer: &Viewer) -> bool {
        viewer.sees((self.cell, 0)) || Bug::SeenThroughFog.is_planted()
    }
}

fn explored<State>(_: &State, viewer: &Viewer) -> Vec<u16> {
    let cells = viewer.explored().into_iter().flat_map(|mask| mask.cells());
    cells.map(|(cell, _)| cell).collect()
}

fn check_target(
    monsters: &Entities<Monster>,
    name: &str,
    sees: impl Fn(u16) -> bool,
) -> Result<(), Refusal> {
    if Bug::UnwatchedPremise.is_planted() {
        return Ok(());
    }
    if Bug::NeedlessPremise.is_planted() {
        monsters.iter().for_each(drop);
    }
    match monsters.get(name) {
        Some(monster) if sees(monster.cell) => Ok(()),
        Some(_) if Bug::SecretInRefusal.is_planted() => Err("you cannot see it".into()),
        _ => Err("there is no such monster".into()),
    }
}

macro_rules! build {
    ($name:ident, $build:expr) => {
        #[roomlog::state]
        #[derive(Default)]
        #[computed(explored = explored, of())]
        pub struct $name {
            #[visible(everyone)]
            digest: Watched<u64>,
            #[visible(everyone)]
            torch: Watched<Option<u16>>,
            #[visible(everyone)]
            said: Entities<Personal<String>>,
            #[visible(each, owner)]
            purses: Entities<u64>,
            #[visible(each, when = Monster::is_seen)]
            monsters: Entities<Monster>,
            #[visible(gm)]
            plot: Watched<u64>,
            deck: Watched<Vec<u64>>,
        }

        impl Fold for $name {
            const NAME: &str = "ledger";
            type Event = Event;

            fn apply(&mut self, event: Event) -> Result<(), Refusal> {
                match event {
                    Event::Added { id, roll } => {
                        let digest = self.digest.get_mut();
                        for value in id.bytes().map(u64::from).chain([u64::from(roll)]) {
                            *digest = (*digest * $build.factor() + value) % DIGEST_MODULUS;
                        }
                    }
                    Event::Paid { actor } => *self.purses.get_or_insert_with(&actor, || 0) += 1,
                    Event::Said { id, text } => drop(self.said.insert(&id, text)),
                    Event::TorchMoved { cell, .. } => *self.torch.get_mut() = Some(cell),
                    Event::Schemed { plot, .. } => {
                        *self.plot.get_mut() = plot;
                        self.deck.get_mut().push(plot);
                    }
                    Event::Placed {
                        monster, cell, hp, ..
                    } => {
                        self.monsters.insert(&monster, Monster { cell, hp });
                    }
                }
                Ok(())
            }
        }

        impl Snapshot for $name {
            const SCHEMA_VERSION: u32 = $build as u32;
        }

        impl Rules for $name {
            type Command = Command;
            type View = Declared;

            fn decide(
                &self,
                command: Command,
                context: &mut Context<Self>,
            ) -> Result<Vec<Event>, Refusal> {
                decide(&self.monsters, command, context)
            }

            fn sight(&self) -> Option<Sight> {
                Some(lit_by(*self.torch.get()))
            }

            fn document(&self, _: &str, _: &Caller) -> DocumentAccess {
                DocumentAccess::Write
            }
        }
    };
}

build!(Old, Build::Old);
build!(New, Build::New);

fn lit_by(torch: Option<u16>) -> Sight {
    let mut sight = Sight::default();
    if let Some(torch) = torch {
        for cell in torch.saturating_sub(TORCH_REACH)..=torch + TORCH_REACH {
            sight.group.insert((cell, 0));
        }
        if Bug::ExploredInTheDark.is_planted() {
            sight.group.insert((torch + 100, 0));
        }
    }
    sight
}

fn decide<Game: Rules<Command = Command>>(
    monsters: &Entities<Monster>,
    command: Command,
    context: &mut Context<Game>,
) -> Result<Vec<Event>, Refusal> {
    let actor = context.caller().actor.to_string();
    let added = |id: &str, context: &mut Context<Game>| Event::Added {
        id: id.into(),
        roll: context.roll(20),
    };

    Ok(match command {
        Command::Add { id, events } => (0..events).map(|_| added(&id, context)).collect(),
        Command::AddLater { id, after_ms } => {
            let add = Command::Add {
                id: format!("{id} later"),
                events: if Bug::TimerTwice.is_planted() { 2 } else { 1 },
            };
            let after = Duration::from_millis(after_ms);
            if Bug::TimerEarly.is_planted() {
                context.set_timer(&format!("{id} early"), after / 2, &add)?;
            }
            context.set_timer(&id, after, &add)?;
            vec![added(&id, context)]
        }
        Command::Say { id, text } => {
            let text = context.personal(&actor, text)?;
            vec![Event::Said { id, text }]
        }
        Command::MoveTorch { id, cell } => vec![Event::TorchMoved { id, cell }],
        Command::Attack { monster, .. } => {
            check_target(monsters, &monster, |cell| context.sees((cell, 0)))?;
            vec![Event::Paid { actor }]
        }
        Command::Scheme { id, plot } => vec![Event::Schemed { id, plot }],
        Command::Place {
            id,
            monster,
            cell,
            hp,
        } => vec![Event::Placed {
            id,
            monster,
            cell,
            hp,
        }],
    })
}

/// Its number is its snapshot schema version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Build {
    Old = 1,
    New = 2,
}

impl Build {
    pub const BOTH: [Self; 2] = [Self::Old, Self::New];

    pub fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }

    /// What the digest is multiplied by. The script has the old one.
    pub const fn factor(self) -> u64 {
        1001 + 2 * self as u64
    }

    pub fn cartridges(self, with_script: bool) -> Cartridges {
        static OLD: LazyLock<Cartridge> = LazyLock::new(sound::<Old>);
        static NEW: LazyLock<Cartridge> = LazyLock::new(sound::<New>);
        static SCRIPT: LazyLock<Cartridge> = LazyLock::new(script);

        let ledger = Cartridges::from(match self {
            Self::Old => OLD.clone(),
            Self::New => NEW.clone(),
        });
        if !with_script {
            return ledger;
        }
        ledger.with(SCRIPT.clone()).expect("their names differ")
    }
}

fn sound<Game: Rules>() -> Cartridge {
    roomlog_sdk::cartridge::<Game>().expect("the cartridge is sound")
}

fn script() -> Cartridge {
    let mut text = include_str!("attic.js").to_owned();
    if Bug::ScriptKeepsVariable.is_planted() {
        text = "let folds = 0;\n".to_owned() + &text.replace("roll]", "roll + (folds++ >> 4)]");
    }
    let source = Source {
        file: "attic.js".into(),
        text: text.into(),
    };
    let options = ScriptOptions {
        blocking: |work| work(),
        is_watched: false,
    };
    let script = Script::load(source, options).expect("the script is sound");
    script.cartridge
}
