//! Shapes of the standard types. `HashMap`, `HashSet`, `usize` and `isize` have none, on purpose.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use smol_str::SmolStr;

use crate::layout::{Layout, Shape};

/// Implements `Shape` for types that have no parts.
macro_rules! scalar_shapes {
    ($($type:ty => $kind:literal,)*) => {$(
        impl Shape for $type {
            fn describe(layout: &mut Layout) {
                layout.is($kind);
            }
        }
    )*};
}

scalar_shapes! {
    bool => "bool",
    char => "char",
    f32 => "f32",
    f64 => "f64",
    i8 => "i8",
    i16 => "i16",
    i32 => "i32",
    i64 => "i64",
    i128 => "i128",
    u8 => "u8",
    u16 => "u16",
    u32 => "u32",
    u64 => "u64",
    u128 => "u128",
    () => "unit",
    String => "string",
    SmolStr => "string",
    Box<str> => "boxed string",
}

impl<T: Shape> Shape for Box<T> {
    fn describe(layout: &mut Layout) {
        layout.is("box");
        layout.part::<T>("value");
    }
}

impl<T: Shape> Shape for Option<T> {
    fn describe(layout: &mut Layout) {
        layout.is("option");
        layout.part::<T>("some");
    }
}

impl<T: Shape> Shape for Vec<T> {
    fn describe(layout: &mut Layout) {
        layout.is("list");
        layout.part::<T>("item");
    }
}

impl<T: Shape> Shape for VecDeque<T> {
    fn describe(layout: &mut Layout) {
        layout.is("list");
        layout.part::<T>("item");
    }
}

impl<T: Shape> Shape for BTreeSet<T> {
    fn describe(layout: &mut Layout) {
        layout.is("set");
        layout.part::<T>("item");
    }
}

impl<K: Shape, V: Shape> Shape for BTreeMap<K, V> {
    fn describe(layout: &mut Layout) {
        layout.is("map");
        layout.part::<K>("key");
        layout.part::<V>("value");
    }
}

impl<A: Shape, B: Shape> Shape for (A, B) {
    fn describe(layout: &mut Layout) {
        layout.is("tuple");
        layout.part::<A>("0");
        layout.part::<B>("1");
    }
}

impl<A: Shape, B: Shape, C: Shape> Shape for (A, B, C) {
    fn describe(layout: &mut Layout) {
        layout.is("tuple");
        layout.part::<A>("0");
        layout.part::<B>("1");
        layout.part::<C>("2");
    }
}

impl<A: Shape, B: Shape, C: Shape, D: Shape> Shape for (A, B, C, D) {
    fn describe(layout: &mut Layout) {
        layout.is("tuple");
        layout.part::<A>("0");
        layout.part::<B>("1");
        layout.part::<C>("2");
        layout.part::<D>("3");
    }
}

impl<T: Shape, const N: usize> Shape for [T; N] {
    fn describe(layout: &mut Layout) {
        layout.is(&format!("array of {N}"));
        layout.part::<T>("item");
    }
}
