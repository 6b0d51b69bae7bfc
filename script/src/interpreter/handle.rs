//! How a script sees the state. An object is a handle, whose properties are those of a node of the
//! draft. An array is a proxy of one, since only a proxy passes `Array.isArray`.

use rquickjs::class::{
    ClassKind, JsCell, JsClass, PropertyDescriptor, PropertyName, Readable, Trace, Tracer,
};
use rquickjs::{Atom, Class, Constructor, Ctx, Object, Result};
use smol_str::SmolStr;

use super::access::Access;
use super::draft::{Node, NodeId, Origin};
use super::workspace::{JsValue, Workspace, misuse};
use crate::value::Value;

#[derive(Clone, Copy)]
pub(super) struct Handle {
    /// The call that it was made in.
    call: u64,
    node: NodeId,
    /// A script gets only the proxy of an array's handle, so it cannot forge a proxy of its own.
    is_array: bool,
}

impl Handle {
    /// The handle that a value is, or is the proxy of.
    pub fn of(value: &JsValue) -> Option<Self> {
        let Some(proxy) = value.as_proxy() else {
            return Self::itself(value);
        };
        let target = proxy.target().ok()?.into_array()?;
        Self::itself(&target.get(0).ok()?).filter(|handle| handle.is_array)
    }

    fn itself(value: &JsValue) -> Option<Self> {
        let class = value.as_object()?.as_class::<Self>()?;
        Some(*class.borrow())
    }

    /// Its node, unless it is of an earlier call.
    pub fn node<'js>(self, ctx: &Ctx<'js>, workspace: &Workspace<'js>) -> Result<NodeId> {
        if self.call == workspace.call.get() {
            return Ok(self.node);
        }
        let message = "this part of the state was kept from an earlier call: \
            a module's variables must not hold what belongs to a room";
        Err(misuse(ctx, message))
    }
}

/// Adds an object or an array to the draft, and gives what the script sees of it.
pub(super) fn open<'js>(
    ctx: &Ctx<'js>,
    workspace: &Workspace<'js>,
    value: Value,
    origin: Origin,
) -> Result<JsValue<'js>> {
    workspace.keep(ctx, size_of::<Node>())?;
    let handle = Handle {
        call: workspace.call.get(),
        node: workspace.draft.borrow().nodes.len(),
        is_array: value.as_array().is_some(),
    };
    let mut shown = Class::instance(ctx.clone(), handle)?.into_value();
    if handle.is_array {
        shown = workspace.prelude().as_array.call((shown,))?;
    }
    let mut draft = workspace.draft.borrow_mut();
    draft.add(value, shown.clone(), origin);
    Ok(shown)
}

/// It holds no JavaScript value.
impl<'js> Trace<'js> for Handle {
    fn trace<'a>(&self, _: Tracer<'a, 'js>) {}
}

type This<'js> = JsCell<'js, Handle>;

impl<'js> JsClass<'js> for Handle {
    const NAME: &'static str = "State";
    const KIND: ClassKind = ClassKind::Exotic;
    type Mutable = Readable;

    fn prototype(_: &Ctx<'js>) -> Result<Option<Object<'js>>> {
        Ok(None)
    }

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }

    fn exotic_get_property(
        this: &This<'js>,
        ctx: &Ctx<'js>,
        atom: Atom<'js>,
        _receiver: JsValue<'js>,
    ) -> Result<JsValue<'js>> {
        Access::to(*this.borrow(), ctx, |node| node.get(&atom))
    }

    fn exotic_set_property(
        this: &This<'js>,
        ctx: &Ctx<'js>,
        atom: Atom<'js>,
        _receiver: JsValue<'js>,
        value: JsValue<'js>,
    ) -> Result<bool> {
        Access::to(*this.borrow(), ctx, |node| node.set(&atom, value))?;
        Ok(true)
    }

    fn exotic_delete_property(this: &This<'js>, ctx: &Ctx<'js>, atom: Atom<'js>) -> Result<bool> {
        Access::to(*this.borrow(), ctx, |node| node.delete(&atom))?;
        Ok(true)
    }

    fn exotic_has_property(this: &This<'js>, ctx: &Ctx<'js>, atom: Atom<'js>) -> Result<bool> {
        Access::to(*this.borrow(), ctx, |node| node.has(&atom))
    }

    /// QuickJS asks this of every key that it lists, and listing them must not count as reading
    /// their values. The prelude fills those in for a script that asks for a descriptor.
    fn exotic_get_own_property(
        this: &This<'js>,
        ctx: &Ctx<'js>,
        atom: Atom<'js>,
    ) -> Result<Option<PropertyDescriptor<'js>>> {
        let is_there = Self::exotic_has_property(this, ctx, atom)?;
        let no_value = JsValue::new_undefined(ctx.clone());
        Ok(is_there.then(|| PropertyDescriptor::new_value(no_value, true, true, true)))
    }

    fn exotic_get_own_property_names(
        this: &This<'js>,
        ctx: &Ctx<'js>,
    ) -> Result<Vec<PropertyName<'js>>> {
        let name = |key: &SmolStr| {
            Ok(PropertyName {
                atom: Atom::from_str(ctx.clone(), key)?,
                is_enumerable: true,
            })
        };
        let keys = Access::to(*this.borrow(), ctx, |node| node.keys())?;
        keys.iter().map(name).collect()
    }
}
