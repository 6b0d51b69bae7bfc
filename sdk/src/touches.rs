//! Recording which entities a fold or a decision touches.

use std::cell::RefCell;

use roomlog_core::cartridge::Touches;
use roomlog_core::{Event, Reads, Refusal};
use smol_str::SmolStr;

/// What an accessor did to an entity.
#[derive(Clone, Copy)]
pub(crate) enum Touch {
    Read,
    Change,
    Create,
}

#[derive(Default)]
enum Recording {
    #[default]
    Off,
    Fold(Touches),
    Decision(Reads),
}

thread_local! {
    // Folds and decisions are synchronous, so whatever this thread touches meanwhile is theirs.
    static RECORDING: RefCell<Recording> = RefCell::default();
}

pub(crate) fn note(name: &str, touch: Touch) {
    RECORDING.with_borrow_mut(|recording| match (recording, touch) {
        (Recording::Off, _) => {}
        (Recording::Fold(touches), Touch::Read) => touches.read(name),
        (Recording::Fold(touches), Touch::Change) => touches.change(name),
        (Recording::Fold(touches), Touch::Create) => touches.create(name),
        // A decision may try a change on a copy of the state, and go by what it finds there.
        (Recording::Decision(reads), _) => reads.names.push(name.into()),
    });
}

/// Only a decision keeps these names. A fold that scans would else name every entity in its record.
pub(crate) fn note_scan<'a>(names: impl Iterator<Item = &'a SmolStr>) {
    RECORDING.with_borrow_mut(|recording| {
        if let Recording::Decision(reads) = recording {
            reads.names.extend(names.cloned());
            reads.scanned = true;
        }
    });
}

/// Folds events until `touches` is full, and notes there what each one touches.
pub(crate) fn record_fold(
    touches: &mut Touches,
    events: &[Event],
    mut fold: impl FnMut(Event) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let outer = RECORDING.replace(Recording::Fold(std::mem::take(touches)));
    let outcome = Refusal::catch_panic(|| {
        for event in events {
            fold(*event)?;
            let is_full = end_event();
            if is_full {
                break;
            }
        }
        Ok(())
    });
    if let Recording::Fold(recorded) = RECORDING.replace(outer) {
        *touches = recorded;
    }
    outcome
}

/// Returns whether the buffer is now full.
fn end_event() -> bool {
    RECORDING.with_borrow_mut(|recording| {
        let Recording::Fold(touches) = recording else {
            unreachable!("a fold is being recorded");
        };
        touches.end_event();
        touches.is_full()
    })
}

/// Runs a decision, and records what it reads. A panic becomes a refusal.
pub fn record_reads<T>(decide: impl FnOnce() -> Result<T, Refusal>) -> (Result<T, Refusal>, Reads) {
    let outer = RECORDING.replace(Recording::Decision(Reads::default()));
    let decided = Refusal::catch_panic(decide);
    let Recording::Decision(mut reads) = RECORDING.replace(outer) else {
        unreachable!("a decision is being recorded");
    };
    reads.names.sort_unstable();
    reads.names.dedup();
    (decided, reads)
}
