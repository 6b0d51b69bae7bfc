//! What a call may ask of whoever made it: dice, the time, its viewer, a row.

use roomlog_core::{Code, Refusal};
use rquickjs::function::Rest;
use rquickjs::{Ctx, Function, Result};

use super::convert::{Purpose, copy_to_js};
use super::draft::Origin;
use super::handle::open;
use super::workspace::{JsValue, Workspace, misuse};
use crate::value::Value;

/// Asking takes about as long as this many calls.
const STEPS_A_QUESTION: usize = 20;

/// Answers a question, which has a name and arguments. A refusal is thrown in the script: as one of
/// its own, or with the code `Panicked`, as an error.
pub(crate) type Host<'a> = dyn FnMut(&str, &[Value]) -> std::result::Result<Answer, Refusal> + 'a;

#[derive(Clone, Default)]
pub(crate) struct Answer {
    pub value: Value,
    /// Whether it is a whole state, to be read as the call's own is.
    pub is_state: bool,
}

impl<T: Into<Value>> From<T> for Answer {
    fn from(value: T) -> Self {
        Self {
            value: value.into(),
            ..Self::default()
        }
    }
}

/// The answer to a question that this kind of call may not ask.
pub(crate) fn no_answer(question: &str, _: &[Value]) -> std::result::Result<Answer, Refusal> {
    let message = format!("`{question}` belongs to another call, and cannot be used here");
    Err(Refusal::new(Code::Panicked, message))
}

scoped_tls_hkt::scoped_thread_local! {
    // A native function outlives the call, so it cannot borrow the host itself.
    static mut HOST: for<'a> &'a mut Host<'a>
}

pub(super) fn answering<T>(host: &mut Host, run: impl FnOnce() -> T) -> T {
    HOST.set(host, run)
}

pub(super) fn ask(ctx: &Ctx, question: &str, arguments: &[Value]) -> Result<Answer> {
    let workspace = Workspace::of(ctx);
    let answer = HOST.with(|host| host(question, arguments));
    workspace.step(ctx, STEPS_A_QUESTION)?;

    match answer {
        Ok(answer) => Ok(answer),
        Err(failure) if failure.code == Code::Panicked => Err(misuse(ctx, &failure.message)),
        Err(Refusal { code, message }) => {
            let refuse: Function = ctx.globals().get("refuse")?;
            refuse.call::<_, ()>((code.as_str(), message))?;
            unreachable!("`refuse` throws")
        }
    }
}

/// The prelude's `host(question, ...arguments)`.
pub(super) fn ask_from_js<'js>(
    ctx: Ctx<'js>,
    question: String,
    Rest(arguments): Rest<JsValue<'js>>,
) -> Result<JsValue<'js>> {
    let workspace = Workspace::of(&ctx);
    let convert = |argument| workspace.convert(&ctx, argument, Purpose::Output);
    let arguments: Vec<_> = arguments.iter().map(convert).collect::<Result<_>>()?;

    let answer = ask(&ctx, &question, &arguments)?;
    if answer.is_state {
        let origin = Origin::Root(Some(Vec::new()));
        return open(&ctx, &workspace, answer.value, origin);
    }
    copy_to_js(&ctx, &answer.value)
}
