//! A room holds one race at a time.
#![expect(missing_docs, reason = "fields are named for what they hold")]

use std::collections::BTreeMap;
use std::time::Duration;

use roomlog::store::text::excerpt;
use roomlog::{Context, Entities, Fold, Named, Refusal, Rules, Singleton, Snapshot, Time, Viewer};

use super::{GRAPH, Round, daily, rounds, targets};

/// Long enough for everyone's screen to introduce the round.
const COUNTDOWN: Duration = Duration::from_secs(5);
/// Each is an event of the commit that starts the round.
const MOST_RACERS: usize = 100;
/// A racer may wander for ever, and the state may not grow with them.
const LONGEST_TRAIL: usize = 64;

#[roomlog::state]
#[derive(Default)]
pub struct Race {
    heat: Singleton<Heat>,
    /// Under `@` and the actor.
    racers: Entities<Racer>,
}

#[roomlog::state]
#[derive(Default)]
struct Heat {
    /// The first to join, who may start a lobby's round.
    host: Option<String>,
    started: Option<Started>,
}

impl Named for Heat {
    const NAME: &str = "#heat";
}

#[roomlog::state]
struct Started {
    mode: Mode,
    round: Round,
    micros: i64,
}

#[roomlog::state]
#[derive(Default)]
struct Racer {
    /// Their latest places, ending where they are. Empty before a round starts.
    trail: Vec<String>,
    moves: u32,
    finished_after_ms: Option<u64>,
}

#[roomlog::data]
pub struct Standing {
    /// None before a round starts.
    pub place: Option<String>,
    pub moves: u32,
    /// From the shared start to their arrival.
    pub finished_after_ms: Option<u64>,
}

#[roomlog::state]
#[derive(Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Solo,
    Lobby,
    /// Solo, on the round that everyone gets on this day in UTC.
    Daily,
}

#[roomlog::data]
pub enum Command {
    /// Joins a lobby, before its round or during it.
    Join,
    /// Starts the countdown. `round` is an id; a daily takes none.
    Start { mode: Mode, round: Option<String> },
    /// Crosses to a neighbouring place.
    Go { to: String },
}

#[roomlog::data]
#[derive(PartialEq, Eq)]
pub enum Event {
    Joined {
        player: String,
    },
    RoundStarted {
        mode: Mode,
        round: Round,
        started_at: Time,
    },
    Entered {
        player: String,
        graph: String,
        round: String,
    },
    Went {
        player: String,
        to: String,
    },
    Finished {
        player: String,
        after_ms: u64,
    },
}

/// With the frame's server time, this is all that a client needs to pick up the introduction at any point.
#[roomlog::data]
pub struct View {
    pub mode: Option<Mode>,
    pub round: Option<Round>,
    /// The name of the category's picture, under `/assets/`.
    pub artwork: Option<String>,
    pub started_at: Option<Time>,
    /// Only a GM sees where the others are.
    pub racers: BTreeMap<String, Standing>,
    /// Where the viewer can go next.
    pub targets: Vec<String>,
    /// The viewer's latest places, in order.
    pub trail: Vec<String>,
    /// Where one can go from each of those.
    pub crossings: BTreeMap<String, Vec<String>>,
}

impl Fold for Race {
    const NAME: &str = "route";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Joined { player } => {
                self.racers
                    .get_or_insert_with(&entity(&player), Racer::default);
                if self.heat.get().host.is_none() {
                    self.heat.get_mut().host = Some(player);
                }
            }
            Event::RoundStarted {
                mode,
                round,
                started_at,
            } => {
                self.heat.get_mut().started = Some(Started {
                    mode,
                    round,
                    micros: started_at.micros(),
                })
            }
            Event::Entered { player, .. } => {
                *self.racer_mut(&player)? = Racer {
                    trail: vec![self.started()?.round.start.clone()],
                    ..Racer::default()
                }
            }
            Event::Went { player, to } => {
                let racer = self.racer_mut(&player)?;
                racer.trail.push(to);
                racer
                    .trail
                    .drain(..racer.trail.len().saturating_sub(LONGEST_TRAIL));
                racer.moves = racer.moves.saturating_add(1);
            }
            Event::Finished { player, after_ms } => {
                self.racer_mut(&player)?.finished_after_ms = Some(after_ms)
            }
        }
        Ok(())
    }
}

impl Snapshot for Race {
    const SCHEMA_VERSION: u32 = 1;
    const FIXTURES: &[&str] = &[include_str!("fixture.jsonl")];
}

impl Rules for Race {
    type Command = Command;
    type View = View;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let player = context.caller().actor.to_string();
        match command {
            Command::Join => self.join(player),
            Command::Start { mode, round } => self.start(mode, round, context),
            Command::Go { to } => self.go(player, to, context.now()),
        }
    }

    fn view(&self, viewer: &Viewer) -> View {
        let started = self.started().ok();
        let shown = |(name, racer): (&str, &Racer)| {
            let place = racer
                .trail
                .last()
                .filter(|_| viewer.is_gm() || name[1..] == viewer.actor)
                .cloned();
            (
                name[1..].to_owned(),
                Standing {
                    place,
                    moves: racer.moves,
                    finished_after_ms: racer.finished_after_ms,
                },
            )
        };
        let trail = self
            .racers
            .get(&entity(&viewer.actor))
            .map(|racer| racer.trail.clone())
            .unwrap_or_default();
        let ways_from = |place: &str| targets(place).into_iter().map(String::from).collect();
        View {
            mode: started.map(|it| it.mode),
            round: started.map(|it| it.round.clone()),
            artwork: started.map(|it| it.round.category.artwork().into()),
            started_at: self.opens_at(),
            racers: self.racers.iter().map(shown).collect(),
            targets: self
                .racing_at(&viewer.actor)
                .map(ways_from)
                .unwrap_or_default(),
            crossings: trail
                .iter()
                .map(|place| (place.clone(), ways_from(place)))
                .collect(),
            trail,
        }
    }

    fn opens_at(&self) -> Option<Time> {
        self.started()
            .ok()
            .map(|started| Time::from_micros(started.micros))
    }
}

impl Race {
    fn started(&self) -> Result<&Started, Refusal> {
        self.heat
            .get()
            .started
            .as_ref()
            .ok_or_else(|| Refusal::new("NoRound", "no round has started"))
    }

    fn is_running(&self) -> bool {
        self.started().is_ok()
            && self
                .racers
                .iter()
                .all(|(_, racer)| racer.finished_after_ms.is_none())
    }

    fn racing_at(&self, player: &str) -> Option<&str> {
        let racer = self
            .racers
            .get(&entity(player))
            .filter(|racer| racer.finished_after_ms.is_none())?;
        racer.trail.last().map(String::as_str)
    }

    fn racer_mut(&mut self, player: &str) -> Result<&mut Racer, Refusal> {
        self.racers.get_mut(&entity(player)).ok_or_else(not_racing)
    }

    fn join(&self, player: String) -> Result<Vec<Event>, Refusal> {
        let started = self.started().ok();
        if self.racers.contains(&entity(&player)) {
            return Ok(Vec::new());
        }
        if started.is_some_and(|it| it.mode != Mode::Lobby) || self.racers.len() >= MOST_RACERS {
            return Err(Refusal::new(
                "RaceFull",
                "there is no place left in this race",
            ));
        }
        let late = started.map(|it| entered(&player, &it.round));
        Ok([Event::Joined { player }].into_iter().chain(late).collect())
    }

    fn start(
        &self,
        mode: Mode,
        id: Option<String>,
        context: &Context<Self>,
    ) -> Result<Vec<Event>, Refusal> {
        let (caller, now) = (context.caller(), context.now());
        if self
            .heat
            .get()
            .host
            .as_ref()
            .is_some_and(|host| *host != caller.actor)
            && !caller.is_gm()
        {
            return Err(Refusal::new(
                "Forbidden",
                "only the first to join, or a GM, starts the round",
            ));
        }
        if self.is_running() && self.racers.len() > 1 && !caller.is_gm() {
            return Err(Refusal::new(
                "AlreadyStarted",
                "the next round can start once someone has finished",
            ));
        }
        let round = match (mode, id) {
            (Mode::Daily, None) => daily(now),
            (Mode::Solo | Mode::Lobby, Some(id)) => (rounds().iter().find(|round| round.id == id))
                .ok_or_else(|| {
                    Refusal::new(
                        "NoSuchRound",
                        format_args!("there is no round {}", excerpt(&id)),
                    )
                })?,
            _ => {
                return Err(Refusal::invalid(
                    "a daily takes no `round`, and the other modes need one",
                ));
            }
        };
        let mut players: Vec<_> = self
            .racers
            .iter()
            .map(|(name, _)| name[1..].to_owned())
            .collect();
        if mode != Mode::Lobby && players.len() > 1 {
            return Err(Refusal::new(
                "NotAlone",
                "others have joined: start a lobby's round",
            ));
        }
        let mut events = Vec::new();
        if players.is_empty() {
            players.push(caller.actor.to_string());
            events.push(Event::Joined {
                player: caller.actor.to_string(),
            });
        }
        events.push(Event::RoundStarted {
            mode,
            round: round.clone(),
            started_at: now + COUNTDOWN,
        });
        events.extend(players.iter().map(|player| entered(player, round)));
        Ok(events)
    }

    fn go(&self, player: String, to: String, now: Time) -> Result<Vec<Event>, Refusal> {
        let started = self.started()?;
        let from = self.racing_at(&player).ok_or_else(not_racing)?;
        if !targets(from).contains(to.as_str()) {
            return Err(Refusal::new(
                "NoCrossing",
                format_args!("nothing sails from {from} to {}", excerpt(&to)),
            ));
        }
        let after_ms = now.since(Time::from_micros(started.micros)).as_millis() as u64;
        let finished = (to == started.round.goal).then(|| Event::Finished {
            player: player.clone(),
            after_ms,
        });
        Ok([Event::Went { player, to }]
            .into_iter()
            .chain(finished)
            .collect())
    }
}

fn entity(player: &str) -> String {
    format!("@{player}")
}

fn entered(player: &str, round: &Round) -> Event {
    Event::Entered {
        player: player.into(),
        graph: GRAPH.into(),
        round: round.id.clone(),
    }
}

fn not_racing() -> Refusal {
    Refusal::new("NotRacing", "that player has not joined, or has finished")
}
