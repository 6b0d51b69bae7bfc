//! What a commit's lines say of it, and checking that against the commit.

use std::fmt::Display;

use roomlog_core::text::excerpt;
use roomlog_core::{At, Hash, Hasher, Receipt, Record, Refusal, RequestDigest};
use smol_str::SmolStr;

use crate::history::line::Line;

/// The lines of one commit so far. Add the first before asking anything of it.
pub(super) struct CommitLines {
    command: SmolStr,
    /// Stands for the request, if the first line gives none.
    content: Hasher,
    /// One for each line.
    claims: Vec<Claims>,
    /// Whether it starts with a checkout that is no copy, so that the engine may add records to it.
    may_have_more: bool,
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

impl CommitLines {
    pub fn new(command: SmolStr) -> Self {
        Self {
            command,
            content: Hasher::default(),
            claims: Vec::new(),
            may_have_more: false,
        }
    }

    pub fn add(&mut self, number: u64, line: &Line) {
        self.claims.push(Claims {
            number,
            position: line.position,
            at: line.at,
            commit_index: line.commit_index,
            commit_size: line.commit_size,
            request: line.request,
            hash: line.hash,
        });
        if line.checkout.is_some() && !line.is_copy() {
            self.may_have_more = true;
        }

        let event = line.event();
        self.content
            .text(line.actor())
            .text(event.kind)
            .integer(event.version);
        match line.checkout {
            Some(to) => self.content.text(&to.to_string()),
            None => self.content.text(event.data),
        };
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn count(&self) -> usize {
        self.claims.len()
    }

    /// Whether the first line gives the commit's size, and that many lines have come.
    pub fn has_stated_size(&self) -> bool {
        self.first()
            .commit_size
            .is_some_and(|size| self.count() >= size as usize)
    }

    pub fn request(&self) -> RequestDigest {
        match self.first().request {
            Some(request) => request,
            None => self.content.request_digest(),
        }
    }

    pub fn at_first_line(&self, refusal: Refusal) -> Refusal {
        self.first().at_line(refusal)
    }

    /// The refusal of a command id that is stored with other contents. It says where, which a
    /// player's refusal would not.
    fn reused(&self, receipt: &Receipt) -> Refusal {
        let Refusal { code, message } = receipt.reused(&self.command);
        Refusal::new(code, format_args!("{message}, at {}", receipt.at))
    }

    /// Refuses more lines than the stored commit has records.
    pub fn check_not_longer(&self, receipt: &Receipt) -> Result<(), Refusal> {
        if self.count() > receipt.records as usize {
            return Err(self.reused(receipt));
        }
        Ok(())
    }

    pub fn check_complete(&self) -> Result<(), Refusal> {
        let found = self.count();
        if let Some(size) = self.first().commit_size
            && found < size as usize
        {
            let command = excerpt(&self.command);
            let refusal = Refusal::invalid(format_args!(
                "the commit {command} is cut short: it has {found} of its {size} records"
            ));
            return Err(self.last().at_line(refusal));
        }
        Ok(())
    }

    /// Checks that they are the lines of a commit that is stored.
    pub fn check_against_receipt(&self, receipt: &Receipt) -> Result<(), Refusal> {
        let records = receipt.records as usize;
        let same_size = records == self.count() || self.may_have_more;
        let same_end = self.last().hash.is_none_or(|hash| hash == receipt.hash);
        if !same_size || !same_end || receipt.request != self.request() {
            return Err(self.at_first_line(self.reused(receipt)));
        }

        let first_position = (receipt.position + 1).saturating_sub(records as u64);
        for (line, claims) in self.claims.iter().enumerate() {
            let position = first_position + self.record_index(line, records) as u64;
            compare("position", claims.position, position)
                .map_err(|refusal| claims.at_line(refusal))?;
        }
        Ok(())
    }

    /// Checks them against the records that were built from them.
    pub fn check_against_records(&self, records: &[Record]) -> Result<(), Refusal> {
        for (line, claims) in self.claims.iter().enumerate() {
            let record = &records[self.record_index(line, records.len())];
            claims
                .check(record)
                .map_err(|refusal| claims.at_line(refusal))?;
        }
        Ok(())
    }

    /// Which of a commit's records a line is. The engine's own follow the first.
    fn record_index(&self, line: usize, records: usize) -> usize {
        let added_by_engine = records - self.count();
        if line == 0 { 0 } else { line + added_by_engine }
    }

    fn first(&self) -> &Claims {
        &self.claims[0]
    }

    fn last(&self) -> &Claims {
        &self.claims[self.claims.len() - 1]
    }
}

impl Claims {
    fn at_line(&self, refusal: Refusal) -> Refusal {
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

/// Refuses a field that a line gives, if it is not what follows from the rest.
pub(super) fn compare<T: PartialEq + Display>(
    field: &str,
    given: Option<T>,
    derived: T,
) -> Result<(), Refusal> {
    match given {
        Some(given) if given != derived => Err(Refusal::invalid(format_args!(
            "`{field}` is {given}, but the record and the room's history give {derived}"
        ))),
        _ => Ok(()),
    }
}
