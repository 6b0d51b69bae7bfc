//! One call of one of a script's functions.

use roomlog_core::Paths;
use rquickjs::function::Args;
use rquickjs::{Ctx, Function, Object, Result};
use smol_str::SmolStr;

use super::convert::{Purpose, copy_to_js};
use super::draft::Origin;
use super::handle::{Handle, open};
use super::meter::Budget;
use super::workspace::{JsValue, Workspace, misuse};
use crate::value::Value;

#[derive(Clone)]
pub(crate) struct Call<'a> {
    /// Its number among the script's functions.
    pub function: usize,
    pub arguments: Vec<Argument<'a>>,
    pub budget: Budget,
    pub wanted: Wanted,
}

/// What a call's outcome is to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Nothing,
    Returned,
    /// Whether it returned `true`. Anything else must be falsy.
    Truth,
    /// Its first argument, as it has changed that.
    Changed,
}

#[derive(Clone)]
pub(crate) enum Argument<'a> {
    /// The script gets a copy of its own.
    Data(Value),
    Json(&'a str),
    /// The members of a caller. To read any other is an error.
    Caller(Value),
    Command {
        kind: &'a str,
        fields: &'a str,
    },
    /// Some of the state, to read. With its path, the reads are noted.
    State(Value, Option<Vec<SmolStr>>),
    /// The state, to change.
    Changing {
        state: Value,
        notes_reads: bool,
    },
    /// A read model's rows, which the host gives.
    Rows,
    /// One of the prelude's objects.
    Prelude(&'static str),
    Object(Vec<(&'static str, Self)>),
}

pub(crate) struct Outcome {
    pub value: Value,
    pub reads: Paths,
}

impl Argument<'_> {
    /// The whole state, to read, with the reads noted.
    pub fn watched(state: &Value) -> Self {
        Self::State(state.clone(), Some(Vec::new()))
    }

    pub fn unwatched(state: &Value) -> Self {
        Self::State(state.clone(), None)
    }

    fn into_js<'js>(self, ctx: &Ctx<'js>, workspace: &Workspace<'js>) -> Result<JsValue<'js>> {
        match self {
            Self::Json(json) => ctx.json_parse(json),
            Self::Caller(members) => {
                let make: Function = workspace.prelude().exports.get("caller")?;
                make.call((copy_to_js(ctx, &members)?,))
            }
            Self::Command { kind, fields } => {
                let make: Function = workspace.prelude().exports.get("command")?;
                let command: Object = make.call((ctx.json_parse(fields)?, kind))?;
                workspace
                    .command
                    .replace(Some((command.clone(), kind.into())));
                Ok(command.into_value())
            }
            Self::State(value, path) if value.is_container() => {
                open(ctx, workspace, value, Origin::Root(path))
            }
            Self::Data(value) | Self::State(value, _) => copy_to_js(ctx, &value),
            Self::Changing { state, notes_reads } => {
                let origin = Origin::Root(notes_reads.then(Vec::new));
                let handle = open(ctx, workspace, state, origin)?;
                workspace.draft.borrow_mut().newest().is_writable = true;
                Ok(handle)
            }
            Self::Rows => {
                let handle = open(ctx, workspace, Value::object([]), Origin::Root(None))?;
                let mut draft = workspace.draft.borrow_mut();
                let rows = draft.newest();
                rows.is_writable = true;
                rows.fetched = Some(Default::default());
                Ok(handle)
            }
            Self::Prelude(name) => workspace.prelude().exports.get(name),
            Self::Object(members) => {
                let object = Object::new(ctx.clone())?;
                for (name, member) in members {
                    object.set(name, member.into_js(ctx, workspace)?)?;
                }
                Ok(object.into_value())
            }
        }
    }
}

impl Call<'_> {
    pub(super) fn make<'js>(self, ctx: &Ctx<'js>, workspace: &Workspace<'js>) -> Result<Value> {
        let mut arguments = Args::new(ctx.clone(), self.arguments.len());
        for argument in self.arguments {
            arguments.push_arg(argument.into_js(ctx, workspace)?)?;
        }
        let functions = workspace.functions.get().expect("the script has loaded");
        let returned: JsValue = functions[self.function].call_arg(arguments)?;
        if returned.is_promise() {
            return Err(misuse(ctx, super::failure::ASYNCHRONOUS));
        }

        match self.wanted {
            Wanted::Nothing => Ok(Value::Null),
            Wanted::Returned => workspace.convert(ctx, &returned, Purpose::Output),
            Wanted::Truth => {
                let rquickjs::Coerced::<bool>(truth) = returned.get()?;
                if truth && !returned.is_bool() {
                    let message = "an audience's function must return true or false: \
                        to show what it returns, write { as: … } or { else: … }";
                    return Err(misuse(ctx, message));
                }
                Ok(truth.into())
            }
            Wanted::Changed => settle(ctx, workspace, &returned),
        }
    }
}

/// The first argument as the function has left it.
fn settle<'js>(ctx: &Ctx<'js>, workspace: &Workspace<'js>, returned: &JsValue) -> Result<Value> {
    let mut draft = workspace.draft.borrow_mut();
    draft.is_closed = true;
    let root = draft.nodes[0].handle.clone();
    let is_changed = draft.nodes[0].is_changed;
    // Settling the root is no read of all of it.
    draft.nodes[0].is_watched = false;
    drop(draft);

    // Someone who is used to reducers would else see their events do nothing.
    if !is_changed && returned.is_object() && Handle::of(returned).is_none() {
        let message = "what it returns is not used: change its first argument in place";
        return Err(misuse(ctx, message));
    }
    workspace.convert(ctx, &root, Purpose::Settling)
}
