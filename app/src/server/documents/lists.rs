//! Which list each insertion is in: a text, an array, or the values that one key of a map has had.
//!
//! yrs takes an insertion whose two neighbours are in different lists. The document then reads
//! differently when it is next loaded. yrs does not say where an insertion is, so it is kept here.

use std::collections::BTreeMap;

use yrs::{ClientID, StateVector};

use super::closing::Closing;
use super::fit::going_on_from;
use super::scan::{Id, List, Outline, Place};

/// Each entry holds for its client's clocks up to the next entry. Deleted parts may have no list.
#[derive(Default)]
pub(super) struct Lists(BTreeMap<Id, Option<List>>);

/// Insertions that the document lacks. They are sorted by their first ids.
pub(super) struct NewRuns(Vec<Run>);

struct Run {
    first: Id,
    end: u32,
    place: Place,
    list: Option<List>,
}

impl Lists {
    /// Finds the list of each new insertion, and refuses one that would be in two.
    pub fn check(&self, outline: &Outline, known: &StateVector) -> Result<NewRuns, Closing> {
        let mut new = NewRuns::of(outline, known);

        // An update's insertions can follow each other in any order, so lists spread from those
        // whose place is plain.
        let mut dependants = vec![Vec::new(); new.0.len()];
        let mut found = Vec::new();
        for (index, run) in new.0.iter().enumerate() {
            match run.place {
                Place::Nowhere => {}
                Place::In(list) => found.push((index, list)),
                Place::Between(left, right) => {
                    for neighbour in left.into_iter().chain(right) {
                        if let Some(other) = new.index_of(neighbour) {
                            dependants[other].push(index);
                        } else if let Some(list) = self.list_of(neighbour, known) {
                            found.push((index, list));
                        }
                    }
                }
            }
        }

        while let Some((index, list)) = found.pop() {
            match new.0[index].list.replace(list) {
                None => found.extend(dependants[index].iter().map(|other| (*other, list))),
                Some(earlier) if earlier == list => {}
                Some(_) => {
                    let cause = "an insertion's neighbours are in different lists";
                    return Err(Closing::malformed(cause));
                }
            }
        }
        Ok(new)
    }

    /// Keeps those of the runs that the document now has.
    pub fn add(&mut self, new: NewRuns, known: &StateVector) {
        for run in new.0 {
            if is_known(run.first, known) && self.list_of(run.first, known) != run.list {
                self.0.insert(run.first, run.list);
            }
        }
    }

    fn list_of(&self, id: Id, known: &StateVector) -> Option<List> {
        let (_, list) = self.0.range(Id { clock: 0, ..id }..=id).next_back()?;
        list.filter(|_| is_known(id, known))
    }
}

impl NewRuns {
    fn of(outline: &Outline, known: &StateVector) -> Self {
        let mut runs = Vec::new();
        for (&client, structs) in &outline.structs {
            let next_clock = known.get(&ClientID::new(client));
            for one in going_on_from(next_clock, structs) {
                let clock = one.clocks.start.max(next_clock);
                let mut place = one.place;
                // The new end of a struct goes after its known start, whatever it says.
                if clock > one.clocks.start {
                    let left = Some(Id {
                        client,
                        clock: clock - 1,
                    });
                    place = match place {
                        Place::Nowhere => Place::Nowhere,
                        Place::In(_) => Place::Between(left, None),
                        Place::Between(_, right) => Place::Between(left, right),
                    };
                }
                runs.push(Run {
                    first: Id { client, clock },
                    end: one.clocks.end,
                    place,
                    list: None,
                });
            }
        }
        Self(runs)
    }

    fn index_of(&self, id: Id) -> Option<usize> {
        let after = self.0.partition_point(|run| run.first <= id);
        let index = after.checked_sub(1)?;
        let run = &self.0[index];
        (run.first.client == id.client && id.clock < run.end).then_some(index)
    }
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
}
