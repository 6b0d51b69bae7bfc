//! Describing how rkyv lays a type out, for a snapshot's fingerprint.

use std::any::TypeId;

use sha2::{Digest, Sha256};

/// A type that can describe its fields and variants, in the order that rkyv lays them out.
///
/// rkyv validates bytes but cannot tell that two fields of one type have changed places. A snapshot
/// therefore carries the fingerprint of this description.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a room's state",
    note = "put `#[roomlog::state]` on your own types, and `#[shape(opaque)]` on a field of \
            another crate's type",
    note = "use `BTreeMap` for `HashMap`, whose order is random, and `u32` or `u64` for `usize`, \
            which rkyv cuts short"
)]
pub trait Shape: 'static {
    /// Writes this type's lines.
    fn describe(layout: &mut Layout);
}

/// A type's description: one `path: kind` line for each of its parts. Type names and doc comments
/// are not in it.
#[derive(Debug, Default)]
pub struct Layout {
    lines: Vec<String>,
    path: Vec<&'static str>,
    /// The types that lead here, to stop at one that holds itself.
    enclosing: Vec<TypeId>,
    has_skipped_field: bool,
}

impl Layout {
    /// Describes `T` as this build of rkyv archives it.
    pub fn of<T: Shape>() -> Self {
        let mut layout = Self::default();
        layout.within("format", |layout| layout.is(&format_probe()));
        T::describe(&mut layout);
        layout
    }

    /// Names the kind of the part being described.
    pub fn is(&mut self, kind: &str) {
        if !self.path.is_empty() {
            self.lines.push(format!("{}: {kind}", self.path.join(".")));
        }
    }

    /// Describes a field or an element.
    pub fn part<T: Shape + ?Sized>(&mut self, name: &'static str) {
        self.within(name, Self::describe_unless_recursive::<T>);
    }

    fn describe_unless_recursive<T: Shape + ?Sized>(&mut self) {
        let type_id = TypeId::of::<T>();
        let levels_up = self.enclosing.iter().rev().position(|id| *id == type_id);
        if let Some(levels) = levels_up {
            self.is(&format!("recursive {levels}"));
            return;
        }

        self.enclosing.push(type_id);
        T::describe(self);
        self.enclosing.pop();
    }

    /// Describes a part that has no type of its own, such as a variant.
    pub fn within(&mut self, name: &'static str, describe: impl FnOnce(&mut Self)) {
        self.path.push(name);
        describe(self);
        self.path.pop();
    }

    /// Notes a field that serde leaves out of the JSON. That is no part of the description.
    #[doc(hidden)]
    pub fn note_skipped_field(&mut self) {
        self.has_skipped_field = true;
    }

    /// Whether two values with the same JSON may still differ.
    #[doc(hidden)]
    pub fn has_skipped_field(&self) -> bool {
        self.has_skipped_field
    }

    /// The description.
    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    /// SHA-256 of the description.
    pub fn fingerprint(&self) -> [u8; 32] {
        Sha256::digest(self.lines.join("\n")).into()
    }
}

/// Bytes that differ with rkyv's byte order, alignment and pointer width, which any crate in a
/// build can switch.
fn format_probe() -> String {
    let sample = (1_u8, 2_u32, vec![3_u8]);
    let bytes = rkyv::to_bytes::<rkyv::rancor::Error>(&sample).expect("integers serialise");
    hex::encode(&bytes)
}

#[cfg(test)]
#[expect(dead_code, reason = "these types exist to be described")]
mod tests {
    use std::collections::BTreeMap;

    use crate::{Layout, Shape};

    #[derive(Shape)]
    struct Creature {
        hp: u32,
        armour: u32,
    }

    #[test]
    fn swapping_fields_of_one_type_changes_the_fingerprint() {
        #[derive(Shape)]
        struct Swapped {
            armour: u32,
            hp: u32,
        }
        assert_ne!(
            Layout::of::<Creature>().fingerprint(),
            Layout::of::<Swapped>().fingerprint()
        );
    }

    #[test]
    fn type_names_and_doc_comments_change_nothing() {
        /// Renamed.
        #[derive(Shape)]
        struct Monster {
            /// Hit points.
            hp: u32,
            armour: u32,
        }
        assert_eq!(
            Layout::of::<Creature>().fingerprint(),
            Layout::of::<Monster>().fingerprint()
        );
    }

    #[test]
    fn lines_name_every_part() {
        #[derive(Shape)]
        enum Item {
            Coin,
            Bag(Vec<Item>),
        }
        #[derive(Shape)]
        struct Room {
            items: BTreeMap<String, Item>,
            #[shape(opaque)]
            opened: std::time::Duration,
        }
        let expected = [
            "items: map",
            "items.key: string",
            "items.value: enum",
            "items.value.Coin: variant",
            "items.value.Bag: variant",
            "items.value.Bag.0: list",
            "items.value.Bag.0.item: recursive 1",
            "opened: opaque std::time::Duration",
        ];
        assert_eq!(Layout::of::<Room>().lines()[1..], expected);
    }

    #[test]
    fn rkyv_wrappers_are_part_of_the_shape() {
        #[derive(Shape, rkyv::Archive)]
        struct Boxed {
            #[rkyv(with = rkyv::with::Map<rkyv::with::AsBox>)]
            hp: Option<u32>,
        }
        assert_eq!(
            Layout::of::<Boxed>().lines()[1],
            "hp: with(rkyv::with::Map<rkyv::with::AsBox>)"
        );
    }
}
