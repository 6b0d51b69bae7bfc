//! An object of a script's state.

use imbl::OrdMap;
use smol_str::SmolStr;

use super::Value;

/// Up to this many members are searched one by one and copied whole.
const FEW: usize = 16;

/// It keeps the order in which its keys were added, which rules may go by.
#[derive(Clone)]
pub(crate) enum Object {
    Few(Vec<(SmolStr, Value)>),
    Many {
        members: OrdMap<SmolStr, Member>,
        /// The rank of the next key to be added.
        next_rank: u64,
    },
}

#[derive(Clone)]
pub(crate) struct Member {
    /// Orders the members by when they were added.
    rank: u64,
    value: Value,
}

/// The map finds its differences by `==`, and a value that is shared needs no closer look.
impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank && self.value.is_shared_with(&other.value)
    }
}

impl Default for Object {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Object {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(members) => members.len(),
            Self::Many { members, .. } => members.len(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        match self {
            Self::Few(members) => {
                let found = members.iter().find(|(own, _)| own == key);
                found.map(|(_, value)| value)
            }
            Self::Many { members, .. } => members.get(key).map(|member| &member.value),
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        match self {
            Self::Few(members) => {
                let found = members.iter_mut().find(|(own, _)| own == key);
                found.map(|(_, value)| value)
            }
            Self::Many { members, .. } => members.get_mut(key).map(|member| &mut member.value),
        }
    }

    /// A key that is there already keeps its place.
    pub fn insert(&mut self, key: SmolStr, value: Value) {
        if let Some(place) = self.get_mut(&key) {
            *place = value;
            return;
        }
        match self {
            Self::Few(members) if members.len() < FEW => members.push((key, value)),
            Self::Few(members) => {
                let earlier = std::mem::take(members);
                *self = Self::Many {
                    members: OrdMap::new(),
                    next_rank: 0,
                };
                self.extend(earlier);
                self.insert(key, value);
            }
            Self::Many { members, next_rank } => {
                let rank = *next_rank;
                members.insert(key, Member { rank, value });
                *next_rank += 1;
            }
        }
    }

    pub fn remove(&mut self, key: &str) {
        match self {
            Self::Few(members) => members.retain(|(own, _)| own != key),
            Self::Many { members, .. } => drop(members.remove(key)),
        }
    }

    /// In JavaScript's order: the keys that are array indexes by size, and then the others as they
    /// were added.
    pub fn members(&self) -> Vec<(&SmolStr, &Value)> {
        let mut in_order: Vec<_> = match self {
            Self::Few(members) => members.iter().map(|(key, value)| (key, value)).collect(),
            Self::Many { members, .. } => {
                let mut by_rank: Vec<_> = members.iter().collect();
                by_rank.sort_unstable_by_key(|(_, member)| member.rank);
                let values = by_rank.into_iter();
                values.map(|(key, member)| (key, &member.value)).collect()
            }
        };
        in_order.sort_by_key(|(key, _)| array_index(key).unwrap_or(usize::MAX));
        in_order
    }

    /// In the order of the keys' text, which says nothing of when each was added.
    pub fn sorted_members(&self) -> Vec<(&SmolStr, &Value)> {
        match self {
            Self::Few(members) => {
                let mut sorted: Vec<_> = members.iter().map(|(key, value)| (key, value)).collect();
                sorted.sort_unstable_by_key(|(key, _)| *key);
                sorted
            }
            Self::Many { members, .. } => {
                let sorted = members.iter();
                sorted.map(|(key, member)| (key, &member.value)).collect()
            }
        }
    }
}

impl Extend<(SmolStr, Value)> for Object {
    fn extend<I: IntoIterator<Item = (SmolStr, Value)>>(&mut self, members: I) {
        for (key, value) in members {
            self.insert(key, value);
        }
    }
}

impl FromIterator<(SmolStr, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (SmolStr, Value)>>(members: I) -> Self {
        let mut object = Self::default();
        object.extend(members);
        object
    }
}

/// The number that a key stands for in an array: `"7"`, but not `"07"` or `"+7"`.
pub(crate) fn array_index(key: &str) -> Option<usize> {
    if !matches!(key.as_bytes(), [b'0'] | [b'1'..=b'9', ..]) {
        return None;
    }
    let index: u32 = key.parse().ok()?;
    (index < u32::MAX).then_some(index as usize)
}
