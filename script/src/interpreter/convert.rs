//! From JavaScript's values to ours, refusing all that JSON cannot hold.

use roomlog_core::fields::Extent;
use rquickjs::{Ctx, Error, Result};
use smol_str::SmolStr;

use super::draft::{NodeId, Settling, Slot, member_mut};
use super::handle::Handle;
use super::meter::BYTES_A_STEP;
use super::workspace::{JsValue, Workspace, misuse};
use crate::value::{Array, MOST_DEPTH, Object, Value};

/// What a value is converted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It is being written to the state, and is only checked. The script may still change it.
    Admitting,
    /// It is in the state when the event ends.
    Settling,
    /// It was returned, or passed to the host. A member that is undefined is left out.
    Output,
}

struct Converter<'a, 'js> {
    ctx: &'a Ctx<'js>,
    workspace: &'a Workspace<'js>,
    purpose: Purpose,
}

impl<'js> Workspace<'js> {
    /// Checks a value that is written to the state. Gives it unless it is an object or an array.
    pub fn admit(&self, ctx: &Ctx<'js>, value: &JsValue<'js>) -> Result<Option<Value>> {
        if !value.is_object() {
            return self.convert(ctx, value, Purpose::Settling).map(Some);
        }
        self.convert(ctx, value, Purpose::Admitting)?;
        Ok(None)
    }

    pub fn convert(&self, ctx: &Ctx<'js>, value: &JsValue<'js>, purpose: Purpose) -> Result<Value> {
        if purpose == Purpose::Output && value.is_undefined() {
            return Ok(Value::Null);
        }
        let converter = Converter {
            ctx,
            workspace: self,
            purpose,
        };
        self.meter.ignoring_stack(|| converter.value(value, 0))
    }
}

impl<'js> Converter<'_, 'js> {
    /// `depth` is the number of containers around it.
    fn value(&self, value: &JsValue<'js>, depth: usize) -> Result<Value> {
        if let Some(number) = value.as_number() {
            let spelt = if number.is_nan() { "NaN" } else { "Infinity" };
            return Value::number(number).ok_or_else(|| self.not_json(spelt));
        }
        if let Some(text) = value.as_string() {
            let text = text_of(text.clone())?;
            if text.is_heap_allocated() {
                self.count(text.len())?;
            }
            return Ok(Value::Text(text));
        }
        if let Some(truth) = value.as_bool() {
            return Ok(truth.into());
        }
        if value.is_null() {
            return Ok(Value::Null);
        }
        if value.is_undefined() {
            return Err(self.not_json("undefined: write null, or delete the key"));
        }
        let Some(object) = value.as_object().filter(|_| !value.is_function()) else {
            let kind = value.type_name().replace("constructor", "function");
            return Err(self.not_json(&format!("a {}", kind.replace("big_int", "BigInt"))));
        };

        self.check_depth(depth)?;
        if let Some(handle) = Handle::of(value) {
            return self.node(handle.node(self.ctx, self.workspace)?, depth);
        }
        match value.as_array() {
            Some(array) => self.array(array, depth),
            None => self.object(object, depth),
        }
    }

    fn array(&self, array: &rquickjs::Array<'js>, depth: usize) -> Result<Value> {
        let length = array.len();
        self.count(size_of::<Array>() + length * size_of::<Value>())?;
        self.workspace.step(self.ctx, length)?;

        let item = |index| {
            let item: JsValue = array.get(index)?;
            let is_hole = item.is_undefined() && !array.as_object().contains_key(index as u32)?;
            if is_hole {
                return Ok(Value::Null);
            }
            self.value(&item, depth + 1)
        };
        Ok((0..length).map(item).collect::<Result<Array>>()?.into())
    }

    fn object(&self, object: &rquickjs::Object<'js>, depth: usize) -> Result<Value> {
        if object.as_value().is_proxy() {
            return Err(self.not_json("a Proxy"));
        }
        if let Some(prototype) = object.get_prototype() {
            let prelude = self.workspace.prelude();
            if prototype != prelude.object_prototype && prototype != prelude.person_prototype {
                let name = class_name(&prototype);
                let what = format!("an instance of {name}: make a plain object or an array of it");
                return Err(self.not_json(&what));
            }
            if self.purpose == Purpose::Admitting {
                self.adopt(object);
            }
        }
        self.count(size_of::<Object>())?;

        // Its keys are looked at when it settles.
        if self.purpose == Purpose::Admitting {
            for member in object.props::<rquickjs::Atom, JsValue>() {
                self.count(size_of::<(SmolStr, Value)>())?;
                self.value(&member?.1, depth + 1)?;
            }
            return Ok(Value::Null);
        }

        let mut members = Object::default();
        if let Some((command, kind)) = &*self.workspace.command.borrow()
            && command == object
        {
            members.insert("type".into(), kind.as_str().into());
        }
        for member in object.props::<rquickjs::String, JsValue>() {
            let (key, value) = member?;
            if self.purpose == Purpose::Output && value.is_undefined() {
                continue;
            }
            let key = text_of(key)?;
            self.count(size_of::<(SmolStr, Value)>() + key.len())?;
            members.insert(key, self.value(&value, depth + 1)?);
        }
        Ok(members.into())
    }

    /// The state's objects have no prototype, so that any string is an ordinary key.
    fn adopt(&self, object: &rquickjs::Object<'js>) {
        match object.set_prototype(None) {
            Ok(()) => self.workspace.adopted.borrow_mut().push(object.clone()),
            // It is frozen.
            Err(_) => drop(self.ctx.catch()),
        }
    }

    /// A part of the state that has been put somewhere, or returned.
    fn node(&self, id: NodeId, depth: usize) -> Result<Value> {
        self.workspace
            .draft
            .borrow_mut()
            .note_read(id, None, Extent::Whole);
        self.place(id, depth)
    }

    /// A node's value, for one more place.
    fn place(&self, id: NodeId, depth: usize) -> Result<Value> {
        let draft = self.workspace.draft.borrow();
        let node = &draft.nodes[id];
        let is_only_moved = matches!(node.settling, Settling::NotBegun) && depth <= node.depth;
        let is_changed = node.is_changed;
        drop(draft);

        let value = match self.purpose {
            Purpose::Admitting => return Ok(Value::Null),
            Purpose::Output if is_changed => {
                return Err(misuse(self.ctx, "an event cannot pass the state on"));
            }
            _ => self.settle(id, depth)?,
        };
        // A copy shares its memory, but not its JSON: doubling it often would fill any disk.
        if !is_only_moved {
            self.measure(&value, depth)?;
        }
        Ok(value)
    }

    /// A node's value, with what its slots stand for.
    fn settle(&self, id: NodeId, depth: usize) -> Result<Value> {
        let mut draft = self.workspace.draft.borrow_mut();
        let node = &mut draft.nodes[id];
        match std::mem::replace(&mut node.settling, Settling::Done) {
            Settling::NotBegun if node.is_changed => node.settling = Settling::Begun,
            Settling::NotBegun | Settling::Done => return Ok(node.value.clone()),
            Settling::Begun => {
                drop(draft);
                return Err(self.not_json("an object that holds itself"));
            }
        }
        let mut value = std::mem::take(&mut node.value);
        let slots = std::mem::take(&mut node.slots);
        drop(draft);

        for (key, slot) in slots {
            match slot {
                Slot::Opened(child) if self.workspace.draft.borrow().nodes[child].is_changed => {
                    self.check_depth(depth + 1)?;
                    *member_mut(&mut value, &key) = self.place(child, depth + 1)?;
                }
                Slot::Written(written) => {
                    *member_mut(&mut value, &key) = self.value(&written, depth + 1)?;
                }
                Slot::Opened(_) | Slot::Hole => {}
            }
        }

        let node = &mut self.workspace.draft.borrow_mut().nodes[id];
        node.value = value.clone();
        node.settling = Settling::Done;
        Ok(value)
    }

    /// Charges the call for a copy of a value, and checks how deep it lies.
    fn measure(&self, value: &Value, depth: usize) -> Result<()> {
        self.count(size_of::<Value>() + value.as_text().map_or(0, str::len))?;
        match value {
            Value::Array(items) => {
                self.check_depth(depth)?;
                for item in items.iter() {
                    self.measure(item, depth + 1)?;
                }
            }
            Value::Object(object) => {
                self.check_depth(depth)?;
                for (key, member) in object.sorted_members() {
                    self.count(key.len())?;
                    self.measure(member, depth + 1)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// What is only checked takes time and no memory, so it is charged in steps.
    fn count(&self, bytes: usize) -> Result<()> {
        match self.purpose {
            Purpose::Admitting => self.workspace.step(self.ctx, 2 + bytes / BYTES_A_STEP),
            _ => self.workspace.keep(self.ctx, bytes),
        }
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth < MOST_DEPTH {
            return Ok(());
        }
        let what = format!("an object that holds itself, or is over {MOST_DEPTH} levels deep");
        Err(self.not_json(&what))
    }

    fn not_json(&self, what: &str) -> Error {
        misuse(self.ctx, &format!("JSON cannot hold {what}"))
    }
}

fn class_name(prototype: &rquickjs::Object) -> String {
    let class = prototype.get::<_, rquickjs::Object>("constructor");
    let name = class.and_then(|class| class.get("name"));
    name.unwrap_or_else(|_| "a class".into())
}

pub(super) fn text_of(text: rquickjs::String) -> Result<SmolStr> {
    let ctx = text.ctx().clone();
    let Ok(text) = text.to_cstring()?.validate() else {
        let message = "a string has half of a surrogate pair, as when an emoji is cut in two: \
            cut [...text], or call toWellFormed()";
        return Err(misuse(&ctx, message));
    };
    Ok(text.as_str().into())
}

/// A copy that the script may change freely, and whose reads are not noted.
pub(super) fn copy_to_js<'js>(ctx: &Ctx<'js>, value: &Value) -> Result<JsValue<'js>> {
    let ctx = ctx.clone();
    Ok(match value {
        Value::Null => JsValue::new_null(ctx),
        Value::Bool(truth) => JsValue::new_bool(ctx, *truth),
        Value::Number(number) => JsValue::new_number(ctx, *number),
        Value::Text(text) => rquickjs::String::from_str(ctx, text)?.into_value(),
        Value::Array(_) | Value::Object(_) => ctx.json_parse(value.to_json())?,
    })
}
