//! Making a view from marks, or as much of it as shows some places. What is hidden leaves no key and
//! no gap, and keys are sorted, since their order would tell when each was added.

use std::collections::BTreeMap;

use roomlog_core::cartridge::GameView;
use roomlog_core::disclosure::Viewer;
use roomlog_core::fields::{Dependency, Extent, Part};
use roomlog_core::{Paths, Refusal};
use smol_str::SmolStr;

use super::answer;
use super::mark::{Audience, Mark, Shown};
use crate::function::Function;
use crate::interpreter::{Argument, Call, Wanted};
use crate::runner::Runner;
use crate::value::{Array, Object, Style, Value};

const DECLARED: Style = Style {
    is_sorted: true,
    hides_savepoints: true,
};

/// With no mark, all is hidden.
pub(super) fn make(
    runner: &mut Runner,
    mark: Option<&Mark>,
    state: &Value,
    paths: &Paths,
    viewer: &Viewer,
) -> Result<GameView, Refusal> {
    let mut maker = ViewMaker {
        runner,
        state,
        viewer,
        dependencies: Vec::new(),
    };
    let root = Place {
        value: state,
        parent: None,
        name: None,
        key: None,
    };
    let view = match mark {
        Some(mark) => maker.show(mark, &root, paths)?,
        None => None,
    };
    Ok(GameView {
        json: view.unwrap_or_else(|| Value::object([])).to_raw(DECLARED),
        dependencies: maker.dependencies,
    })
}

/// A value of the state, with the way to it.
struct Place<'a> {
    value: &'a Value,
    parent: Option<&'a Place<'a>>,
    /// None for an item of an array.
    name: Option<&'a SmolStr>,
    /// The key of the collection's item that it is, or lies in.
    key: Option<&'a SmolStr>,
}

impl Place<'_> {
    fn member<'a>(&'a self, name: Option<&'a SmolStr>, value: &'a Value) -> Place<'a> {
        Place {
            value,
            parent: Some(self),
            name,
            key: self.key,
        }
    }

    /// The names that lead here, up to the first array, and whether that is all the way.
    fn path(&self) -> (Vec<SmolStr>, bool) {
        let Some(parent) = self.parent else {
            return (Vec::new(), true);
        };
        match (parent.path(), self.name) {
            ((mut path, true), Some(name)) => {
                path.push(name.clone());
                (path, true)
            }
            ((path, _), _) => (path, false),
        }
    }

    fn as_argument(&self) -> Argument<'static> {
        let (path, is_exact) = self.path();
        Argument::State(self.value.clone(), is_exact.then_some(path))
    }

    fn part(&self) -> Part {
        let mut path = self.path().0.into_iter();
        Part {
            field: path.next().unwrap_or_default(),
            entity: path.next(),
        }
    }
}

struct ViewMaker<'a, 'r> {
    runner: &'a mut Runner<'r>,
    state: &'a Value,
    viewer: &'a Viewer<'a>,
    dependencies: Vec<(Part, Dependency)>,
}

impl ViewMaker<'_, '_> {
    /// None if it is hidden.
    fn show(
        &mut self,
        mark: &Mark,
        place: &Place,
        paths: &Paths,
    ) -> Result<Option<Value>, Refusal> {
        if !self.is_in_audience(mark, place)? {
            let reduce = |function| self.transform(function, mark, place, paths);
            return mark.otherwise.map(reduce).transpose();
        }

        let shown = match (&mark.shown, place.value) {
            (Shown::As(function) | Shown::Computed(function, _), _) => {
                self.transform(*function, mark, place, paths)?
            }
            (Shown::Whole, value) | (_, value @ Value::Null) => narrow(value, paths),
            (_, value) if value.is_savepoint() => Value::Null,
            (Shown::Fields(marks), Value::Object(_)) => self.show_fields(marks, place, paths)?,
            (Shown::Each(item), Value::Object(items)) => {
                self.show_items(item, place, items, paths)?
            }
            (Shown::Each(_), Value::Array(_)) if paths.is_empty() => Value::Null,
            (Shown::Each(item), Value::Array(items)) => self.show_list(item, place, items)?,
            // The mark is for another kind of value, and so says nothing of this one.
            _ => return Ok(None),
        };
        Ok(Some(shown))
    }

    fn show_fields(
        &mut self,
        marks: &BTreeMap<SmolStr, Mark>,
        place: &Place,
        paths: &Paths,
    ) -> Result<Value, Refusal> {
        let mut shown = Object::default();
        for (name, mark) in marks {
            let (value, inner) = match &mark.shown {
                Shown::Computed(_, of) => {
                    let is_in_paths = |name: &SmolStr| paths.get(name).is_some();
                    let is_asked = is_in_paths(name) || of.iter().any(is_in_paths);
                    (Some(place.value), is_asked.then(Paths::all))
                }
                _ => (place.value.get(name), paths.get(name)),
            };
            if let (Some(value), Some(inner)) = (value, inner)
                && let Some(member) = self.show(mark, &place.member(Some(name), value), inner)?
            {
                shown.insert(name.clone(), member);
            }
        }
        Ok(shown.into())
    }

    fn show_items(
        &mut self,
        mark: &Mark,
        place: &Place,
        items: &Object,
        paths: &Paths,
    ) -> Result<Value, Refusal> {
        let mut shown = Object::default();
        for (key, value, inner) in members_in(items, paths) {
            let item = Place {
                key: Some(key),
                ..place.member(Some(key), value)
            };
            if let Some(item) = self.show(mark, &item, inner)? {
                shown.insert(key.clone(), item);
            }
        }
        Ok(shown.into())
    }

    fn show_list(&mut self, mark: &Mark, place: &Place, items: &Array) -> Result<Value, Refusal> {
        let mut shown = Vec::new();
        for item in items.iter() {
            shown.extend(self.show(mark, &place.member(None, item), Paths::all())?);
        }
        Ok(Array::from_iter(shown).into())
    }

    fn is_in_audience(&mut self, mark: &Mark, place: &Place) -> Result<bool, Refusal> {
        for audience in &mark.to {
            let is_in = match audience {
                Audience::Everyone => true,
                Audience::Gm => self.viewer.is_gm(),
                Audience::Owner => place.key == Some(&self.viewer.actor),
                Audience::When(function) => {
                    self.call(*function, mark, place, Wanted::Truth)? == true.into()
                }
            };
            if is_in {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn transform(
        &mut self,
        function: Function,
        mark: &Mark,
        place: &Place,
        paths: &Paths,
    ) -> Result<Value, Refusal> {
        if paths.is_empty() {
            return Ok(Value::Null);
        }
        self.call(function, mark, place, Wanted::Returned)
    }

    /// A computed member's functions are given the object that it is in.
    fn call(
        &mut self,
        function: Function,
        mark: &Mark,
        place: &Place,
        wanted: Wanted,
    ) -> Result<Value, Refusal> {
        let parent = place.parent.expect("the state itself has no function");
        let subject = match mark.shown {
            Shown::Computed(..) => parent,
            _ => place,
        };
        let key = place.key.map_or(Value::Null, |key| key.as_str().into());
        let around = vec![
            ("key", Argument::Data(key)),
            ("parent", parent.as_argument()),
            ("state", Argument::watched(self.state)),
        ];

        let part = place.part();
        let site = function.named("the mark of", &part.field);
        let arguments = vec![
            subject.as_argument(),
            Argument::Prelude("viewer"),
            Argument::Object(around),
        ];
        let call = Call {
            wanted,
            ..site.with(arguments)
        };
        let viewer = self.viewer;
        let host = &mut |question: &str, arguments: &[Value]| answer(viewer, question, arguments);
        let outcome = self.runner.call(site, call, host)?;

        self.note_dependencies(&part, &outcome.reads);
        Ok(outcome.value)
    }

    fn note_dependencies(&mut self, part: &Part, reads: &Paths) {
        let mut reads = reads.clone();
        // A function that listed or read the whole state depends on each of its fields.
        if reads.extent() != Extent::Presence {
            reads = Paths::default();
            let fields = self.state.as_object().map(Object::members);
            for (field, _) in fields.into_iter().flatten() {
                reads.add([field.as_str()], Extent::Whole);
            }
        }

        let mut found = Dependency::all_of(&reads);
        // It found that the field is an object, which it may cease to be.
        let only_found = reads.iter().filter(|(_, inner)| inner.is_empty());
        found.extend(only_found.map(|(field, _)| Dependency::Names(field.clone())));
        if self.viewer.take_uses().presence {
            found.push(Dependency::Presence);
        }

        for dependency in found {
            let is_itself = matches!(&dependency, Dependency::Part(own) if own == part);
            if !is_itself {
                self.dependencies.push((part.clone(), dependency));
            }
        }
    }
}

/// The members that these places are in, each with the places inside it.
fn members_in<'a>(
    object: &'a Object,
    paths: &'a Paths,
) -> Vec<(&'a SmolStr, &'a Value, &'a Paths)> {
    if paths.extent() == Extent::Presence {
        let listed = paths.iter();
        return listed
            .filter_map(|(key, inner)| Some((key, object.get(key)?, inner)))
            .collect();
    }
    let all = object.sorted_members().into_iter();
    all.filter_map(|(key, value)| Some((key, value, paths.get(key)?)))
        .collect()
}

/// As much of a value as shows these places. One that need only be there is null, unless it is an
/// object.
fn narrow(value: &Value, paths: &Paths) -> Value {
    match value {
        _ if paths.is_whole() => value.clone(),
        _ if value.is_savepoint() => Value::Null,
        Value::Object(object) => {
            let members = members_in(object, paths).into_iter();
            let members = members.map(|(key, value, inner)| (key.clone(), narrow(value, inner)));
            members.collect::<Object>().into()
        }
        _ if paths.is_empty() => Value::Null,
        _ => value.clone(),
    }
}
