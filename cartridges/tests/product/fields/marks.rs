//! What each mark shows to whom.

use std::collections::BTreeMap;

use roomlog::host::machine::TICK;
use roomlog::rkyv::rancor::Source;
use roomlog::rkyv::ser::{Allocator, Writer};
use roomlog::rkyv::validation::ArchiveContext;
use roomlog::serde_json::{self, Value, json};
use roomlog::{
    Caller, Context, Declared, Entities, Fold, Refusal, Rules, Snapshot, TestRoom, Viewer, Watched,
};

use super::patches::Follower;
use super::schema::ViewSchema;

#[roomlog::state]
#[derive(Default)]
#[serde(default)]
#[computed(total = Marked::total, of(scores))]
#[computed(forgotten_is_set = |marked, _| marked.forgotten > 0, of(forgotten), gm)]
struct Marked {
    forgotten: u32,
    #[visible(nobody)]
    nobodys: u32,
    #[visible(nobody, else = Vec::len)]
    counted: Vec<u32>,
    #[visible(gm)]
    gms: u32,
    #[visible(each, owner)]
    scores: BTreeMap<String, u32>,
    #[visible(each, owner, prefix = "@")]
    purses: Entities<u32>,
    #[visible(each, owner = readers)]
    letters: Vec<Letter>,
    #[visible(each, when = |number, _| number % 2 == 0, else = |_| "odd")]
    numbers: Vec<u32>,
    keeper: Option<String>,
    #[visible(owner = keeper)]
    kept: Watched<u32>,
    is_lit: Watched<bool>,
    #[visible(when = |marked, _| *marked.is_lit.get(), under = "room")]
    painting: u32,
    #[visible(gm, under = "room", name = "safe")]
    vault: u32,
    #[visible(everyone, as = |height, _| height / 10 * 10)]
    height: u32,
    #[visible(everyone)]
    #[serde(rename = "traps")]
    hazards: Vec<Trap>,
    #[visible(everyone)]
    chest: Option<Chest>,
    #[visible(everyone)]
    cellar: Cellar,
    #[visible(gm, else = Entities::len)]
    stock: Entities<u32>,
    #[visible(everyone)]
    folders: Vec<Folder>,
}

#[roomlog::state(public)]
#[rkyv(serialize_bounds(__S: Writer + Allocator, __S::Error: Source))]
#[rkyv(deserialize_bounds(__D::Error: Source))]
#[rkyv(bytecheck(bounds(__C: ArchiveContext, __C::Error: Source)))]
struct Folder {
    #[visible(gm)]
    size: u32,
    #[rkyv(omit_bounds)]
    inside: Vec<Folder>,
}

#[roomlog::state(public)]
struct Letter {
    #[visible(nobody)]
    readers: Vec<String>,
    text: String,
}

#[roomlog::state]
#[serde(rename_all = "snake_case")]
enum Trap {
    Sprung,
    Pit {
        #[visible(everyone)]
        width: u32,
        #[visible(gm)]
        depth: u32,
    },
    Boxed(#[visible(everyone)] Chest),
}

#[roomlog::state]
#[serde(rename_all = "camelCase")]
struct Chest {
    #[visible(everyone)]
    is_locked: bool,
    gold: u32,
}

#[roomlog::state]
#[derive(Default)]
struct Cellar {
    #[visible(each, when = |chest, _| !chest.is_locked)]
    chests: Entities<Chest>,
}

impl Marked {
    fn total(&self, _: &Viewer) -> u32 {
        self.scores.values().sum()
    }
}

#[roomlog::data]
enum Change {
    /// Replaces these fields.
    Set { fields: Value },
}

impl Fold for Marked {
    const NAME: &str = "marked";
    type Event = Change;

    fn apply(&mut self, Change::Set { fields: named }: Change) -> Result<(), Refusal> {
        let new: Self = serde_json::from_value(named.clone()).map_err(Refusal::invalid)?;
        // The others must stay untouched, or every patch would be made from all of the state.
        macro_rules! take {
            ($($field:ident)*) => {$(
                if named.get(stringify!($field)).is_some() {
                    self.$field = new.$field;
                }
            )*};
        }
        take!(forgotten nobodys counted gms scores purses letters numbers keeper kept);
        take!(is_lit painting vault height chest cellar stock folders);
        if named.get("traps").is_some() {
            self.hazards = new.hazards;
        }
        Ok(())
    }
}

impl Snapshot for Marked {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Marked {
    type Command = Change;
    type View = Declared;

    fn decide(&self, change: Change, _: &mut Context<Self>) -> Result<Vec<Change>, Refusal> {
        Ok(vec![change])
    }
}

/// What Ann, Bob and a GM have under one name, after these changes. Each view is also held to the
/// schema, and each patch to the view.
#[track_caller]
fn seen(name: &str, changes: &[Value]) -> [Option<Value>; 3] {
    let mut room = TestRoom::<Marked>::default();
    let viewers = [
        Caller::player("ann"),
        Caller::player("bob"),
        Caller::gm("gm"),
    ];
    let mut followers = viewers
        .each_ref()
        .map(|one| Follower::connect(&mut room, one));
    for follower in &mut followers {
        follower.catch_up(&mut room);
    }

    let schema = ViewSchema::of::<Marked>();
    for fields in changes.iter().cloned() {
        room.when(&viewers[2], Change::Set { fields }).accepted();
        room.advance(TICK);
        for follower in &mut followers {
            assert_ne!(follower.catch_up(&mut room), "whole view");
            follower.assert_is_fresh(&mut room);
            schema.assert_allows(&follower.view);
        }
    }
    followers.map(|follower| follower.view.get(name).cloned())
}

fn field(name: &str, value: Value) -> [Option<Value>; 3] {
    seen(name, &[json!({ name: value })])
}

fn by_all(value: Value) -> [Option<Value>; 3] {
    [(); 3].map(|()| Some(value.clone()))
}

#[test]
fn a_forgotten_mark_hides_as_nobody_does() {
    assert_eq!(field("forgotten", json!(7)), [None, None, None]);
    assert_eq!(field("nobodys", json!(7)), [None, None, None]);
}

#[test]
fn gm() {
    assert_eq!(field("gms", json!(7)), [None, None, Some(json!(7))]);
}

#[test]
fn else_gives_the_others_a_reduced_form() {
    assert_eq!(field("counted", json!([5, 6])), by_all(json!(2)));
    assert_eq!(field("numbers", json!([1, 2])), by_all(json!(["odd", 2])));
}

#[test]
fn owner_goes_by_the_key_less_its_prefix() {
    let own = [json!({ "ann": 1 }), json!({ "bob": 2 }), json!({})].map(Some);
    assert_eq!(field("scores", json!({ "ann": 1, "bob": 2 })), own);
    assert_eq!(field("purses", json!({ "@ann": 1, "@bob": 2 })), own);
}

#[test]
fn a_key_that_lacks_the_prefix_is_not_taken_for_one_that_has_it() {
    let own = [json!({ "ann": 1 }), json!({}), json!({})].map(Some);
    assert_eq!(
        field("purses", json!({ "@ann": 1, "ann": 2, "bob": 3 })),
        own
    );
}

#[test]
fn a_count_of_entities_follows_their_names() {
    let changes = [
        json!({ "stock": { "a": 1 } }),
        json!({ "stock": { "a": 2 } }),
        json!({ "stock": { "a": 2, "b": 3 } }),
    ];
    let expected = [json!(2), json!(2), json!({ "a": 2, "b": 3 })];
    assert_eq!(seen("stock", &changes), expected.map(Some));
}

#[test]
fn marks_hold_at_each_level_of_a_type_that_holds_itself() {
    let folders = json!([{ "size": 1, "inside": [{ "size": 2, "inside": [] }] }]);
    let bare = json!([{ "inside": [{ "inside": [] }] }]);
    let expected = [bare.clone(), bare, folders.clone()];
    assert_eq!(field("folders", folders), expected.map(Some));
}

#[test]
fn a_list_has_no_gap_where_an_item_is_hidden() {
    let letters = json!([
        { "readers": ["bob"], "text": "a" },
        { "readers": ["ann", "bob"], "text": "b" },
    ]);
    let expected = [
        json!([{ "text": "b" }]),
        json!([{ "text": "a" }, { "text": "b" }]),
        json!([]),
    ];
    assert_eq!(field("letters", letters), expected.map(Some));
}

#[test]
fn a_watched_field_follows_its_owner() {
    let changes = [
        json!({ "kept": 7, "keeper": "ann" }),
        json!({ "keeper": "bob" }),
    ];
    assert_eq!(seen("kept", &changes[..1]), [Some(json!(7)), None, None]);
    assert_eq!(seen("kept", &changes), [None, Some(json!(7)), None]);
}

#[test]
fn a_group_is_there_only_for_those_who_see_something_under_it() {
    let changes = [
        json!({ "painting": 1, "vault": 2 }),
        json!({ "is_lit": true }),
        json!({ "is_lit": false }),
    ];
    let in_the_dark = [None, None, Some(json!({ "safe": 2 }))];
    let lit = [
        json!({ "painting": 1 }),
        json!({ "painting": 1 }),
        json!({ "painting": 1, "safe": 2 }),
    ];
    assert_eq!(seen("room", &changes[..1]), in_the_dark);
    assert_eq!(seen("room", &changes[..2]), lit.map(Some));
    assert_eq!(seen("room", &changes), in_the_dark);
}

#[test]
fn as_shows_what_a_function_makes_of_it() {
    assert_eq!(field("height", json!(187)), by_all(json!(180)));
}

#[test]
fn computed_members_follow_their_fields_and_have_audiences() {
    let scores = json!({ "scores": { "ann": 1, "bob": 2 } });
    assert_eq!(seen("total", &[scores]), by_all(json!(3)));
    let is_set = seen("forgotten_is_set", &[json!({ "forgotten": 1 })]);
    assert_eq!(is_set, [None, None, Some(json!(true))]);
}

#[test]
fn marks_hold_inside_enums_and_renamed_fields() {
    let traps = json!([
        "sprung",
        { "pit": { "width": 1, "depth": 9 } },
        { "boxed": { "isLocked": true, "gold": 5 } },
    ]);
    let with_pit = |pit| Some(json!(["sprung", { "pit": pit }, { "boxed": { "isLocked": true } }]));
    let pits = [
        json!({ "width": 1 }),
        json!({ "width": 1 }),
        json!({ "width": 1, "depth": 9 }),
    ];
    assert_eq!(field("traps", traps), pits.map(with_pit));
}

#[test]
fn marks_hold_inside_options_and_nested_structs() {
    let open = json!({ "isLocked": false, "gold": 5 });
    assert_eq!(field("chest", json!(null)), by_all(json!(null)));
    assert_eq!(
        field("chest", open.clone()),
        by_all(json!({ "isLocked": false }))
    );

    let cellar = json!({ "chests": { "a": open, "b": { "isLocked": true, "gold": 5 } } });
    assert_eq!(
        field("cellar", cellar),
        by_all(json!({ "chests": { "a": { "isLocked": false } } }))
    );
}

#[test]
fn the_schema_allows_no_hidden_field_and_no_other_type() {
    let mut room = TestRoom::<Marked>::default();
    let client = room.connect(&Caller::gm("gm"));
    let view = room.view(client);
    let schema = ViewSchema::of::<Marked>();
    schema.assert_allows(&view);

    for (name, value) in [
        ("forgotten", json!(0)),
        ("counted", json!([])),
        ("traps", json!(["pit"])),
    ] {
        let mut altered = view.clone();
        altered[name] = value;
        assert!(!schema.allows(&altered), "{name}");
    }
}
