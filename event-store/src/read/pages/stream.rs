//! Handing out pages in order, and fetching the next ones ahead of the reader.

use roomlog_core::{Error, Result, Span};
use tokio::sync::mpsc;

use super::detail::{Detail, SegmentParts};
use super::page::Page;
use super::source::PageSource;
use crate::db::Db;

/// A stream of pages. The next two are fetched while the caller works on this one, and no lock is
/// held between them.
#[derive(Debug)]
pub struct Pages(Stage);

#[derive(Debug)]
enum Stage {
    /// The first page is read in the caller's task, since it is often the only one.
    Unstarted(PageSource),
    ReadingAhead(mpsc::Receiver<Result<Option<Page>>>),
    Ended,
}

impl Pages {
    pub(in crate::read) fn new(db: &Db, spans: Vec<Span>, detail: Detail) -> Self {
        Self(Stage::Unstarted(PageSource::new(db, spans, detail)))
    }

    /// For spans that are known to be sealed.
    pub(in crate::read) fn of_segments(db: &Db, spans: Vec<Span>, parts: SegmentParts) -> Self {
        Self(Stage::Unstarted(PageSource::of_segments(db, spans, parts)))
    }

    /// The next page, or none after the last.
    pub async fn next(&mut self) -> Result<Option<Page>> {
        if let Stage::ReadingAhead(receiver) = &mut self.0 {
            let page = match receiver.recv().await {
                Some(page) => page,
                None => Err(Error::Unavailable("the read was cut short".into())),
            };
            if ends_stream(&page) {
                self.0 = Stage::Ended;
            }
            // Taking a page woke the reader, which waits for this thread unless this thread yields
            // to it.
            tokio::task::yield_now().await;
            return page;
        }

        let Stage::Unstarted(mut source) = std::mem::replace(&mut self.0, Stage::Ended) else {
            return Ok(None);
        };
        let page = source.next_page().await?;
        if source.has_more() {
            let (sender, receiver) = mpsc::channel(1);
            self.0 = Stage::ReadingAhead(receiver);
            tokio::spawn(read_ahead(source, sender));
            // A task that was just spawned waits for this thread likewise.
            tokio::task::yield_now().await;
        }
        Ok(page)
    }
}

async fn read_ahead(mut source: PageSource, sender: mpsc::Sender<Result<Option<Page>>>) {
    loop {
        let page = source.next_page().await;
        let is_end = ends_stream(&page);

        // The end is sent too: it is how the caller learns of an error, or that nothing was cut
        // short.
        let is_wanted = sender.send(page).await.is_ok();
        if is_end || !is_wanted {
            return;
        }
    }
}

fn ends_stream(page: &Result<Option<Page>>) -> bool {
    matches!(page, Ok(None) | Err(_))
}
