//! Recording which entities a fold or a decision touches.

use std::cell::RefCell;

use smol_str::SmolStr;

use crate::Refusal;

/// What the accessors have touched since recording began.
#[derive(Default)]
pub(super) struct Touches {
    recording: bool,
    pub read: Vec<SmolStr>,
    pub changed: Vec<SmolStr>,
    pub created: bool,
    /// Only a decision keeps these: a fold that scans would otherwise name every entity in its record.
    pub scanned: Option<Vec<SmolStr>>,
    pub read_absence_of_others: bool,
}

thread_local! {
    // Folds and decisions are synchronous, so whatever this thread touches meanwhile is theirs. The buffers are
    // reused, which keeps allocation out of replay.
    static TOUCHES: RefCell<Touches> = RefCell::default();
}

pub(super) fn note(write: impl FnOnce(&mut Touches)) {
    TOUCHES.with_borrow_mut(|touches| {
        if touches.recording {
            write(touches);
        }
    });
}

pub(super) fn note_change(name: &str, changed: bool, created: bool) {
    note(|touches| {
        if changed {
            &mut touches.changed
        } else {
            &mut touches.read
        }
        .push(name.into());
        touches.created |= created;
    });
}

/// Runs `run`, which must not unwind, and shows `inspect` what it touched.
pub(super) fn record<T>(
    scans: bool,
    run: impl FnOnce() -> T,
    inspect: impl FnOnce(&mut Touches),
) -> T {
    TOUCHES.with_borrow_mut(|touches| {
        touches.read.clear();
        touches.changed.clear();
        (
            touches.recording,
            touches.created,
            touches.read_absence_of_others,
        ) = (true, false, false);
        touches.scanned = scans.then(Vec::new);
    });
    let result = run();
    TOUCHES.with_borrow_mut(|touches| {
        touches.recording = false;
        inspect(touches);
    });
    result
}

/// The entities that a decision read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// Each name that was looked up or scanned, present or not, in order.
    pub names: Vec<SmolStr>,
    /// Whether a scan relied on there being no other entity.
    pub scanned: bool,
}

impl Reads {
    /// Runs a decision and records what it reads. A panic becomes a refusal.
    pub fn record<T>(decide: impl FnOnce() -> Result<T, Refusal>) -> (Result<T, Refusal>, Self) {
        let mut reads = Self::default();
        let keep = |touches: &mut Touches| {
            reads.names = touches.scanned.take().unwrap_or_default();
            reads.names.append(&mut touches.read);
            // A decision may try a change on a copy of the state, and go by what it finds there.
            reads.names.append(&mut touches.changed);
            reads.scanned = touches.read_absence_of_others;
        };
        let decided = record(true, || Refusal::catch_panic(decide), keep);
        reads.names.sort_unstable();
        reads.names.dedup();
        (decided, reads)
    }
}
