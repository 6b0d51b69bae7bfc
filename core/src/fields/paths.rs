//! Sets of places in a state: those that were read, that changed, or that a view is to show.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use smol_str::SmolStr;

/// What a decision read: its premises.
pub type Reads = Paths;

/// A set of places in a state, as a tree. The default is the empty set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Paths {
    extent: Extent,
    inner: BTreeMap<SmolStr, Paths>,
}

/// How much of one place is meant. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Whether it exists.
    #[default]
    Presence,
    /// Which names a collection has.
    Names,
    /// All that is in it.
    Whole,
}

static ALL: Paths = Paths::of(Extent::Whole);
static PRESENCE: Paths = Paths::of(Extent::Presence);

impl Paths {
    const fn of(extent: Extent) -> Self {
        Self {
            extent,
            inner: BTreeMap::new(),
        }
    }

    /// Every place.
    pub fn all() -> &'static Self {
        &ALL
    }

    /// Adds the place that these steps lead to.
    pub fn add<'a>(&mut self, steps: impl IntoIterator<Item = &'a str>, extent: Extent) {
        let mut place = self;
        for step in steps {
            if place.is_whole() {
                return;
            }
            place = place.inner.entry(step.into()).or_default();
        }
        place.widen(extent);
    }

    /// Adds all of another set.
    pub fn merge(&mut self, other: &Self) {
        self.widen(other.extent);
        if self.is_whole() {
            return;
        }
        for (step, inner) in &other.inner {
            self.inner.entry(step.clone()).or_default().merge(inner);
        }
    }

    fn widen(&mut self, extent: Extent) {
        self.extent = self.extent.max(extent);
        if self.is_whole() {
            self.inner.clear();
        }
    }

    /// How much of this place is meant, apart from the places that are listed inside it.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Whether all of this place is meant.
    pub fn is_whole(&self) -> bool {
        self.extent == Extent::Whole
    }

    /// Whether nothing inside this place is meant.
    pub fn is_empty(&self) -> bool {
        self.extent == Extent::Presence && self.inner.is_empty()
    }

    /// What is meant of the place one step further; none if nothing is.
    pub fn get(&self, step: &str) -> Option<&Self> {
        match self.extent {
            Extent::Whole => Some(self),
            Extent::Names => self.inner.get(step).or(Some(&PRESENCE)),
            Extent::Presence => self.inner.get(step),
        }
    }

    /// The places that are listed one step further.
    pub fn iter(&self) -> impl Iterator<Item = (&SmolStr, &Self)> {
        self.inner.iter()
    }

    /// Whether every place of `other` is one of these.
    pub fn includes(&self, other: &Self) -> bool {
        if self.is_whole() {
            return true;
        }
        if other.extent > self.extent {
            return false;
        }
        other.iter().all(|(step, theirs)| match self.get(step) {
            Some(ours) => ours.includes(theirs),
            None => false,
        })
    }

    /// Those of these places that `changes` reach; none if they reach none.
    pub fn reached_by(&self, changes: &Self) -> Option<Self> {
        if changes.is_whole() {
            return Some(self.clone());
        }

        let mut reached = Self::default();
        for (step, changed) in changes.iter() {
            if let Some(inner) = self.get(step).and_then(|ours| ours.reached_by(changed)) {
                reached.inner.insert(step.clone(), inner);
            }
        }
        (!reached.is_empty()).then_some(reached)
    }

    /// Parts the set by its first steps: those that pass, and the rest.
    pub fn partition(&self, passes: impl Fn(&str) -> bool) -> (Self, Self) {
        let mut passed = Self::default();
        let mut rest = Self::of(self.extent);
        for (step, inner) in self.iter() {
            let side = if passes(step) { &mut passed } else { &mut rest };
            side.inner.insert(step.clone(), inner.clone());
        }
        (passed, rest)
    }

    /// Whether two values are the same in these places.
    pub fn are_same_in(&self, one: &RawValue, other: &RawValue) -> bool {
        if one.get() == other.get() || self.is_empty() {
            return true;
        }
        if self.is_whole() {
            return false;
        }
        let (Some(one), Some(other)) = (members(one), members(other)) else {
            return false;
        };

        if self.extent == Extent::Names && !one.keys().eq(other.keys()) {
            return false;
        }
        self.iter()
            .all(|(step, inner)| match (one.get(step), other.get(step)) {
                (Some(one), Some(other)) => inner.are_same_in(one, other),
                (None, None) => true,
                _ => false,
            })
    }

    /// Each place as a JSON Pointer, in order.
    pub fn pointers(&self) -> Vec<String> {
        let mut pointers = Vec::new();
        for (step, inner) in self.iter() {
            let here = pointer_step(step);
            if inner.extent != Extent::Presence || inner.is_empty() {
                pointers.push(here.clone());
            }
            for rest in inner.pointers() {
                pointers.push(format!("{here}{rest}"));
            }
        }
        pointers
    }
}

/// One step of a JSON Pointer (RFC 6901), with its slash.
pub fn pointer_step(name: &str) -> String {
    let escaped = name.replace('~', "~0").replace('/', "~1");
    format!("/{escaped}")
}

fn members(value: &RawValue) -> Option<BTreeMap<SmolStr, &RawValue>> {
    serde_json::from_str(value.get()).ok()
}
