use roomlog_core::Code;
use roomlog_core::text::{excerpt, json_cause};
use roomlog_core::{Error, Refusal, Result};
use roomlog_event_store::db::sql;
use roomlog_event_store::joins::rooms;
use serde::{Deserialize, Serialize};

use crate::builds::{self, Build};
use crate::{Projection, Projections};

/// Rows in one page.
const LONGEST_PAGE: usize = 10_000;

/// Which rows to read. With no index they come by room name and key.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
pub struct Query {
    /// Only this room's.
    pub room: Option<String>,
    /// Only those with this key.
    pub key: Option<String>,
    /// Order by this declared index. Rows whose value for it is null are left out.
    pub index: Option<String>,
    /// Only those whose indexed value, or with no index whose key, is this.
    pub equals: Option<String>,
    /// Only those where it is at least this.
    pub from: Option<String>,
    /// Only those where it is at most this.
    pub to: Option<String>,
    /// Highest first.
    pub descending: Option<bool>,
    /// Rows in the page: 100 unless given, and at most 10,000.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

/// A page of rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found<T> {
    /// The version that they are of; none if no worker has started on the projection.
    pub version: Option<u32>,
    /// The rows.
    pub rows: Vec<Row<T>>,
    /// What to pass as `after` for the next page; none after the last.
    pub next: Option<String>,
}

/// A read model's row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row<T> {
    /// The room that it belongs to.
    pub room: String,
    /// Its key in that room.
    pub key: String,
    /// Its fields.
    pub data: T,
}

/// The last row of a page: the version, the indexed value, the room, the key, and what the query was.
#[derive(Serialize, Deserialize)]
struct Bookmark(u32, #[serde(with = "hex")] Vec<u8>, String, String, String);

/// What a bookmark is good for.
fn ordering(build: &Build, query: &Query) -> String {
    format!(
        "{:?}",
        (
            &build.name,
            &query.room,
            &query.index,
            query.descending == Some(true)
        )
    )
}

type Stored = (String, String, String, Option<Vec<u8>>);

impl Projections {
    /// A page of `P`'s rows. Fails while this version is still being built beside another.
    pub async fn rows<P: Projection>(&self, query: &Query) -> Result<Found<P::Row>> {
        let Found {
            version,
            rows,
            next,
        } = self.page(P::NAME, query).await?;
        if version.is_some_and(|version| version != P::VERSION) {
            return Err(Error::Unavailable(format!(
                "version {} of {} is still being built",
                P::VERSION,
                P::NAME
            )));
        }
        self.note_personal_rows(&rows);
        let typed = |Row { room, key, data }: Row<String>| {
            let misfit = |error| {
                Error::invalid(format_args!(
                    "a stored row does not fit ({}): raise the version",
                    json_cause(&error)
                ))
            };
            Ok(Row {
                data: serde_json::from_str(&data).map_err(misfit)?,
                room,
                key,
            })
        };
        Ok(Found {
            version,
            rows: rows.into_iter().map(typed).collect::<Result<_>>()?,
            next,
        })
    }

    /// A page of rows as JSON objects, with their personal texts: of this binary's version, or until that is
    /// complete, of the live one.
    pub async fn query(&self, name: &str, query: &Query) -> Result<Found<String>> {
        let mut found = self.page(name, query).await?;
        for rows in found.rows.chunk_by_mut(|one, other| one.room == other.room) {
            let texts = self
                .store
                .texts()
                .mentioned_in(
                    self.store.key(&rows[0].room),
                    rows.iter().map(|row| &*row.data).collect::<Vec<_>>(),
                )
                .await?;
            rows.iter_mut()
                .filter(|_| texts.count() > 0)
                .for_each(|row| row.data = texts.resolve(&row.data).into());
        }
        Ok(found)
    }

    async fn page(&self, name: &str, query: &Query) -> Result<Found<String>> {
        let query = &self.confine(query)?;
        let (definition, limit) = (self.read_model(name)?, query.limit.unwrap_or(100));
        if !(1..=LONGEST_PAGE).contains(&limit) {
            return Err(Error::invalid(format_args!(
                "a page has 1 to {LONGEST_PAGE} rows"
            )));
        }
        if let Some(room) = &query.room {
            self.store.head(room).await?;
        }
        let current = async || {
            Ok::<_, Error>(
                builds::readable(&builds::all(self.store.db()).await?, definition).cloned(),
            )
        };
        let mut build = current().await?;
        while let Some(read) = build {
            let mut rows = self.select(&read, query, limit + 1).await?;
            // A build that was replaced meanwhile may be half deleted.
            build = current().await?;
            if build.as_ref().is_some_and(|build| build.id == read.id) {
                let more = rows.drain(limit.min(rows.len())..).next().is_some();
                let last = rows.last().filter(|_| more).cloned();
                let next = last.map(|(room, key, _, value)| {
                    Bookmark(
                        read.version,
                        value.unwrap_or_default(),
                        room,
                        key,
                        ordering(&read, query),
                    )
                });
                let next = next
                    .and_then(|next| serde_json::to_vec(&next).ok())
                    .map(hex::encode);
                let rows = rows
                    .into_iter()
                    .map(|(room, key, data, _)| Row { room, key, data })
                    .collect();
                return Ok(Found {
                    version: Some(read.version),
                    rows,
                    next,
                });
            }
        }
        Ok(Found {
            version: None,
            rows: Vec::new(),
            next: None,
        })
    }

    async fn select(&self, build: &Build, query: &Query, limit: usize) -> Result<Vec<Stored>> {
        let read = |after: &String| {
            serde_json::from_slice::<Bookmark>(&hex::decode(after).ok()?)
                .ok()
                .filter(|after| after.4 == ordering(build, query))
        };
        let after = query.after.as_ref().map(|after| {
            read(after)
                .ok_or_else(|| Error::invalid("`after` is not the `next` of a page of this query"))
        });
        let after = after.transpose()?;
        if after.as_ref().is_some_and(|after| after.0 != build.version) {
            return Err(Refusal::new(
                Code::VersionChanged,
                "another version has taken over since the last page: start again",
            )
            .into());
        }
        let texts = [&query.key, &query.equals, &query.from, &query.to]
            .into_iter()
            .flatten();
        if texts
            .chain(after.iter().flat_map(|after| [&after.2, &after.3]))
            .any(|text| text.contains('\0'))
        {
            return Err(Error::invalid("a query cannot hold U+0000"));
        }
        let selection = Selection {
            projections: self,
            build,
            query,
            limit,
        };
        match &query.index {
            Some(index) => selection.by_index(index, after.as_ref()).await,
            None => selection.by_key(after.as_ref()).await,
        }
    }
}

struct Selection<'a> {
    projections: &'a Projections,
    build: &'a Build,
    query: &'a Query,
    limit: usize,
}

/// A statement's conditions, each added only if its value is given, so that the planner sees plain ones.
struct Conditions<'a> {
    text: String,
    values: Vec<roomlog_event_store::db::Value<'a>>,
}

impl<'a> Conditions<'a> {
    /// Each `?` in `condition` stands for the next value.
    fn and<const N: usize>(
        &mut self,
        condition: &str,
        values: Option<[roomlog_event_store::db::Value<'a>; N]>,
    ) {
        let Some(values) = values else { return };
        self.text += &format!(" AND {condition}");
        for value in values {
            self.values.push(value);
            self.text = self
                .text
                .replacen('?', &format!("${}", self.values.len()), 1);
        }
    }

    fn query(self, text: String) -> roomlog_event_store::db::Query<'a> {
        self.values
            .into_iter()
            .fold(sql(text), |query, value| query.bind(value))
    }
}

impl<'a> Selection<'a> {
    fn direction(&self) -> (&'static str, &'static str) {
        if self.query.descending == Some(true) {
            ("DESC", "<")
        } else {
            ("ASC", ">")
        }
    }

    /// `$1` is the build and `$2` the limit.
    fn conditions(&self, room: Option<&str>) -> Conditions<'a> {
        let mut conditions = Conditions {
            text: "w.build = $1".into(),
            values: vec![self.build.id.into(), self.limit.into()],
        };
        let room = room.map(|room| self.projections.store.key(room));
        conditions.and(
            "w.part = ? AND w.room = ?",
            room.map(|room| [room.part.into(), room.id.into()]),
        );
        conditions.and(
            "w.key = ?",
            self.query.key.as_deref().map(|key| [key.into()]),
        );
        conditions
    }

    fn bounds(&self) -> [(&'static str, Option<&'a str>); 3] {
        [
            ("=", self.query.equals.as_deref()),
            (">=", self.query.from.as_deref()),
            ("<=", self.query.to.as_deref()),
        ]
    }

    async fn by_index(&self, index: &str, after: Option<&Bookmark>) -> Result<Vec<Stored>> {
        let (shape, (order, beyond), store) =
            (&self.build.shape, self.direction(), &self.projections.store);
        let slot = shape
            .indexes
            .iter()
            .position(|declared| declared == index)
            .ok_or_else(|| {
                Error::invalid(format_args!(
                    "{} has no index {}; its indexes are {:?}",
                    self.build.name,
                    excerpt(index),
                    shape.indexes
                ))
            })?;
        let (column, mut bounds) = (format!("w.index_{slot}"), Vec::new());
        for (operator, bound) in self.bounds() {
            bounds.push((
                operator,
                bound
                    .map(|bound| shape.fields[index].sortable(bound))
                    .transpose()?,
            ));
        }
        let mut conditions = self.conditions(None);
        let source = match self.query.room.as_deref().map(|room| store.key(room)) {
            // One room's rows are sorted. In the index they lie among those of every other room.
            Some(room) if self.query.equals.is_none() => {
                conditions.and(
                    &format!("{} = ? AND {} = ?", rooms::PART, rooms::ID),
                    Some([room.part.into(), room.id.into()]),
                );
                format!(
                    "{all_rooms} {{each roomlog_rows w ON w.part = {room_part} AND w.build = $1
                        AND w.room = {room_id}}}",
                    all_rooms = rooms::all(),
                    room_part = rooms::PART,
                    room_id = rooms::ID,
                )
            }
            room => {
                conditions.and("w.room = ?", room.map(|room| [room.id.into()]));
                format!("roomlog_rows w {{sqlite: INDEXED BY roomlog_rows_by_{slot}}}")
            }
        };
        for (operator, bound) in &bounds {
            conditions.and(
                &format!("{column} {operator} ?"),
                bound.as_deref().map(|bound| [bound.into()]),
            );
        }
        let after = after.map(|Bookmark(_, value, room, key, _)| {
            [
                value[..].into(),
                store.key(room).id.into(),
                key.as_str().into(),
            ]
        });
        conditions.and(
            &format!("({column}, w.room, w.key) {beyond} (?, ?, ?)"),
            after,
        );
        let text = format!(
            "SELECT {room_name}, w.key, w.data, {column}
             FROM {source} WHERE {column} IS NOT NULL AND {}
             ORDER BY {column} {order}, w.room {order}, w.key {order} LIMIT $2",
            conditions.text,
            room_name = rooms::name_of("w"),
        );
        let rows = store
            .db()
            .read::<(Option<String>, String, String, Option<Vec<u8>>)>(conditions.query(text))
            .await?;
        Ok(rows
            .into_iter()
            .filter_map(|(room, key, data, value)| Some((room?, key, data, value)))
            .collect())
    }

    async fn by_key(&self, after: Option<&'a Bookmark>) -> Result<Vec<Stored>> {
        let ((order, beyond), db, mut rows) =
            (self.direction(), self.projections.store.db(), Vec::new());
        let within = |room| {
            let mut conditions = self.conditions(room);
            for (operator, bound) in self.bounds() {
                conditions.and(
                    &format!("w.key {operator} ?"),
                    bound.map(|bound| [bound.into()]),
                );
            }
            conditions
        };
        // One room is read apart, by key alone: SQLite would else sort all of it for each page.
        if let Some(room) = self.query.room.as_ref().or(after.map(|after| &after.2)) {
            let mut conditions = within(Some(room));
            conditions.and(
                &format!("w.key {beyond} ?"),
                after.map(|after| [after.3.as_str().into()]),
            );
            let text = format!(
                "SELECT w.key, w.data FROM roomlog_rows w {{by_key roomlog_rows}} WHERE {} ORDER BY w.key {order} LIMIT $2",
                conditions.text
            );
            rows.extend(
                db.read(conditions.query(text))
                    .await?
                    .into_iter()
                    .map(|(key, data)| (room.clone(), key, data, None)),
            );
        }
        if self.query.room.is_none() && rows.len() < self.limit {
            let mut conditions = within(None);
            let of_rows = std::mem::replace(&mut conditions.text, "true".into());
            conditions.and(
                &format!("{} {beyond} ?", rooms::NAME),
                after.map(|after| [after.2.as_str().into()]),
            );
            let text = format!(
                "SELECT {room_name}, w.key, w.data
                 FROM {rooms_by_name}
                 {{each roomlog_rows w ON w.part = {room_part} AND w.room = {room_id} AND {of_rows}
                    ORDER BY w.key {order} LIMIT $2}}
                 WHERE {}
                 ORDER BY {room_name} {order}, w.key {order} LIMIT $2",
                conditions.text,
                rooms_by_name = rooms::by_name(),
                room_name = rooms::NAME,
                room_part = rooms::PART,
                room_id = rooms::ID,
            );
            rows.extend(
                db.read(conditions.query(text))
                    .await?
                    .into_iter()
                    .map(|(room, key, data)| (room, key, data, None)),
            );
        }
        Ok(rows)
    }
}
