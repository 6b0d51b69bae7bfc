//! One room during an import: its lines become commits, and its commits an append. No I/O.

use smol_str::SmolStr;

use super::line::Line;
use super::reader::NumberedLine;
use super::rewind::Rewind;
use roomlog_core::text::excerpt;
use roomlog_core::{
    Append, At, CHECKOUT, Cartridge, Commit, Hash, Head, Limits, Origin, Point, Receipt, Record,
    Refusal, RequestDigest, RoomState, Time, Tree,
};
use roomlog_core::{Event, Hasher, PreparedCheckout, migration};

/// The actor of a line that names none.
const DEFAULT_ACTOR: &str = "import";

pub(super) struct ImportedRoom {
    pub cartridge: Cartridge,
    /// The head after every closed commit, stored or not.
    pub head: Head,
    /// Closed commits that have not been sent to the store.
    pub unsent: Option<Append>,
    pub open: Option<OpenCommit>,
    pub was_empty: bool,
    /// Whether this import has taken the room. One that adds nothing fences nobody.
    pub taken: bool,
    /// The state after the open commit. None until it is needed, and while it is set aside.
    pub state: Option<RoomState>,
    /// Loaded along with the state.
    pub tree: Option<Tree>,
    pub rewind: Rewind,
    pub last_chunk: u64,
    pub was_set_aside: bool,
    /// The position and hash that the room's last line gave, or else those of the start.
    last_link: (u64, Hash),
}

pub(super) struct OpenCommit {
    pub command: SmolStr,
    pub body: Body,
    content: Hasher,
    /// One for each line.
    claims: Vec<Claims>,
    /// Whether it starts with a checkout that is no copy, so that the engine may add records to it.
    may_have_more: bool,
    /// The indexes of its records that have personal texts, and a time that is absent or yet to come.
    undated: Vec<usize>,
}

pub(super) enum Body {
    New(Commit),
    /// The room has this command already. Its lines are only compared.
    Known(Receipt),
}

/// What a line says of the fields that follow from the rest, to be checked when its commit closes.
struct Claims {
    number: u64,
    position: Option<u64>,
    at: Option<At>,
    commit_index: Option<u32>,
    commit_size: Option<u32>,
    request: Option<RequestDigest>,
    hash: Option<Hash>,
}

pub(super) enum Closed {
    Added {
        command: SmolStr,
        receipt: Receipt,
        has_checkout: bool,
    },
    Skipped {
        records: u64,
    },
}

impl ImportedRoom {
    pub fn new(cartridge: Cartridge, head: Head) -> Self {
        Self {
            cartridge,
            was_empty: head.position == 0,
            head,
            unsent: None,
            open: None,
            taken: false,
            state: None,
            tree: None,
            rewind: Rewind::default(),
            last_chunk: 0,
            was_set_aside: false,
            last_link: (0, Hash::default()),
        }
    }

    /// Adds the commit that brings the room up to this binary's rules, if it needs one. The state
    /// must be loaded, and no commit open.
    pub fn migrate(&mut self, time: Time, limits: Limits) -> Result<Option<Closed>, Refusal> {
        let state = self.state.as_mut().expect("the state is loaded");
        let Some(append) = migration(&self.head, state, time, limits)? else {
            return Ok(None);
        };
        Ok(Some(self.follow(append)))
    }

    pub fn begin(
        &mut self,
        command: &SmolStr,
        known: Option<Receipt>,
        limits: Limits,
    ) -> Result<(), Refusal> {
        let body = match known {
            Some(receipt) => Body::Known(receipt),
            None => Body::New(Commit::new(command, RequestDigest::default())?.within(limits)),
        };
        self.open = Some(OpenCommit {
            command: command.clone(),
            body,
            content: Hasher::default(),
            claims: Vec::new(),
            may_have_more: false,
            undated: Vec::new(),
        });
        Ok(())
    }

    /// The open commit's records, unless its lines are only being compared.
    pub fn open_records(&self) -> Option<&[Record]> {
        match &self.open.as_ref()?.body {
            Body::New(commit) => Some(commit.records()),
            Body::Known(_) => None,
        }
    }

    /// Adds a line to the open commit, and returns whether the commit is known to end with it. For a new commit the
    /// state must be loaded: for a checkout, the state at `target`.
    pub fn add(
        &mut self,
        numbered: NumberedLine,
        target: Option<Point>,
        now: Time,
    ) -> Result<bool, Refusal> {
        let NumberedLine { number, line, .. } = numbered;
        self.check_link(&line)?;
        let open = self.open.as_mut().expect("a commit is open");
        let Line {
            position,
            at,
            commit_index,
            commit_size,
            request,
            hash,
            ..
        } = line;
        open.claims.push(Claims {
            number,
            position,
            at,
            commit_index,
            commit_size,
            request,
            hash,
        });
        let ends = line.command.is_none()
            || open.claims[0]
                .commit_size
                .is_some_and(|size| open.claims.len() >= size as usize);

        open.may_have_more |= line.checkout.is_some() && line.cartridge_version.is_none();

        let actor = line.actor.unwrap_or(SmolStr::new_static(DEFAULT_ACTOR));
        let (kind, version) = (
            line.kind.as_deref().unwrap_or(CHECKOUT),
            line.version.unwrap_or(1),
        );
        let data = match (line.data, line.checkout) {
            (Some(data), _) => Box::<str>::from(data.into_owned()).into_string(),
            (None, to) => to.unwrap_or(At::START).to_string(),
        };
        open.content
            .text(&actor)
            .text(kind)
            .integer(version)
            .text(&data);

        match &mut open.body {
            Body::Known(receipt) if open.claims.len() > receipt.records as usize => {
                Err(receipt.reused(&open.command))
            }
            Body::Known(_) => Ok(ends),
            Body::New(commit) => {
                let state = self.state.as_mut().expect("the state is loaded");
                let origin = Origin {
                    actor,
                    time: line.time.unwrap_or(now),
                    cause: line.cause,
                };
                if !line.personal.is_empty() && line.time.is_none_or(|time| time > now) {
                    open.undated.push(commit.records().len());
                }
                commit.copy_from(line.cartridge_version)?;
                match target {
                    Some(target) => {
                        let reason = line.reason.as_deref();
                        let prepared =
                            PreparedCheckout::new(commit.clone(), target, state, &origin, reason)?;
                        *commit = prepared.confirm(state, &origin)?;
                    }
                    None => commit.raw_event(
                        state,
                        &origin,
                        Event {
                            kind,
                            version,
                            data: &data,
                        },
                    )?,
                }
                for text in line.personal {
                    commit.attach(text)?;
                }
                if let Some(entities) = line.entities {
                    commit.copy_entities(entities)?;
                }
                Ok(ends)
            }
        }
    }

    /// A stored commit is not built again, so its exported lines are checked against their own hashes.
    fn check_link(&mut self, line: &Line) -> Result<(), Refusal> {
        let (position, previous) = self.last_link;
        self.last_link = line.position.zip(line.hash).unwrap_or_default();
        let follows = self.open_records().is_none() && line.position == position.checked_add(1);
        match follows.then(|| line.record()).flatten() {
            Some(record) => compare(
                "hash",
                line.hash,
                record.expected_hash(&self.head.room, previous),
            ),
            None => Ok(()),
        }
    }

    /// Closes the open commit, if there is one. A refusal names its line.
    pub fn close(&mut self) -> Result<Option<Closed>, Refusal> {
        let Some(OpenCommit {
            command,
            body,
            content,
            claims,
            may_have_more,
            undated,
        }) = self.open.take()
        else {
            return Ok(None);
        };
        let (first, last) = (&claims[0], &claims[claims.len() - 1]);
        if let Some(size) = first
            .commit_size
            .filter(|size| *size as usize > claims.len())
        {
            let (command, found) = (excerpt(&command), claims.len());
            let message =
                format!("the commit {command} is cut short: it has {found} of its {size} records");
            return Err(last.blame(Refusal::invalid(message)));
        }
        let request = first.request.unwrap_or_else(|| content.request_digest());
        match body {
            Body::Known(receipt) => {
                let records = receipt.records as usize;
                let same_size = records == claims.len() || may_have_more;
                let same_end = last.hash.is_none_or(|hash| hash == receipt.hash);
                if !same_size || !same_end || receipt.request != request {
                    return Err(first.blame(receipt.reused(&command)));
                }
                let first_position = (receipt.position + 1).saturating_sub(records as u64);
                for (claims, index) in claims.iter().zip(record_indexes(claims.len(), records)) {
                    compare("position", claims.position, first_position + index as u64)
                        .map_err(|refusal| claims.blame(refusal))?;
                }
                Ok(Some(Closed::Skipped {
                    records: claims.len() as u64,
                }))
            }
            Body::New(mut commit) => {
                commit.set_request(request);
                let mut append = commit
                    .after(&self.head)
                    .map_err(|refusal| first.blame(refusal))?;
                for index in undated {
                    append.mark_undated(append.records()[index].position);
                }
                let indexes = record_indexes(claims.len(), append.records().len());
                for (claims, index) in claims.iter().zip(indexes) {
                    claims
                        .check(&append.records()[index])
                        .map_err(|refusal| claims.blame(refusal))?;
                }
                Ok(Some(self.follow(append)))
            }
        }
    }

    fn follow(&mut self, append: Append) -> Closed {
        let first = &append.records()[0];
        let added = Closed::Added {
            command: first.command.clone(),
            receipt: append.receipt(),
            has_checkout: first.kind == CHECKOUT,
        };
        self.head = append.head().clone();
        if let Some(tree) = &mut self.tree {
            tree.extend(append.records());
        }
        match &mut self.unsent {
            Some(unsent) => unsent.extend(append),
            None => self.unsent = Some(append),
        }
        added
    }

    /// Frees the state of a room that seems finished. Only once, so that no room is replayed over and over.
    pub fn set_aside(&mut self) {
        if !std::mem::replace(&mut self.was_set_aside, true) {
            (self.state, self.tree, self.rewind) = (None, None, Rewind::default());
        }
    }
}

impl Claims {
    fn blame(&self, refusal: Refusal) -> Refusal {
        refusal.at(format_args!("line {}", self.number))
    }

    fn check(&self, record: &Record) -> Result<(), Refusal> {
        compare("position", self.position, record.position)?;
        compare("at", self.at, record.at)?;
        compare("commit_index", self.commit_index, record.commit_index)?;
        compare("commit_size", self.commit_size, record.commit_size)?;
        compare("request", self.request, record.request)?;
        compare("hash", self.hash, record.hash)
    }
}

/// Which of a commit's records each of its lines is. The engine's own follow the first.
fn record_indexes(lines: usize, records: usize) -> impl Iterator<Item = usize> {
    let added = records - lines;
    (0..lines).map(move |line| if line == 0 { 0 } else { line + added })
}

fn compare<T: PartialEq + std::fmt::Display>(
    field: &str,
    given: Option<T>,
    derived: T,
) -> Result<(), Refusal> {
    match given.filter(|given| *given != derived) {
        None => Ok(()),
        Some(given) => Err(Refusal::invalid(format_args!(
            "`{field}` is {given}, but the record and the room's history give {derived}"
        ))),
    }
}
