//! What went wrong in a script, and where.

use roomlog_core::{Code, Refusal};
use rquickjs::{Coerced, Ctx, Error, Object};

use super::ffi::take_backtrace;
use super::meter::{Budget, Limit};
use super::workspace::{JsValue, Workspace};

pub(super) const ASYNCHRONOUS: &str = "rules cannot be asynchronous, or import while they run: \
    use no promise, and context.setTimer for what comes later";

const FROZEN: &str = "globals, built-ins and exports are frozen: keep what changes in the state";
const NO_IO: &str = "a script has no I/O: have a command bring what it needs";
const NO_TIMERS: &str = "use context.setTimer in a command";
const NO_IMPORTS: &str = "a script is one file: bundle what it imports into it, as with esbuild";

/// What to add to a message that has these words. The missing globals stay undefined, so that a
/// library can find out what it lacks.
const ADVICE: &[(&str, &str)] = &[
    ("setTimeout is not defined", NO_TIMERS),
    ("setInterval is not defined", NO_TIMERS),
    ("setImmediate is not defined", NO_TIMERS),
    ("queueMicrotask is not defined", NO_TIMERS),
    ("performance is not defined", "use context.now in a command"),
    ("crypto is not defined", "use context.roll in a command"),
    ("fetch is not defined", NO_IO),
    ("process is not defined", NO_IO),
    ("require is not defined", NO_IMPORTS),
    ("could not load module", NO_IMPORTS),
    (
        "is not defined",
        "declare it, and keep what must last in the state",
    ),
    ("is not extensible", FROZEN),
    ("is read-only", FROZEN),
    ("could not delete property", FROZEN),
];

/// A thrown text may be of any length, and ends in a log.
const MOST_CHARACTERS: usize = 1000;

pub(crate) enum Failure {
    /// The script called `refuse`.
    Refused(Refusal),
    Fault(Fault),
}

pub(crate) struct Fault {
    pub message: String,
    /// Whether the message is ours alone, and so quotes no personal text.
    pub is_own: bool,
    /// Those of the script's lines that were running, innermost first.
    pub lines: Vec<u32>,
}

impl Failure {
    pub(super) fn own(message: impl Into<String>) -> Self {
        Self::Fault(Fault {
            message: message.into(),
            is_own: true,
            lines: Vec::new(),
        })
    }

    pub(super) fn caught(ctx: &Ctx, error: &Error, file: &str) -> Self {
        if !error.is_exception() {
            return Self::own(error.to_string());
        }
        let thrown = ctx.catch();
        let backtrace = take_backtrace(ctx);
        if let Some(refusal) = thrown.as_object().and_then(refusal_in) {
            return Self::Refused(refusal);
        }

        let own_stack = thrown.as_exception().and_then(|error| error.stack());
        let stack = own_stack.or(backtrace).unwrap_or_default();
        let message = with_advice(describe(&thrown));
        // Describing it may have thrown too.
        ctx.catch();
        take_backtrace(ctx);

        Self::Fault(Fault {
            message,
            is_own: false,
            lines: lines_in(&stack, file),
        })
    }

    /// The failure of a call that passed a limit. The script may have caught that and failed in
    /// another way, so only the lines of `failure` are kept.
    pub(super) fn past(limit: Limit, budget: Budget, failure: Option<Self>) -> Self {
        let message = match limit {
            Limit::Steps => format!(
                "it took more than {} steps: is there a loop without end, or a slow regular \
                 expression?",
                budget.steps
            ),
            Limit::Memory => format!("it took more than {} MiB of memory", budget.bytes >> 20),
            Limit::Stack => format!(
                "it went past the stack size of {} KiB: is there a recursion without end?",
                budget.stack_bytes >> 10
            ),
        };
        let lines = match failure {
            Some(Self::Fault(fault)) => fault.lines,
            _ => Vec::new(),
        };
        Self::Fault(Fault {
            message,
            is_own: true,
            lines,
        })
    }
}

fn refusal_in(thrown: &Object) -> Option<Refusal> {
    if thrown.as_value().is_proxy() {
        return None;
    }
    let workspace = Workspace::of(thrown.ctx());
    if thrown.get_prototype()? != workspace.prelude.get()?.refusal_prototype {
        return None;
    }
    let text = |name| {
        thrown
            .get::<_, rquickjs::String>(name)
            .ok()?
            .to_string_lossy()
            .ok()
    };
    let code = Code::from(text("code")?);
    Some(Refusal::new(code, text("message")?))
}

fn describe(thrown: &JsValue) -> String {
    let text = if thrown.is_error() {
        thrown.get::<Coerced<String>>().ok().map(|text| text.0)
    } else {
        let json = thrown.ctx().json_stringify(thrown).ok().flatten();
        let json = json.and_then(|json| json.to_string().ok());
        let shown = json.unwrap_or_else(|| thrown.type_name().into());
        Some(format!(
            "it threw {shown}; to say no, call refuse(code, message)"
        ))
    };
    let text = text.unwrap_or_else(|| "it threw an error that has no text".into());
    text.chars().take(MOST_CHARACTERS).collect()
}

fn with_advice(message: String) -> String {
    match ADVICE.iter().find(|(words, _)| message.contains(words)) {
        // A test's failure may quote a script's, with its advice.
        Some((_, advice)) if !message.contains(advice) => format!("{message}; {advice}"),
        _ => message,
    }
}

/// The script's line numbers in a stack, whose frames are like `    at score (game.js:12:5)`.
fn lines_in(stack: &str, file: &str) -> Vec<u32> {
    let line_of = |frame: &str| {
        let (place, _column) = frame.rsplit_once(':')?;
        let (own, line) = place.rsplit_once(':')?;
        let before = own.strip_suffix(file)?;
        if !before.ends_with(['(', ' ']) {
            return None;
        }
        line.parse().ok()
    };
    let mut lines: Vec<u32> = stack.lines().filter_map(line_of).collect();
    lines.dedup();
    lines
}
