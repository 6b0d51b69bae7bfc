//! Finding the containers in a state. Serialising is the one walk that every state has.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde::ser::{self, Impossible, Serializer};
use serde_json::value::RawValue;

use super::shared::{Contents, Source};
use crate::json;

/// The name of the newtype that a container writes itself as. No Rust type can have it.
const CONTAINER: &str = "$roomlog.Container";

/// The fields that lead to a leaf, by their names in JSON.
pub(super) type Route = Vec<&'static str>;

/// Where the walk through a state's structs ends.
pub(super) enum Leaf {
    Container(Source, Box<dyn Contents>),
    /// None if its JSON was not asked for, or it has none.
    Plain(Option<Box<RawValue>>),
}

thread_local! {
    /// Set while the probe waits for a container to hand itself over.
    static IS_PROBING: Cell<bool> = const { Cell::new(false) };
    static HANDED_OVER: Cell<Option<Leaf>> = const { Cell::new(None) };
}

/// A state's leaves. A container in a list, a map, an option or an enum is part of a plain one.
pub(super) fn leaves(state: &impl Serialize, wants_json: bool) -> BTreeMap<Route, Leaf> {
    let mut probe = Probe {
        route: Route::new(),
        leaves: BTreeMap::new(),
        wants_json,
    };
    probe.visit(state);
    probe.leaves
}

/// What a container's `Serialize` does: it writes `value`, or hands its contents to the probe.
pub(super) fn serialize_container<S: Serializer>(
    serializer: S,
    value: impl Serialize,
    contents: impl Fn() -> Leaf,
) -> Result<S::Ok, S::Error> {
    struct Container<V, F>(V, F);

    impl<V: Serialize, F: Fn() -> Leaf> Serialize for Container<V, F> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            if IS_PROBING.take() {
                HANDED_OVER.set(Some(self.1()));
                return serializer.serialize_unit();
            }
            self.0.serialize(serializer)
        }
    }

    serializer.serialize_newtype_struct(CONTAINER, &Container(value, contents))
}

struct Probe {
    route: Route,
    leaves: BTreeMap<Route, Leaf>,
    wants_json: bool,
}

impl Probe {
    fn visit<T: Serialize + ?Sized>(&mut self, value: &T) {
        if value.serialize(&mut *self).is_ok() {
            return;
        }
        let json = if self.wants_json {
            json::write(&value).ok()
        } else {
            None
        };
        self.leaves.insert(self.route.clone(), Leaf::Plain(json));
    }
}

/// It stops the walk at a value that is neither a struct nor a container.
#[derive(Debug)]
struct IsPlain;

impl fmt::Display for IsPlain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a plain value")
    }
}

impl std::error::Error for IsPlain {}

impl ser::Error for IsPlain {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

type Never = Impossible<(), IsPlain>;

macro_rules! plain {
    ($($method:ident $(<$value:ident>)? ($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method $(<$value: Serialize + ?Sized>)? (self $(, _: $argument)*)
            -> Result<$result, IsPlain>
        {
            Err(IsPlain)
        }
    )*};
}

impl Serializer for &mut Probe {
    type Ok = ();
    type Error = IsPlain;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Self, IsPlain> {
        // serde_json's raw values pass for structs with such a name.
        if name.starts_with('$') {
            return Err(IsPlain);
        }
        Ok(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<(), IsPlain> {
        if name != CONTAINER {
            return value.serialize(self);
        }
        IS_PROBING.set(true);
        let _ = value.serialize(&mut *self);
        let leaf = HANDED_OVER.take().ok_or(IsPlain)?;
        self.leaves.insert(self.route.clone(), leaf);
        Ok(())
    }

    plain! {
        serialize_bool(bool) -> ();
        serialize_i8(i8) -> ();
        serialize_i16(i16) -> ();
        serialize_i32(i32) -> ();
        serialize_i64(i64) -> ();
        serialize_u8(u8) -> ();
        serialize_u16(u16) -> ();
        serialize_u32(u32) -> ();
        serialize_u64(u64) -> ();
        serialize_f32(f32) -> ();
        serialize_f64(f64) -> ();
        serialize_char(char) -> ();
        serialize_str(&str) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_none() -> ();
        serialize_some<T>(&T) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(&'static str) -> ();
        serialize_unit_variant(&'static str, u32, &'static str) -> ();
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> ();
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(&'static str, usize) -> Never;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never;
    }
}

impl ser::SerializeStruct for &mut Probe {
    type Ok = ();
    type Error = IsPlain;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<(), IsPlain> {
        self.route.push(name);
        self.visit(value);
        self.route.pop();
        Ok(())
    }

    /// Whatever it holds, a field that is left out for now is then a premise as a plain one is.
    fn skip_field(&mut self, name: &'static str) -> Result<(), IsPlain> {
        self.serialize_field(name, &())
    }

    fn end(self) -> Result<(), IsPlain> {
        Ok(())
    }
}
