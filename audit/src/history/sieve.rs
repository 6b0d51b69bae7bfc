//! The part of a search that the database does: finding the positions of the records that may match.

use roomlog_core::{CHECKOUT, Cartridge, Head, Result, Span};
use roomlog_event_store::Store;
use roomlog_event_store::db::{Dialect, Query, Rows, sql};

use super::Search;
use super::field::Field;

const OUTDATED: &str = "(r.type, r.version) IN (SELECT kind, version FROM {rows} AS outdated)";

pub(super) struct Sieve<'a> {
    store: &'a Store,
    head: &'a Head,
    search: &'a Search,
    field: Option<&'a Field>,
    /// The entity's name as a JSON string.
    entity: Option<String>,
    /// The stored types and versions that may match once upcast. SQL can tell neither their type nor their payload.
    outdated: Vec<(&'a str, u32)>,
}

impl<'a> Sieve<'a> {
    pub fn new(
        store: &'a Store,
        head: &'a Head,
        rules: Option<&Cartridge>,
        search: &'a Search,
        field: Option<&'a Field>,
    ) -> Self {
        let outdated = |&(kind, version): &(&str, u32)| {
            rules.is_some_and(|rules| {
                let wanted = search.kind.as_deref();
                rules.manifest().events.current(kind) != Some(version)
                    && wanted.is_none_or(|wanted| {
                        kind == wanted || rules.may_become(kind, version, wanted)
                    })
            })
        };
        Self {
            store,
            head,
            search,
            field,
            entity: search
                .entity
                .as_deref()
                .map(|name| serde_json::Value::from(name).to_string()),
            outdated: head.types.iter().filter(outdated).collect(),
        }
    }

    /// Whether the room's head alone shows that nothing matches.
    pub fn excludes_room(&self) -> bool {
        match self.search.kind.as_deref() {
            Some(CHECKOUT) => self.head.at.branch == 1,
            Some(wanted) => {
                self.outdated.is_empty() && self.head.types.iter().all(|(kind, _)| kind != wanted)
            }
            None => self.head.position == 0,
        }
    }

    /// The positions in `window` that may match, in order.
    pub async fn candidates(&self, window: &[Span]) -> Result<Vec<u64>> {
        self.positions(window, self.possible()).await
    }

    /// How many records in `window` are surely one match each, and the positions of those that must be read to tell.
    pub async fn tally(&self, window: &[Span]) -> Result<(u64, Vec<u64>)> {
        // Such a name could be found in the punctuation between two others.
        let ambiguous = self
            .search
            .entity
            .as_ref()
            .is_some_and(|name| name.starts_with([',', ']']));
        if self.search.field.is_some() || ambiguous {
            return Ok((0, self.candidates(window).await?));
        }
        let (mut sure, mut unsure) = ([self.envelope(), self.content()].concat(), Vec::new());
        if !self.outdated.is_empty() {
            sure.push(format!("NOT {OUTDATED}"));
            unsure = self
                .positions(window, [self.envelope(), vec![OUTDATED.into()]].concat())
                .await?;
        }
        if sure.is_empty() {
            return Ok((window.iter().map(Span::count).sum(), unsure));
        }
        let (count,): (i64,) = self
            .store
            .db()
            .read_first(self.query("count(*)", window, &sure))
            .await?
            .unwrap_or((0,));
        Ok((count as u64, unsure))
    }

    async fn positions(&self, window: &[Span], conditions: Vec<String>) -> Result<Vec<u64>> {
        if conditions.is_empty() {
            return Ok(window
                .iter()
                .flat_map(|span| span.first..=span.last)
                .collect());
        }
        // One text is several times faster than a row for each.
        let query = self.query(
            "string_agg(CAST(r.position AS TEXT), ' ')",
            window,
            &conditions,
        );
        let (text,): (Option<String>,) =
            self.store.db().read_first(query).await?.unwrap_or_default();
        let mut positions: Vec<u64> = text
            .unwrap_or_default()
            .split(' ')
            .flat_map(str::parse)
            .collect();
        positions.sort_unstable();
        Ok(positions)
    }

    fn possible(&self) -> Vec<String> {
        let (mut conditions, content) = (self.envelope(), self.content());
        if content.is_empty() || self.outdated.is_empty() {
            conditions.extend(content);
        } else {
            conditions.push(format!("({} OR {OUTDATED})", content.join(" AND ")));
        }
        conditions
    }

    /// The conditions on what no upcaster changes.
    fn envelope(&self) -> Vec<String> {
        let Search {
            actor,
            since,
            until,
            ..
        } = self.search;
        let conditions = [
            actor.as_ref().map(|_| "r.actor = $3".into()),
            since.map(|_| "r.time >= $4".into()),
            until.map(|_| "r.time < $5".into()),
            self.entity
                .as_ref()
                .map(|_| self.holds_any("r.entities", &["'[' || $6", "',' || $6"])),
        ];
        conditions.into_iter().flatten().collect()
    }

    fn content(&self) -> Vec<String> {
        let kind = self.search.kind.as_ref().map(|_| "r.type = $7".into());
        kind.into_iter()
            .chain(self.field.map(|field| self.may_hold(field)))
            .collect()
    }

    /// Rules out most payloads by their text alone. An escape or a commitment can hide a key or a value.
    fn may_hold(&self, field: &Field) -> String {
        let [value, escape, personal, key, colon] = ["$8", "$9", "$10", "$11", "':'"]
            .map(|needle| format!("{}(r.data, {needle})", self.find()));
        let other_spelling = match self.store.db().dialect() {
            _ if !field.is_number() => "false",
            Dialect::Sqlite => "r.data GLOB '*[0-9][.eE]*'",
            Dialect::Postgres => "r.data ~ '[0-9][.eE]'",
        };
        format!(
            "({escape} > 0 OR CASE WHEN {personal} > 0 THEN {key} > 0 OR {personal} < {colon}
                WHEN {key} > 0 THEN {value} > 0 OR {other_spelling} ELSE false END)"
        )
    }

    fn find(&self) -> &'static str {
        if self.store.db().dialect() == Dialect::Sqlite {
            "instr"
        } else {
            "strpos"
        }
    }

    fn holds_any(&self, column: &str, needles: &[&str]) -> String {
        let find = self.find();
        let tests: Vec<_> = needles
            .iter()
            .map(|needle| format!("{find}({column}, {needle}) > 0"))
            .collect();
        format!("({})", tests.join(" OR "))
    }

    fn query(&self, select: &str, window: &[Span], conditions: &[String]) -> Query<'_> {
        let (
            Search {
                actor,
                since,
                until,
                kind,
                ..
            },
            key,
        ) = (self.search, self.head.room.key);
        // The table of outdated types goes outside the join, since marks do not nest.
        let (late, early): (Vec<_>, Vec<_>) = conditions
            .iter()
            .partition(|condition| condition.contains(OUTDATED));
        let and = |conditions: &[&String]| {
            conditions
                .iter()
                .flat_map(|it| [" AND ", it.as_str()])
                .collect::<String>()
        };
        let query = sql(format!(
            "SELECT {select} FROM {{rows}} AS span {{each roomlog_records r ON r.part = $1 AND r.room = $2
                AND r.position BETWEEN span.first AND span.last{}}} WHERE true{}",
            and(&early),
            and(&late)
        ));
        let spans = (Rows::default().integer("first", window.iter().map(|span| span.first)))
            .integer("last", window.iter().map(|span| span.last));
        let query = (query.bind(key.part).bind(key.id).bind(actor.as_deref()))
            .bind(since.map(|time| time.micros()))
            .bind(until.map(|time| time.micros()))
            .bind(self.entity.as_deref())
            .bind(kind.as_deref())
            .bind(self.field.map(Field::value_needle))
            .bind("\\")
            .bind("$personal")
            .bind(self.field.map(Field::key_needle))
            .rows(spans);
        let outdated = (Rows::default().text("kind", self.outdated.iter().map(|(kind, _)| *kind)))
            .integer("version", self.outdated.iter().map(|(_, version)| *version));
        if late.is_empty() {
            query
        } else {
            query.rows(outdated)
        }
    }
}
