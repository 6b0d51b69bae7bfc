//! Finding events, a page at a time.

use roomlog_core::{CHECKOUT, Cartridges, ENGINE_PREFIX, Error, Head, Result, Span, check_name};
use roomlog_event_store::{MatchCount, RecordFilter, Store};

use super::cursor::SearchCursor;
use super::field::Field;
use super::filter::{excludes_room, record_filter};
use super::found::Match;
use super::lineage::Lineage;
use super::matcher::Matcher;
use super::query::{MOST_MATCHES, Matches, Search, UnreadableRoom};
use super::rooms::RoomScan;
use super::spans::{Windows, within};

const DEFAULT_LIMIT: usize = 100;

/// A page ends early once its payloads are this large.
const PAGE_BYTES: usize = 16 << 20;

/// The most records that are asked for at once.
const RECORDS_AT_ONCE: usize = 4096;

/// Finds a page of events. A named room that is missing or archived is an error.
pub async fn search(store: &Store, cartridges: &Cartridges, search: &Search) -> Result<Matches> {
    if let Some(actor) = &search.actor {
        check_name("actor", actor)?;
    }
    if let Some(kind) = &search.kind {
        check_name("event type", kind)?;
    }
    if let (Some(since), Some(until)) = (search.since, search.until)
        && until <= since
    {
        return Err(Error::invalid(format_args!(
            "no time is from {since} and before {until}. For one day, give the next as `until`"
        )));
    }
    let mut page = ResultPage::new(search.limit)?;
    let field = search.field.as_deref().map(Field::parse).transpose()?;
    let cursor = SearchCursor::of(search)?;

    let finder = Finder {
        store,
        cartridges,
        search,
        field,
    };
    if let Some(room) = &search.room {
        let head = store.head(room).await?;
        let after = cursor.map_or(0, |cursor| cursor.position);
        finder.search_room(&head, after, &mut page).await?;
    } else {
        finder.search_all_rooms(cursor, &mut page).await?;
    }

    if page.found.matches.is_empty()
        && let Some(kind) = &search.kind
    {
        page.found.similar_type = similar_type(cartridges, kind);
    }
    Ok(page.found)
}

fn similar_type(cartridges: &Cartridges, wanted: &str) -> Option<String> {
    let mut known = vec![CHECKOUT];
    for cartridge in cartridges.iter() {
        known.extend(cartridge.manifest().events.iter().map(|(kind, _)| kind));
    }
    if known.contains(&wanted) {
        return None;
    }
    let is_similar = |kind: &&str| {
        let spellings = [*kind, kind.trim_start_matches(ENGINE_PREFIX)];
        spellings
            .iter()
            .any(|one| one.eq_ignore_ascii_case(wanted.trim()))
    };
    known.into_iter().find(is_similar).map(Into::into)
}

struct Finder<'a> {
    store: &'a Store,
    cartridges: &'a Cartridges,
    search: &'a Search,
    field: Option<Field>,
}

/// Where in a room a search looks.
struct SearchedSpans {
    /// Matches here are listed.
    listed: Vec<Span>,
    /// Matches here are only counted, as abandoned.
    counted: Vec<Span>,
}

impl Finder<'_> {
    async fn search_all_rooms(
        &self,
        cursor: Option<SearchCursor<'_>>,
        page: &mut ResultPage,
    ) -> Result<()> {
        let store = self.store;
        if let Some(cursor) = cursor {
            let key = store.key(cursor.room);
            if let Some(head) = store.rooms().live(key).await? {
                self.search_or_pass_over(&head, cursor.position, page)
                    .await?;
            }
        } else {
            page.found.archived_rooms = store.rooms().marker_count().await?;
        }

        let last_room = cursor.map(|cursor| cursor.room);
        let mut rooms = RoomScan::after(store, self.search.actor.as_deref(), last_room);
        while !page.is_full()
            && let Some(heads) = rooms.next().await?
        {
            for head in &heads {
                if page.is_full() {
                    break;
                }
                self.search_or_pass_over(head, 0, page).await?;
            }
        }
        Ok(())
    }

    /// One damaged room must not hide the matches in all the others.
    async fn search_or_pass_over(
        &self,
        head: &Head,
        after: u64,
        page: &mut ResultPage,
    ) -> Result<()> {
        match self.search_room(head, after, page).await {
            Err(Error::Unreadable { room, place, cause }) => {
                let room = String::from(room);
                page.found.unreadable.push(UnreadableRoom {
                    room: room.clone(),
                    place,
                    cause,
                });
                if page.is_full() {
                    let next = SearchCursor {
                        position: head.position,
                        room: &room,
                    };
                    page.found.next = Some(next.to_string());
                }
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Adds a room's matches after a position, until the page is full.
    async fn search_room(&self, head: &Head, after: u64, page: &mut ResultPage) -> Result<()> {
        if after >= head.position && self.search.room.is_none() {
            return Ok(());
        }
        let rules = if self.wants_checkouts() || self.search.raw == Some(true) {
            None
        } else {
            Some(self.cartridges.of(&head.room)?)
        };
        let filter = record_filter(head, rules, self.search, self.field.as_ref());
        if excludes_room(&filter, head) {
            return Ok(());
        }

        let tree = self.store.journal().tree(head).await?;
        let lineage = Lineage::of(&tree);
        let spans = self.spans(head, &lineage).await?;
        let matcher = Matcher {
            store: self.store,
            head,
            rules,
            search: self.search,
            field: self.field.as_ref(),
            lineage: &lineage,
        };

        let windows = Windows::new(spans.listed, after, head.position);
        let filled_at = self.list(&filter, &matcher, windows, page).await?;
        let end = filled_at.unwrap_or(head.position);

        for window in Windows::new(spans.counted, after, end) {
            let MatchCount { sure, unsure } = self.store.search().count(&filter, &window).await?;
            page.found.abandoned += sure + matcher.count(&unsure).await?;
        }

        let may_have_more = end < head.position || self.search.room.is_none();
        if page.is_full() && may_have_more {
            let next = SearchCursor {
                position: end,
                room: &head.room.name,
            };
            page.found.next = Some(next.to_string());
        }
        Ok(())
    }

    fn wants_checkouts(&self) -> bool {
        self.search.kind.as_deref() == Some(CHECKOUT)
    }

    async fn spans(&self, head: &Head, lineage: &Lineage<'_>) -> Result<SearchedSpans> {
        let mut spans = if self.wants_checkouts() {
            SearchedSpans {
                listed: lineage.checkouts(),
                counted: Vec::new(),
            }
        } else if self.search.all_branches == Some(true) {
            SearchedSpans {
                listed: lineage.events(),
                counted: Vec::new(),
            }
        } else {
            SearchedSpans {
                listed: lineage.current(),
                counted: lineage.abandoned(),
            }
        };

        if let Some(actor) = &self.search.actor {
            let stretches = self.store.search().stretches_of_actor(head, actor).await?;
            spans.listed = within(&spans.listed, &stretches);
            spans.counted = within(&spans.counted, &stretches);
        }
        Ok(spans)
    }

    /// Adds the matches in `windows` to the page. If they fill it, returns the last one's position.
    async fn list(
        &self,
        filter: &RecordFilter<'_>,
        matcher: &Matcher<'_>,
        windows: Windows,
        page: &mut ResultPage,
    ) -> Result<Option<u64>> {
        // Any candidate may match, so the first batch is no larger than the page has room for.
        let mut batch_size = page.space_left().min(RECORDS_AT_ONCE);
        for window in windows {
            let candidates = self.store.search().candidates(filter, &window).await?;
            let mut unread = candidates.as_slice();
            while !unread.is_empty() {
                let (batch, rest) = unread.split_at(batch_size.min(unread.len()));
                unread = rest;
                batch_size = (batch_size * 2).min(RECORDS_AT_ONCE);

                let mut pages = matcher.pages(batch);
                while let Some(records) = pages.next().await? {
                    let events = matcher.matches(&records).await?;
                    if let Some(position) = page.fill(events) {
                        return Ok(Some(position));
                    }
                }
            }
        }
        Ok(None)
    }
}

/// The page that a search is filling.
struct ResultPage {
    found: Matches,
    limit: usize,
    payload_bytes: usize,
}

impl ResultPage {
    fn new(limit: Option<usize>) -> Result<Self> {
        let limit = limit.unwrap_or(DEFAULT_LIMIT).min(MOST_MATCHES);
        if limit == 0 {
            return Err(Error::invalid("the limit must be at least 1"));
        }
        Ok(Self {
            found: Matches::default(),
            limit,
            payload_bytes: 0,
        })
    }

    fn is_full(&self) -> bool {
        self.found.matches.len() >= self.limit
            || self.payload_bytes >= PAGE_BYTES
            || self.found.unreadable.len() >= MOST_MATCHES
    }

    fn space_left(&self) -> usize {
        self.limit - self.found.matches.len()
    }

    /// Takes events until it is full, and then returns the last one's position.
    fn fill(&mut self, events: Vec<Match>) -> Option<u64> {
        let mut events = events.into_iter().peekable();
        while let Some(event) = events.next() {
            let position = event.position;
            self.payload_bytes += event.data.get().len();
            self.found.matches.push(event);

            // The parts of a split event stay together.
            let is_last_part = events.peek().is_none_or(|next| next.position != position);
            if self.is_full() && is_last_part {
                return Some(position);
            }
        }
        None
    }
}
