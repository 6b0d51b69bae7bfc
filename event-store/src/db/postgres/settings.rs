//! The settings that every statement runs with.

use std::time::Duration;

/// They override whatever the server, the database, the role or the URL's `options` say.
const SETTINGS: &[(&str, &str)] = &[
    // Our statements wait for a row's lock and then go on, where stricter levels would fail them.
    ("default_transaction_isolation", "'read committed'"),
    ("standard_conforming_strings", "on"),
    // The store's own timeout is the only one.
    ("lock_timeout", "0"),
    ("idle_session_timeout", "0"),
    // Every statement is written for one plan, of lookups in an index. These leave the planner no
    // other, so its statistics, which are missing or stale just when a table grows fastest, decide
    // nothing.
    ("enable_indexscan", "on"),
    ("enable_indexonlyscan", "on"),
    ("enable_tidscan", "on"),
    ("enable_nestloop", "on"),
    ("enable_hashagg", "on"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_sort", "off"),
    ("enable_incremental_sort", "off"),
    ("max_parallel_workers_per_gather", "0"),
    // A plan that cannot avoid a step turned off above looks so costly that it would be compiled.
    ("jit", "off"),
];

/// The same, for settings whose value depends on the server. A null leaves one as it is.
const COMPUTED_SETTINGS: &[(&str, &str)] = &[
    // An acknowledgement means durable. How many standbys must have it too is the operator's to
    // say.
    (
        "synchronous_commit",
        "replace(current_setting('synchronous_commit'), 'off', 'on')",
    ),
    // Citus finds a statement's shard from the values of its parameters, which a generic plan does
    // not have.
    (
        "plan_cache_mode",
        "CASE WHEN EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')
            THEN 'auto' ELSE 'force_generic_plan' END",
    ),
    // New in PostgreSQL 17.
    (
        "transaction_timeout",
        "CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL THEN '0' END",
    ),
];

/// How long settings last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SettingScope {
    Session,
    Transaction,
}

/// The statements that make our settings. The server's own timeout ends a statement whose sender
/// has died.
pub(super) fn script(scope: SettingScope, statement_timeout: Duration) -> String {
    let is_local = scope == SettingScope::Transaction;
    let set = if is_local { "SET LOCAL" } else { "SET" };

    let milliseconds = timeout_millis(statement_timeout);
    let mut script = format!("{set} statement_timeout = {milliseconds}");
    for (name, value) in SETTINGS {
        script += &format!("; {set} {name} = {value}");
    }
    for (name, value) in COMPUTED_SETTINGS {
        script += &format!(
            "; SELECT set_config('{name}', {value}, {is_local}) WHERE ({value}) IS NOT NULL"
        );
    }
    script
}

/// A duration as the value of a timeout, for which zero would mean none.
pub(super) fn timeout_millis(duration: Duration) -> u128 {
    duration.as_millis().clamp(1, i32::MAX as u128)
}
