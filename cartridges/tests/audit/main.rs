//! The auditor's commands, as real processes.

mod archive;
mod archive_races;
mod backups;
mod deletion;
mod erasure;
mod evidence;
mod formats;
mod history;
mod leaks;
mod privacy;
mod proof;
mod retention;
mod sealed;
mod sealed_evidence;
mod support;
mod upgrading;
