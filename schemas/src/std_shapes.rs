//! Shapes of the standard types. `HashMap`, `HashSet`, `usize` and `isize` have none, on purpose.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use smol_str::SmolStr;

use crate::{Layout, Shape};

macro_rules! shape {
    ($(<$($parameter:ident),*> $type:ty => $kind:expr $(, $part:literal: $part_type:ident)*;)*) => {$(
        impl<$($parameter: Shape),*> Shape for $type {
            fn describe(layout: &mut Layout) {
                layout.is($kind);
                $(layout.part::<$part_type>($part);)*
            }
        }
    )*};
}

macro_rules! primitives {
    ($($type:ty),*) => { shape! { $(<> $type => stringify!($type);)* } };
}

primitives!(
    bool, char, f32, f64, i8, i16, i32, i64, i128, u8, u16, u32, u64, u128
);

shape! {
    <> () => "unit";
    <> String => "string";
    <> SmolStr => "string";
    <> Box<str> => "boxed string";
    <T> Box<T> => "box", "value": T;
    <T> Option<T> => "option", "some": T;
    <T> Vec<T> => "list", "item": T;
    <T> VecDeque<T> => "list", "item": T;
    <T> BTreeSet<T> => "set", "item": T;
    <K, V> BTreeMap<K, V> => "map", "key": K, "value": V;
    <A, B> (A, B) => "tuple", "0": A, "1": B;
    <A, B, C> (A, B, C) => "tuple", "0": A, "1": B, "2": C;
    <A, B, C, D> (A, B, C, D) => "tuple", "0": A, "1": B, "2": C, "3": D;
}

impl<T: Shape, const N: usize> Shape for [T; N] {
    fn describe(layout: &mut Layout) {
        layout.is(&format!("array of {N}"));
        layout.part::<T>("item");
    }
}
