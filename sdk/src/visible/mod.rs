//! Declared visibility: making views, and their JSON Schema, from the marks on a state's fields.
//!
//! `#[roomlog::state]` writes an impl of [`Visible`] from a type's marks. What is public here but
//! hidden from the docs is what that code calls.

mod containers;
mod items;
mod output;
mod owners;
pub mod schema;
mod value;
mod view_of;

pub use items::Items;
pub use output::Output;
pub use owners::{Owners, owns_key};
pub use value::{Visible, apply, apply_to_value};
pub use view_of::{Declared, ViewOf};
