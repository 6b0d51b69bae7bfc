//! Recording what a fold touches, and what a decision or a view reads.

use std::cell::RefCell;

use roomlog_core::cartridge::Touches;
use roomlog_core::fields::Extent;
use roomlog_core::{Event, Refusal};
use smol_str::SmolStr;

use super::shared::Source;

/// One place in one container.
#[derive(Debug, PartialEq)]
pub(crate) struct Read {
    pub(super) source: Source,
    pub(super) entity: Option<SmolStr>,
    pub(super) field: Option<&'static str>,
    pub(super) item: Option<SmolStr>,
    pub(super) extent: Extent,
}

impl Read {
    pub(super) fn new(source: Source, entity: Option<&str>, extent: Extent) -> Self {
        Self {
            source,
            entity: entity.map(SmolStr::new),
            field: None,
            item: None,
            extent,
        }
    }

    /// The steps from the container to the place.
    pub(super) fn steps(&self) -> impl Iterator<Item = &str> {
        let steps = [self.entity.as_deref(), self.field, self.item.as_deref()];
        steps.into_iter().flatten()
    }
}

#[derive(Default)]
enum Recording {
    #[default]
    Off,
    Fold(Touches),
    Reads(Vec<Read>),
}

thread_local! {
    // Rules are synchronous, so whatever this thread touches meanwhile is theirs.
    static RECORDING: RefCell<Recording> = RefCell::default();
}

/// An entity was looked up or changed. A decision may try a change on a copy of the state and go by
/// what it finds there, so for a decision both are reads.
pub(super) fn note_entity(name: &str, read: impl FnOnce() -> Read) {
    RECORDING.with_borrow_mut(|recording| match recording {
        Recording::Off => {}
        Recording::Fold(touches) => touches.touch(name),
        Recording::Reads(reads) => push(reads, read()),
    });
}

/// Any other read. A fold does not note it, or one that scans would name every entity in its record.
pub(super) fn note_read(read: impl FnOnce() -> Read) {
    RECORDING.with_borrow_mut(|recording| {
        if let Recording::Reads(reads) = recording {
            push(reads, read());
        }
    });
}

fn push(reads: &mut Vec<Read>, read: Read) {
    // A loop often reads one thing again and again.
    if reads.last() != Some(&read) {
        reads.push(read);
    }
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

/// Runs `read`, and records what it reads. A panic becomes a refusal.
pub(crate) fn record_reads<T>(
    read: impl FnOnce() -> Result<T, Refusal>,
) -> (Result<T, Refusal>, Vec<Read>) {
    let outer = RECORDING.replace(Recording::Reads(Vec::new()));
    let outcome = Refusal::catch_panic(read);
    let reads = take_reads();
    RECORDING.set(outer);
    (outcome, reads)
}

/// What has been recorded so far. The recording goes on.
pub(crate) fn take_reads() -> Vec<Read> {
    RECORDING.with_borrow_mut(|recording| match recording {
        Recording::Reads(reads) => std::mem::take(reads),
        Recording::Off | Recording::Fold(_) => Vec::new(),
    })
}

/// Runs the engine's own look at a state, which is no read of the rules'.
pub(super) fn unrecorded<T>(look: impl FnOnce() -> T) -> T {
    /// Puts the recording back after a panic too.
    struct Paused(Recording);

    impl Drop for Paused {
        fn drop(&mut self) {
            RECORDING.set(std::mem::take(&mut self.0));
        }
    }

    let _paused = Paused(RECORDING.take());
    look()
}
