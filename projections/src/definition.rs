//! A [`Projection`] with its types erased, so that the worker is compiled once.

use std::collections::BTreeSet;

use roomlog_core::Code;
use roomlog_core::text::{excerpt, json_cause};
use roomlog_core::{CHECKOUT, Cartridges, Checkout, Entry, Refusal, Room};
use schemars::generate::SchemaSettings;

use crate::projection::Upcasting;
use crate::shape::{INDEXES, Shape};
use crate::subscription::Consumer;
use crate::{Follows, Projection, Rows, Source, Subscription};

/// A projection or a subscription that has been checked and can be run.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) name: &'static str,
    pub(crate) version: u32,
    pub(crate) follows: Follows,
    pub(crate) shape: Shape,
    work: Work,
}

#[derive(Clone, Debug)]
enum Work {
    Project(fn(Upcasting, bool) -> Box<dyn RoomModel>),
    Deliver(Consumer),
}

impl Definition {
    /// Fails if the name, the row type or an index is not one that a read model can have.
    pub fn of<P: Projection>() -> Result<Self, Refusal> {
        let settings = SchemaSettings::default()
            .for_serialize()
            .with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<P::Row>();
        let shape = Shape::of(schema.as_value(), P::Source::CARTRIDGE, P::INDEXES);
        let work = Work::Project(|upcasting, complete| {
            Box::new(Model::<P> {
                upcasting,
                rows: Rows::new(complete),
            })
        });
        if P::VERSION == 0 {
            return Err(faulty(P::NAME, "versions start at 1"));
        }
        let shape = shape.map_err(|fault| faulty(P::NAME, &fault))?;
        Ok(Self {
            name: checked(P::NAME)?,
            version: P::VERSION,
            follows: P::FOLLOWS,
            shape,
            work,
        })
    }

    /// A subscription's.
    pub fn subscription<S: Subscription>(subscription: S) -> Result<Self, Refusal> {
        let shape = Shape {
            cartridge: S::Source::CARTRIDGE.map(Into::into),
            ..Shape::default()
        };
        let work = Work::Deliver(Consumer::of(subscription));
        Ok(Self {
            name: checked(S::NAME)?,
            version: 0,
            follows: Follows::Journal,
            shape,
            work,
        })
    }

    pub(crate) fn reads(&self, room: &Room) -> bool {
        self.shape
            .cartridge
            .as_ref()
            .is_none_or(|name| *name == room.cartridge)
    }

    /// Refuses a registry that lacks its cartridge.
    pub fn check(&self, cartridges: &Cartridges) -> Result<(), Refusal> {
        self.upcasting(cartridges).map(drop)
    }

    pub(crate) fn upcasting(&self, cartridges: &Cartridges) -> Result<Upcasting, Refusal> {
        let Some(name) = &self.shape.cartridge else {
            return Ok(Upcasting::None);
        };
        match cartridges.get(name) {
            Ok(cartridge) => Ok(Upcasting::Registered(cartridge.clone())),
            Err(_) => Err(faulty(
                self.name,
                &format!("add its cartridge, {name}, with `App::cartridge`"),
            )),
        }
    }

    pub(crate) fn consumer(&self) -> Option<&Consumer> {
        if let Work::Deliver(consumer) = &self.work {
            Some(consumer)
        } else {
            None
        }
    }

    pub(crate) fn start(&self, upcasting: Upcasting, complete: bool) -> Box<dyn RoomModel> {
        let Work::Project(start) = self.work else {
            unreachable!("a subscription has no rows")
        };
        start(upcasting, complete)
    }
}

fn faulty(name: &str, fault: &str) -> Refusal {
    Refusal::new(
        Code::InvalidProjection,
        format_args!("projection {name:?}: {fault}"),
    )
}

/// A name becomes part of a SQL view's, which ends in the version.
fn checked(name: &'static str) -> Result<&'static str, Refusal> {
    let plain = (1..=38).contains(&name.len())
        && name
            .bytes()
            .all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let versioned = name
        .rsplit_once("_v")
        .is_some_and(|(_, end)| end.parse::<u32>().is_ok());
    let rule =
        "a name has 1 to 38 lower-case letters, digits and underscores, and does not end like _v2";
    if plain && !versioned {
        Ok(name)
    } else {
        Err(faulty(name, rule))
    }
}

/// How a run over some records went.
pub(crate) enum Run {
    Done,
    /// Nothing changed. Load these rows and run the same records again.
    Missed(BTreeSet<String>),
    /// The record at this index failed, and the rows are not to be used.
    Failed(usize, Refusal),
}

/// A row to store as JSON, or with none, to delete.
pub(crate) struct Change {
    pub key: String,
    pub data: Option<String>,
    pub indexed: [Vec<u8>; INDEXES],
}

/// One projection at work on one room.
pub(crate) trait RoomModel: Send {
    fn run(&mut self, records: &[Entry]) -> Run;
    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal>;
    fn all_loaded(&mut self);
    fn changes(&self, shape: &Shape) -> Result<Vec<Change>, Refusal>;
}

struct Model<P: Projection> {
    upcasting: Upcasting,
    rows: Rows<P::Row>,
}

impl<P: Projection> Model<P> {
    fn project(&mut self, record: &Entry) -> Result<(), Refusal> {
        let rows = &mut self.rows;
        if record.kind == CHECKOUT {
            let checkout: Checkout = serde_json::from_str(record.data).map_err(Refusal::invalid)?;
            return P::checkout(checkout.to, record, rows);
        }
        self.upcasting
            .each_event::<P::Source>(record.event(), |event| P::project(event, record, rows))
    }
}

impl<P: Projection> RoomModel for Model<P> {
    fn run(&mut self, records: &[Entry]) -> Run {
        let mut failure = None;
        for (index, record) in records.iter().enumerate() {
            if let Err(cause) = Refusal::catch_panic(|| self.project(record)) {
                // After a miss the run is void anyway, and goes on only to learn what else to load.
                if !self.rows.has_missed() {
                    failure = Some(Run::Failed(index, cause));
                    break;
                }
            }
        }
        let missed = self.rows.settle();
        failure.unwrap_or(if missed.is_empty() {
            Run::Done
        } else {
            Run::Missed(missed)
        })
    }

    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal> {
        let row = data
            .map(serde_json::from_str)
            .transpose()
            .map_err(|error| {
                format!(
                    "the stored row {} does not fit ({}): raise the version",
                    excerpt(&key),
                    json_cause(&error)
                )
            })?;
        self.rows.load(key, row);
        Ok(())
    }

    fn all_loaded(&mut self) {
        self.rows.complete = true;
    }

    fn changes(&self, shape: &Shape) -> Result<Vec<Change>, Refusal> {
        let change = |(key, row): (&str, Option<&P::Row>)| {
            let blame = |refusal: Refusal| refusal.at(format_args!("the row {}", excerpt(key)));
            let data = row
                .map(serde_json::to_string)
                .transpose()
                .map_err(|error| blame(Refusal::invalid(error)))?;
            let indexed = data
                .as_deref()
                .map(|data| shape.index_values(data))
                .transpose()
                .map_err(blame)?;
            Ok(Change {
                key: key.into(),
                data,
                indexed: indexed.unwrap_or_default(),
            })
        };
        Refusal::catch_panic(|| self.rows.dirty().map(change).collect())
    }
}
