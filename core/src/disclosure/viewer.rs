use super::mask::{Cell, Mask};
use crate::caller::Caller;

/// Whom a view is for, and what the fog lets them see. It derefs to the [`Caller`].
#[derive(Clone, Copy, Debug)]
pub struct Viewer<'a> {
    caller: &'a Caller,
    fog: Option<ViewersFog<'a>>,
}

/// What one player sees and remembers.
#[derive(Clone, Copy, Debug)]
pub struct ViewersFog<'a> {
    /// The cells that they see now.
    pub visible: &'a Mask,
    /// The cells that they have ever seen.
    pub explored: &'a Mask,
    /// The landmarks, as they last saw them.
    pub landmarks: &'a Mask,
}

impl<'a> Viewer<'a> {
    /// With no fog, they see every cell.
    pub fn new(caller: &'a Caller, fog: Option<ViewersFog<'a>>) -> Self {
        Self { caller, fog }
    }

    /// Whether they may see what is in a cell now. A GM always may, and so may anyone in a room
    /// with no fog.
    pub fn sees(&self, cell: Cell) -> bool {
        self.fog.is_none_or(|fog| fog.visible.contains(cell))
    }

    /// The cells that they see now; none if there is no fog for them.
    pub fn visible(&self) -> Option<&'a Mask> {
        self.fog.map(|fog| fog.visible)
    }

    /// The cells that they have ever seen, on any branch.
    pub fn explored(&self) -> Option<&'a Mask> {
        self.fog.map(|fog| fog.explored)
    }

    /// The landmarks, as they were when they last saw each cell.
    pub fn landmarks(&self) -> Option<&'a Mask> {
        self.fog.map(|fog| fog.landmarks)
    }
}

impl std::ops::Deref for Viewer<'_> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        self.caller
    }
}
