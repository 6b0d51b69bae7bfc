//! Finding events, a page at a time.

use roomlog_core::text::excerpt;
use roomlog_core::{CHECKOUT, Cartridge, Cartridges, Error, Head, Result, Time, check_name};
use roomlog_event_store::{Detail, MatchCount, Page, Store};
use serde::{Deserialize, Serialize};

use super::field::Field;
use super::filter::{excludes_room, record_filter};
use super::found::{Match, resolve};
use super::rooms::Rooms;
use super::spans::{Lineage, Windows, coalesce, within};

/// The largest [`Search::limit`].
pub const MOST_MATCHES: usize = 10_000;

/// A page ends early once its payloads are this large.
const PAGE_BYTES: usize = 16 << 20;

/// The most records that are asked for at once.
const BATCH: usize = 4096;

/// What to look for. An event must meet every condition that is given.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
pub struct Search {
    /// In this room only.
    pub room: Option<String>,
    /// By this actor.
    pub actor: Option<String>,
    /// Touching this entity.
    pub entity: Option<String>,
    /// Of this type. Checkouts are listed only under `roomlog.Checkout`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// At this time or later.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
    /// `dotted.path=value`, on the payload as shown. The value is compared as JSON, or else as text.
    pub field: Option<String>,
    /// List abandoned events too, in place of counting them.
    pub all_branches: Option<bool>,
    /// Match and show events as stored, not upcast.
    pub raw: Option<bool>,
    /// Matches in a page: 100 unless given, and at most 10,000. The parts of a split event stay together, even past it.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

/// One page of a search. Each room's matches are in journal order.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Matches {
    /// The events.
    pub matches: Vec<Match>,
    /// The matches on abandoned branches that this page passed over.
    pub abandoned: u64,
    /// The archived rooms that a search of all rooms leaves out. Only its first page counts them.
    pub archived_rooms: u64,
    /// Where the next page starts, unless the search has reached its end. That page may be empty.
    pub next: Option<String>,
}

/// Finds a page of events. A named room that is missing or archived is an error.
pub async fn search(store: &Store, cartridges: &Cartridges, search: &Search) -> Result<Matches> {
    let mut finder = Finder::new(store, cartridges, search)?;
    let after = search
        .after
        .as_deref()
        .map(|cursor| parse_cursor(cursor, search))
        .transpose()?;
    let position = after.map_or(0, |(position, _)| position);
    if let Some(room) = &search.room {
        finder.room(&store.head(room).await?, position).await?;
        return Ok(finder.found);
    }
    if let Some((_, room)) = after
        && let Some(head) = store.rooms().heads([store.key(room)]).await?.pop()
    {
        finder.room(&head, position).await?;
    }
    if after.is_none() {
        finder.found.archived_rooms = store.rooms().marker_count().await?;
    }
    let mut rooms = Rooms::after(store, search, after.map(|(_, room)| room));
    while !finder.is_full()
        && let Some(heads) = rooms.next().await?
    {
        for head in &heads {
            if !finder.is_full() {
                finder.room(head, 0).await?;
            }
        }
    }
    Ok(finder.found)
}

fn parse_cursor<'a>(cursor: &'a str, search: &Search) -> Result<(u64, &'a str)> {
    let parsed = cursor.split_once(':').and_then(|(position, room)| {
        let fits = check_name("room name", room).is_ok()
            && search.room.as_ref().is_none_or(|only| only == room);
        Some((u64::try_from(position.parse::<i64>().ok()?).ok()?, room)).filter(|_| fits)
    });
    parsed.ok_or_else(|| {
        Error::invalid(format_args!(
            "{} is not the `next` of this search",
            excerpt(cursor)
        ))
    })
}

struct Finder<'a> {
    store: &'a Store,
    cartridges: &'a Cartridges,
    search: &'a Search,
    field: Option<Field>,
    limit: usize,
    bytes: usize,
    found: Matches,
}

impl<'a> Finder<'a> {
    fn new(store: &'a Store, cartridges: &'a Cartridges, search: &'a Search) -> Result<Self> {
        search
            .actor
            .iter()
            .try_for_each(|actor| check_name("actor", actor))?;
        search
            .kind
            .iter()
            .try_for_each(|kind| check_name("event type", kind))?;
        let limit = search.limit.unwrap_or(100).min(MOST_MATCHES);
        if limit == 0 {
            return Err(Error::invalid("the limit must be at least 1"));
        }
        let field = search.field.as_deref().map(Field::parse).transpose()?;
        Ok(Self {
            store,
            cartridges,
            search,
            field,
            limit,
            bytes: 0,
            found: Matches::default(),
        })
    }

    fn is_full(&self) -> bool {
        self.found.matches.len() >= self.limit || self.bytes >= PAGE_BYTES
    }

    /// Adds a room's matches after a position, until the page is full.
    async fn room(&mut self, head: &Head, after: u64) -> Result<()> {
        let (store, search) = (self.store, self.search);
        let checkouts = search.kind.as_deref() == Some(CHECKOUT);
        let rules = if checkouts || search.raw == Some(true) {
            None
        } else {
            Some(self.cartridges.of(&head.room)?)
        };
        let field = self.field.as_ref();
        let filter = record_filter(head, rules, search, field);
        if excludes_room(&filter, head) {
            return Ok(());
        }
        let tree = store.journal().tree(head).await?;
        let lineage = Lineage::of(&tree);
        let (mut shown, mut hidden) = match search.all_branches {
            _ if checkouts => (lineage.checkouts(), Vec::new()),
            Some(true) => (lineage.events(), Vec::new()),
            _ => (lineage.current(), lineage.abandoned()),
        };
        if let Some(actor) = &search.actor {
            let stretches = store
                .search()
                .stretches_of_actor(head.room.key, actor)
                .await?;
            (shown, hidden) = (within(&shown, &stretches), within(&hidden, &stretches));
        }
        let reader = Reader {
            store,
            head,
            rules,
            search,
            field,
            lineage: &lineage,
        };

        let (mut end, mut batch) = (
            head.position,
            (self.limit - self.found.matches.len()).min(BATCH),
        );
        'page: for window in Windows::new(shown, after, head.position) {
            let candidates = store.search().candidates(&filter, &window).await?;
            let mut unread = &candidates[..];
            while !unread.is_empty() {
                let (now, later) = unread.split_at(batch.min(unread.len()));
                (unread, batch) = (later, (batch * 2).min(BATCH));
                let mut pages = store
                    .journal()
                    .pages(coalesce(&head.room, now), Detail::Whole);
                while let Some(page) = pages.next().await? {
                    let mut events = reader.matches(&page).await?.into_iter().peekable();
                    while let Some(event) = events.next() {
                        let position = event.position;
                        self.bytes += event.data.get().len();
                        self.found.matches.push(event);
                        if self.is_full()
                            && events.peek().is_none_or(|next| next.position != position)
                        {
                            end = position;
                            break 'page;
                        }
                    }
                }
            }
        }
        for window in Windows::new(hidden, after, end) {
            let MatchCount { sure, unsure } = store.search().count(&filter, &window).await?;
            self.found.abandoned += sure + reader.count(&unsure).await?;
        }
        if self.is_full() && (end < head.position || search.room.is_none()) {
            self.found.next = Some(format!("{end}:{}", head.room.name));
        }
        Ok(())
    }
}

/// Applies the conditions that SQL cannot settle.
struct Reader<'a> {
    store: &'a Store,
    head: &'a Head,
    rules: Option<&'a Cartridge>,
    search: &'a Search,
    field: Option<&'a Field>,
    lineage: &'a Lineage<'a>,
}

impl Reader<'_> {
    async fn matches(&self, page: &Page) -> Result<Vec<Match>> {
        let (room, mut events) = (&self.head.room, Vec::new());
        for record in page.records() {
            let record = record?;
            if self
                .search
                .entity
                .as_ref()
                .is_none_or(|name| record.entities.iter().any(|entity| entity == name))
            {
                let parts = Match::all(room, self.rules, &record, self.lineage.abandons(&record))?
                    .into_iter();
                events.extend(parts.filter(|part| {
                    self.search
                        .kind
                        .as_ref()
                        .is_none_or(|kind| *kind == part.kind)
                }));
            }
        }
        let mut events = resolve(self.store, room, events).await?;
        events.retain(|event| self.field.is_none_or(|field| field.holds(&event.data)));
        Ok(events)
    }

    async fn count(&self, positions: &[u64]) -> Result<u64> {
        let (mut pages, mut count) = (
            self.store
                .journal()
                .pages(coalesce(&self.head.room, positions), Detail::Whole),
            0,
        );
        while let Some(page) = pages.next().await? {
            count += self.matches(&page).await?.len() as u64;
        }
        Ok(count)
    }
}
