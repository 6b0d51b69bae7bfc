//! Who is connected, and showing each of them their view.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{At, Refusal, Time, diff};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::exploring::Delivery;
use super::lateness::{OwnCommits, Shown};
use super::storing::FRESH;
use super::{Answer, Machine, Moment, Note, Output, Phase, Request, Table, Ticket};
use crate::{Frame, Notice, Rejection};
use roomlog_core::Caller;
use roomlog_core::disclosure::Loss;

/// Changes are shown 20 times a second. A tick with nothing to show is not run.
pub const TICK: Duration = Duration::from_millis(50);

/// Connections to one room. A tick makes a view for each.
const MOST_CLIENTS: usize = 1024;

/// How long a view waits for a recheck. A slow database must not keep people from seeing the room.
const PATIENCE: Duration = Duration::from_millis(250);

/// The first tick after a moment. Ticks lie on a fixed grid, so those that are missed are never made up.
pub(super) fn next_tick(after: Moment) -> Moment {
    after.next_multiple_of(TICK)
}

#[derive(Default)]
pub(super) struct Audience {
    clients: BTreeMap<Ticket, Client>,
    /// The latest frame of each viewer. One person's connections share it.
    frames: BTreeMap<Caller, Arc<Frame>>,
    last_serial: u64,
    pub next_tick: Option<Moment>,
}

struct Client {
    viewer: Caller,
    /// True unless the client has said otherwise.
    visible: bool,
    sync: Sync,
    shown: Shown,
    own_commits: OwnCommits,
    /// The losses of sight that it has been told of.
    told: BTreeMap<SmolStr, Loss>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sync {
    /// It has the frame with this serial.
    Has(u64),
    /// It has wanted a whole view since then.
    Wants(Moment),
}

/// The patches made in one pass, so that viewers who see the same share one.
type Patches = Vec<(Arc<RawValue>, Arc<RawValue>, Arc<RawValue>)>;

impl Client {
    fn receive(&mut self, frame: &Frame, now: Moment) {
        match self.sync {
            Sync::Wants(_) => self.shown.resync(frame.at),
            Sync::Has(_) => self.shown.tick(frame.at, now),
        }
        self.sync = Sync::Has(frame.serial);
    }
}

impl Audience {
    pub fn is_empty(&self) -> bool {
        self.clients.is_empty()
    }

    pub fn has_foreground(&self) -> bool {
        self.clients.values().any(|client| client.visible)
    }

    pub fn awaits_resync(&self) -> bool {
        self.resync_wanted_since().is_some()
    }

    fn resync_wanted_since(&self) -> Option<Moment> {
        self.clients
            .values()
            .filter_map(|client| {
                if let Sync::Wants(since) = client.sync {
                    Some(since)
                } else {
                    None
                }
            })
            .min()
    }

    /// Whether this client is being shown the room, and has missed nothing if it last saw `seen`.
    pub fn is_up_to_date(&self, client: Ticket, seen: At, now: Moment) -> bool {
        let following = self
            .clients
            .get(&client)
            .filter(|client| client.visible && matches!(client.sync, Sync::Has(_)));
        following.is_some_and(|client| client.shown.is_up_to_date(seen, now))
    }

    /// None once the client has left.
    pub fn own_commits(&mut self, client: Ticket) -> Option<&mut OwnCommits> {
        self.clients
            .get_mut(&client)
            .map(|client| &mut client.own_commits)
    }

    pub fn into_clients(self) -> impl Iterator<Item = Ticket> {
        self.clients.into_keys()
    }

    pub fn viewers(&self) -> std::collections::BTreeSet<Caller> {
        self.clients
            .values()
            .filter(|client| client.visible)
            .map(|client| client.viewer.clone())
            .collect()
    }

    pub fn changed(&mut self, now: Moment) {
        if self.has_foreground() {
            self.next_tick.get_or_insert(next_tick(now));
        }
    }

    /// Forgets every frame, so that each client in the foreground gets a whole view at once. Returns the frames.
    pub fn start_over(&mut self) -> BTreeMap<Caller, Arc<Frame>> {
        self.clients
            .values_mut()
            .filter(|client| client.visible)
            .for_each(|client| client.sync = Sync::Wants(Moment::LONG_AGO));
        self.next_tick = None;
        std::mem::take(&mut self.frames)
    }

    /// Takes a view that was made ahead of time as the viewer's latest.
    pub fn adopt(&mut self, viewer: Caller, view: Arc<RawValue>, table: &Table, time: Time) {
        self.last_serial += 1;
        self.frames.insert(
            viewer,
            Arc::new(Frame {
                at: table.head.at,
                time,
                view,
                serial: self.last_serial,
                patch: None,
            }),
        );
    }

    /// The viewer's frame as the room is now. It keeps its serial if the view has not changed.
    fn frame(
        &mut self,
        viewer: &Caller,
        table: &mut Table,
        time: Time,
        patches: &mut Patches,
    ) -> Result<Arc<Frame>, Refusal> {
        let (at, last) = (table.head.at, self.frames.get(viewer));
        if let Some(current) = last.filter(|last| last.at == at) {
            return Ok(current.clone());
        }
        let view = table.fog.view(&table.state, &table.texts, viewer)?;
        let frame = match last {
            Some(last) if last.view.get() == view.get() => Frame {
                at,
                time,
                ..Frame::clone(last)
            },
            _ => {
                self.last_serial += 1;
                let patch =
                    last.and_then(|last| Some((last.serial, patch(&last.view, &view, patches)?)));
                Frame {
                    at,
                    time,
                    view,
                    serial: self.last_serial,
                    patch,
                }
            }
        };
        let frame = Arc::new(frame);
        if self.clients.values().any(|client| client.viewer == *viewer) {
            self.frames.insert(viewer.clone(), frame.clone());
        }
        Ok(frame)
    }
}

/// None if the whole view is shorter.
fn patch(old: &Arc<RawValue>, new: &Arc<RawValue>, made: &mut Patches) -> Option<Arc<RawValue>> {
    let patch = match made
        .iter()
        .rev()
        .take(4)
        .find(|(from, to, _)| to.get() == new.get() && from.get() == old.get())
    {
        Some((.., patch)) => patch.clone(),
        None => Arc::from(serde_json::value::to_raw_value(&diff(old, new, false)).ok()?),
    };
    made.push((old.clone(), new.clone(), patch.clone()));
    (patch.get().len() < new.get().len()).then_some(patch)
}

impl Machine {
    pub(super) fn await_state(
        &mut self,
        ticket: Ticket,
        request: Request,
    ) -> Result<(), Rejection> {
        match &request {
            Request::Join { .. } if self.audience.clients.len() >= MOST_CLIENTS => {
                return Err(Rejection::overloaded());
            }
            Request::Join { viewer, visible } => {
                self.audience.clients.insert(
                    ticket,
                    Client {
                        viewer: viewer.clone(),
                        visible: *visible,
                        sync: Sync::Wants(self.now),
                        shown: Shown::default(),
                        own_commits: OwnCommits::default(),
                        told: BTreeMap::new(),
                    },
                );
            }
            Request::Hold => _ = self.holds.insert(ticket),
            _ => {}
        }
        self.waiting.push((ticket, request, self.now));
        Ok(())
    }

    pub(super) fn set_visible(&mut self, ticket: Ticket, visible: bool) {
        let Some(client) = self
            .audience
            .clients
            .get_mut(&ticket)
            .filter(|client| client.visible != visible)
        else {
            return;
        };
        client.visible = visible;
        if visible {
            client.sync = Sync::Wants(self.now);
        } else {
            self.start_grace();
            self.drop_waiting_views(ticket);
        }
    }

    fn drop_waiting_views(&mut self, ticket: Ticket) {
        if let Some(table) = self.phase.table() {
            table.exploring.forget(ticket);
        }
    }

    pub(super) fn leave(&mut self, ticket: Ticket) {
        self.holds.remove(&ticket);
        self.drop_waiting_views(ticket);
        // One who gives up during a load must not keep their place among those who wait for it.
        self.waiting.retain(|(waiting, ..)| *waiting != ticket);
        self.answer(ticket, Ok(Answer::Done));
        let Some(Client {
            viewer, visible, ..
        }) = self.audience.clients.remove(&ticket)
        else {
            return;
        };
        if visible {
            self.start_grace();
        }
        if !self
            .audience
            .clients
            .values()
            .any(|client| client.viewer == viewer)
        {
            self.audience.frames.remove(&viewer);
        }
    }

    pub(super) fn tell_gms(&mut self, notice: &Notice) {
        let gms = self
            .audience
            .clients
            .iter()
            .filter(|(_, client)| client.viewer.is_gm());
        self.outputs
            .extend(gms.map(|(ticket, _)| Output::Tell(*ticket, notice.clone())));
    }

    /// When those who wait for a view get one, recheck or not. A migration is waited for however long it takes.
    pub(super) fn patience_ends(&self) -> Option<Moment> {
        let since = self
            .waiting
            .first()
            .map(|(.., since)| *since)
            .into_iter()
            .chain(self.audience.resync_wanted_since());
        since
            .min()
            .filter(|_| !self.is_migrating())
            .map(|since| since + PATIENCE)
    }

    pub(super) fn advance_audience(&mut self) {
        let Phase::Serving(table) = &self.phase else {
            return;
        };
        let verified = self.now < table.verified + FRESH;
        let resync = self
            .patience_ends()
            .is_some_and(|end| verified || self.now >= end);
        if resync {
            self.answer_waiting();
        }
        let tick = self.audience.next_tick.take_if(|due| *due <= self.now);
        if let Some(due) = tick {
            self.note(Note::Ticked(self.now.since(due)));
        }
        if resync || tick.is_some() {
            self.show(resync, tick.is_some());
        }
    }

    fn answer_waiting(&mut self) {
        for (ticket, request, _) in std::mem::take(&mut self.waiting) {
            let Some(table) = self.phase.table() else {
                return;
            };
            match request {
                Request::View(viewer) => {
                    match self
                        .audience
                        .frame(&viewer, table, self.time, &mut Vec::new())
                    {
                        Ok(frame) => {
                            self.deliver(ticket, &viewer, Delivery::AsAnswer(viewer.clone(), frame))
                        }
                        Err(panic) => {
                            let rejection = self.view_failed(&panic);
                            self.answer(ticket, Err(rejection));
                        }
                    }
                }
                Request::Read => {
                    let state = Answer::State(table.head.at, table.state.clone());
                    self.answer(ticket, Ok(state));
                }
                _ => self.answer(ticket, Ok(Answer::Done)),
            }
        }
    }

    /// Sends whole views to those who want one, and changes to the others in the foreground.
    pub(super) fn show(&mut self, resync: bool, tick: bool) {
        let due = |client: &Client| {
            if matches!(client.sync, Sync::Wants(_)) {
                resync
            } else {
                tick && client.visible
            }
        };
        let due = self
            .audience
            .clients
            .iter()
            .filter(|(_, client)| due(client));
        let due: Vec<_> = due
            .map(|(ticket, client)| (*ticket, client.viewer.clone(), client.sync))
            .collect();
        let mut patches = Vec::new();
        for (ticket, viewer, sync) in due {
            let Some(table) = self.phase.table() else {
                return;
            };
            match self.audience.frame(&viewer, table, self.time, &mut patches) {
                Ok(frame) if sync == Sync::Has(frame.serial) => {}
                Ok(frame) => {
                    self.audience
                        .clients
                        .entry(ticket)
                        .and_modify(|client| client.receive(&frame, self.now));
                    let whole = || {
                        Arc::new(Frame {
                            time: self.time,
                            patch: None,
                            ..Frame::clone(&frame)
                        })
                    };
                    let frame = if matches!(sync, Sync::Wants(_)) {
                        whole()
                    } else {
                        frame
                    };
                    self.deliver(ticket, &viewer, Delivery::ToClient(frame));
                }
                Err(panic) => {
                    let rejection = self.view_failed(&panic);
                    self.outputs.push(Output::Close(ticket, rejection));
                    self.leave(ticket);
                }
            }
            self.tell_of_sight(ticket);
        }
    }

    fn tell_of_sight(&mut self, ticket: Ticket) {
        let (Phase::Serving(table), Some(client)) =
            (&self.phase, self.audience.clients.get_mut(&ticket))
        else {
            return;
        };
        let told = std::mem::replace(&mut client.told, table.fog.losses_for(&client.viewer));
        let restored = told
            .keys()
            .filter(|actor| !client.told.contains_key(*actor))
            .map(|actor| (actor, None));
        let reduced = client
            .told
            .iter()
            .filter(|(actor, loss)| told.get(*actor) != Some(loss))
            .map(|(actor, loss)| (actor, Some(*loss)));
        self.outputs
            .extend(restored.chain(reduced).map(|(actor, loss)| {
                let (actor, message) = (
                    (!actor.is_empty()).then(|| actor.to_string()),
                    table
                        .state
                        .cartridge()
                        .describe_loss(loss)
                        .unwrap_or_default(),
                );
                Output::Tell(
                    ticket,
                    Notice::Sight {
                        actor,
                        reduced: loss.is_some(),
                        message,
                    },
                )
            }));
    }

    /// A view changes nothing, so only its viewer is affected.
    fn view_failed(&mut self, panic: &Refusal) -> Rejection {
        self.note(Note::Trouble("view_failed", panic.message.clone()));
        Rejection::panicked()
    }
}
