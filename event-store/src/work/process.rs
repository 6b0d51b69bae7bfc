//! Telling that a worker's process is gone, so that its leases need not be waited for.
//!
//! A mistake costs only work: a worker whose lease is taken can commit nothing under it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Tells this process from an earlier one with the same id, as in a container that was restarted.
static RUN: LazyLock<u64> = LazyLock::new(rand::random);

static MACHINE: LazyLock<Option<String>> = LazyLock::new(machine);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Process {
    run: u64,
    id: u32,
    /// The same for processes that can see each other by their ids; none where that cannot be told.
    machine: Option<String>,
    /// That of its room host, if it has one.
    address: Option<String>,
}

impl Process {
    pub fn this(address: Option<String>) -> Self {
        Self {
            run: *RUN,
            id: std::process::id(),
            machine: MACHINE.clone(),
            address,
        }
    }

    /// Whether this process, which is starting, knows that the other has ended.
    pub fn has_outlived(&self, other: &Self) -> bool {
        if self.run == other.run {
            return false;
        }
        let has_its_address = self.address.is_some() && self.address == other.address;
        let is_beside_it = self.machine.is_some() && self.machine == other.machine;
        has_its_address || (is_beside_it && (self.id == other.id || has_ended(other.id)))
    }
}

/// Identifies the machine and its namespace of processes, by Linux's `/proc`. It names the user
/// too, since others' processes may be hidden there.
fn machine() -> Option<String> {
    let read = |path| std::fs::read_to_string(path).ok();
    let status = read("/proc/self/status")?;
    let user = status.lines().find(|line| line.starts_with("Uid:"))?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    let parts = [
        &read("/proc/sys/kernel/random/boot_id")?,
        &read("/proc/sys/kernel/hostname")?,
        &*namespace.to_string_lossy(),
        user,
    ];
    Some(parts.map(str::trim).join(" "))
}

/// A process that was killed stays a zombie until its parent asks after it.
fn has_ended(id: u32) -> bool {
    match std::fs::read_to_string(format!("/proc/{id}/status")) {
        Ok(status) => status.contains("\nState:\tZ"),
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
    }
}
