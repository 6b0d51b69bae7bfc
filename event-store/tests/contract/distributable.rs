//! What keeps the schema fit for Citus, checked in the catalogue of plain PostgreSQL.

use std::collections::BTreeSet;

use roomlog_event_store::Store;
use roomlog_event_store::db::sql;
use roomlog_migrations::{REFERENCE_TABLES, distributed_tables};

use crate::support::*;

/// Each names what Citus would refuse, among the tables `t`.
const OBSTACLES: [&str; 4] = [
    "SELECT 'unclassed ' || relname FROM t WHERE class IS NULL OR (class = 'distributed') <> (part IS NOT NULL)",
    "SELECT 'key ' || CAST(indexrelid AS regclass) FROM t JOIN pg_index ON indrelid = t.oid
     WHERE class = 'distributed' AND (indisunique OR indisexclusion) AND indkey[0] <> part",
    "SELECT 'trigger ' || tgname FROM t JOIN pg_trigger ON tgrelid = t.oid WHERE NOT tgisinternal",
    "SELECT 'foreign key ' || conname FROM t JOIN pg_constraint ON conrelid = t.oid WHERE contype = 'f'",
];

async fn obstacles(store: &Store) -> BTreeSet<String> {
    let query = sql(format!(
        "WITH t AS (
            SELECT c.oid, relname, (SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attname = 'part') AS part,
                CASE WHEN relname = ANY (string_to_array($1, ' ')) THEN 'distributed'
                    WHEN relname = ANY (string_to_array($2, ' ')) THEN 'reference' END AS class
            FROM pg_class c WHERE relkind IN ('r', 'p') AND relnamespace = to_regnamespace(current_schema())
         ) {}",
        OBSTACLES.join(" UNION ALL ")
    ));
    let (distributed, reference) = (
        distributed_tables().collect::<Vec<_>>().join(" "),
        REFERENCE_TABLES.join(" "),
    );
    let found = store
        .db()
        .read(query.bind(&*distributed).bind(&*reference))
        .await
        .unwrap();
    found.into_iter().map(|(obstacle,)| obstacle).collect()
}

#[tokio::test]
async fn every_table_can_be_distributed() {
    let database = TestDatabase::postgres().await;
    let store = open(&database).await;
    assert_eq!(obstacles(&store).await, BTreeSet::new());
    let tables = count(&store, "pg_tables WHERE schemaname = current_schema()").await;
    assert_eq!(
        tables as usize,
        distributed_tables().count() + REFERENCE_TABLES.len()
    );

    for planted in [
        "CREATE TABLE roomlog_new (part BIGINT PRIMARY KEY)",
        "CREATE UNIQUE INDEX names ON roomlog_rooms (name, part)",
        "CREATE TRIGGER quiet BEFORE UPDATE ON roomlog_feed FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "ALTER TABLE roomlog_rows ADD CONSTRAINT built FOREIGN KEY (build) REFERENCES roomlog_builds",
    ] {
        run_sql(&store, planted).await;
    }
    let planted = [
        "unclassed roomlog_new",
        "key names",
        "trigger quiet",
        "foreign key built",
    ];
    assert_eq!(obstacles(&store).await, planted.map(String::from).into());
}

#[tokio::test]
async fn distributing_without_citus_is_refused_with_the_remedy() {
    let database = TestDatabase::postgres().await;
    let store = open(&database).await;
    assert_says(
        refusal(store.db().distribute().await),
        "CREATE EXTENSION citus",
    );
    assert!(!open(&database).await.db().is_distributed());
}
