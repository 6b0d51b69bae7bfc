//! The address of an event, `branch@seq`.

use std::fmt;
use std::str::FromStr;

use crate::refusal::Refusal;
use crate::text::{excerpt, serde_as_text};

/// Event `seq` on the lineage of `branch`, written `branch@seq`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct At {
    /// Counts from 1. Each checkout opens the next.
    pub branch: u32,
    /// The number of stored events on the lineage so far.
    pub seq: u64,
}

impl At {
    /// Where every room begins: `1@0`.
    pub const START: Self = Self { branch: 1, seq: 0 };

    /// Stands for a position that a client named and the host cannot place. No room has it.
    pub const NOWHERE: Self = Self { branch: 0, seq: 0 };

    /// Another event on the same lineage.
    pub fn with_seq(self, seq: u64) -> Self {
        Self { seq, ..self }
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}@{}", self.branch, self.seq)
    }
}

impl FromStr for At {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        parse(text).ok_or_else(|| {
            Refusal::invalid(format_args!(
                "{} is no position: write branch@seq, such as 1@0",
                excerpt(text)
            ))
        })
    }
}

fn parse(text: &str) -> Option<At> {
    let (branch, seq) = text.split_once('@')?;
    let branch = branch.trim().parse().ok()?;
    let seq = seq.trim().parse().ok()?;
    if branch == 0 {
        return None;
    }
    Some(At { branch, seq })
}

serde_as_text!(At, { "type": "string", "pattern": "^[1-9][0-9]*@[0-9]+$" });
