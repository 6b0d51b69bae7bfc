//! The viewer that a view is made for. It records what the view asks of it, so that the host knows
//! whom else that view will do for, and when to make it again.

use std::any::Any;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::mask::{Cell, Mask};
use super::sight::Sight;
use crate::caller::Caller;
use crate::presence::Connected;

/// Whom a view is for, and what the fog lets them see. It derefs to the [`Caller`].
#[derive(Clone, Copy, Debug)]
pub struct Viewer<'a> {
    caller: &'a Caller,
    fog: Option<&'a ViewersFog>,
    /// The fog that `visible`, `explored` and `landmarks` give. It is `fog`, unless two states are
    /// being compared.
    masks: Option<&'a ViewersFog>,
    state: Option<&'a (dyn Any + Send + Sync)>,
    key: Option<&'a str>,
    connected: Option<&'a Connected>,
    uses: Option<&'a UsesRecorder>,
}

/// What one player sees and remembers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ViewersFog {
    /// The cells that they see now.
    pub visible: Mask,
    /// The cells that they have ever seen.
    pub explored: Mask,
    /// The landmarks, as they last saw them.
    pub landmarks: Mask,
}

/// What making a view has asked of its viewer.
#[derive(Debug, Default)]
pub struct Uses {
    /// Single cells.
    pub cells: Vec<Cell>,
    /// A whole mask of their fog.
    pub masks: bool,
    /// The whole state.
    pub state: bool,
    /// Who is connected.
    pub presence: bool,
    /// Whether any part of the view so far has asked who is connected.
    pub(crate) has_asked_presence: bool,
    /// Whether any part so far has asked something in which viewers of one role can differ.
    pub(crate) differs_by_viewer: bool,
}

pub(crate) type UsesRecorder = Mutex<Uses>;

impl ViewersFog {
    /// That of someone who sees these cells, and remembers no others.
    pub fn without_memory(visible: Mask, sight: &Sight) -> Self {
        Self {
            explored: visible.clone(),
            landmarks: sight.landmarks.intersection(&visible),
            visible,
        }
    }
}

impl<'a> Viewer<'a> {
    /// With no fog, they see every cell.
    pub fn new(caller: &'a Caller, fog: Option<&'a ViewersFog>) -> Self {
        Self {
            caller,
            fog,
            masks: fog,
            state: None,
            key: None,
            connected: None,
            uses: None,
        }
    }

    /// Whether they are a GM. Viewers share a view that asks only this.
    pub fn is_gm(&self) -> bool {
        self.caller.is_gm()
    }

    /// Whether they may see what is in a cell now. A GM always may, and so may anyone in a room
    /// with no fog.
    pub fn sees(&self, cell: Cell) -> bool {
        let Some(fog) = self.fog else {
            return true;
        };
        if let Some(mut uses) = self.uses() {
            uses.differs_by_viewer = true;
            if !uses.masks {
                uses.cells.push(cell);
            }
        }
        fog.visible.contains(cell)
    }

    /// The cells that they see now; none if there is no fog for them.
    pub fn visible(&self) -> Option<&'a Mask> {
        Some(&self.masks()?.visible)
    }

    /// The cells that they have ever seen, on any branch.
    pub fn explored(&self) -> Option<&'a Mask> {
        Some(&self.masks()?.explored)
    }

    /// The landmarks, as they were when they last saw each cell.
    pub fn landmarks(&self) -> Option<&'a Mask> {
        Some(&self.masks()?.landmarks)
    }

    /// Whether an actor has a connection to the room, in the foreground or not. In a view of the
    /// past, nobody has.
    pub fn is_connected(&self, actor: &str) -> bool {
        self.presence()
            .is_some_and(|connected| connected.contains(actor))
    }

    /// Every actor who has a connection, in order.
    pub fn connected(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.presence()
            .into_iter()
            .flatten()
            .map(|actor| actor.as_str())
    }

    /// The same viewer, in a room that these actors are connected to.
    #[doc(hidden)]
    pub fn among(self, connected: &'a Connected) -> Self {
        Self {
            connected: Some(connected),
            ..self
        }
    }

    /// The room's whole state, for a function that is named in a `#[visible]` mark.
    ///
    /// # Panics
    ///
    /// If `C` is not the cartridge's type, or no declared view is being made.
    pub fn state<C: Any>(&self) -> &'a C {
        if let Some(mut uses) = self.uses() {
            uses.state = true;
        }
        let state = self.state.and_then(|state| state.downcast_ref());
        state.expect("`Viewer::state` gives the cartridge's own type, in a declared view")
    }

    /// The name of the entity, or the key of the map's item, that is being shown.
    pub fn key(&self) -> Option<&'a str> {
        self.key
    }

    /// The same viewer, of this state.
    #[doc(hidden)]
    pub fn of_state(self, state: &'a (dyn Any + Send + Sync)) -> Self {
        Self {
            state: Some(state),
            ..self
        }
    }

    /// The same viewer, of the item with this key.
    #[doc(hidden)]
    pub fn of_key(self, key: &'a str) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }

    /// What has been asked of their fog and of the state since the last call.
    #[doc(hidden)]
    pub fn take_uses(&self) -> Uses {
        let Some(mut uses) = self.uses() else {
            return Uses::default();
        };
        let rest = Uses {
            differs_by_viewer: uses.differs_by_viewer,
            has_asked_presence: uses.has_asked_presence,
            ..Uses::default()
        };
        std::mem::replace(&mut uses, rest)
    }

    /// The same viewer, who [`sees`](Self::sees) the same cells but is given other whole masks.
    pub(crate) fn with_masks(self, masks: Option<&'a ViewersFog>) -> Self {
        Self { masks, ..self }
    }

    pub(crate) fn recorded_in(self, uses: &'a UsesRecorder) -> Self {
        Self {
            uses: Some(uses),
            ..self
        }
    }

    fn presence(&self) -> Option<&'a Connected> {
        if let Some(mut uses) = self.uses() {
            uses.presence = true;
            uses.has_asked_presence = true;
        }
        self.connected
    }

    fn masks(&self) -> Option<&'a ViewersFog> {
        let fog = self.masks?;
        if let Some(mut uses) = self.uses() {
            uses.differs_by_viewer = true;
            uses.masks = true;
        }
        Some(fog)
    }

    fn uses(&self) -> Option<MutexGuard<'a, Uses>> {
        Some(self.uses?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl std::ops::Deref for Viewer<'_> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        if let Some(mut uses) = self.uses() {
            uses.differs_by_viewer = true;
        }
        self.caller
    }
}
