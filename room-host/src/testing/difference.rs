//! Where what a viewer got from two rooms first differs.

use std::collections::BTreeSet;
use std::fmt;

use roomlog_core::diff;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::received::{Received, WayOut};

/// Where a viewer can tell two rooms apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The step's number. The viewer's first view is step 0.
    pub step: usize,
    /// What was done in that step.
    pub action: String,
    /// How the viewer learns of it.
    pub way_out: WayOut,
    /// A JSON Pointer: into the view for a view, a patch or a preview, and else into the answer or
    /// the notice. It is empty where all of it differs.
    pub path: String,
    /// What the left room gave there, as JSON; none if it gave nothing.
    pub left: Option<String>,
    /// The same for the right room.
    pub right: Option<String>,
}

/// One operation of a patch, or one change of a preview.
#[derive(Deserialize)]
struct Operation {
    path: String,
}

#[derive(Deserialize)]
struct Listed<'a> {
    #[serde(borrow)]
    diff: Vec<&'a RawValue>,
}

impl Difference {
    /// `actions` says what each step was.
    pub(super) fn first(left: &[Received], right: &[Received], actions: &[String]) -> Option<Self> {
        let all = left.iter().chain(right);
        let occasions: BTreeSet<_> = all.map(|one| (one.step, one.way_out)).collect();

        for (step, way_out) in occasions {
            let left = got(left, step, way_out);
            let right = got(right, step, way_out);
            let Some([left, right]) = first_unequal(&left, &right) else {
                continue;
            };
            let (path, [left, right]) = narrow(way_out, left, right);
            return Some(Self {
                step,
                action: actions[step].clone(),
                way_out,
                path,
                left,
                right,
            });
        }
        None
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            step,
            action,
            way_out,
            path,
            ..
        } = self;
        let left = self.left.as_deref().unwrap_or("nothing");
        let right = self.right.as_deref().unwrap_or("nothing");
        writeln!(
            f,
            "step {step} ({action}) differs in its {way_out}, at {path:?}"
        )?;
        write!(f, "  left: {left}\n right: {right}")
    }
}

/// `received` is in order of step.
fn got(received: &[Received], step: usize, way_out: WayOut) -> Vec<&RawValue> {
    let start = received.partition_point(|one| one.step < step);
    let of_step = received[start..].iter().take_while(|one| one.step == step);
    of_step
        .filter(|one| one.way_out == way_out)
        .map(|one| &*one.json)
        .collect()
}

/// Texts are compared, since even the order of an object's members can tell a secret.
fn first_unequal<'a>(
    left: &[&'a RawValue],
    right: &[&'a RawValue],
) -> Option<[Option<&'a RawValue>; 2]> {
    (0..left.len().max(right.len()))
        .map(|nth| [left.get(nth).copied(), right.get(nth).copied()])
        .find(|[left, right]| left.map(RawValue::get) != right.map(RawValue::get))
}

/// The first place in which two unequal things differ, and what each has there.
fn narrow(
    way_out: WayOut,
    left: Option<&RawValue>,
    right: Option<&RawValue>,
) -> (String, [Option<String>; 2]) {
    let text = |json: Option<&RawValue>| json.map(RawValue::to_string);

    if let Some(unequal) = first_unequal(&operations(way_out, left), &operations(way_out, right)) {
        // Operations go in order of path, so the earlier one is what the other side lacks.
        let path = unequal.into_iter().flatten().map(path_of).min();
        return (path.unwrap_or_default(), unequal.map(text));
    }
    if let (Some(left), Some(right)) = (left, right)
        && let Some(change) = diff(left, right, true).into_iter().next()
    {
        let values = [change.was.as_deref(), change.value.as_deref()];
        // Where one was accepted and the other refused, each is worth seeing whole.
        let is_of_another_kind = way_out == WayOut::Answer && values.iter().any(Option::is_none);
        if !is_of_another_kind {
            return (change.path, values.map(text));
        }
    }
    (String::new(), [left, right].map(text))
}

fn operations(way_out: WayOut, json: Option<&RawValue>) -> Vec<&RawValue> {
    let operations = match (way_out, json) {
        (WayOut::Patch, Some(patch)) => serde_json::from_str(patch.get()),
        (WayOut::Preview, Some(preview)) => {
            serde_json::from_str(preview.get()).map(|listed: Listed| listed.diff)
        }
        _ => return Vec::new(),
    };
    // A preview that was refused lists nothing.
    operations.unwrap_or_default()
}

fn path_of(operation: &RawValue) -> String {
    let operation: Operation = serde_json::from_str(operation.get()).expect("it has a path");
    operation.path
}
