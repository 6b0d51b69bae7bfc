//! Who sends a command or asks for a view: an actor, and their role.

use smol_str::SmolStr;

use crate::code::Code;
use crate::refusal::Refusal;

/// The actor of what the engine does by itself. The command ids that it uses start with this and a
/// colon.
pub const ENGINE_ACTOR: &str = "roomlog";

/// Someone at the table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller {
    /// Their opaque id.
    pub actor: SmolStr,
    /// What they may do.
    pub role: Role,
}

/// A seat at the table.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// May view and command.
    Player,
    /// May also create rooms and check out.
    Gm,
}

impl Caller {
    /// A player.
    pub fn player(actor: &str) -> Self {
        Self {
            actor: actor.into(),
            role: Role::Player,
        }
    }

    /// A GM.
    pub fn gm(actor: &str) -> Self {
        Self {
            actor: actor.into(),
            role: Role::Gm,
        }
    }

    /// Whether they are a GM.
    pub fn is_gm(&self) -> bool {
        self.role == Role::Gm
    }

    /// Refuses anyone but a GM.
    pub fn must_be_gm(&self) -> Result<(), Refusal> {
        if self.is_gm() {
            return Ok(());
        }
        Err(Refusal::new(Code::Forbidden, "only a GM may do that"))
    }
}
