//! The auditor's commands, as real processes.

mod archive;
mod history;
mod privacy;
mod proof;
mod support;
