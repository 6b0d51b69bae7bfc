//! The auditor's commands, as real processes.

mod archive;
mod backups;
mod erasure;
mod evidence;
mod formats;
mod history;
mod leaks;
mod privacy;
mod proof;
mod sealed;
mod sealed_evidence;
mod support;
mod upgrading;
