//! A read model or a subscription with its types erased, so that the worker is compiled once.

use std::sync::Arc;

use roomlog_core::{Cartridges, Code, Refusal, Room};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::across::rule::Rule;
use crate::across::{OrderedFold, Totals, fold_model};
use crate::consumer::Consumer;
use crate::model::{self, RoomModel};
use crate::projection::{Follows, Projection, Source};
use crate::row_schema::{RowSchema, holds_personal_text};
use crate::subscription::{Start, Subscription};
use crate::upcasting::Upcasting;

/// PostgreSQL allows a view's name 63 bytes. `roomlog_view_`, `_v` and the version take up to 25.
const LONGEST_NAME: usize = 38;

/// A read model or a subscription that has been checked and can be run.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) name: &'static str,
    /// 0 for a subscription.
    pub(crate) version: u32,
    pub(crate) follows: Follows,
    pub(crate) schema: RowSchema,
    handler: RecordHandler,
    pub(crate) across: Option<Arc<AcrossRooms>>,
}

/// What a read model across rooms is made of.
#[derive(Debug)]
pub(crate) struct AcrossRooms {
    pub source: Definition,
    pub rule: Rule,
}

/// An author's function, with its types erased.
pub(crate) struct Erased<F: ?Sized>(pub Arc<F>);

impl<F: ?Sized> Clone for Erased<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: ?Sized> std::fmt::Debug for Erased<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a function")
    }
}

/// Takes the arguments of [`Definition::start`].
type StartRoom = dyn Fn(Upcasting, bool) -> Box<dyn RoomModel> + Send + Sync;

/// What any read model says of its rows.
pub(crate) struct Outline<'a> {
    pub name: &'static str,
    pub version: u32,
    pub row: serde_json::Value,
    pub indexes: &'a [&'a str],
}

impl Outline<'_> {
    fn schema(&self, cartridge: Option<&str>) -> Result<RowSchema, Refusal> {
        check_name(self.name)?;
        if self.version == 0 {
            return Err(faulty(self.name, "versions start at 1"));
        }
        RowSchema::of(&self.row, cartridge, self.indexes).map_err(|fault| faulty(self.name, &fault))
    }
}

#[derive(Clone, Debug)]
enum RecordHandler {
    Projection(Erased<StartRoom>),
    Subscription(Consumer, Start),
}

impl Definition {
    /// Fails if the name, the row type or an index is not one that a read model can have.
    pub fn of<P: Projection>() -> Result<Self, Refusal> {
        let outline = Outline {
            name: P::NAME,
            version: P::VERSION,
            row: json_schema::<P::Row>(),
            indexes: P::INDEXES,
        };
        let start = Arc::new(model::start::<P>);
        Self::per_room(&outline, P::Source::CARTRIDGE, P::FOLLOWS, start)
    }

    /// Fails as [`of`](Self::of) does, or if a field cannot be totalled as it says.
    pub fn totals<T: Totals>() -> Result<Self, Refusal> {
        let outline = Outline {
            name: T::NAME,
            version: T::VERSION,
            row: json_schema::<T::Row>(),
            indexes: T::INDEXES,
        };
        Self::of::<T::Of>()?.across_rooms(&outline, |_, results| Rule::totals::<T>(results))
    }

    /// Fails as [`of`](Self::of) does, or if its order is no field that can order rows.
    pub fn ordered_fold<F: OrderedFold>() -> Result<Self, Refusal> {
        let outline = Outline {
            name: F::NAME,
            version: F::VERSION,
            row: json_schema::<F::Row>(),
            indexes: F::INDEXES,
        };
        let start = Arc::new(fold_model::start::<F>);
        Self::of::<F::Of>()?.across_rooms(&outline, |rows, _| Rule::fold(F::ORDER, rows, start))
    }

    pub(crate) fn per_room(
        outline: &Outline,
        cartridge: Option<&str>,
        follows: Follows,
        start: Arc<StartRoom>,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            name: outline.name,
            version: outline.version,
            follows,
            schema: outline.schema(cartridge)?,
            handler: RecordHandler::Projection(Erased(start)),
            across: None,
        })
    }

    /// A read model across rooms, which projects each room as this one does. `rule` is given the
    /// schema of the rooms' rows, and that of the results.
    pub(crate) fn across_rooms(
        self,
        outline: &Outline,
        rule: impl FnOnce(&RowSchema, &RowSchema) -> Result<Rule, String>,
    ) -> Result<Self, Refusal> {
        let name = outline.name;
        if holds_personal_text(&outline.row) {
            return Err(faulty(name, "personal text stays in its room"));
        }
        let schema = outline.schema(self.schema.cartridge.as_deref())?;
        let rule = rule(&self.schema, &schema).map_err(|fault| faulty(name, &fault))?;

        Ok(Self {
            name,
            version: version_across_rooms(outline.version, self.version),
            follows: self.follows,
            schema,
            handler: self.handler.clone(),
            across: Some(Arc::new(AcrossRooms { source: self, rule })),
        })
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Fails if the name is not one that a subscription can have.
    pub fn subscription<S: Subscription>(subscription: S) -> Result<Self, Refusal> {
        check_name(S::NAME)?;
        let start = subscription.start();
        Ok(Self {
            handler: RecordHandler::Subscription(Consumer::of(subscription), start),
            name: S::NAME,
            version: 0,
            follows: Follows::Journal,
            schema: RowSchema {
                cartridge: S::Source::CARTRIDGE.map(Into::into),
                ..RowSchema::default()
            },
            across: None,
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

    /// Whether archiving the room keeps rows of this very model.
    pub(crate) fn keeps_rows_of(&self, room: &Room) -> bool {
        self.reads(room) && !self.is_subscription() && self.across.is_none()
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
            RecordHandler::Subscription(consumer, _) => Some(consumer),
            RecordHandler::Projection(_) => None,
        }
    }

    pub(crate) fn starts_now(&self) -> bool {
        matches!(self.handler, RecordHandler::Subscription(_, Start::Now))
    }

    /// The per-room read model that it is, or is made of.
    pub(crate) fn source(&self) -> &Self {
        self.across.as_ref().map_or(self, |across| &across.source)
    }

    /// Starts on one room. If it starts `from_scratch`, it has no stored rows to load.
    pub(crate) fn start(&self, upcasting: Upcasting, from_scratch: bool) -> Box<dyn RoomModel> {
        let RecordHandler::Projection(Erased(start)) = &self.handler else {
            unreachable!("a subscription has no rows")
        };
        start(upcasting, from_scratch)
    }
}

/// The stored version of a read model across rooms. It rises with its own and with its source's.
pub(crate) fn version_across_rooms(own: u32, source: u32) -> u32 {
    own.saturating_add(source - 1)
}

fn json_schema<R: JsonSchema>() -> serde_json::Value {
    let settings = SchemaSettings::default()
        .for_serialize()
        .with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<R>().into()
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
    if (1..=LONGEST_NAME).contains(&name.len()) && is_plain && !ends_in_version {
        return Ok(());
    }

    let rule = format!(
        "a name has 1 to {LONGEST_NAME} lower-case letters, digits and underscores, and does not \
         end like _v2"
    );
    Err(faulty(name, &rule))
}
