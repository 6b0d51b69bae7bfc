//! A state as its containers and its plain fields, each with its path.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::fields::Extent;
use roomlog_core::{Paths, Reads};
use serde::Serialize;
use smol_str::SmolStr;

use super::graft::clone_with;
use super::probe::{Leaf, Route, leaves};
use super::recording::{Read, unrecorded};
use super::shared::Source;

/// Making one costs the plain fields, and nothing for what the containers hold.
pub(crate) struct Outline(BTreeMap<Route, Leaf>);

impl Outline {
    /// An outline with the plain fields' JSON, which can be compared with another.
    pub fn with_values(state: &impl Serialize) -> Self {
        Self(unrecorded(|| leaves(state, true)))
    }

    /// An outline that only says what is where.
    pub fn of(state: &impl Serialize) -> Self {
        Self(unrecorded(|| leaves(state, false)))
    }

    /// The state's own fields that hold entities.
    pub fn collections(&self) -> BTreeSet<SmolStr> {
        let mut collections = BTreeSet::new();
        for (route, leaf) in &self.0 {
            if let ([field], Leaf::Container(_, contents)) = (&route[..], leaf)
                && contents.is_collection()
            {
                collections.insert(SmolStr::new_static(field));
            }
        }
        collections
    }

    /// All that code may have read if it was given the whole state. Nothing watches a plain field,
    /// so each counts.
    pub fn premises(&self, reads: &[Read]) -> Reads {
        let mut paths = self.paths_of(reads);
        for (route, leaf) in &self.0 {
            if matches!(leaf, Leaf::Plain(_)) {
                paths.add(route.iter().copied(), Extent::Whole);
            }
        }
        paths
    }

    /// The places of these reads. One of a container that is not in the outline is left out: that
    /// container lies inside something that was read whole.
    pub fn paths_of(&self, reads: &[Read]) -> Reads {
        let mut paths = Reads::default();
        for read in reads {
            for route in self.routes_to(read.source) {
                let steps = route.iter().copied().chain(read.steps());
                paths.add(steps, read.extent);
            }
        }
        paths
    }

    /// The container itself if it is here, and else each that it may be a copy of.
    fn routes_to(&self, source: Source) -> impl Iterator<Item = &Route> {
        let containers = || {
            self.0.iter().filter_map(|(route, leaf)| match leaf {
                Leaf::Container(ours, _) => Some((route, *ours)),
                Leaf::Plain(_) => None,
            })
        };
        let is_here = containers().any(|(_, ours)| ours == source);
        containers()
            .filter(move |(_, ours)| ours.ancestry == source.ancestry)
            .filter(move |(_, ours)| !is_here || *ours == source)
            .map(|(route, _)| route)
    }

    /// The state's own fields, and the entities in those, that may differ.
    pub fn changes(&self, other: &Self) -> Paths {
        let mut changes = Paths::default();
        let routes: BTreeSet<&Route> = self.0.keys().chain(other.0.keys()).collect();
        for route in routes {
            let inside = leaf_changes(self.0.get(route), other.0.get(route));
            let field = || route.iter().copied().take(1);
            if inside.is_whole() || (route.len() > 1 && !inside.is_empty()) {
                changes.add(field(), Extent::Whole);
                continue;
            }
            for (entity, _) in inside.iter() {
                changes.add(field().chain([entity.as_str()]), Extent::Whole);
            }
        }
        changes
    }

    pub fn differs(&self, other: &Self, paths: &Paths) -> bool {
        let routes: BTreeSet<&Route> = self.0.keys().chain(other.0.keys()).collect();
        routes.into_iter().any(|route| {
            let Some(paths) = paths_at(paths, route) else {
                return false;
            };
            match (self.0.get(route), other.0.get(route)) {
                (Some(Leaf::Container(_, ours)), Some(Leaf::Container(_, theirs))) => {
                    ours.differs(&**theirs, paths)
                }
                (Some(Leaf::Plain(Some(ours))), Some(Leaf::Plain(Some(theirs)))) => {
                    !paths.are_same_in(ours, theirs)
                }
                _ => true,
            }
        })
    }

    /// The state that this is the outline of, but with the values of `other` in the places that
    /// were read. Every plain field is such a place.
    pub fn with_values_of<C: Clone + Serialize>(&self, other: &C, reads: &Reads) -> C {
        let mut grafts = BTreeMap::new();
        for (route, leaf) in &Self::of(other).0 {
            if let Leaf::Container(source, theirs) = leaf
                && let Some(Leaf::Container(_, ours)) = self.0.get(route)
            {
                let blend = ours.with_values_of(&**theirs, paths_at(reads, route));
                grafts.insert(source.address, blend);
            }
        }
        clone_with(other, grafts)
    }
}

fn leaf_changes(ours: Option<&Leaf>, theirs: Option<&Leaf>) -> Paths {
    match (ours, theirs) {
        (Some(Leaf::Container(_, ours)), Some(Leaf::Container(_, theirs))) => {
            ours.changes(&**theirs)
        }
        (Some(Leaf::Plain(Some(ours))), Some(Leaf::Plain(Some(theirs))))
            if ours.get() == theirs.get() =>
        {
            Paths::default()
        }
        _ => Paths::all().clone(),
    }
}

fn paths_at<'a>(paths: &'a Paths, route: &Route) -> Option<&'a Paths> {
    route.iter().try_fold(paths, |paths, step| paths.get(step))
}
