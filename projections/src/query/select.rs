//! The SQL of a query.

use roomlog_core::text::excerpt;
use roomlog_core::{Error, Result, RoomKey};
use roomlog_event_store::Store;
use roomlog_event_store::joins::rooms;

use super::bookmark::Bookmark;
use super::conditions::Conditions;
use super::types::{Query, Row};
use crate::builds::catalog::Build;
use crate::row_schema::{Index, past_prefix};
use crate::row_table::NO_ROOM;

pub(super) struct SelectedRow {
    pub row: Row<String>,
    /// Its value in the query's index; empty if the query has none.
    pub indexed: Vec<u8>,
}

impl SelectedRow {
    fn new(room: String, key: String, data: String, indexed: Vec<u8>) -> Self {
        Self {
            row: Row { room, key, data },
            indexed,
        }
    }
}

#[derive(sqlx::FromRow)]
struct RowByIndex {
    /// None if there is no such room.
    room_name: Option<String>,
    key: String,
    data: String,
    index_value: Vec<u8>,
}

#[derive(sqlx::FromRow)]
struct RowByKey {
    room_name: String,
    key: String,
    data: String,
}

/// The first rows that the query asks for: `limit` or more, unless they run out.
pub(super) async fn select(
    store: &Store,
    build: &Build,
    query: &Query,
    limit: usize,
) -> Result<Vec<SelectedRow>> {
    let after = Bookmark::of_query(build, query)?;
    if holds_nul(query, after.as_ref()) {
        return Err(Error::invalid("a query cannot hold U+0000"));
    }

    let descending = query.is_descending();
    let in_play = RowSelection {
        store,
        build,
        is_archived: false,
        query,
        after: after.as_ref(),
        limit,
        order: if descending { "DESC" } else { "ASC" },
        beyond: if descending { "<" } else { ">" },
    };
    let mut rows = in_play.read().await?;
    if !query.wants_archived() || build.is_across_rooms() {
        return Ok(rows);
    }

    let archived = RowSelection {
        is_archived: true,
        ..in_play
    };
    rows.extend(archived.read().await?);
    sort(&mut rows, store, query);
    // A room that is being archived has its rows in both.
    rows.dedup_by(|one, other| one.row.room == other.row.room && one.row.key == other.row.key);
    Ok(rows)
}

/// Puts the rows of two statements into the order that each of them gives.
fn sort(rows: &mut [SelectedRow], store: &Store, query: &Query) {
    rows.sort_by_cached_key(|SelectedRow { row, indexed }| {
        let id = query.index.as_ref().map(|_| store.key(&row.room).id);
        (indexed.clone(), id, row.room.clone(), row.key.clone())
    });
    if query.is_descending() {
        rows.reverse();
    }
}

/// One of a build's indexes, with the number of the column that holds it.
pub(super) fn index_of<'a>(build: &'a Build, name: &str) -> Result<(usize, Index<'a>)> {
    let schema = &build.shape.schema;
    schema.index(name).ok_or_else(|| {
        Error::invalid(format_args!(
            "{} has no index {}; its indexes are {:?}",
            build.name,
            excerpt(name),
            schema.indexes,
        ))
    })
}

fn holds_nul(query: &Query, after: Option<&Bookmark>) -> bool {
    let filters = [&query.key, &query.equals, &query.from, &query.to];
    let mut texts: Vec<_> = filters.into_iter().flatten().collect();
    if let Some(after) = after {
        texts.extend([&after.room, &after.key]);
    }
    texts.iter().any(|text| text.contains('\0'))
}

struct RowSelection<'a> {
    store: &'a Store,
    build: &'a Build,
    /// Whether it is of archived rooms' rows, and not of the build's own.
    is_archived: bool,
    query: &'a Query,
    after: Option<&'a Bookmark>,
    limit: usize,
    /// The direction of `ORDER BY`.
    order: &'static str,
    /// The operator for "comes after" in that direction.
    beyond: &'static str,
}

impl<'a> RowSelection<'a> {
    async fn read(&self) -> Result<Vec<SelectedRow>> {
        match &self.query.index {
            Some(index) => self.by_index(index).await,
            None if self.query.within.is_some() => Err(Error::invalid("`within` needs an `index`")),
            None if self.build.is_across_rooms() => self.by_key_in_room("").await,
            None => self.by_key().await,
        }
    }

    fn key_of(&self, room: &str) -> RoomKey {
        if self.build.is_across_rooms() {
            return NO_ROOM;
        }
        self.store.key(room)
    }

    /// The build's rows, of one room if it is given, and with the query's key if it has one.
    fn conditions(&self, room: Option<&str>) -> Conditions<'a> {
        let mut conditions = Conditions::new(self.build.id, self.limit);
        if self.is_archived {
            conditions = Conditions::new(self.build.kept_rows(), self.limit);
            // Kept rows stay when their room is restored, and must then be left out.
            conditions.and(&rooms::is_archived("w"), []);
        }
        if let Some(room) = room {
            let room = self.key_of(room);
            conditions.and(
                "w.part = ? AND w.room = ?",
                [room.part.into(), room.id.into()],
            );
        }
        if let Some(key) = self.query.key.as_deref() {
            conditions.and("w.key = ?", [key.into()]);
        }
        conditions
    }

    /// The operator and the value of each bound that the query has.
    fn bounds(&self) -> Vec<(&'static str, &'a str)> {
        let query = self.query;
        [("=", &query.equals), (">=", &query.from), ("<=", &query.to)]
            .into_iter()
            .filter_map(|(operator, bound)| Some((operator, bound.as_deref()?)))
            .collect()
    }

    async fn by_index(&self, index: &str) -> Result<Vec<SelectedRow>> {
        let Self { order, beyond, .. } = self;
        let (slot, index) = index_of(self.build, index)?;
        let column = format!("w.index_{slot}");

        let prefix = index.prefix(self.query.within.as_deref())?;
        let mut bounds = Vec::new();
        for (operator, bound) in self.bounds() {
            bounds.push((operator, index.bytes(&prefix, bound)?));
        }
        if !prefix.is_empty() {
            bounds.push(("<", past_prefix(&prefix)));
            bounds.push((">", prefix));
        }

        let mut conditions = self.conditions(None);
        let source = self.index_source(slot, &mut conditions);
        for (operator, bound) in &bounds {
            conditions.and(&format!("{column} {operator} ?"), [bound[..].into()]);
        }
        if let Some(after) = self.after {
            let room = self.key_of(&after.room);
            conditions.and(
                &format!("({column}, w.room, w.key) {beyond} (?, ?, ?)"),
                [
                    after.indexed[..].into(),
                    room.id.into(),
                    after.key.as_str().into(),
                ],
            );
        }

        let statement = format!(
            "SELECT {room_name} AS room_name, w.key, w.data, {column} AS index_value
             FROM {source}
             WHERE {column} IS NOT NULL AND {wanted}
             ORDER BY {column} {order}, w.room {order}, w.key {order} LIMIT $2",
            room_name = rooms::name_of("w"),
            wanted = conditions.take_clause(),
        );
        let rows: Vec<RowByIndex> = self.store.db().read(conditions.bind_to(statement)).await?;

        let mut selected = Vec::with_capacity(rows.len());
        for row in rows {
            let no_room = self.build.is_across_rooms().then(String::new);
            if let Some(room) = row.room_name.or(no_room) {
                selected.push(SelectedRow::new(room, row.key, row.data, row.index_value));
            }
        }
        Ok(selected)
    }

    /// What follows `FROM` in a query by index. Adds the condition on the query's room.
    fn index_source(&self, slot: usize, conditions: &mut Conditions) -> String {
        let whole_index = format!("roomlog_rows w {{sqlite: INDEXED BY roomlog_rows_by_{slot}}}");
        let Some(room) = &self.query.room else {
            return whole_index;
        };
        let room = self.store.key(room);
        if self.query.equals.is_some() {
            conditions.and("w.room = ?", [room.id.into()]);
            return whole_index;
        }

        // One room's rows are sorted. In the index they lie among those of every other room.
        conditions.and(
            &format!("{} = ? AND {} = ?", rooms::PART, rooms::ID),
            [room.part.into(), room.id.into()],
        );
        format!(
            "{all_rooms} {{each roomlog_rows w ON w.part = {room_part} AND w.build = $1
                AND w.room = {room_id}}}",
            all_rooms = rooms::all(),
            room_part = rooms::PART,
            room_id = rooms::ID,
        )
    }

    async fn by_key(&self) -> Result<Vec<SelectedRow>> {
        if let Some(room) = &self.query.room {
            return self.by_key_in_room(room).await;
        }

        // The bookmark's room is read apart, by key alone: SQLite would else sort all of it for
        // each page.
        let mut rows = match self.after {
            Some(after) => self.by_key_in_room(&after.room).await?,
            None => Vec::new(),
        };
        if rows.len() < self.limit {
            rows.extend(self.by_key_in_later_rooms().await?);
        }
        Ok(rows)
    }

    fn key_conditions(&self, room: Option<&str>) -> Conditions<'a> {
        let mut conditions = self.conditions(room);
        for (operator, bound) in self.bounds() {
            conditions.and(&format!("w.key {operator} ?"), [bound.into()]);
        }
        conditions
    }

    async fn by_key_in_room(&self, room: &str) -> Result<Vec<SelectedRow>> {
        let Self { order, beyond, .. } = self;
        let mut conditions = self.key_conditions(Some(room));
        if let Some(after) = self.after {
            conditions.and(&format!("w.key {beyond} ?"), [after.key.as_str().into()]);
        }

        let statement = format!(
            "SELECT w.key, w.data
             FROM roomlog_rows w {{by_key roomlog_rows}}
             WHERE {wanted}
             ORDER BY w.key {order} LIMIT $2",
            wanted = conditions.take_clause(),
        );
        let rows: Vec<(String, String)> =
            self.store.db().read(conditions.bind_to(statement)).await?;

        let selected = rows
            .into_iter()
            .map(|(key, data)| SelectedRow::new(room.into(), key, data, Vec::new()));
        Ok(selected.collect())
    }

    /// From the rooms beyond the bookmark's, or with no bookmark, from all.
    async fn by_key_in_later_rooms(&self) -> Result<Vec<SelectedRow>> {
        let Self { order, beyond, .. } = self;
        let mut conditions = self.key_conditions(None);
        let wanted_rows = conditions.take_clause();
        if let Some(after) = self.after {
            let is_later = format!("{} {beyond} ?", rooms::NAME);
            conditions.and(&is_later, [after.room.as_str().into()]);
        }
        let wanted_rooms = conditions.take_clause();

        let statement = format!(
            "SELECT {room_name} AS room_name, w.key, w.data
             FROM {rooms_by_name}
             {{each roomlog_rows w ON w.part = {room_part} AND w.room = {room_id} AND {wanted_rows}
                ORDER BY w.key {order} LIMIT $2}}
             WHERE {wanted_rooms}
             ORDER BY {room_name} {order}, w.key {order} LIMIT $2",
            rooms_by_name = rooms::by_name(),
            room_name = rooms::NAME,
            room_part = rooms::PART,
            room_id = rooms::ID,
        );
        let rows: Vec<RowByKey> = self.store.db().read(conditions.bind_to(statement)).await?;

        let selected = rows
            .into_iter()
            .map(|row| SelectedRow::new(row.room_name, row.key, row.data, Vec::new()));
        Ok(selected.collect())
    }
}
