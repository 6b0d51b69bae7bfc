//! Comparing two values, at the cost of what they do not share.

use imbl::ordmap::DiffItem;
use roomlog_core::Paths;
use roomlog_core::fields::Extent;
use smol_str::SmolStr;

use super::{Object, Value};

/// The order of an object's keys counts, since rules can see it.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self.is_shared_with(other) => true,
            (Self::Array(one), Self::Array(other)) => {
                one.len() == other.len() && one.iter().eq(other.iter())
            }
            (Self::Object(one), Self::Object(other)) => {
                let mut suspects = changed_keys(one, other).into_iter();
                suspects.all(|key| one.get(key) == other.get(key)) && has_same_keys(one, other)
            }
            _ => false,
        }
    }
}

/// The keys whose values may differ.
pub(crate) fn changed_keys<'a>(one: &'a Object, other: &'a Object) -> Vec<&'a SmolStr> {
    if let (Object::Many { members: one, .. }, Object::Many { members: other, .. }) = (one, other) {
        let key = |difference| match difference {
            DiffItem::Add(key, _)
            | DiffItem::Remove(key, _)
            | DiffItem::Update { new: (key, _), .. } => key,
        };
        return one.diff(other).map(key).collect();
    }

    let mut keys = Vec::new();
    for (key, ours) in one.sorted_members() {
        if !other.get(key).is_some_and(|own| own.is_shared_with(ours)) {
            keys.push(key);
        }
    }
    for (key, _) in other.sorted_members() {
        if one.get(key).is_none() {
            keys.push(key);
        }
    }
    keys
}

/// Whether they differ only in the order of their keys, and [`changed_keys`] would miss that. It
/// does give a key that has moved in a large object.
pub(crate) fn is_only_reordered(one: &Object, other: &Object) -> bool {
    let are_large = matches!((one, other), (Object::Many { .. }, Object::Many { .. }));
    !are_large && changed_keys(one, other).is_empty() && !has_same_keys(one, other)
}

/// Whether they have the same keys, in the same order.
pub(crate) fn has_same_keys(one: &Object, other: &Object) -> bool {
    let ours = one.members().into_iter().map(|(key, _)| key);
    one.len() == other.len() && ours.eq(other.members().into_iter().map(|(key, _)| key))
}

/// Whether two values differ in these places. To have found an object there counts as a read.
pub(crate) fn differs(one: Option<&Value>, other: Option<&Value>, paths: &Paths) -> bool {
    let (Some(one), Some(other)) = (one, other) else {
        return one.is_some() != other.is_some();
    };
    if one.is_shared_with(other) {
        return false;
    }
    match (one.as_object(), other.as_object()) {
        _ if paths.is_whole() => one != other,
        (Some(one), Some(other)) => {
            let names_differ = paths.extent() == Extent::Names && !has_same_keys(one, other);
            let member_differs =
                |(key, inner): (&SmolStr, _)| differs(one.get(key), other.get(key), inner);
            names_differ || paths.iter().any(member_differs)
        }
        (None, None) => false,
        _ => true,
    }
}

/// `ours`, with what `theirs` has in these places.
pub(crate) fn blend(ours: &Value, theirs: &Value, paths: &Paths) -> Value {
    let (ours, theirs) = match (ours.as_object(), theirs.as_object()) {
        (Some(ours), Some(theirs)) if !paths.is_whole() => (ours, theirs),
        (None, None) if paths.is_empty() => return ours.clone(),
        _ => return theirs.clone(),
    };

    let mut blended = ours.clone();
    for key in changed_keys(ours, theirs) {
        let Some(inner) = paths.get(key) else {
            continue;
        };
        match (ours.get(key), theirs.get(key)) {
            (Some(ours), Some(theirs)) => blended.insert(key.clone(), blend(ours, theirs, inner)),
            (None, Some(theirs)) => blended.insert(key.clone(), theirs.clone()),
            (_, None) => blended.remove(key),
        }
    }
    blended.into()
}
