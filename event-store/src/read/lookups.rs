//! Finding single records by an index: checkouts and positions.

use std::collections::HashMap;

use roomlog_core::{At, Checkout, Head, Result, RoomKey};

use super::joined_mark::{JoinedMark, RecordMark};
use super::scattered;
use crate::db::{Db, TableParameter, TextBytes, sql};
use crate::rooms::Rooms;

/// The mark of the record at a position; none where there is no record. A record that cannot be
/// read is an error, and must not be taken for a sign of another history.
pub type FoundMark = Result<Option<RecordMark>>;

#[derive(sqlx::FromRow)]
struct MarkRow {
    nth: i64,
    #[sqlx(flatten)]
    mark: JoinedMark,
}

pub(super) async fn marks(
    db: &Db,
    rooms: &Rooms,
    positions: &[(RoomKey, u64)],
) -> Result<Vec<FoundMark>> {
    let Some((first_room, _)) = positions.first() else {
        return Ok(Vec::new());
    };
    let part = first_room.part;

    let query = sql(format!(
        "SELECT wanted.nth, {} FROM {{rows}} AS wanted {}",
        JoinedMark::columns(db),
        JoinedMark::join(db, "wanted")
    ));
    let wanted = TableParameter::default()
        .integer("nth", 0..positions.len())
        .integer("room", positions.iter().map(|(room, _)| room.id))
        .integer("position", positions.iter().map(|(_, position)| *position));
    let mut marks = vec![None; positions.len()];
    for row in db.read::<MarkRow>(query.bind(part).rows(wanted)).await? {
        marks[row.nth as usize] = row.mark.get();
    }

    // The rest are inside segments, if anywhere.
    let mut unmarked = Vec::new();
    for (&(room, position), mark) in positions.iter().zip(&marks) {
        if mark.is_none() && position > 0 {
            unmarked.push((room, position));
        }
    }
    let picked = scattered::pick(db, rooms, &unmarked, |record| RecordMark::of(&record)).await?;

    let mut found = Vec::with_capacity(positions.len());
    for (&(room, position), mark) in positions.iter().zip(marks) {
        let mark = mark.or(picked.found.get(&(room, position)).copied());
        found.push(match picked.errors.get(&room) {
            Some(error) if mark.is_none() => Err(error.clone()),
            _ => Ok(mark),
        });
    }
    Ok(found)
}

/// Both texts have a line for each checkout: its position, a space and its payload.
#[derive(sqlx::FromRow)]
struct CheckoutsRow {
    nth: i64,
    in_rows: Option<TextBytes>,
    in_segments: Option<TextBytes>,
}

const SEALED_CHECKOUTS: &str = "(
    SELECT string_agg(checkouts, '')
    FROM (
        SELECT checkouts
        FROM roomlog_segments {sqlite: INDEXED BY roomlog_segments_with_checkouts}
        WHERE part = $1 AND room = wanted.room AND checkouts <> ''
        ORDER BY branch
    ) AS segments
)";

/// For each of these rooms of one partition that has any, by id: its checkouts' positions and
/// targets, in order.
pub(super) async fn checkouts(db: &Db, heads: &[Head]) -> Result<HashMap<i64, Vec<(u64, At)>>> {
    let branched: Vec<_> = heads.iter().filter(|head| head.at.branch > 1).collect();
    let Some(first) = branched.first() else {
        return Ok(HashMap::new());
    };

    let in_segments = if db.has_segments().await? {
        SEALED_CHECKOUTS
    } else {
        "''"
    };
    // One statement finds each of them once, whatever is sealed meanwhile.
    let query = sql(format!(
        "SELECT wanted.nth, {in_segments} AS in_segments, (
            SELECT string_agg(concat_ws(' ', position, data), '\n')
            FROM (
                SELECT position, data
                FROM roomlog_records {{sqlite: INDEXED BY roomlog_checkouts}}
                WHERE part = $1 AND room = wanted.room AND type = 'roomlog.Checkout'
                    AND branch <= wanted.branch
                ORDER BY branch
            ) AS checkouts
         ) AS in_rows
         FROM {{rows}} AS wanted"
    ));
    let wanted = TableParameter::default()
        .integer("nth", 0..branched.len())
        .integer("room", branched.iter().map(|head| head.room.key.id))
        .integer("branch", branched.iter().map(|head| head.at.branch));
    let rows: Vec<CheckoutsRow> = db
        .read(query.bind(first.room.key.part).rows(wanted))
        .await?;

    let mut by_room = HashMap::new();
    for row in rows {
        let head = branched[row.nth as usize];
        let mut checkouts = parse_checkouts(row.in_segments);
        checkouts.retain(|(position, _)| *position <= head.position);
        checkouts.extend(parse_checkouts(row.in_rows));
        checkouts.sort_unstable();
        by_room.insert(head.room.key.id, checkouts);
    }
    Ok(by_room)
}

/// A line that does not parse leaves a branch out, which `Tree::new` notices.
pub(super) fn parse_checkouts(lines: Option<TextBytes>) -> Vec<(u64, At)> {
    let TextBytes(lines) = lines.unwrap_or_default();
    String::from_utf8_lossy(&lines)
        .lines()
        .filter_map(parse_checkout)
        .collect()
}

fn parse_checkout(line: &str) -> Option<(u64, At)> {
    let (position, data) = line.split_once(' ')?;
    let checkout: Checkout = serde_json::from_str(data).ok()?;
    Some((position.parse().ok()?, checkout.to))
}
