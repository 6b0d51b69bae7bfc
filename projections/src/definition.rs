//! A [`Projection`] with its types erased, so that the worker is compiled once.

use std::collections::BTreeSet;

use roomlog_event_store::text::{excerpt, json_cause};
use roomlog_event_store::{CHECKOUT, Cartridge, Checkout, Entry, Refusal, Room};

use crate::{Follows, Projection, Rows, Source};

/// A projection that has been checked and can be run.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) name: &'static str,
    pub(crate) version: u32,
    pub(crate) follows: Follows,
    pub(crate) cartridge: Option<Cartridge>,
    start: fn(Option<Cartridge>, bool) -> Box<dyn RoomModel>,
}

impl Definition {
    /// Fails if the name or the row type is not one that a read model can have.
    pub fn of<P: Projection>() -> Result<Self, Refusal> {
        let faulty = |fault: &str| Refusal::new("InvalidProjection", format_args!("projection {:?}: {fault}", P::NAME));
        if !(1..=40).contains(&P::NAME.len()) || !P::NAME.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        {
            return Err(faulty("a name has 1 to 40 lower-case letters, digits and underscores"));
        }
        let schema = schemars::schema_for!(P::Row);
        let fields = schema.get("properties").and_then(|fields| fields.as_object());
        let fields = fields.ok_or_else(|| faulty("its row must be a struct with named fields"))?;
        if fields.contains_key("room") || fields.contains_key("key") {
            return Err(faulty("its row cannot have a field named `room` or `key`"));
        }
        Ok(Self {
            name: P::NAME,
            version: P::VERSION,
            follows: P::FOLLOWS,
            cartridge: P::Source::cartridge()?,
            start: |cartridge, complete| Box::new(Model::<P> { cartridge, rows: Rows::new(complete) }),
        })
    }

    pub(crate) fn reads(&self, room: &Room) -> bool {
        self.cartridge.as_ref().is_none_or(|cartridge| cartridge.name() == room.cartridge)
    }

    pub(crate) fn start(&self, complete: bool) -> Box<dyn RoomModel> {
        (self.start)(self.cartridge.clone(), complete)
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
}

/// One projection at work on one room.
pub(crate) trait RoomModel: Send {
    fn run(&mut self, records: &[Entry]) -> Run;
    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal>;
    fn all_loaded(&mut self);
    fn changes(&self) -> Result<Vec<Change>, Refusal>;
}

struct Model<P: Projection> {
    cartridge: Option<Cartridge>,
    rows: Rows<P::Row>,
}

impl<P: Projection> Model<P> {
    fn project(&mut self, record: &Entry) -> Result<(), Refusal> {
        let rows = &mut self.rows;
        if record.kind == CHECKOUT {
            let checkout: Checkout = serde_json::from_str(record.data).map_err(Refusal::invalid)?;
            return P::checkout(checkout.to, record, rows);
        }
        let mut project = |kind: &str, data: &str| {
            P::Source::decode(kind, data)?.map_or(Ok(()), |event| P::project(event, record, rows))
        };
        match &self.cartridge {
            Some(cartridge) => cartridge.upcast(record.kind, record.version, record.data, project),
            None => project(record.kind, record.data),
        }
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
        failure.unwrap_or(if missed.is_empty() { Run::Done } else { Run::Missed(missed) })
    }

    fn load(&mut self, key: String, data: Option<&str>) -> Result<(), Refusal> {
        let row = data.map(serde_json::from_str).transpose().map_err(|error| {
            format!("the stored row {} does not fit ({}): raise the version", excerpt(&key), json_cause(&error))
        })?;
        self.rows.load(key, row);
        Ok(())
    }

    fn all_loaded(&mut self) {
        self.rows.complete = true;
    }

    fn changes(&self) -> Result<Vec<Change>, Refusal> {
        let change = |(key, row): (&str, Option<&P::Row>)| {
            let data = row.map(serde_json::to_string).transpose();
            Ok(Change {
                key: key.into(),
                data: data.map_err(|error| format!("the row {} is not JSON: {error}", excerpt(key)))?,
            })
        };
        Refusal::catch_panic(|| self.rows.dirty().map(change).collect())
    }
}
