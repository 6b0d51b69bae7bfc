//! Searching the records that are rows, in SQL.

use roomlog_core::{Result, Span, Time};

use super::filter::{FieldNeedles, RecordFilter, Wanted};
use crate::db::{Db, Dialect, Statement, TableParameter, sql};

/// The condition that a record is one of [`RecordFilter::outdated`].
const OUTDATED: &str = "(r.type, r.version) IN (SELECT kind, version FROM {rows} AS outdated)";

const SEALED_UP_TO: &str =
    "(SELECT max(s.last) FROM roomlog_segments s WHERE s.part = $1 AND s.room = $2)";

/// What the rows had, at one instant.
#[derive(Default)]
pub(super) struct FoundRows {
    /// In order.
    pub positions: Vec<u64>,
    /// The records up to this position were not rows.
    pub sealed: u64,
}

pub(super) async fn find(
    db: &Db,
    filter: &RecordFilter<'_>,
    wanted: Wanted,
    spans: &[Span],
) -> Result<FoundRows> {
    let conditions = filter.conditions(wanted, db.dialect());
    if conditions.is_empty() {
        let all = spans.iter().flat_map(|span| span.first..=span.last);
        return Ok(FoundRows {
            positions: all.collect(),
            sealed: 0,
        });
    }

    let sealed = if db.has_segments().await? {
        SEALED_UP_TO
    } else {
        "0"
    };
    // One text is several times faster than a row for each.
    let select = format!("string_agg(CAST(r.position AS TEXT), ' '), CAST({sealed} AS BIGINT)");
    let query = filter.query(&select, spans, &conditions);
    let (text, sealed): (Option<String>, Option<i64>) =
        db.read_first(query).await?.unwrap_or_default();

    let text = text.unwrap_or_default();
    let mut positions: Vec<u64> = text.split(' ').flat_map(str::parse).collect();
    positions.sort_unstable();
    Ok(FoundRows {
        positions,
        sealed: sealed.unwrap_or(0).try_into().unwrap_or(0),
    })
}

/// The parameters in the conditions are those that [`query`](Self::query) binds.
impl RecordFilter<'_> {
    fn conditions(&self, wanted: Wanted, dialect: Dialect) -> Vec<String> {
        let mut conditions = self.envelope_conditions(dialect);
        let content = self.content_conditions(dialect);
        match wanted {
            Wanted::Outdated => conditions.push(OUTDATED.into()),
            _ if self.outdated.is_empty() => conditions.extend(content),
            Wanted::Candidates if content.is_empty() => {}
            Wanted::Candidates => {
                conditions.push(format!("({} OR {OUTDATED})", content.join(" AND ")));
            }
            Wanted::Current => {
                conditions.extend(content);
                conditions.push(format!("NOT {OUTDATED}"));
            }
        }
        conditions
    }

    /// The conditions on what no upcaster changes.
    fn envelope_conditions(&self, dialect: Dialect) -> Vec<String> {
        let mut conditions = Vec::new();
        if self.actor.is_some() {
            conditions.push("r.actor = $3".into());
        }
        if self.since.is_some() {
            conditions.push("r.time >= $4".into());
        }
        if self.until.is_some() {
            conditions.push("r.time < $5".into());
        }
        if self.entity_json.is_some() {
            let find = find_function(dialect);
            conditions.push(format!(
                "({find}(r.entities, '[' || $6) > 0 OR {find}(r.entities, ',' || $6) > 0)"
            ));
        }
        conditions
    }

    /// The conditions on the type and the payload.
    fn content_conditions(&self, dialect: Dialect) -> Vec<String> {
        let mut conditions = Vec::new();
        if self.kind.is_some() {
            conditions.push("r.type = $7".into());
        }
        if let Some(field) = self.field {
            conditions.push(may_hold(field, dialect));
        }
        conditions
    }

    /// Selects from the records in `spans` that meet the conditions, as `r`.
    fn query(&self, select: &str, spans: &[Span], conditions: &[String]) -> Statement<'_> {
        // The table of outdated types goes outside the join, since marks do not nest.
        let mut inside = String::new();
        let mut outside = String::new();
        for condition in conditions {
            if condition.contains(OUTDATED) {
                outside += &format!(" AND {condition}");
            } else {
                inside += &format!(" AND {condition}");
            }
        }

        let spans = TableParameter::default()
            .integer("first", spans.iter().map(|span| span.first))
            .integer("last", spans.iter().map(|span| span.last));
        let query = sql(format!(
            "SELECT {select}
             FROM {{rows}} AS span
             {{each roomlog_records r ON r.part = $1 AND r.room = $2
                AND r.position BETWEEN span.first AND span.last{inside}}}
             WHERE true{outside}"
        ))
        .bind(self.room.part)
        .bind(self.room.id)
        .bind(self.actor)
        .bind(self.since.map(Time::micros))
        .bind(self.until.map(Time::micros))
        .bind(self.entity_json.as_deref())
        .bind(self.kind)
        .bind(self.field.map(|field| field.value))
        .bind("\\")
        .bind("$personal")
        .bind(self.field.map(|field| field.key))
        .rows(spans);
        if outside.is_empty() {
            return query;
        }

        let outdated = TableParameter::default()
            .text("kind", self.outdated.iter().map(|(kind, _)| *kind))
            .integer("version", self.outdated.iter().map(|(_, version)| *version));
        query.rows(outdated)
    }
}

/// Rules out most payloads by their text alone. An escape or a commitment can hide a key or a
/// value.
fn may_hold(field: FieldNeedles<'_>, dialect: Dialect) -> String {
    let offset_of = |needle: &str| format!("{}(r.data, {needle})", find_function(dialect));
    let value = offset_of("$8");
    let escape = offset_of("$9");
    let personal = offset_of("$10");
    let key = offset_of("$11");
    let colon = offset_of("':'");
    let other_spelling = match dialect {
        _ if !field.is_number => "false",
        Dialect::Sqlite => "r.data GLOB '*[0-9][.eE]*'",
        Dialect::Postgres => "r.data ~ '[0-9][.eE]'",
    };
    format!(
        "({escape} > 0 OR CASE
            WHEN {personal} > 0 THEN {key} > 0 OR {personal} < {colon}
            WHEN {key} > 0 THEN {value} > 0 OR {other_spelling}
            ELSE false END)"
    )
}

/// The SQL function for where one text begins in another: from 1, or 0 if nowhere.
fn find_function(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Sqlite => "instr",
        Dialect::Postgres => "strpos",
    }
}
