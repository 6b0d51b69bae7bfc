//! What an interpreter's native functions work on. Whatever belongs to a room is dropped when a
//! call ends.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use rquickjs::runtime::UserDataGuard;
use rquickjs::{Ctx, Error, Exception, Function, Object, Result};
use smol_str::SmolStr;

use super::draft::Draft;
use super::meter::Meter;

pub(super) type JsValue<'js> = rquickjs::Value<'js>;

pub(super) struct Workspace<'js> {
    pub meter: Arc<Meter>,
    pub prelude: OnceCell<Prelude<'js>>,
    /// Those of the script's default export.
    pub functions: OnceCell<Vec<Function<'js>>>,
    /// Counts the calls, so that a handle which outlives its own is noticed.
    pub call: Cell<u64>,
    /// No borrow of it is held while JavaScript runs.
    pub draft: RefCell<Draft<'js>>,
    /// The script's own objects that lost their prototype when they were put in the state.
    pub adopted: RefCell<Vec<Object<'js>>>,
    /// The command in hand, and its type.
    pub command: RefCell<Option<(Object<'js>, SmolStr)>>,
}

/// What `prelude.js` gives.
pub(super) struct Prelude<'js> {
    pub exports: Object<'js>,
    pub as_array: Function<'js>,
    pub object_prototype: Object<'js>,
    /// That of a caller and of a viewer, which are plain data too.
    pub person_prototype: Object<'js>,
    pub refusal_prototype: Object<'js>,
}

impl<'js> Workspace<'js> {
    pub fn new(meter: Arc<Meter>) -> Self {
        Self {
            meter,
            prelude: OnceCell::new(),
            functions: OnceCell::new(),
            call: Cell::new(0),
            draft: RefCell::default(),
            adopted: RefCell::default(),
            command: RefCell::default(),
        }
    }

    pub fn of<'a>(ctx: &'a Ctx<'js>) -> UserDataGuard<'a, Self> {
        ctx.userdata().expect("every interpreter has one")
    }

    pub fn prelude(&self) -> &Prelude<'js> {
        self.prelude.get().expect("it ran before the script")
    }

    /// Counts work that was done for the script.
    pub fn step(&self, ctx: &Ctx<'js>, steps: usize) -> Result<()> {
        within_limits(ctx, self.meter.step(steps))
    }

    /// Counts memory that was taken for the script.
    pub fn keep(&self, ctx: &Ctx<'js>, bytes: usize) -> Result<()> {
        within_limits(ctx, self.meter.keep(bytes))
    }

    pub fn end_call(&self, ctx: &Ctx<'js>) {
        self.call.set(self.call.get() + 1);
        self.draft.borrow_mut().clear();
        self.command.take();

        // A constant of the module may be among them.
        for object in self.adopted.take() {
            let prototype = &self.prelude().object_prototype;
            if object.set_prototype(Some(prototype)).is_err() {
                ctx.catch();
            }
        }
    }
}

fn within_limits(ctx: &Ctx, is_within: bool) -> Result<()> {
    if is_within {
        return Ok(());
    }
    Err(misuse(ctx, "the call is past its limits"))
}

/// Throws a `TypeError`.
pub(super) fn misuse(ctx: &Ctx, message: &str) -> Error {
    // rquickjs's own way cuts the message short.
    let thrown = ctx.globals().get::<_, Function>("TypeError");
    match thrown.and_then(|make| make.call((message,))) {
        Ok(error) => ctx.throw(error),
        Err(Error::Exception) => Error::Exception,
        Err(_) => Exception::throw_type(ctx, message),
    }
}
