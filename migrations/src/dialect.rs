//! Writing SQL once for both backends, with marks in braces where they differ.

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
    /// | `{bigint}` | the type for integers, as a strict table in SQLite must name it |
    /// | `{key}` | the type for text that sorts by its bytes |
    /// | `{now}` | the database's clock, in microseconds |
    /// | `{each TABLE ALIAS ON CONDITION}` | a join that looks rows up by the primary key |
    /// | `{each TABLE ALIAS BY INDEX ON CONDITION}` | the same, by that index |
    /// | `{optional …}` | the same as a left join |
    /// | `{by_key TABLE}` | after a table's name and alias: SQLite must use its primary key |
    ///
    /// A join's condition may end with `ORDER BY …`, `FOR UPDATE` or `FOR KEY SHARE`.
    ///
    /// PostgreSQL cannot be told which index to use, and takes any that has one of the condition's
    /// columns. Where two do, write the last column's equality as `BETWEEN x AND x`, and `ORDER BY`
    /// it. Sorting is turned off, so only the index that has that order will do.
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
            self.expand_mark(mark, &mut expanded);
            rest = after;
        }
        expanded + rest
    }

    fn expand_mark(self, mark: &str, out: &mut String) {
        let (name, text) = mark.split_once(char::is_whitespace).unwrap_or((mark, ""));
        let expansion: &str = match (name, self) {
            ("postgres:", Self::Postgres) => text,
            ("postgres:", Self::Sqlite) => "",
            ("sqlite:", Self::Postgres) => "",
            ("sqlite:", Self::Sqlite) => text,
            ("blob", Self::Postgres) => "BYTEA",
            ("blob", Self::Sqlite) => "BLOB",
            ("bigint", Self::Postgres) => "BIGINT",
            ("bigint", Self::Sqlite) => "INT",
            ("key", Self::Postgres) => "TEXT COLLATE \"C\"",
            ("key", Self::Sqlite) => "TEXT",
            ("now", Self::Postgres) => {
                "CAST(date_part('epoch', statement_timestamp()) * 1e6 AS BIGINT)"
            }
            ("now", Self::Sqlite) => "CAST(unixepoch('subsec') * 1e6 AS BIGINT)",
            ("each", _) => &LookupJoin::parse(JoinKind::Cross, text).to_sql(self),
            ("optional", _) => &LookupJoin::parse(JoinKind::Left, text).to_sql(self),
            ("by_key", Self::Postgres) => "",
            ("by_key", Self::Sqlite) => &format!("INDEXED BY {}", sqlite_primary_key(text)),
            _ => panic!("unknown mark in SQL: {mark}"),
        };
        out.push_str(expansion);
    }
}

/// An `{each …}` or `{optional …}` mark.
struct LookupJoin<'a> {
    kind: JoinKind,
    table: &'a str,
    alias: &'a str,
    /// The index that SQLite is told to use.
    index: String,
    condition: &'a str,
}

#[derive(Clone, Copy)]
enum JoinKind {
    Cross,
    Left,
}

impl<'a> LookupJoin<'a> {
    fn parse(kind: JoinKind, text: &'a str) -> Self {
        let (source, condition) = text
            .split_once(" ON ")
            .expect("a lookup join has a condition");
        let words: Vec<_> = source.split_whitespace().collect();
        let index = match words[..] {
            [table, _alias] => sqlite_primary_key(table),
            [_table, _alias, "BY", index] => index.to_owned(),
            _ => panic!("a lookup join has a table and an alias: {source}"),
        };
        Self {
            kind,
            table: words[0],
            alias: words[1],
            index,
            condition,
        }
    }

    fn to_sql(&self, dialect: Dialect) -> String {
        match dialect {
            Dialect::Postgres => self.for_postgres(),
            Dialect::Sqlite => self.for_sqlite(),
        }
    }

    fn for_postgres(&self) -> String {
        let Self {
            table,
            alias,
            condition,
            ..
        } = self;
        // OFFSET 0 keeps the planner from flattening the subquery, and then choosing another order
        // for the join.
        let lookup = format_args!("SELECT * FROM {table} {alias} WHERE {condition} OFFSET 0");
        match self.kind {
            JoinKind::Cross => format!("CROSS JOIN LATERAL ({lookup}) AS {alias}"),
            JoinKind::Left => format!("LEFT JOIN LATERAL ({lookup}) AS {alias} ON true"),
        }
    }

    /// SQLite never reorders these joins, walks an index in order, and needs no row locks.
    fn for_sqlite(&self) -> String {
        let Self {
            table,
            alias,
            index,
            ..
        } = self;
        let join = match self.kind {
            JoinKind::Cross => "CROSS JOIN",
            JoinKind::Left => "LEFT JOIN",
        };
        let unordered = match self.condition.split_once("ORDER BY") {
            Some((condition, _order)) => condition,
            None => self.condition,
        };
        let condition = unordered
            .trim_end_matches("FOR UPDATE")
            .trim_end_matches("FOR KEY SHARE");
        format!("{join} {table} {alias} INDEXED BY {index} ON {condition}")
    }
}

/// SQLite's name for a table's primary key.
fn sqlite_primary_key(table: &str) -> String {
    format!("sqlite_autoindex_{table}_1")
}
