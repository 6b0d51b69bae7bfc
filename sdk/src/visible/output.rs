//! A declared view as it is being written, and what each of its parts depends on.

use std::cell::OnceCell;

use roomlog_core::cartridge::GameView;
use roomlog_core::disclosure::Viewer;
use roomlog_core::fields::{Dependency, Part};
use roomlog_core::{Code, Paths, Refusal};
use serde::Serialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::value::Visible;
use crate::json;
use crate::watched::{Outline, take_reads};

pub(super) type Written = Result<(), Refusal>;

#[doc(hidden)]
pub struct Output<'a> {
    json: Vec<u8>,
    /// How many fields and items lie between the state and what is being written.
    depth: usize,
    /// None until one of the state's fields is entered.
    part: Option<Part>,
    /// Whether what is being written came from a mark's function, and not from the state.
    is_computed: bool,
    /// Whether a mark's function has been given the whole state since dependencies were last noted.
    has_state: bool,
    dependencies: Vec<(Part, Dependency)>,
    /// The state's outline is made only if a mark's function reads something.
    make_outline: &'a dyn Fn() -> Outline,
    outline: OnceCell<Outline>,
}

impl<'a> Output<'a> {
    pub(super) fn new(make_outline: &'a dyn Fn() -> Outline) -> Self {
        Self {
            json: Vec::new(),
            depth: 0,
            part: None,
            is_computed: false,
            has_state: false,
            dependencies: Vec::new(),
            make_outline,
            outline: OnceCell::new(),
        }
    }

    pub(super) fn finish(self) -> Result<GameView, Refusal> {
        let text = String::from_utf8(self.json).expect("serde_json writes UTF-8");
        Ok(GameView {
            json: RawValue::from_string(text).map_err(not_json)?,
            dependencies: self.dependencies,
        })
    }

    /// Writes a value whole.
    pub fn json<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        let start = self.json.len();
        if serde_json::to_writer(&mut self.json, value).is_err() {
            self.json.truncate(start);
            let spelt = json::write(&value).map_err(not_json)?;
            self.json.extend(spelt.get().bytes());
        }
        Ok(())
    }

    /// Writes a value, or null where only its presence is asked for.
    pub fn value(&mut self, paths: &Paths, write: impl FnOnce(&mut Self) -> Written) -> Written {
        if paths.is_empty() {
            return self.json(&());
        }
        write(self)
    }

    /// Writes what a mark's function returned. Any marks in that hold too.
    pub fn computed(&mut self, value: &impl Visible, viewer: &Viewer) -> Written {
        let outer = std::mem::replace(&mut self.is_computed, true);
        value.show(Paths::all(), viewer, self)?;
        self.is_computed = outer;
        Ok(())
    }

    pub(super) fn is_computed(&self) -> bool {
        self.is_computed
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Self) -> Written) -> Written {
        self.json.push(b'{');
        members(self)?;
        self.json.push(b'}');
        Ok(())
    }

    pub fn list(&mut self, items: impl FnOnce(&mut Self) -> Written) -> Written {
        self.json.push(b'[');
        items(self)?;
        self.json.push(b']');
        Ok(())
    }

    /// Starts an object's next member.
    pub fn key(&mut self, name: &str) -> Written {
        self.next_item();
        self.json(name)?;
        self.json.push(b':');
        Ok(())
    }

    /// Starts a list's next item.
    pub fn next_item(&mut self) {
        if !matches!(self.json.last(), Some(b'{' | b'[')) {
            self.json.push(b',');
        }
    }

    /// Takes back what `write` wrote if it returns false, so that no trace is left.
    pub fn unless_hidden(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<bool, Refusal>,
    ) -> Written {
        let start = self.json.len();
        if !write(self)? {
            self.json.truncate(start);
        }
        Ok(())
    }

    /// Goes into a field of a struct, or an item of a map.
    pub fn inside(
        &mut self,
        name: &str,
        viewer: &Viewer,
        write: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        let part = (self.depth == 0).then(|| Part {
            field: name.into(),
            entity: None,
        });
        self.descend(part, viewer, write)
    }

    /// Goes into an entity. One in a field of the state itself is a part of its own.
    pub(super) fn inside_entity(
        &mut self,
        name: &str,
        viewer: &Viewer,
        write: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        match &self.part {
            Some(Part { field, .. }) if self.depth == 1 && !self.is_computed => {
                let part = Part {
                    field: field.clone(),
                    entity: Some(SmolStr::new(name)),
                };
                self.descend(Some(part), viewer, write)
            }
            _ => self.inside(name, viewer, write),
        }
    }

    /// Goes one level in. With a `part`, what is read there is put down to that part.
    fn descend(
        &mut self,
        part: Option<Part>,
        viewer: &Viewer,
        write: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        let Some(part) = part else {
            return self.one_deeper(write);
        };
        self.note_dependencies(viewer);
        let outer = self.part.replace(part);
        self.one_deeper(write)?;
        self.note_dependencies(viewer);
        self.part = outer;
        Ok(())
    }

    fn one_deeper(&mut self, write: impl FnOnce(&mut Self) -> Written) -> Written {
        self.depth += 1;
        write(self)?;
        self.depth -= 1;
        Ok(())
    }

    /// A mark's function is given the struct that holds the current field. For a field of the state
    /// itself, that is the whole state.
    pub fn note_parent_given(&mut self) {
        self.has_state |= self.is_in_field_of_state();
    }

    /// Whether a field of the state itself is being written.
    pub(super) fn is_in_field_of_state(&self) -> bool {
        self.depth == 1
    }

    /// Notes what has been read since the last call as the current part's dependencies.
    fn note_dependencies(&mut self, viewer: &Viewer) {
        let reads = take_reads();
        let uses = viewer.take_uses();
        let has_state = std::mem::take(&mut self.has_state) || uses.state;
        let Some(part) = &self.part else {
            return;
        };

        let mut found = Vec::new();
        if uses.masks {
            found.push(Dependency::Fog);
        } else {
            found.extend(uses.cells.into_iter().map(Dependency::Cell));
        }
        if uses.presence {
            found.push(Dependency::Presence);
        }
        if has_state || !reads.is_empty() {
            let outline = self.outline.get_or_init(self.make_outline);
            let paths = if has_state {
                outline.premises(&reads)
            } else {
                outline.paths_of(&reads)
            };
            found.extend(Dependency::all_of(&paths));
        }
        let of_part = found.into_iter().map(|found| (part.clone(), found));
        self.dependencies.extend(of_part);
    }
}

pub(super) fn not_json(error: serde_json::Error) -> Refusal {
    Refusal::new(
        Code::Panicked,
        format_args!("the view is not JSON: {error}"),
    )
}
