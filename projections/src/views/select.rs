//! The SELECT that shows a build's rows with a column for each field.

use roomlog_core::RoomKey;
use roomlog_event_store::joins::rooms;

use crate::builds::catalog::Build;
use crate::row_schema::FieldKind;
use crate::row_table::NO_ROOM;

/// Names are safe to write in: a definition allows only letters, digits and underscores in them.
pub(super) fn rows_of(build: &Build) -> String {
    let Build { name, version, .. } = build;
    let is_in_use = format!(
        "w.build = (
            SELECT build FROM roomlog_builds WHERE name = '{name}' AND version = {version} \
            AND state IN ('live', 'standby'))"
    );
    if build.is_across_rooms() {
        let columns = columns(build);
        let RoomKey { part, id } = NO_ROOM;
        return format!(
            "SELECT w.key{columns} FROM roomlog_rows w
             WHERE w.part = {part} AND w.room = {id} AND {is_in_use}"
        );
    }
    with_rooms(build, &is_in_use)
}

/// The same for the rows of archived rooms.
pub(super) fn kept_rows_of(build: &Build) -> String {
    let is_kept = format!("w.build = {} AND {}", build.kept_rows(), rooms::IS_ARCHIVED);
    with_rooms(build, &is_kept)
}

fn with_rooms(build: &Build, condition: &str) -> String {
    format!(
        "SELECT {room_name} AS room, w.key{columns}
         FROM roomlog_rows w {join_rooms}
         WHERE {condition}",
        columns = columns(build),
        room_name = rooms::NAME,
        join_rooms = rooms::view_join("w"),
    )
}

/// Each with a comma before it.
fn columns(build: &Build) -> String {
    let mut columns = String::new();
    for (field, kind) in &build.shape.schema.fields {
        let operator = if *kind == FieldKind::Json {
            "->"
        } else {
            "->>"
        };
        let postgres = typed(&format!("({READABLE_JSON} {operator} '{field}')"), *kind);
        columns += &format!(
            ", {{postgres: {postgres}}}{{sqlite: w.data {operator} '$.{field}'}} AS \"{field}\""
        );
    }
    columns
}

/// PostgreSQL cannot take anything out of JSON that holds U+0000, so there it reads as U+FFFD. That
/// is not written as an escape, which a database in SQL_ASCII would refuse.
const READABLE_JSON: &str =
    r"CAST(regexp_replace(w.data, '(?<!\\)((?:\\\\)*)\\u0000', '\1�', 'g') AS json)";

/// A field's value as a PostgreSQL type. It is computed in the reader's session, so it must depend
/// on no setting.
fn typed(value: &str, kind: FieldKind) -> String {
    match kind {
        FieldKind::Boolean => format!("CAST({value} AS boolean)"),
        FieldKind::Integer => format!("CAST({value} AS numeric)"),
        FieldKind::Number => format!("CAST({value} AS double precision)"),
        FieldKind::Text | FieldKind::Json => value.to_owned(),
        FieldKind::Time => timestamp(value),
    }
}

/// PostgreSQL writes the years before 1 in another way, and has none before 4713 BC. What `Z` means
/// is a setting.
fn timestamp(text: &str) -> String {
    // A subquery could name these once, but Citus cannot plan a view that has one.
    let written = format!("replace({text}, 'Z', '+00')");
    let year = format!("CAST(substring({text} FROM '^-?[0-9]+') AS integer)");
    format!(
        "CAST(CASE WHEN {year} >= 1 THEN {written}
            WHEN {year} < -4712 THEN '-infinity'
            ELSE to_char(1 - {year}, 'FM0000') || substring({written} FROM '^-?[0-9]+(.*)') \
                || ' BC' END AS timestamptz)"
    )
}
