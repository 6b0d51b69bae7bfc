//! One QuickJS runtime with one script loaded. Between calls it holds nothing of any room.

mod access;
mod call;
mod convert;
mod draft;
mod failure;
mod ffi;
mod handle;
mod host;
mod meter;
mod workspace;

use std::sync::Arc;

use rquickjs::{Context, Ctx, Function, Module, Object, Runtime};

use self::access::Access;
pub(crate) use self::call::{Argument, Call, Outcome, Wanted};
use self::convert::Purpose;
pub(crate) use self::failure::{Failure, Fault};
use self::ffi::MeteredAllocator;
use self::handle::Handle;
pub(crate) use self::host::{Answer, Host, no_answer};
pub(crate) use self::meter::Budget;
use self::meter::{Meter, STEPS_A_REPORT};
use self::workspace::{JsValue, Prelude, Workspace, misuse};
use crate::value::Value;

/// Each is a module whose default export is a function. They are called in turn, with one object
/// that has the native functions, and to which each adds what it offers.
const PRELUDE: [(&str, &str); 6] = [
    ("roomlog:state", include_str!("../../js/state.js")),
    ("roomlog:prelude", include_str!("../../js/prelude.js")),
    ("roomlog:kit", include_str!("../../js/kit.js")),
    ("roomlog:clock", include_str!("../../js/clock.js")),
    ("roomlog:scans", include_str!("../../js/scans.js")),
    ("roomlog:freeze", include_str!("../../js/freeze.js")),
];

/// An interpreter whose heap has grown by this much, as by a library's cache, is not used again.
const MOST_GROWTH: i64 = 32 << 20;

pub(crate) struct Interpreter {
    context: Context,
    meter: Arc<Meter>,
    file: Arc<str>,
    heap_when_loaded: i64,
    stack_bytes: usize,
    /// Whether a call was cut short or left a promise behind, so that it must not be used again.
    is_spoilt: bool,
}

impl Interpreter {
    /// Runs a module. Also gives its default export, with `{"$function": N, "line": L}` in place of
    /// each function.
    pub fn load(file: &Arc<str>, text: &str) -> Result<(Self, Value), Failure> {
        let mut interpreter = Self::new(file).map_err(|error| Failure::own(error.to_string()))?;
        let load = |ctx: &Ctx| {
            run_prelude(ctx)?;
            load_module(ctx, file, text)
        };
        let loaded = interpreter.run(Budget::USUAL, &mut no_answer, load)?;
        interpreter.heap_when_loaded = interpreter.meter.heap();
        Ok((interpreter, loaded.value))
    }

    fn new(file: &Arc<str>) -> rquickjs::Result<Self> {
        let meter = Arc::new(Meter::default());
        meter.start(Budget::USUAL);
        let runtime = Runtime::new_with_alloc(MeteredAllocator(meter.clone()))?;
        let reported_to = meter.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || !reported_to.step(STEPS_A_REPORT))));

        let context = Context::full(&runtime)?;
        context.with(|ctx| {
            let stored = ctx.store_userdata(Workspace::new(meter.clone()));
            assert!(stored.is_ok(), "nothing else has the runtime yet");
        });
        Ok(Self {
            context,
            meter,
            file: file.clone(),
            heap_when_loaded: 0,
            stack_bytes: 0,
            is_spoilt: false,
        })
    }

    pub fn call(&mut self, call: Call, host: &mut Host) -> Result<Outcome, Failure> {
        self.run(call.budget, host, |ctx| call.make(ctx, &Workspace::of(ctx)))
    }

    /// What the last call left of its budget, however it ended.
    pub fn steps_left(&self) -> i64 {
        self.meter.steps_left()
    }

    /// Whether it is as good as a new one.
    pub fn is_sound(&self) -> bool {
        !self.is_spoilt && self.meter.heap() - self.heap_when_loaded < MOST_GROWTH
    }

    fn run(
        &mut self,
        budget: Budget,
        host: &mut Host,
        run: impl FnOnce(&Ctx) -> rquickjs::Result<Value>,
    ) -> Result<Outcome, Failure> {
        let runtime = self.context.runtime();
        if self.stack_bytes != budget.stack_bytes {
            self.stack_bytes = budget.stack_bytes;
            runtime.set_max_stack_size(budget.stack_bytes);
        }
        self.meter.start(budget);
        // It is cleared below, so a panic or an early return leaves it set.
        self.is_spoilt = true;

        let in_context = |ctx: Ctx| {
            let ran = run(&ctx).map_err(|error| Failure::caught(&ctx, &error, &self.file));
            let workspace = Workspace::of(&ctx);
            let outcome = ran.map(|value| Outcome {
                value,
                reads: workspace.draft.borrow().reads(),
            });
            workspace.end_call(&ctx);
            outcome
        };
        let outcome = host::answering(host, || self.context.with(in_context));

        if let Some(limit) = self.meter.exceeded() {
            return Err(Failure::past(limit, budget, outcome.err()));
        }
        if runtime.is_job_pending() {
            return outcome.and(Err(Failure::own(failure::ASYNCHRONOUS)));
        }
        self.is_spoilt = false;
        outcome
    }
}

fn run_prelude(ctx: &Ctx) -> rquickjs::Result<()> {
    let exports = Object::new(ctx.clone())?;
    exports.set("host", Function::new(ctx.clone(), host::ask_from_js)?)?;
    exports.set("replaceItems", Function::new(ctx.clone(), replace_items)?)?;
    let is_state = |value: JsValue| Handle::of(&value).is_some();
    exports.set("isState", Function::new(ctx.clone(), is_state)?)?;
    exports.set("step", Function::new(ctx.clone(), step)?)?;
    let log = |line: String| tracing::info!("script: {line}");
    exports.set("log", Function::new(ctx.clone(), log)?)?;

    for (name, text) in PRELUDE {
        let set_up: Function = evaluate(ctx, name, text)?.get("default")?;
        set_up.call::<_, ()>((exports.clone(),))?;
    }

    let prelude = Prelude {
        as_array: exports.get("asArray")?,
        object_prototype: exports.get_prototype().expect("it is a plain object"),
        person_prototype: exports.get("personPrototype")?,
        refusal_prototype: exports.get("refusalPrototype")?,
        exports,
    };
    Workspace::of(ctx).prelude.get_or_init(|| prelude);
    Ok(())
}

fn load_module(ctx: &Ctx, file: &str, text: &str) -> rquickjs::Result<Value> {
    let module = evaluate(ctx, file, text)?;
    let workspace = Workspace::of(ctx);
    let describe: Function = workspace.prelude().exports.get("describe")?;
    let described: Object = describe.call((module,))?;

    let functions = described.get("functions")?;
    workspace.functions.get_or_init(|| functions);
    workspace.convert(ctx, &described.get("shape")?, Purpose::Output)
}

/// Gives the module's exports.
fn evaluate<'js>(ctx: &Ctx<'js>, name: &str, text: &str) -> rquickjs::Result<Object<'js>> {
    let (module, done) = Module::declare(ctx.clone(), name, text)?.eval()?;
    done.finish::<()>()?;
    module.namespace()
}

/// The prelude's `step(steps)`.
fn step(ctx: Ctx, steps: f64) -> rquickjs::Result<()> {
    Workspace::of(&ctx).step(&ctx, steps as usize)
}

/// The prelude's `replaceItems(array, start, count, items)`.
fn replace_items<'js>(
    ctx: Ctx<'js>,
    array: JsValue<'js>,
    start: usize,
    count: usize,
    items: Vec<JsValue<'js>>,
) -> rquickjs::Result<()> {
    let Some(handle) = Handle::of(&array) else {
        return Err(misuse(&ctx, "this method is for an array of the state"));
    };
    Access::to(handle, &ctx, |array| array.replace(start, count, items))
}
