/// Which database a piece of SQL is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// PostgreSQL 15 or later.
    Postgres,
    /// The bundled SQLite.
    Sqlite,
}

impl Dialect {
    /// Spells out the few places, marked by braces, where the two backends differ.
    ///
    /// | written | meaning |
    /// |---|---|
    /// | `{postgres: …}`, `{sqlite: …}` | text for that backend alone |
    /// | `{blob}` | the type for bytes |
    /// | `{key}` | the type for text that sorts by its bytes |
    /// | `{now}` | the database's clock, in microseconds |
    /// | `{each TABLE ALIAS [BY INDEX] ON CONDITION [ORDER BY … or FOR UPDATE]}` | a join that looks rows up by the primary key, or by that index |
    /// | `{optional …}` | the same as a left join |
    /// | `{by_key TABLE}` | after a table's name and alias: SQLite must use its primary key |
    ///
    /// PostgreSQL cannot be told which index to use, and takes any that has one of the condition's columns. Where two
    /// do, write the last column's equality as `BETWEEN x AND x`, and `ORDER BY` it. Sorting is turned off, so only the
    /// index that has that order will do.
    ///
    /// # Panics
    ///
    /// On any other braces. SQL text is never made from users' input.
    pub fn expand(self, sql: &str) -> String {
        let mut expanded = String::with_capacity(sql.len());
        let mut rest = sql;
        while let Some((before, opened)) = rest.split_once('{') {
            let (mark, after) = opened.split_once('}').expect("a brace in SQL is closed");
            expanded.push_str(before);
            self.spell(mark, &mut expanded);
            rest = after;
        }
        expanded + rest
    }

    fn spell(self, mark: &str, out: &mut String) {
        let (name, text) = mark.split_once(char::is_whitespace).unwrap_or((mark, ""));
        out.push_str(match (name, self) {
            ("postgres:", Self::Postgres) | ("sqlite:", Self::Sqlite) => text,
            ("postgres:" | "sqlite:", _) => "",
            ("blob", Self::Postgres) => "BYTEA",
            ("blob", Self::Sqlite) => "BLOB",
            ("key", Self::Postgres) => "TEXT COLLATE \"C\"",
            ("key", Self::Sqlite) => "TEXT",
            ("now", Self::Postgres) => {
                "CAST(date_part('epoch', statement_timestamp()) * 1e6 AS BIGINT)"
            }
            ("now", Self::Sqlite) => "CAST(unixepoch('subsec') * 1e6 AS BIGINT)",
            ("each", _) => return out.push_str(&self.lookup_join("CROSS", text)),
            ("optional", _) => return out.push_str(&self.lookup_join("LEFT", text)),
            ("by_key", Self::Postgres) => "",
            ("by_key", Self::Sqlite) => {
                return out.push_str(&format!("INDEXED BY {}", sqlite_key(text)));
            }
            _ => panic!("unknown mark in SQL: {mark}"),
        });
    }

    fn lookup_join(self, kind: &str, text: &str) -> String {
        let (source, condition) = text
            .split_once(" ON ")
            .expect("a lookup join has a condition");
        let (table, alias, index) = match source.split_whitespace().collect::<Vec<_>>()[..] {
            [table, alias] => (table, alias, sqlite_key(table)),
            [table, alias, "BY", index] => (table, alias, index.to_owned()),
            _ => panic!("a lookup join has a table and an alias: {source}"),
        };
        match self {
            // OFFSET 0 keeps the planner from flattening the subquery, and then choosing another order for the join.
            Self::Postgres => {
                let on = if kind == "LEFT" { " ON true" } else { "" };
                format!(
                    "{kind} JOIN LATERAL (SELECT * FROM {table} {alias} WHERE {condition} OFFSET 0) AS {alias}{on}"
                )
            }
            // SQLite never reorders these joins, walks an index in order, and needs no row locks.
            Self::Sqlite => {
                let unordered = condition
                    .split_once("ORDER BY")
                    .map_or(condition, |(condition, _)| condition);
                format!(
                    "{kind} JOIN {table} {alias} INDEXED BY {index} ON {}",
                    unordered.trim_end_matches("FOR UPDATE")
                )
            }
        }
    }
}

/// SQLite's name for a table's primary key.
fn sqlite_key(table: &str) -> String {
    format!("sqlite_autoindex_{table}_1")
}
