//! A projection or a subscription with its types erased, so that the worker is compiled once.

use roomlog_core::{Cartridges, Code, Refusal, Room};
use schemars::generate::SchemaSettings;

use crate::consumer::Consumer;
use crate::model::{self, RoomModel};
use crate::projection::{Follows, Projection, Source};
use crate::row_schema::RowSchema;
use crate::subscription::Subscription;
use crate::upcasting::Upcasting;

/// A projection or a subscription that has been checked and can be run.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) name: &'static str,
    /// 0 for a subscription.
    pub(crate) version: u32,
    pub(crate) follows: Follows,
    pub(crate) schema: RowSchema,
    handler: RecordHandler,
}

#[derive(Clone, Debug)]
enum RecordHandler {
    Projection(fn(Upcasting, bool) -> Box<dyn RoomModel>),
    Subscription(Consumer),
}

impl Definition {
    /// Fails if the name, the row type or an index is not one that a read model can have.
    pub fn of<P: Projection>() -> Result<Self, Refusal> {
        if P::VERSION == 0 {
            return Err(faulty(P::NAME, "versions start at 1"));
        }

        let settings = SchemaSettings::default()
            .for_serialize()
            .with(|settings| settings.inline_subschemas = true);
        let json_schema = settings.into_generator().into_root_schema_for::<P::Row>();
        let schema = RowSchema::of(json_schema.as_value(), P::Source::CARTRIDGE, P::INDEXES)
            .map_err(|fault| faulty(P::NAME, &fault))?;

        check_name(P::NAME)?;
        Ok(Self {
            name: P::NAME,
            version: P::VERSION,
            follows: P::FOLLOWS,
            schema,
            handler: RecordHandler::Projection(model::start::<P>),
        })
    }

    /// Fails if the name is not one that a subscription can have.
    pub fn subscription<S: Subscription>(subscription: S) -> Result<Self, Refusal> {
        check_name(S::NAME)?;
        Ok(Self {
            name: S::NAME,
            version: 0,
            follows: Follows::Journal,
            schema: RowSchema {
                cartridge: S::Source::CARTRIDGE.map(Into::into),
                ..RowSchema::default()
            },
            handler: RecordHandler::Subscription(Consumer::of(subscription)),
        })
    }

    /// Refuses a registry that lacks its cartridge.
    #[doc(hidden)]
    pub fn check(&self, cartridges: &Cartridges) -> Result<(), Refusal> {
        self.upcasting(cartridges)?;
        Ok(())
    }

    pub(crate) fn reads(&self, room: &Room) -> bool {
        match &self.schema.cartridge {
            Some(name) => *name == room.cartridge,
            None => true,
        }
    }

    pub(crate) fn upcasting(&self, cartridges: &Cartridges) -> Result<Upcasting, Refusal> {
        let Some(name) = &self.schema.cartridge else {
            return Ok(Upcasting::None);
        };
        let Ok(cartridge) = cartridges.get(name) else {
            let remedy = format!("add its cartridge, {name}, with `App::cartridge`");
            return Err(faulty(self.name, &remedy));
        };
        Ok(Upcasting::Registered(cartridge.clone()))
    }

    pub(crate) fn is_subscription(&self) -> bool {
        self.consumer().is_some()
    }

    pub(crate) fn consumer(&self) -> Option<&Consumer> {
        match &self.handler {
            RecordHandler::Subscription(consumer) => Some(consumer),
            RecordHandler::Projection(_) => None,
        }
    }

    /// Starts on one room. If it starts `from_scratch`, it has no stored rows to load.
    pub(crate) fn start(&self, upcasting: Upcasting, from_scratch: bool) -> Box<dyn RoomModel> {
        let RecordHandler::Projection(start) = self.handler else {
            unreachable!("a subscription has no rows")
        };
        start(upcasting, from_scratch)
    }
}

fn faulty(name: &str, fault: &str) -> Refusal {
    Refusal::new(
        Code::InvalidProjection,
        format_args!("projection {name:?}: {fault}"),
    )
}

/// A name becomes part of a SQL view's, which ends in the version.
fn check_name(name: &str) -> Result<(), Refusal> {
    let is_plain = name
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let ends_in_version = name
        .rsplit_once("_v")
        .is_some_and(|(_, end)| end.parse::<u32>().is_ok());
    if (1..=38).contains(&name.len()) && is_plain && !ends_in_version {
        return Ok(());
    }

    let rule =
        "a name has 1 to 38 lower-case letters, digits and underscores, and does not end like _v2";
    Err(faulty(name, rule))
}
