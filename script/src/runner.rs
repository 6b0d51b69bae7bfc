//! Making calls on one of a program's interpreters, and turning their failures into refusals.

use roomlog_core::Refusal;

use crate::function::Site;
use crate::interpreter::{Call, Failure, Host, Interpreter, Outcome};
use crate::program::Program;

/// Has an interpreter to itself, from its first call until it is dropped.
pub(crate) struct Runner<'a> {
    program: &'a Program,
    interpreter: Option<Interpreter>,
    /// The steps that its last call took.
    pub steps: i64,
}

impl<'a> Runner<'a> {
    /// Given no interpreter, it takes one of the program's at its first call.
    pub fn new(program: &'a Program, interpreter: Option<Interpreter>) -> Self {
        Self {
            program,
            interpreter,
            steps: 0,
        }
    }

    /// A refusal with the code `Panicked` is a fault of the script, and says where it is.
    pub fn call(&mut self, site: Site, call: Call, host: &mut Host) -> Result<Outcome, Refusal> {
        let program = self.program;
        match program.cross_check() {
            Some(check) if check.is_due(call.function) => {
                check.call(program, self, site, call, host)
            }
            _ => self.call_once(site, call, host),
        }
    }

    /// Makes a call that is never cross-checked.
    pub fn call_once(
        &mut self,
        site: Site,
        call: Call,
        host: &mut Host,
    ) -> Result<Outcome, Refusal> {
        let program = self.program;
        let interpreter = match self.interpreter.take().filter(Interpreter::is_sound) {
            Some(interpreter) => interpreter,
            None => program.take_interpreter()?,
        };

        let interpreter = self.interpreter.insert(interpreter);
        let budget = call.budget;
        let outcome = interpreter.call(call, host);
        self.steps = budget.steps.saturating_sub(interpreter.steps_left());
        program.note_steps(self.steps);

        outcome.map_err(|failure| match failure {
            Failure::Refused(refusal) => refusal.of_game(),
            Failure::Fault(fault) if site.is_sensitive && !fault.is_own => {
                let withheld = "the message is withheld, since it may quote personal text";
                program.report(site, withheld, &fault.lines)
            }
            Failure::Fault(fault) => program.report(site, fault.message, &fault.lines),
        })
    }

    /// Drops it without giving its interpreter back to the program.
    pub fn discard(mut self) {
        self.interpreter = None;
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        if let Some(interpreter) = self.interpreter.take() {
            self.program.give_back(interpreter);
        }
    }
}
