//! What a script can do to an object or an array of the state: get, set, delete and list its
//! members. Each access is charged to the call, and noted in the draft.

use roomlog_core::fields::Extent;
use rquickjs::{Atom, Ctx, Result};
use smol_str::{SmolStr, ToSmolStr};

use super::convert::{copy_to_js, text_of};
use super::draft::{Key, NodeId, Origin, Slot};
use super::handle::{Handle, open};
use super::host;
use super::meter::BYTES_A_STEP;
use super::workspace::{JsValue, Workspace, misuse};
use crate::value::{Value, array_index};

/// Reaching into the state takes about as long as this many calls.
const STEPS_AN_ACCESS: usize = 5;

const READ_ONLY: &str = "only an event can change the state: \
    return one, or work on a copy, such as [...list] or structuredClone(value)";

/// One thing that a script does to one node.
pub(super) struct Access<'a, 'js> {
    ctx: &'a Ctx<'js>,
    workspace: &'a Workspace<'js>,
    id: NodeId,
    /// None for an object.
    length: Option<usize>,
}

enum Property {
    Member(Key),
    Length,
    /// A symbol, or on an array, a name.
    Other,
}

impl<'js> Access<'_, 'js> {
    /// Charges the call for an access to a handle's node, and then makes it.
    pub fn to<T>(
        handle: Handle,
        ctx: &Ctx<'js>,
        act: impl FnOnce(Access<'_, 'js>) -> Result<T>,
    ) -> Result<T> {
        let workspace = Workspace::of(ctx);
        workspace.step(ctx, STEPS_AN_ACCESS)?;
        let id = handle.node(ctx, &workspace)?;

        let mut draft = workspace.draft.borrow_mut();
        let is_closed = draft.is_closed;
        let length = draft.nodes[id].length();
        let uncounted_bytes = std::mem::take(&mut draft.uncounted_bytes);
        drop(draft);
        if is_closed {
            return Err(misuse(ctx, "a getter cannot be put in the state"));
        }
        if uncounted_bytes > 0 {
            workspace.keep(ctx, uncounted_bytes)?;
        }

        act(Access {
            ctx,
            workspace: &workspace,
            id,
            length,
        })
    }

    fn property(&self, atom: &Atom<'js>) -> Result<Property> {
        let Some(name) = atom.to_value()?.into_string() else {
            return Ok(Property::Other);
        };
        let name = text_of(name)?;
        self.workspace.step(self.ctx, name.len() / BYTES_A_STEP)?;
        Ok(match self.length {
            None => Property::Member(Key::Name(name)),
            Some(_) if name == "length" => Property::Length,
            Some(_) => match array_index(&name) {
                Some(index) => Property::Member(Key::Index(index)),
                None => Property::Other,
            },
        })
    }

    pub fn get(&self, atom: &Atom<'js>) -> Result<JsValue<'js>> {
        let undefined = || Ok(JsValue::new_undefined(self.ctx.clone()));
        let key = match (self.property(atom)?, self.length) {
            (Property::Member(key), _) => key,
            (Property::Length, Some(length)) => {
                return Ok(JsValue::new_number(self.ctx.clone(), length as f64));
            }
            _ => return undefined(),
        };
        self.fetch_row(&key)?;

        let mut draft = self.workspace.draft.borrow_mut();
        let node = &draft.nodes[self.id];
        match node.slots.get(&key) {
            Some(Slot::Opened(child)) => return Ok(draft.nodes[*child].handle.clone()),
            Some(Slot::Written(written)) => return Ok(written.clone()),
            Some(Slot::Hole) => return undefined(),
            None => {}
        }
        let value = node.get(&key).cloned();
        let extent = match value {
            None | Some(Value::Object(_)) => Extent::Presence,
            Some(_) => Extent::Whole,
        };
        draft.note_read(self.id, Some(&key), extent);
        let child = draft.nodes.len();
        drop(draft);

        match value {
            None => undefined(),
            Some(value) if value.is_container() => {
                let origin = Origin::Member(self.id, key.clone());
                let handle = open(self.ctx, self.workspace, value, origin)?;
                let node = &mut self.workspace.draft.borrow_mut().nodes[self.id];
                node.slots.insert(key, Slot::Opened(child));
                Ok(handle)
            }
            Some(value) => copy_to_js(self.ctx, &value),
        }
    }

    pub fn has(&self, atom: &Atom<'js>) -> Result<bool> {
        let Property::Member(key) = self.property(atom)? else {
            return Ok(false);
        };
        self.fetch_row(&key)?;

        let mut draft = self.workspace.draft.borrow_mut();
        draft.note_read(self.id, Some(&key), Extent::Presence);
        Ok(draft.nodes[self.id].has(&key))
    }

    pub fn keys(&self) -> Result<Vec<SmolStr>> {
        let is_rows = self.workspace.draft.borrow().nodes[self.id].is_rows();
        if is_rows {
            let message = "a read model's rows cannot be listed: ask for each by its key";
            return Err(misuse(self.ctx, message));
        }
        let mut draft = self.workspace.draft.borrow_mut();
        draft.note_read(self.id, None, Extent::Names);

        let node = &draft.nodes[self.id];
        let keys: Vec<_> = match node.value.as_object() {
            Some(object) => {
                let members = object.members().into_iter();
                members.map(|(key, _)| key.clone()).collect()
            }
            None => (0..self.length.unwrap_or(0))
                .filter(|index| node.has(&Key::Index(*index)))
                .map(|index| index.to_smolstr())
                .collect(),
        };
        drop(draft);
        self.workspace
            .step(self.ctx, keys.len() * STEPS_AN_ACCESS)?;
        Ok(keys)
    }

    pub fn set(&self, atom: &Atom<'js>, value: JsValue<'js>) -> Result<()> {
        self.check_writable()?;
        match self.property(atom)? {
            Property::Member(key) => self.put(key, value),
            Property::Length => {
                let length = value.as_number().map(|number| number.to_smolstr());
                match length.and_then(|length| array_index(&length)) {
                    Some(length) => self.resize(length),
                    None => Err(misuse(self.ctx, "an array's length must be a whole number")),
                }
            }
            Property::Other => {
                let message = "JSON has no such key: an object's are strings, \
                    and an array's are whole numbers from 0";
                Err(misuse(self.ctx, message))
            }
        }
    }

    fn put(&self, key: Key, written: JsValue<'js>) -> Result<()> {
        let value = self.workspace.admit(self.ctx, &written)?;
        // If it is deleted later, the host must know whether it was stored.
        self.fetch_row(&key)?;
        match (&key, self.length) {
            (Key::Index(index), Some(length)) if *index >= length => self.resize(index + 1)?,
            (Key::Name(name), _) if name.is_heap_allocated() => {
                self.workspace.keep(self.ctx, name.len())?;
            }
            _ => {}
        }

        let mut draft = self.workspace.draft.borrow_mut();
        let node = draft.change(self.id);
        let is_new = node.get(&key).is_none();
        match value {
            Some(scalar) => node.put(key, scalar, None),
            None => node.put(key, Value::Null, Some(Slot::Written(written))),
        }
        drop(draft);

        if is_new {
            self.workspace.keep(self.ctx, size_of::<(Key, Value)>())?;
        }
        Ok(())
    }

    pub fn delete(&self, atom: &Atom<'js>) -> Result<()> {
        self.check_writable()?;
        let Property::Member(key) = self.property(atom)? else {
            return Ok(());
        };
        self.fetch_row(&key)?;

        let mut draft = self.workspace.draft.borrow_mut();
        if draft.nodes[self.id].has(&key) {
            draft.change(self.id).remove(key);
        }
        Ok(())
    }

    /// An array's items from `start` on are replaced, as by `splice`.
    pub fn replace(&self, start: usize, removed: usize, items: Vec<JsValue<'js>>) -> Result<()> {
        self.check_writable()?;
        let end = start.saturating_add(removed);
        if self.length.is_none_or(|length| end > length) {
            return Err(misuse(self.ctx, "the array has no such items"));
        }
        self.splice(start, removed, items.len())?;

        let spliced = Access {
            length: self.workspace.draft.borrow().nodes[self.id].length(),
            ..*self
        };
        for (index, item) in (start..).zip(items) {
            spliced.put(Key::Index(index), item)?;
        }
        Ok(())
    }

    fn resize(&self, new: usize) -> Result<()> {
        let old = self.length.expect("only an array has a length");
        let removed = old.saturating_sub(new);
        let added = new.saturating_sub(old);
        self.splice(old.min(new), removed, added)?;

        let node = &mut self.workspace.draft.borrow_mut().nodes[self.id];
        let holes = (old..new).map(|index| (Key::Index(index), Slot::Hole));
        node.slots.extend(holes);
        Ok(())
    }

    fn splice(&self, start: usize, removed: usize, added: usize) -> Result<()> {
        if removed == 0 && added == 0 {
            return Ok(());
        }
        let bytes = added * size_of::<(Key, Slot, Value)>();
        self.workspace.keep(self.ctx, bytes)?;

        let mut draft = self.workspace.draft.borrow_mut();
        let moved = draft.change(self.id).splice(start, removed, added);
        drop(draft);
        self.workspace.step(self.ctx, moved + removed)
    }

    fn check_writable(&self) -> Result<()> {
        if self.workspace.draft.borrow().nodes[self.id].is_writable {
            return Ok(());
        }
        Err(misuse(self.ctx, READ_ONLY))
    }

    /// If the node is a read model's rows, asks the host for this one, the first time that it is
    /// wanted.
    fn fetch_row(&self, key: &Key) -> Result<()> {
        let Key::Name(name) = key else {
            return Ok(());
        };
        let is_needed = self.workspace.draft.borrow_mut().nodes[self.id].note_fetched(name);
        if !is_needed {
            return Ok(());
        }
        let row = host::ask(self.ctx, "row", &[name.as_str().into()])?.value;
        if !row.is_null() {
            let node = &mut self.workspace.draft.borrow_mut().nodes[self.id];
            node.put(key.clone(), row, None);
        }
        Ok(())
    }
}
