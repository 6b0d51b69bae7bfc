//! The trait of what can be in a declared view, and the types that have nothing to hide.

use roomlog_core::disclosure::Viewer;
use roomlog_core::{Paths, Refusal, Time};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use smol_str::SmolStr;

use super::output::Output;
use crate::personal::Personal;

/// A type that can be in a declared view.
///
/// `#[roomlog::state]` implements it for a type that has marks. For a type of your own that has no
/// secrets and no such attribute, write `impl Visible for Value {}`: it is then shown as its JSON.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say who may see what is in it",
    note = "mark its fields with `#[visible(…)]`, or put `#[roomlog::state(public)]` on it",
    note = "for another crate's type, mark the field `as = |value, _| json!(value)`"
)]
pub trait Visible: Serialize + JsonSchema {
    /// Whether everyone who sees the value sees all of it, as its own JSON.
    #[doc(hidden)]
    const IS_PUBLIC: bool = true;

    /// Writes what the viewer sees of these places in it.
    #[doc(hidden)]
    fn show(&self, _paths: &Paths, _viewer: &Viewer, out: &mut Output) -> Result<(), Refusal> {
        // Naming the constant makes the compiler run any assertion that the type has put in it.
        let _ = Self::IS_PUBLIC;
        out.json(self)
    }

    /// The schema of what it is shown as.
    #[doc(hidden)]
    fn view_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<Self>()
    }
}

macro_rules! public {
    ($($type:ty),*) => {$(
        impl Visible for $type {}
    )*};
}

public!(
    bool,
    char,
    f32,
    f64,
    (),
    str,
    String,
    SmolStr,
    Time,
    serde_json::Value
);
public!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, usize);

impl<T: JsonSchema> Visible for Personal<T> {}

/// Calls a closure from a mark, which learns its arguments' types here.
#[doc(hidden)]
pub fn apply<'a, T: ?Sized, R>(
    function: impl FnOnce(&'a T, &'a Viewer<'a>) -> R,
    value: &'a T,
    viewer: &'a Viewer<'a>,
) -> R {
    function(value, viewer)
}

/// The same for one that takes no viewer.
#[doc(hidden)]
pub fn apply_to_value<'a, T: ?Sized, R>(function: impl FnOnce(&'a T) -> R, value: &'a T) -> R {
    function(value)
}
