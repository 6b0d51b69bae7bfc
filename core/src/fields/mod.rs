//! What the engine knows of a state's fields: which were read, which changed, and which a view
//! depends on.
//!
//! One scheme names them all. A path is a JSON Pointer into the state's JSON, such as
//! `/creatures/ogre/inventory/club`: collection, entity, field and item.

mod dependencies;
mod paths;
mod structs;

pub use dependencies::{Dependencies, Dependency, Part};
pub use paths::{Extent, Paths, Reads, pointer_step};
pub use structs::{Members, Structs};
