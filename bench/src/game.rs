//! The workload as a cartridge, and its replay.

use anyhow::Result;
use roomlog::{
    Context, Declared, Entities, Fold, Named, Refusal, Rules, Singleton, Snapshot, Store, Upcasters,
};
use roomlog_core::RoomState;
use roomlog_sdk::{cartridge, game_of};
use workload::{Action, Board, Event};

#[roomlog::state(public)]
#[derive(Default)]
pub struct Game {
    pieces: Entities<Piece>,
    actions: Singleton<Actions>,
}

#[roomlog::state(public)]
#[derive(Default)]
struct Piece {
    x: i32,
    y: i32,
    hit_points: i64,
}

#[roomlog::state(public)]
#[derive(Default)]
struct Actions {
    count: u64,
}

impl Named for Actions {
    const NAME: &str = "#actions";
}

impl Game {
    pub fn board(&self) -> Board {
        let pieces = self
            .pieces
            .iter()
            .map(|(name, piece)| (name.into(), ((piece.x, piece.y), piece.hit_points)));
        Board {
            pieces: pieces.collect(),
            actions: self.actions.get().count,
        }
    }
}

impl Fold for Game {
    const NAME: &str = "game";
    type Event = Event;

    fn apply(&mut self, Event::Acted(action): Event) -> Result<(), Refusal> {
        let piece = self
            .pieces
            .get_or_insert_with(&action.piece, Piece::default);
        *piece = Piece {
            x: action.to.0,
            y: action.to.1,
            hit_points: piece.hit_points - action.damage,
        };
        self.actions.get_mut().count += 1;
        Ok(())
    }
}

impl Snapshot for Game {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Game {
    type Command = Event;
    type View = Declared;

    fn decide(&self, event: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![event])
    }
}

/// The same game two releases later, so that every stored event passes two upcasters.
#[roomlog::state]
#[derive(Default)]
struct Evolved(Game);

impl Fold for Evolved {
    const NAME: &str = Game::NAME;
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        self.0.apply(event)
    }

    fn upcasters(upcasters: &mut Upcasters) {
        // They undo each other, so that the state can be checked.
        let negate = |old: Action| Action {
            damage: -old.damage,
            ..old
        };
        upcasters
            .revise("Acted", 1, negate)
            .revise("Acted", 2, negate);
    }
}

impl Snapshot for Evolved {
    const SCHEMA_VERSION: u32 = 1;
}

test_support::no_rules!(for Evolved);

/// Loads a room from its events alone.
pub async fn replay(store: &Store, room: &str) -> Result<Board> {
    let state = state_at_head::<Game>(store, room).await?;
    let game = game_of::<Game>(&state).expect("it was just made");
    Ok(game.board())
}

pub async fn replay_with_upcasters(store: &Store, room: &str) -> Result<Board> {
    let state = state_at_head::<Evolved>(store, room).await?;
    let Evolved(game) = game_of(&state).expect("it was just made");
    Ok(game.board())
}

async fn state_at_head<C: Rules>(store: &Store, room: &str) -> Result<RoomState> {
    let head = store.head(room).await?;
    let cartridge = cartridge::<C>()?;
    Ok(store.journal().state_at(&head, &cartridge, head.at).await?)
}
