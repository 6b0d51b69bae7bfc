//! Carrying a PostgreSQL view's grants over to the one that replaces it.

use roomlog_core::Result;
use roomlog_event_store::db::{Transaction, sql};

/// The grants on the view `$1`, as statements. Those on single columns are left out if the view
/// `$2` has no such column.
const SELECT_GRANTS: &str = "
    SELECT format('GRANT %s %s ON %s TO %s %s',
        privilege_type, columns, CAST($1 AS TEXT),
        CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS TEXT) END,
        CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM (
        SELECT relacl AS acl, '' AS columns FROM pg_class WHERE oid = to_regclass($1)
        UNION ALL
        SELECT attacl, format('(%I)', attname)
        FROM pg_attribute
        WHERE attrelid = to_regclass($1)
            AND attname IN (SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($2))
    ) AS lists, aclexplode(acl)";

/// A role's name may hold any character, so a statement goes as a value and never as text.
const RUN_GRANT: &str = "DO $$ BEGIN EXECUTE current_setting('roomlog.grant'); END $$";

pub(super) struct Grant(String);

pub(super) async fn for_replacement(
    transaction: &mut Transaction,
    view: &str,
    replacement: &str,
) -> Result<Vec<Grant>> {
    let query = sql(SELECT_GRANTS).bind(view).bind(replacement);
    let statements: Vec<(String,)> = transaction.fetch(query).await?;
    Ok(statements.into_iter().map(|(text,)| Grant(text)).collect())
}

pub(super) async fn give(transaction: &mut Transaction, grants: Vec<Grant>) -> Result<()> {
    for Grant(statement) in grants {
        let set = sql("SELECT set_config('roomlog.grant', $1, true)");
        transaction.execute(set.bind(statement.as_str())).await?;
        transaction.execute(sql(RUN_GRANT)).await?;
    }
    Ok(())
}
