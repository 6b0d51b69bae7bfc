//! The auditor's commands, as real processes.

mod archive;
mod console;
mod history;
mod privacy;
mod proof;
mod support;
