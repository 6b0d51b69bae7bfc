//! How many connections the process has file descriptors for.

use std::io;

use crate::server::limits;
use crate::server::options::ServerOptions;

/// Raises the process's limit on open files as far as it may, and returns how many connections then
/// fit.
pub(super) fn connection_limit(options: &ServerOptions) -> io::Result<usize> {
    let kept_back = options
        .reserved_files
        .saturating_add(limits::SPARE_CONNECTIONS);
    let limit = raise_limit();
    let left = limit.saturating_sub(kept_back);

    if left == 0 {
        let message = format!(
            "this process may open {limit} files, and needs more than {kept_back}: \
             raise `ulimit -n`"
        );
        return Err(io::Error::other(message));
    }
    if left < options.connections {
        let wanted = options.connections;
        tracing::warn!(
            "this process may open {limit} files, so it takes {left} connections, not {wanted}"
        );
    }
    Ok(left.min(options.connections))
}

/// Returns the limit that then holds.
#[cfg(unix)]
fn raise_limit() -> usize {
    let raised = rlimit::increase_nofile_limit(u64::MAX);
    match raised.or_else(|_| rlimit::Resource::NOFILE.get_soft()) {
        Ok(limit) => usize::try_from(limit).unwrap_or(usize::MAX),
        Err(_) => usize::MAX,
    }
}

/// Sockets count against no such limit here.
#[cfg(not(unix))]
fn raise_limit() -> usize {
    usize::MAX
}
