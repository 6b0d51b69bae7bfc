//! The objects and arrays of the state that one call has reached, with its changes to them.
//!
//! Within a call they have identity, as JavaScript's own do: the same object is the same handle, and
//! one that is put in two places changes in both. [Settling](super::convert) makes a tree again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use roomlog_core::Paths;
use roomlog_core::fields::Extent;
use smol_str::SmolStr;

use super::workspace::JsValue;
use crate::value::Value;

pub(super) type NodeId = usize;

/// Nodes that an idle interpreter keeps room for.
const SPARE_NODES: usize = 256;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Name(SmolStr),
    Index(usize),
}

/// What stands in for one of a container's values.
#[derive(Clone)]
pub(super) enum Slot<'js> {
    /// The value itself, which has been read.
    Opened(NodeId),
    /// An object or an array that was written there: a handle, or the script's own.
    Written(JsValue<'js>),
    /// A gap in an array. It settles as null.
    Hole,
}

pub(super) enum Origin {
    /// An argument, with its path in the state if reads of it are wanted.
    Root(Option<Vec<SmolStr>>),
    Member(NodeId, Key),
}

/// How far a node's slots have been turned back into values. Meeting one that is `Begun` is a cycle.
pub(super) enum Settling {
    NotBegun,
    Begun,
    Done,
}

pub(super) struct Node<'js> {
    /// An object or an array.
    pub value: Value,
    pub slots: BTreeMap<Key, Slot<'js>>,
    pub handle: JsValue<'js>,
    pub origin: Origin,
    /// The number of containers that were around it when it was opened.
    pub depth: usize,
    pub is_writable: bool,
    /// Whether reads of it are noted. An array is one premise, so none inside it are.
    pub is_watched: bool,
    /// Whether it has been changed, or something that was opened from it has.
    pub is_changed: bool,
    pub settling: Settling,
    /// For a read model's rows, which are fetched one by one: the keys that need no fetching.
    pub fetched: Option<BTreeSet<SmolStr>>,
}

#[derive(Default)]
pub(super) struct Draft<'js> {
    pub nodes: Vec<Node<'js>>,
    reads: BTreeSet<Read>,
    /// The memory of the reads that have not been counted yet.
    pub uncounted_bytes: usize,
    /// Set once the function has returned, and its changes are being settled.
    pub is_closed: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Read {
    node: NodeId,
    member: Option<SmolStr>,
    extent: Extent,
}

impl<'js> Node<'js> {
    pub fn get(&self, key: &Key) -> Option<&Value> {
        match key {
            Key::Name(name) => self.value.get(name),
            Key::Index(index) => self.value.as_array()?.get(*index),
        }
    }

    pub fn has(&self, key: &Key) -> bool {
        self.get(key).is_some() && !matches!(self.slots.get(key), Some(Slot::Hole))
    }

    /// None for an object.
    pub fn length(&self) -> Option<usize> {
        self.value.as_array().map(|array| array.len())
    }

    /// Whether it is a read model's rows.
    pub fn is_rows(&self) -> bool {
        self.fetched.is_some()
    }

    /// Returns whether it is a read model's rows, and this one had not been fetched.
    pub fn note_fetched(&mut self, name: &SmolStr) -> bool {
        match &mut self.fetched {
            Some(fetched) => fetched.insert(name.clone()),
            None => false,
        }
    }

    /// An index must be within the array.
    pub fn put(&mut self, key: Key, value: Value, slot: Option<Slot<'js>>) {
        match (&mut self.value, &key) {
            (Value::Object(object), Key::Name(name)) => {
                Arc::make_mut(object).insert(name.clone(), value);
            }
            (container, key) => *member_mut(container, key) = value,
        }
        match slot {
            Some(slot) => self.slots.insert(key, slot),
            None => self.slots.remove(&key),
        };
    }

    pub fn remove(&mut self, key: Key) {
        if let (Value::Object(object), Key::Name(name)) = (&mut self.value, &key) {
            Arc::make_mut(object).remove(name);
            self.slots.remove(&key);
        } else {
            self.put(key, Value::Null, Some(Slot::Hole));
        }
    }

    /// As [`Array::splice`](crate::value::Array::splice), and the slots move with their items.
    pub fn splice(&mut self, start: usize, removed: usize, added: usize) -> usize {
        let Value::Array(array) = &mut self.value else {
            unreachable!("only an array is spliced");
        };
        let moved_items = Arc::make_mut(array).splice(start, removed, added);

        let later_slots = self.slots.split_off(&Key::Index(start));
        let moved_slots = later_slots.len();
        for (key, slot) in later_slots {
            if let Key::Index(index) = key
                && index >= start + removed
            {
                self.slots.insert(Key::Index(index - removed + added), slot);
            }
        }
        moved_items + moved_slots
    }
}

/// A member that the container has.
pub(super) fn member_mut<'a>(container: &'a mut Value, key: &Key) -> &'a mut Value {
    let member = match (container, key) {
        (Value::Object(object), Key::Name(name)) => Arc::make_mut(object).get_mut(name),
        (Value::Array(array), Key::Index(index)) => Arc::make_mut(array).get_mut(*index),
        _ => None,
    };
    member.expect("the container has that member")
}

impl<'js> Draft<'js> {
    /// Its handle must have the id that `nodes.len()` gave.
    pub fn add(&mut self, value: Value, handle: JsValue<'js>, origin: Origin) {
        let (depth, is_writable, is_watched) = match &origin {
            Origin::Root(path) => (0, false, path.is_some()),
            Origin::Member(parent, _) => {
                let parent = &self.nodes[*parent];
                (parent.depth + 1, parent.is_writable, parent.is_watched)
            }
        };
        let id = self.nodes.len();
        self.nodes.push(Node {
            value,
            slots: BTreeMap::new(),
            handle,
            origin,
            depth,
            is_writable,
            is_watched,
            is_changed: false,
            settling: Settling::NotBegun,
            fetched: None,
        });

        if self.nodes[id].length().is_some() {
            self.note_read(id, None, Extent::Whole);
            self.nodes[id].is_watched = false;
        }
    }

    /// The node that was added last.
    pub fn newest(&mut self) -> &mut Node<'js> {
        self.nodes.last_mut().expect("one has been added")
    }

    /// Marks a node and those around it as changed, and gives it to be changed.
    pub fn change(&mut self, id: NodeId) -> &mut Node<'js> {
        let mut opened = Vec::new();
        let mut next = id;
        while !self.nodes[next].is_changed {
            self.nodes[next].is_changed = true;
            let Origin::Member(parent, key) = &self.nodes[next].origin else {
                break;
            };
            opened.push((*parent, key.clone(), next));
            next = *parent;
        }
        // With no other owner, a node is changed in place. Its slot stands for it until it settles.
        for (parent, key, child) in opened.into_iter().rev() {
            let parent = &mut self.nodes[parent];
            if matches!(parent.slots.get(&key), Some(Slot::Opened(own)) if *own == child) {
                *member_mut(&mut parent.value, &key) = Value::Null;
            }
        }
        &mut self.nodes[id]
    }

    /// Notes a read of a node, or of one of its members.
    pub fn note_read(&mut self, node: NodeId, member: Option<&Key>, extent: Extent) {
        if !self.nodes[node].is_watched {
            return;
        }
        let member = match member {
            Some(Key::Name(name)) => Some(name.clone()),
            _ => None,
        };
        let bytes = size_of::<Read>() + member.as_ref().map_or(0, SmolStr::len);
        let read = Read {
            node,
            member,
            extent,
        };
        if self.reads.insert(read) {
            self.uncounted_bytes += bytes;
        }
    }

    pub fn reads(&self) -> Paths {
        let mut paths = Paths::default();
        let mut steps = Vec::new();
        for read in &self.reads {
            steps.clear();
            self.write_path(read.node, &mut steps);
            steps.extend(read.member.as_deref());
            paths.add(steps.iter().copied(), read.extent);
        }
        paths
    }

    fn write_path<'a>(&'a self, id: NodeId, steps: &mut Vec<&'a str>) {
        match &self.nodes[id].origin {
            Origin::Root(path) => steps.extend(path.iter().flatten().map(SmolStr::as_str)),
            Origin::Member(parent, key) => {
                self.write_path(*parent, steps);
                if let Key::Name(name) = key {
                    steps.push(name);
                }
            }
        }
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.nodes.shrink_to(SPARE_NODES);
        self.reads.clear();
        self.uncounted_bytes = 0;
        self.is_closed = false;
    }
}
