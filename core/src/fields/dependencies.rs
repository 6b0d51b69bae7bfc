//! Which parts of a declared view must be made again, although they have not changed themselves.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::paths::{Extent, Paths};
use crate::disclosure::{Cell, Mask};

/// The least that a view is made again by: a field of the state, or one entity in such a field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    /// The field's name.
    pub field: SmolStr,
    /// The entity's; none for all of the field.
    pub entity: Option<SmolStr>,
}

/// Something outside a part that decides how it is shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependency {
    /// Another part of the state.
    Part(Part),
    /// Which entities a field of the state has.
    Names(SmolStr),
    /// Whether the viewer sees this cell.
    Cell(Cell),
    /// All that the viewer sees or remembers.
    Fog,
    /// Who is connected.
    Presence,
}

impl Dependency {
    /// What a part depends on if making it read these places.
    pub fn all_of(reads: &Paths) -> Vec<Self> {
        let mut dependencies = Vec::new();
        for (field, inner) in reads.iter() {
            if inner.extent() == Extent::Names {
                dependencies.push(Self::Names(field.clone()));
            }
        }
        dependencies.extend(Part::all_of(reads).into_iter().map(Self::Part));
        dependencies
    }
}

impl Part {
    /// The parts that these places lie in, apart from a collection's names.
    fn all_of(paths: &Paths) -> Vec<Self> {
        let mut parts = Vec::new();
        for (field, inner) in paths.iter() {
            if inner.is_whole() {
                parts.push(Self::whole(field));
                continue;
            }
            parts.extend(inner.iter().map(|(entity, _)| Self {
                field: field.clone(),
                entity: Some(entity.clone()),
            }));
        }
        parts
    }

    fn whole(field: &SmolStr) -> Self {
        Self {
            field: field.clone(),
            entity: None,
        }
    }

    fn includes(&self, other: &Self) -> bool {
        self.field == other.field && (self.entity.is_none() || self.entity == other.entity)
    }

    fn add_to(&self, paths: &mut Paths) {
        let field = self.field.as_str();
        match &self.entity {
            Some(entity) => paths.add([field, entity], Extent::Whole),
            None => paths.add([field], Extent::Whole),
        }
    }
}

/// What each part depended on when it was last made, for any viewer.
#[derive(Debug, Default)]
pub struct Dependencies {
    by_part: BTreeMap<Part, BTreeSet<Dependency>>,
    dependents: BTreeMap<Dependency, BTreeSet<Part>>,
}

impl Dependencies {
    /// Notes what the parts of a view that was just made depended on.
    pub fn extend(&mut self, found: Vec<(Part, Dependency)>) {
        for (part, dependency) in found {
            let known = self.by_part.entry(part.clone()).or_default();
            if known.insert(dependency.clone()) {
                self.dependents.entry(dependency).or_default().insert(part);
            }
        }
    }

    /// Adds to `outdated` the parts that depend on these changes of the state. `differs` says
    /// whether it has changed in some places.
    pub fn follow_changes(
        &self,
        changes: &Paths,
        differs: impl Fn(&Paths) -> bool,
        outdated: &mut Paths,
    ) {
        for (field, _) in changes.iter() {
            let dependency = Dependency::Names(field.clone());
            let mut names = Paths::default();
            names.add([field.as_str()], Extent::Names);
            if self.dependents.contains_key(&dependency) && differs(&names) {
                self.follow(&dependency, outdated);
            }
        }

        for changed in Part::all_of(changes) {
            self.follow(&Dependency::Part(Part::whole(&changed.field)), outdated);

            let from = Dependency::Part(changed.clone());
            for (dependency, _) in self.dependents.range(from..) {
                if !matches!(dependency, Dependency::Part(part) if changed.includes(part)) {
                    break;
                }
                self.follow(dependency, outdated);
            }
        }
    }

    /// Adds the parts that depend on a viewer's fog. `cells` have come into their sight, or left it.
    pub fn follow_fog(&self, cells: &Mask, outdated: &mut Paths) {
        self.follow(&Dependency::Fog, outdated);
        for cell in cells.cells() {
            self.follow(&Dependency::Cell(cell), outdated);
        }
    }

    /// Adds the parts that depend on who is connected.
    pub fn follow_presence(&self, outdated: &mut Paths) {
        self.follow(&Dependency::Presence, outdated);
    }

    fn follow(&self, dependency: &Dependency, outdated: &mut Paths) {
        for part in self.dependents.get(dependency).into_iter().flatten() {
            part.add_to(outdated);
        }
    }

    /// Forgets the parts that are about to be made again for every viewer.
    pub fn forget(&mut self, outdated: &Paths) {
        if outdated.is_whole() {
            *self = Self::default();
            return;
        }
        for outer in Part::all_of(outdated) {
            let parts: Vec<Part> = self
                .by_part
                .range(&outer..)
                .map(|(part, _)| part.clone())
                .take_while(|part| outer.includes(part))
                .collect();
            for part in parts {
                self.forget_part(&part);
            }
        }
    }

    fn forget_part(&mut self, part: &Part) {
        for dependency in self.by_part.remove(part).unwrap_or_default() {
            let Some(dependents) = self.dependents.get_mut(&dependency) else {
                continue;
            };
            dependents.remove(part);
            if dependents.is_empty() {
                self.dependents.remove(&dependency);
            }
        }
    }
}
