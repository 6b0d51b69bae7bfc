//! What a viewer gets, less what may differ without being a leak.

use std::fmt;

use roomlog_core::{At, Change, Refusal};
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::frame::Frame;
use crate::machine::Answer;
use crate::messages::{IntentResult, Notice, Preview, Rejection};

/// Stands for a position that is not compared.
const SOMEWHERE: &str = "B@S";

/// How something reaches a viewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WayOut {
    /// The answer to a command or a macro: whether it was stored, changed nothing or was refused,
    /// and in which words.
    Answer,
    /// The results of a queue of intents.
    Intents,
    /// A checkout's preview.
    Preview,
    /// A patch.
    Patch,
    /// A whole view: the first of a connection, or the one that a patch leads to.
    View,
    /// A notice, or why a connection was closed.
    Notice,
}

impl fmt::Display for WayOut {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Answer => "answer",
            Self::Intents => "intents",
            Self::Preview => "preview",
            Self::Patch => "patch",
            Self::View => "view",
            Self::Notice => "notice",
        })
    }
}

/// One thing that the viewer of [`Twins`](crate::testing::Twins) got.
#[derive(Clone, Debug)]
pub struct Received {
    /// In which step. Their first view is step 0.
    pub step: usize,
    /// How.
    pub way_out: WayOut,
    /// What is compared of it.
    pub json: Box<RawValue>,
}

/// Writes down what a viewer gets in one step.
pub(super) struct Transcript<'a> {
    pub received: &'a mut Vec<Received>,
    pub step: usize,
    pub has_positions: bool,
}

/// A preview less its candidate's id, which is random, and its positions, which a GM may learn.
#[derive(Serialize)]
struct PreviewContents<'a> {
    diff: &'a [Change],
    changes: usize,
    migration: &'a [String],
}

impl Transcript<'_> {
    pub fn frame(&mut self, frame: &Frame) {
        if let Some((_, patch)) = &frame.patch {
            self.add(WayOut::Patch, patch);
        }
        self.add(WayOut::View, &frame.view);
    }

    pub fn answer(&mut self, way_out: WayOut, answer: &Result<Answer, Rejection>) {
        match answer {
            Ok(Answer::At(at)) => self.add(way_out, json!({ "stored": self.position(*at) })),
            Ok(Answer::Unchanged(at)) => {
                self.add(way_out, json!({ "unchanged": self.position(*at) }));
            }
            Ok(Answer::Intents(results)) => {
                let results: Vec<_> = results.iter().map(|one| self.result(one)).collect();
                self.add(way_out, results);
            }
            Ok(Answer::Preview(preview)) => self.preview(preview),
            Ok(Answer::View(frame)) => self.frame(frame),
            Ok(Answer::State(..) | Answer::Done) => {}
            Err(rejection) => self.rejection(way_out, rejection),
        }
    }

    pub fn rejection(&mut self, way_out: WayOut, rejection: &Rejection) {
        let refusal = Refusal::new(rejection.kind(), rejection);
        self.add(way_out, json!({ "refused": refusal }));
    }

    /// Those about checkouts reach only GMs, and hold positions and counts.
    pub fn notice(&mut self, notice: &Notice) {
        match notice {
            Notice::Sight { .. } => self.add(WayOut::Notice, notice),
            Notice::CheckoutPreparing { .. } => {}
            Notice::CheckoutReady(preview) => self.preview(preview),
            Notice::CheckoutDropped { reason } => {
                self.add(WayOut::Notice, json!({ "checkout_dropped": reason.code }));
            }
        }
    }

    fn result(&self, result: &IntentResult) -> serde_json::Value {
        match result.at {
            Some(at) => json!({ "applied": self.position(at) }),
            None => json!({ "refused": result.refused }),
        }
    }

    fn preview(&mut self, preview: &Preview) {
        let contents = PreviewContents {
            diff: &preview.diff,
            changes: preview.changes,
            migration: &preview.migration,
        };
        self.add(WayOut::Preview, contents);
    }

    fn position(&self, at: At) -> String {
        if self.has_positions {
            return at.to_string();
        }
        SOMEWHERE.into()
    }

    fn add(&mut self, way_out: WayOut, value: impl Serialize) {
        self.received.push(Received {
            step: self.step,
            way_out,
            json: to_raw_value(&value).expect("what is sent is JSON"),
        });
    }
}
