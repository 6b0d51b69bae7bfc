//! Which list each insertion is in: a text, an array, or the values that one key of a map has had.
//!
//! yrs takes an insertion whose two neighbours are in different lists, and several live values under
//! one key. The document then reads differently when it is next loaded. yrs does not say where an
//! insertion is, so it is kept here.

use std::collections::BTreeMap;

use yrs::{ClientID, ID, IdSet, StateVector};

use super::closing::Closing;
use super::fit::{Fitted, Run};
use super::scan::{Id, List, Place};

/// Each entry holds for its client's clocks up to the next entry. Deleted parts may have no list.
#[derive(Default)]
pub(super) struct Lists(BTreeMap<Id, Option<List>>);

impl Lists {
    /// Returns the list of each of an update's runs, unless one does not belong there.
    pub fn check(&self, fitted: &Fitted) -> Result<Vec<Option<List>>, Closing> {
        let lists = self.find(&fitted.runs, &fitted.known)?;
        check_keys(fitted, &lists)?;
        Ok(lists)
    }

    fn find(&self, runs: &[Run], known: &StateVector) -> Result<Vec<Option<List>>, Closing> {
        // An update's insertions can follow each other in any order, so lists spread from those
        // whose place is plain.
        let mut dependants = vec![Vec::new(); runs.len()];
        let mut found = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            match run.place {
                Place::Skipped | Place::Collected => {}
                Place::In(list) => found.push((index, list)),
                Place::Between(left, right) => {
                    for neighbour in left.into_iter().chain(right) {
                        if let Some(other) = index_of(neighbour, runs) {
                            dependants[other].push(index);
                        } else if let Some(list) = self.list_of(neighbour, known) {
                            found.push((index, list));
                        }
                    }
                }
            }
        }

        let mut lists = vec![None; runs.len()];
        while let Some((index, list)) = found.pop() {
            match lists[index].replace(list) {
                None => found.extend(dependants[index].iter().map(|other| (*other, list))),
                Some(earlier) if earlier == list => {}
                Some(_) => {
                    let cause = "an insertion's neighbours are in different lists";
                    return Err(Closing::malformed(cause));
                }
            }
        }
        Ok(lists)
    }

    /// Keeps the lists of those runs that the document now has.
    pub fn add(&mut self, runs: &[Run], lists: Vec<Option<List>>, known: &StateVector) {
        for (run, list) in runs.iter().zip(lists) {
            if is_known(run.first, known) && self.list_of(run.first, known) != list {
                self.0.insert(run.first, list);
            }
        }
    }

    fn list_of(&self, id: Id, known: &StateVector) -> Option<List> {
        let (_, list) = self.0.range(Id { clock: 0, ..id }..=id).next_back()?;
        list.filter(|_| is_known(id, known))
    }
}

/// Yjs joins a key's values into one run only after they have been deleted.
fn check_keys(fitted: &Fitted, lists: &[Option<List>]) -> Result<(), Closing> {
    let mut joined = IdSet::new();
    for (run, list) in fitted.runs.iter().zip(lists) {
        let is_under_key = list.is_some_and(|list| list.is_under_key);
        if is_under_key && run.length > 1 && !run.is_empty {
            let first = ID::new(ClientID::new(run.first.client), run.first.clock);
            joined.insert(first, run.length);
        }
    }
    if !joined.diff(fitted.update.delete_set()).is_empty() {
        return Err(Closing::malformed("a key is given several values at once"));
    }
    Ok(())
}

fn index_of(id: Id, runs: &[Run]) -> Option<usize> {
    let after = runs.partition_point(|run| run.first <= id);
    let index = after.checked_sub(1)?;
    let Run { first, length, .. } = runs[index];
    (first.client == id.client && id.clock < first.clock + length).then_some(index)
}

fn is_known(id: Id, known: &StateVector) -> bool {
    id.clock < known.get(&ClientID::new(id.client))
}

#[cfg(test)]
mod tests {
    use super::super::replica::Replica;

    /// Client 1 writes "ab" in the text `t`, at clocks 0 and 1, and sets `k` in the map `m`.
    const TEXT_AND_MAP: &[u8] =
        b"\x01\x02\x01\x00\x04\x01\x01t\x02ab\x28\x01\x01m\x01k\x01\x78\x00";

    /// Client 2 writes "c" between two of client 1's clocks.
    fn between(left: u8, right: u8) -> Vec<u8> {
        vec![1, 1, 2, 0, 0xc4, 1, left, 1, right, 1, b'c', 0]
    }

    #[test]
    fn an_insertion_between_two_lists_is_refused() {
        let mut replica = Replica::new();
        assert!(replica.edit(TEXT_AND_MAP).is_ok());
        let before = replica.whole_row().bytes;

        assert!(replica.edit(&between(1, 2)).is_err());
        assert!(replica.edit(&between(2, 0)).is_err());
        assert_eq!(replica.whole_row().bytes, before);
        assert!(replica.edit(&between(0, 1)).is_ok());
    }

    #[test]
    fn it_is_refused_when_its_neighbours_come_with_it() {
        let with_neighbours = |left, right| {
            let insertion = between(left, right);
            let own_structs = &insertion[1..insertion.len() - 1];
            Replica::new().edit(&[&[2], own_structs, &TEXT_AND_MAP[1..]].concat())
        };
        assert!(with_neighbours(1, 2).is_err());
        assert!(with_neighbours(0, 1).is_ok_and(|merged| merged.is_complete));
    }

    #[test]
    fn a_run_under_a_key_is_taken_only_if_it_is_deleted() {
        // Client 2 gives `k` the values true and true, at clocks 0 and 1.
        let run = b"\x01\x01\x02\x00\xa8\x01\x02\x02\x78\x78";
        let with_deletions = |deletions: &[u8]| {
            let mut replica = Replica::new();
            assert!(replica.edit(TEXT_AND_MAP).is_ok());
            replica.edit(&[run, deletions].concat())
        };
        assert!(with_deletions(&[0]).is_err());
        assert!(with_deletions(&[1, 2, 1, 1, 1]).is_err());
        assert!(with_deletions(&[1, 2, 1, 0, 2]).is_ok_and(|merged| merged.is_complete));
    }

    #[test]
    fn a_host_takes_what_another_stored_from_a_compacted_log() {
        // Client 1 puts a text under `k`, writes "a" in it and "b" in `t`, and deletes that text.
        let edits =
            b"\x01\x03\x01\x00\x27\x01\x01m\x01k\x02\x04\x00\x01\x00\x01a\x04\x01\x01t\x01b\
                      \x01\x01\x01\x00\x01";
        let mut remembering = Replica::new();
        assert!(remembering.edit(edits).is_ok());
        let compacted = remembering.whole_row();
        assert!(remembering.note_stored(&compacted).is_ok());

        let mut fresh = Replica::new();
        assert!(fresh.follow(&compacted.bytes).is_ok());
        assert!(fresh.edit(&between(1, 2)).is_ok());

        assert!(remembering.follow(&fresh.next_row().bytes).is_ok());
        assert_eq!(remembering.whole_row().bytes, fresh.whole_row().bytes);
    }
}
