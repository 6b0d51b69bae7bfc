//! The two kinds of view.

use std::borrow::Cow;
use std::marker::PhantomData;

use roomlog_core::cartridge::{GameView, Visibility};
use roomlog_core::disclosure::Viewer;
use roomlog_core::{Paths, Refusal};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::output::{Output, not_json};
use super::value::Visible;
use crate::json;
use crate::watched::{Outline, record_reads};

/// The [`View`](crate::Rules::View) of a game whose fields say who may see them.
#[derive(Clone, Copy, Debug)]
pub struct Declared;

/// What can be the [`View`](crate::Rules::View) of the state `C`: [`Declared`], or any type that is
/// `Serialize` and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the view of `{C}`",
    note = "`Declared` needs a state whose fields have `#[visible(…)]` marks, or that is `public`",
    note = "any other view must be `Serialize` and `JsonSchema`, as `#[roomlog::data]` makes it"
)]
pub trait ViewOf<C>: Sized {
    #[doc(hidden)]
    const DECLARED: Option<Self>;

    #[doc(hidden)]
    fn visibility() -> Visibility;

    #[doc(hidden)]
    fn schema(generator: SchemaGenerator) -> Schema;

    #[doc(hidden)]
    fn make(
        state: &C,
        paths: &Paths,
        viewer: &Viewer,
        by_hand: impl FnOnce(&C, &Viewer) -> Self,
    ) -> Result<GameView, Refusal>;
}

impl<C, V: Serialize + JsonSchema> ViewOf<C> for V {
    const DECLARED: Option<Self> = None;

    fn visibility() -> Visibility {
        Visibility::HandWritten
    }

    fn schema(generator: SchemaGenerator) -> Schema {
        generator.into_root_schema_for::<V>()
    }

    fn make(
        state: &C,
        _: &Paths,
        viewer: &Viewer,
        by_hand: impl FnOnce(&C, &Viewer) -> Self,
    ) -> Result<GameView, Refusal> {
        Ok(GameView {
            json: json::write(&by_hand(state, viewer)).map_err(not_json)?,
            dependencies: Vec::new(),
        })
    }
}

impl<C: Visible + Default + Send + Sync + 'static> ViewOf<C> for Declared {
    const DECLARED: Option<Self> = Some(Self);

    fn visibility() -> Visibility {
        Visibility::Declared {
            is_public: C::IS_PUBLIC,
            collections: Outline::of(&C::default()).collections(),
        }
    }

    fn schema(generator: SchemaGenerator) -> Schema {
        generator.into_root_schema_for::<AsViewed<C>>()
    }

    fn make(
        state: &C,
        paths: &Paths,
        viewer: &Viewer,
        _: impl FnOnce(&C, &Viewer) -> Self,
    ) -> Result<GameView, Refusal> {
        let outline = || Outline::of(state);
        let mut out = Output::new(&outline);
        let (shown, _) = record_reads(|| state.show(paths, &viewer.of_state(state), &mut out));
        shown?;
        out.finish()
    }
}

/// Its schema is that of `C`'s view.
struct AsViewed<C>(PhantomData<C>);

impl<C: Visible> JsonSchema for AsViewed<C> {
    fn schema_name() -> Cow<'static, str> {
        if C::IS_PUBLIC {
            return C::schema_name();
        }
        "View".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        if C::IS_PUBLIC {
            return C::json_schema(generator);
        }
        C::view_schema(generator)
    }
}
