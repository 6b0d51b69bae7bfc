//! One game in four forms: with one view or a view for each player, declared or written by hand.
//! Its state, events and commands read as the stock `document`'s do, so one client plays them all.

use std::collections::BTreeMap;

use roomlog::{App, Context, Declared, Entities, Fold, Refusal, Rules, Snapshot, Viewer};

/// The stock binary's read models run too, as they do in a released one.
pub fn app() -> App {
    roomlog_cartridges::app()
        .cartridge::<Shared>()
        .cartridge::<Owned>()
        .cartridge::<SharedByHand>()
        .cartridge::<OwnedByHand>()
}

#[roomlog::state(public)]
pub struct OpenUnit {
    owner: String,
    x: i32,
    y: i32,
    secret: i32,
}

#[roomlog::state(public)]
pub struct OwnedUnit {
    owner: String,
    x: i32,
    y: i32,
    #[visible(owner = owner)]
    secret: i32,
}

/// All of a game but its view.
macro_rules! game {
    ($game:ident, $name:literal, $event:ident, $unit:ty, { $($view:tt)* }) => {
        #[roomlog::state(public)]
        #[derive(Default)]
        pub struct $game {
            entries: Entities<$unit>,
        }

        #[roomlog::data]
        pub enum $event {
            Set { key: String, value: $unit },
            Remove { key: String },
        }

        impl Fold for $game {
            const NAME: &str = $name;
            type Event = $event;

            fn apply(&mut self, event: $event) -> Result<(), Refusal> {
                match event {
                    $event::Set { key, value } => {
                        self.entries.insert(&key, value);
                    }
                    $event::Remove { key } => {
                        if self.entries.remove(&key).is_none() {
                            return Err(Refusal::new("NoSuchEntry", "there is no such entry"));
                        }
                    }
                }
                Ok(())
            }
        }

        impl Snapshot for $game {
            const SCHEMA_VERSION: u32 = 1;
        }

        impl Rules for $game {
            type Command = $event;

            fn decide(&self, event: $event, _: &mut Context<Self>) -> Result<Vec<$event>, Refusal> {
                Ok(vec![event])
            }

            $($view)*
        }
    };
}

game!(Shared, "shared", SharedEvent, OpenUnit, {
    type View = Declared;
});

game!(Owned, "owned", OwnedEvent, OwnedUnit, {
    type View = Declared;
});

game!(
    SharedByHand,
    "shared-by-hand",
    SharedByHandEvent,
    OpenUnit,
    {
        type View = Self;

        fn view(&self, _: &Viewer) -> Self {
            self.clone()
        }
    }
);

game!(OwnedByHand, "owned-by-hand", OwnedByHandEvent, OpenUnit, {
    type View = OwnersView;

    fn view(&self, viewer: &Viewer) -> OwnersView {
        let units = self.entries.iter();
        let entries = units.map(|(key, unit)| (key.into(), unit.view(viewer)));
        OwnersView {
            entries: entries.collect(),
        }
    }
});

#[roomlog::data]
pub struct OwnersView {
    entries: BTreeMap<String, UnitView>,
}

#[roomlog::data]
struct UnitView {
    owner: String,
    x: i32,
    y: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<i32>,
}

impl OpenUnit {
    fn view(&self, viewer: &Viewer) -> UnitView {
        let is_owner = viewer.actor.as_str() == self.owner;
        UnitView {
            owner: self.owner.clone(),
            x: self.x,
            y: self.y,
            secret: is_owner.then_some(self.secret),
        }
    }
}
