//! A search's conditions on records, and their SQL.

use roomlog_core::{RoomKey, Span, Time};

use crate::db::{Dialect, Statement, TableParameter, sql};

/// The condition that a record is one of [`RecordFilter::outdated`].
pub(super) const OUTDATED: &str =
    "(r.type, r.version) IN (SELECT kind, version FROM {rows} AS outdated)";

/// What to look for in one room. A record must meet every condition that is given.
#[derive(Clone, Debug)]
pub struct RecordFilter<'a> {
    /// The room.
    pub room: RoomKey,
    /// By this actor.
    pub actor: Option<&'a str>,
    /// At this time or later.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
    /// Touching the entity that has this name, written as a JSON string.
    pub entity_json: Option<String>,
    /// Of this type.
    pub kind: Option<&'a str>,
    /// With a payload that may have this field.
    pub field: Option<FieldNeedles<'a>>,
    /// The stored types and versions that may match once upcast. SQL can tell neither their type
    /// nor their payload.
    pub outdated: Vec<(&'a str, u32)>,
}

/// Texts that a payload with some field holds, unless an escape or a commitment hides them.
#[derive(Clone, Copy, Debug)]
pub struct FieldNeedles<'a> {
    /// Part of the field's path. It may be empty.
    pub key: &'a str,
    /// Part of its value. It may be empty.
    pub value: &'a str,
    /// Whether the value is a number, which a fraction or an exponent could spell otherwise.
    pub is_number: bool,
}

/// The parameters in the conditions are those that [`query`](Self::query) binds.
impl RecordFilter<'_> {
    /// Whether a record that meets the conditions, and is not outdated, surely matches.
    pub(super) fn is_exact(&self) -> bool {
        // Such a name could be found in the punctuation between two others.
        let is_ambiguous = self
            .entity_json
            .as_ref()
            .is_some_and(|name| name.starts_with([',', ']']));
        self.field.is_none() && !is_ambiguous
    }

    /// The conditions on what no upcaster changes.
    pub(super) fn envelope_conditions(&self, dialect: Dialect) -> Vec<String> {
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
    pub(super) fn content_conditions(&self, dialect: Dialect) -> Vec<String> {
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
    pub(super) fn query(
        &self,
        select: &str,
        spans: &[Span],
        conditions: &[String],
    ) -> Statement<'_> {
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
