//! A room's state, and every call that the engine makes into its rules.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, PoisonError};

use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::admission::{Admission, DocumentAccess, Review};
use crate::caller::Caller;
use crate::cartridge::{
    Batch, Cartridge, Command, Decision, DecisionContext, Dice, EntityValues, Game, NewEvent,
    Occasion, RulesVersion, SnapshotBytes,
};
use crate::code::Code;
use crate::disclosure::{Sight, UsesRecorder, Viewer, ViewersFog};
use crate::engine::Engine;
use crate::fields::{Dependency, Part, Paths, Reads, Structs};
use crate::journal::{CHECKOUT, Event, Record, major_of};
use crate::limits::LISTING_BYTES;
use crate::presence::OnPresence;
use crate::refusal::Refusal;
use crate::savepoint::Savepoint;
use crate::sight_cache::SightCache;
use crate::time::Time;
use crate::touches::Touches;

/// A room after some number of events: the cartridge's state and the engine's.
///
/// Every call into a room's game goes through here. A panic in its rules becomes a refusal.
pub struct RoomState {
    cartridge: Cartridge,
    game: Box<dyn Game>,
    engine: Engine,
    seq: u64,
    /// Set once it has been migrated. The lineage's major cannot tell, since a migration may store
    /// no event.
    is_migrated: bool,
    sight: SightCache,
}

/// A view or some of one, and what it depended on.
#[derive(Debug)]
pub struct Rendered {
    /// With commitments in place of personal texts.
    pub json: Box<RawValue>,
    /// What its parts depended on, besides themselves.
    pub dependencies: Vec<(Part, Dependency)>,
    /// Whether it is the same for every viewer of that role.
    pub is_common: bool,
    /// Whether it asked who is connected.
    pub shows_presence: bool,
}

impl RoomState {
    /// The state before any event.
    pub fn new(cartridge: &Cartridge) -> Self {
        Self {
            cartridge: cartridge.clone(),
            game: cartridge.adapter().new_game(),
            engine: Engine::default(),
            seq: 0,
            is_migrated: false,
            sight: SightCache::default(),
        }
    }

    /// The state after `seq` events, from the engine's part of a snapshot and the game's.
    pub fn restore(
        cartridge: &Cartridge,
        game: &[u8],
        engine: Engine,
        seq: u64,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            cartridge: cartridge.clone(),
            game: Refusal::catch_panic(|| cartridge.adapter().restore_game(game))?,
            engine,
            seq,
            is_migrated: false,
            sight: SightCache::default(),
        })
    }

    /// The rules that fold it.
    pub fn cartridge(&self) -> &Cartridge {
        &self.cartridge
    }

    /// The number of stored events folded so far.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// The engine's state.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The cartridge's state, for its own adapter to downcast.
    pub fn game(&self) -> &dyn Any {
        &*self.game
    }

    /// Notes that rules of this major version wrote an event of the lineage.
    pub fn note_major(&mut self, major: Option<u32>) {
        self.engine.major = self.engine.major.max(major);
    }

    /// Whether it is in the terms of earlier rules, and must be [migrated](crate::migration) before
    /// anything is added.
    pub fn is_outdated(&self) -> bool {
        let is_earlier = |major| major < self.cartridge.major();
        !self.is_migrated && self.engine.major.is_some_and(is_earlier)
    }

    /// Refuses a state that later rules have written to. These would misread it.
    pub fn check_not_newer(&self) -> Result<(), Refusal> {
        self.cartridge.check_reads_major(self.engine.major)
    }

    /// The events that bring an outdated state up to date. It counts as up to date from now on.
    pub(crate) fn begin_migration(&mut self) -> Result<Batch, Refusal> {
        let Some(from_major) = self.engine.major.filter(|_| self.is_outdated()) else {
            return Ok(Batch::default());
        };
        let events = Refusal::catch_panic(|| self.game.migrate(from_major))?;
        self.is_migrated = true;
        Ok(events.into())
    }

    /// Folds the next events, which these rules have stored.
    pub fn fold(&mut self, events: &[Event]) -> Result<(), Refusal> {
        self.fold_stored(events, self.cartridge.rules_version())
    }

    /// Folds the next events, which rules of this version stored. After a refusal,
    /// [`seq`](Self::seq) is the refused event's, and the state may be half changed.
    pub fn fold_stored(
        &mut self,
        events: &[Event],
        stored_under: RulesVersion,
    ) -> Result<(), Refusal> {
        self.fold_and(events, stored_under, Touches::default(), |_| {})
    }

    /// Folds the events among records that follow this state.
    pub fn fold_records(&mut self, records: &[Record]) -> Result<(), Refusal> {
        for run in records.chunk_by(|one, next| one.cartridge_version == next.cartridge_version) {
            let version = &run[0].cartridge_version;
            let events = run.iter().filter(|record| record.kind != CHECKOUT);
            let events: Vec<_> = events.map(Record::event).collect();
            if !events.is_empty() {
                self.note_major(major_of(version));
                self.fold_stored(&events, RulesVersion::of(version))?;
            }
        }
        Ok(())
    }

    /// Folds new events, and returns the entities that each one touched.
    pub(crate) fn fold_new(
        &mut self,
        events: &[Event],
        stored_under: RulesVersion,
    ) -> Result<Vec<Vec<SmolStr>>, Refusal> {
        let mut entities = Vec::with_capacity(events.len());
        self.fold_and(events, stored_under, Touches::with_names(), |touched| {
            let mut names = touched.to_vec();
            names.sort_unstable();
            names.dedup();
            entities.push(names);
        })?;
        Ok(entities)
    }

    /// Folds events, and passes `each` the entities that each one touched.
    ///
    /// The game folds a run of its events in one call, which is cheaper than a call for each. The
    /// engine then follows it event by event, and asks for the next run when it has caught up.
    fn fold_and(
        &mut self,
        events: &[Event],
        stored_under: RulesVersion,
        mut touches: Touches,
        mut each: impl FnMut(&[SmolStr]),
    ) -> Result<(), Refusal> {
        let mut for_game = Vec::with_capacity(events.len());
        for_game.extend(events.iter().filter(|event| !event.is_engines()));
        let mut unfolded = &for_game[..];
        // How the game's last run ended, and how many of its events the engine has followed.
        let mut outcome = Ok(());
        let mut followed = 0;

        for event in events {
            self.seq += 1;
            if event.is_engines() {
                self.engine.apply(self.seq, *event)?;
                each(&[]);
                continue;
            }
            if followed == touches.events() && outcome.is_ok() {
                touches.clear();
                followed = 0;
                outcome =
                    Refusal::catch_panic(|| self.game.fold(unfolded, stored_under, &mut touches));
                unfolded = unfolded.get(touches.events()..).unwrap_or_default();
            }
            if followed == touches.events() {
                // The game did not get past this event, so its refusal is of this one.
                outcome?;
                return Err(Refusal::new(Code::Panicked, "the fold ended no event"));
            }
            each(touches.of_event(followed));
            followed += 1;
        }
        outcome
    }

    /// What a command leads to. Nothing changes. If the command is late, or its batch is put off,
    /// the decision says what it read.
    pub fn decide(&self, command: &Command, occasion: Occasion, dice: &mut Dice) -> Decision {
        let commands = &self.cartridge.manifest().commands;
        let fog = || self.fog_without_memory(occasion.caller);
        let context = DecisionContext::new(occasion, dice, &self.engine, commands, &fog);
        let decided =
            Refusal::catch_panic(|| Ok(self.game.decide(&command.kind, &command.fields, context)));
        decided.unwrap_or_else(|panic| Decision {
            batch: Err(panic),
            reads: Reads::default(),
        })
    }

    /// The occasion of a command which starts a commit on this state, and is on time.
    pub fn occasion<'a>(&self, caller: &'a Caller, now: Time) -> Occasion<'a> {
        Occasion {
            caller,
            now,
            savepoint: Savepoint::at_seq(self.seq),
            is_late: false,
            may_roll_back: false,
        }
    }

    /// Whether a visitor may be in the room. Rules that panic let nobody in.
    pub fn admit(&self, visitor: &Caller) -> Admission {
        Refusal::catch_panic(|| Ok(self.game.admit(visitor))).unwrap_or(Admission::No)
    }

    /// What the lobby shows of the room; none if it is not open to all.
    pub fn listing(&self) -> Result<Option<Box<RawValue>>, Refusal> {
        if !self.cartridge.has_lobby() {
            return Ok(None);
        }
        let listing = Refusal::catch_panic(|| self.game.listing())?;
        match listing.as_deref().map(RawValue::get) {
            Some(json) if !json.starts_with('{') || json.len() > LISTING_BYTES => {
                Err(Refusal::invalid(format_args!(
                    "a room's listing must be a JSON object of at most {LISTING_BYTES} bytes"
                )))
            }
            _ => Ok(listing),
        }
    }

    /// Whether the lobby has been told of the room, and the rules still list it.
    pub fn is_listed(&self) -> bool {
        self.engine.listing.is_some() && matches!(self.listing(), Ok(Some(_)))
    }

    /// Whether the lobby shows a room that these rules would not list, as it may after a release.
    pub fn is_wrongly_listed(&self) -> bool {
        self.engine.listing.is_some() && matches!(self.listing(), Ok(None))
    }

    /// The commands that wait for someone to come or go.
    pub fn on_presence(&self) -> Result<Vec<OnPresence<Command>>, Refusal> {
        let read = |command: NewEvent| self.cartridge.read_own_command(&command);
        let waiting = Refusal::catch_panic(|| self.game.on_presence())?;
        waiting.into_iter().map(|one| one.try_map(read)).collect()
    }

    /// The events to add to this state, a checkout's target, for what should outlive the checkout.
    pub(crate) fn carry_over(&self, abandoned: &Self) -> Result<Batch, Refusal> {
        Refusal::catch_panic(|| self.game.carry_over(&*abandoned.game)).map(Batch::from)
    }

    /// What someone may see of the room's past.
    pub fn review(&self, caller: &Caller) -> Result<Review, Refusal> {
        Refusal::catch_panic(|| Ok(self.game.review(caller)))
    }

    /// What someone in the room may do with a shared document. Rules that panic allow nothing.
    pub fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        Refusal::catch_panic(|| Ok(self.game.document(name, caller))).unwrap_or(DocumentAccess::No)
    }

    /// Whether a pending timer holds a command that these rules cannot read.
    pub fn has_unreadable_timer(&self) -> bool {
        let mut timers = self.engine.timers().values();
        timers.any(|timer| self.cartridge.read_timer_command(&timer.command).is_err())
    }

    /// Refuses a command that comes before the room's start. Joining gains nobody a head start.
    pub fn check_open(&self, command: &Command, now: Time) -> Result<(), Refusal> {
        if self.cartridge.manifest().lobby.join.contains(&command.kind) {
            return Ok(());
        }
        match Refusal::catch_panic(|| Ok(self.game.opens_at()))? {
            Some(start) if now < start => Err(Refusal::new(
                Code::NotStarted,
                format_args!("play starts at {start}"),
            )),
            _ => Ok(()),
        }
    }

    /// What a viewer sees, with commitments in place of personal texts.
    pub fn view(&self, viewer: &Viewer) -> Result<Box<RawValue>, Refusal> {
        let view = Refusal::catch_panic(|| self.game.view(Paths::all(), viewer))?;
        Ok(view.json)
    }

    /// What a viewer sees of these places. A hand-written view is always whole.
    pub fn view_of(&self, paths: &Paths, viewer: &Viewer) -> Result<Rendered, Refusal> {
        let uses = UsesRecorder::default();
        let view = Refusal::catch_panic(|| self.game.view(paths, &viewer.recorded_in(&uses)))?;
        let uses = uses.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Rendered {
            json: view.json,
            dependencies: view.dependencies,
            is_common: !uses.differs_by_viewer,
            shows_presence: uses.has_asked_presence,
        })
    }

    /// Who sees which cells; none if the room has no fog. Later states give the same `Arc` until
    /// something that it rests on changes.
    pub fn sight(&self) -> Result<Option<Arc<Sight>>, Refusal> {
        Refusal::catch_panic(|| self.sight.get(&*self.game, self.seq))
    }

    /// Which map the [`sight`](Self::sight) is of.
    pub fn scene(&self) -> Result<u64, Refusal> {
        Refusal::catch_panic(|| Ok(self.game.scene()))
    }

    /// The cells that someone sees, at full fidelity; none if there is no fog for them.
    pub fn fog_without_memory(&self, caller: &Caller) -> Result<Option<ViewersFog>, Refusal> {
        if caller.is_gm() {
            return Ok(None);
        }
        let Some(sight) = self.sight()? else {
            return Ok(None);
        };
        let visible = sight.visible(&caller.actor);
        Ok(Some(ViewersFog::without_memory(visible, &sight)))
    }

    /// The parts that may have changed since an earlier state of the same room.
    pub fn changes(&self, earlier: &Self) -> Result<Paths, Refusal> {
        Refusal::catch_panic(|| self.game.changes(&*earlier.game))
    }

    /// Whether any of these places has another value in that state of the same room.
    pub fn differs(&self, other: &Self, paths: &Paths) -> Result<bool, Refusal> {
        Refusal::catch_panic(|| self.game.differs(&*other.game, paths))
    }

    /// This state, but with the other's values in the places that were read. It is good only for
    /// making a view.
    pub(crate) fn with_values_of(&self, other: &Self, reads: &Reads) -> Result<Self, Refusal> {
        Ok(Self {
            game: Refusal::catch_panic(|| self.game.with_values_of(&*other.game, reads))?,
            ..Self::new(&self.cartridge)
        })
    }

    /// The cartridge's state as JSON.
    pub fn to_json(&self) -> Result<Box<RawValue>, Refusal> {
        Refusal::catch_panic(|| self.game.to_json())
    }

    /// Which objects in that JSON have fixed fields.
    pub fn structs(&self) -> Result<Structs, Refusal> {
        Refusal::catch_panic(|| self.game.structs())
    }

    /// The named entities, wherever in the state they are.
    pub fn entities(&self, names: &[SmolStr]) -> Result<EntityValues, Refusal> {
        Refusal::catch_panic(|| Ok(self.game.entities(names)))
    }

    /// The game's part of a snapshot.
    pub fn snapshot(&self) -> Result<SnapshotBytes, Refusal> {
        Refusal::catch_panic(|| self.game.snapshot())
    }
}

impl Clone for RoomState {
    fn clone(&self) -> Self {
        Self {
            cartridge: self.cartridge.clone(),
            game: self.game.duplicate(),
            engine: self.engine.clone(),
            seq: self.seq,
            is_migrated: self.is_migrated,
            sight: self.sight.clone(),
        }
    }
}

impl fmt::Debug for RoomState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} after {} events", self.cartridge.name(), self.seq)
    }
}
