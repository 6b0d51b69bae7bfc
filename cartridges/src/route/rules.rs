//! Deciding: which events a command gives, or why it is refused.

use std::time::Duration;

use roomlog::serde_json::{Value, json};
use roomlog::store::text::excerpt;
use roomlog::{
    Admission, Caller, Context, Declared, DocumentAccess, OnPresence, Refusal, Rules, Time,
};

use super::command::Command;
use super::event::Event;
use super::graph::{GRAPH, targets};
use super::round::{Round, rounds};
use super::selector::daily;
use super::state::{Mode, Race, Started, no_round, not_racing};
use crate::upgrade_unfinished;

/// Long enough for everyone's screen to introduce the round.
const COUNTDOWN: Duration = Duration::from_secs(5);

/// Long enough for a reload, or a short break in the network.
const AWAY_AFTER: Duration = Duration::from_secs(10);

/// Each racer adds an event to the commit that starts the round.
const MOST_RACERS: usize = 100;

impl Rules for Race {
    type Command = Command;
    type View = Declared;

    const CREATE_COMMANDS: &[&str] = &["Open"];
    const JOIN_COMMANDS: &[&str] = &["Join"];

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let caller = context.caller();
        let player = caller.actor.to_string();
        let now = context.now();

        match command {
            // Their events would keep roomlog 0.1.0 from loading the room.
            Command::SetAway { .. } if context.may_roll_back() => Ok(Vec::new()),
            Command::Open { .. } | Command::Leave | Command::GiveUp if context.may_roll_back() => {
                Err(upgrade_unfinished())
            }

            Command::Open { listed } => open(self, player, listed),
            Command::Join => join(self, &player),
            Command::Leave if self.has_joined(&player) => Ok(vec![Event::Left { player }]),
            Command::Leave => Ok(Vec::new()),
            Command::Start {
                mode,
                round,
                interrupt,
            } => {
                check_may_start(self, caller, interrupt)?;
                start(self, caller, mode, round.as_deref(), now)
            }
            Command::Go { to } => go(self, &player, to, now),
            Command::GiveUp => {
                self.racing_at(&player).ok_or_else(not_racing)?;
                Ok(vec![Event::GaveUp { player }])
            }
            Command::SetAway { player, away } => {
                caller.must_be_gm()?;
                Ok(vec![Event::AwaySet { player, away }])
            }
        }
    }

    fn opens_at(&self) -> Option<Time> {
        self.started().map(Started::time)
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        if self.has_joined(&visitor.actor) {
            Admission::Play
        } else {
            Admission::No
        }
    }

    fn listing(&self) -> Option<Value> {
        let racers = self.present().count();
        let is_open = self.heat.get().listed && (1..MOST_RACERS).contains(&racers);
        is_open.then(|| json!({ "lead": self.lead(), "racers": racers }))
    }

    fn on_presence(&self) -> Vec<OnPresence<Command>> {
        let mut waiting = Vec::new();
        // Someone who races alone holds nobody up, unless their lobby is listed.
        let matters = self.racers.len() > 1 || self.heat.get().listed;
        for (player, racer) in self.standings() {
            let command = Command::SetAway {
                player: player.into(),
                away: !racer.away(),
            };
            if *racer.away() {
                waiting.push(OnPresence::here(player, command));
            } else if matters {
                waiting.push(OnPresence::gone(player, AWAY_AFTER, command));
            }
        }
        waiting
    }

    fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        DocumentAccess::usual(name, caller)
    }
}

fn open(race: &Race, player: String, listed: bool) -> Result<Vec<Event>, Refusal> {
    if !race.racers.is_empty() {
        return Err(Refusal::new("AlreadyOpen", "this lobby is open already"));
    }
    Ok(vec![Event::Opened { listed }, Event::Joined { player }])
}

fn join(race: &Race, player: &str) -> Result<Vec<Event>, Refusal> {
    if race.has_joined(player) {
        return Ok(Vec::new());
    }

    let mut events = Vec::new();
    if race.racers.len() >= MOST_RACERS {
        // In a full lobby, the newcomer takes the place of someone who is away.
        let absent = race.standings().find(|(_, racer)| *racer.away());
        let (absent, _) = absent
            .ok_or_else(|| Refusal::new("RaceFull", "there is no place left in this race"))?;
        events.push(Event::Left {
            player: absent.into(),
        });
    }
    events.push(Event::Joined {
        player: player.into(),
    });

    // They enter a lobby's round that others are still racing, and otherwise wait for the next.
    // Nobody gets two tries at one round.
    let departed = &race.heat.get().departed;
    let may_enter = !departed.contains_key(player) && departed.len() < MOST_RACERS;
    if let Some(started) = race.started()
        && may_enter
        && started.mode == Mode::Lobby
        && race.standings().any(|(_, racer)| racer.is_racing())
    {
        events.push(entered(player, &started.round));
    }
    Ok(events)
}

fn start(
    race: &Race,
    caller: &Caller,
    mode: Mode,
    round_id: Option<&str>,
    now: Time,
) -> Result<Vec<Event>, Refusal> {
    let round = find_round(mode, round_id, now)?;

    let mut players: Vec<&str> = race.players().collect();
    if mode != Mode::Lobby && players.len() > 1 {
        return Err(Refusal::new(
            "NotAlone",
            "others have joined: start a lobby's round",
        ));
    }

    let mut events = Vec::new();
    if players.is_empty() {
        players.push(&caller.actor);
        events.push(Event::Joined {
            player: caller.actor.to_string(),
        });
    }
    events.push(Event::RoundStarted {
        mode,
        round: round.clone(),
        started_at: now + COUNTDOWN,
    });
    for player in players {
        events.push(entered(player, round));
    }
    Ok(events)
}

fn check_may_start(race: &Race, caller: &Caller, interrupt: bool) -> Result<(), Refusal> {
    let actor = Some(caller.actor.as_str());
    let host = race.heat.get().host.as_deref();
    let may_start = host.is_none() || host == actor || race.lead() == actor || caller.is_gm();
    if !may_start {
        return Err(Refusal::new(
            "Forbidden",
            "only the lobby's lead, or a GM, starts the round",
        ));
    }

    let mut rivals = race
        .standings()
        .filter(|(player, _)| Some(*player) != actor);
    if !interrupt && rivals.any(|(_, rival)| !rival.away() && rival.is_racing()) {
        return Err(Refusal::new(
            "AlreadyStarted",
            "others are still racing, and a new round would end that",
        ));
    }
    Ok(())
}

fn find_round(mode: Mode, id: Option<&str>, now: Time) -> Result<&'static Round, Refusal> {
    match (mode, id) {
        (Mode::Daily, None) => Ok(daily(now)),
        (Mode::Solo | Mode::Lobby, Some(id)) => {
            let round = rounds().iter().find(|round| round.id == id);
            round.ok_or_else(|| no_such_round(id))
        }
        _ => Err(Refusal::invalid(
            "a daily takes no `round`, and the other modes need one",
        )),
    }
}

fn go(race: &Race, player: &str, to: String, now: Time) -> Result<Vec<Event>, Refusal> {
    let started = race.started().ok_or_else(no_round)?;
    let from = race.racing_at(player).ok_or_else(not_racing)?;
    if !targets(from).contains(to.as_str()) {
        return Err(Refusal::new(
            "NoCrossing",
            format_args!("nothing sails from {from} to {}", excerpt(&to)),
        ));
    }

    let reaches_goal = to == started.round.goal;
    let mut events = vec![Event::Went {
        player: player.into(),
        to,
    }];
    if reaches_goal {
        let elapsed = now.since(started.time());
        events.push(Event::Finished {
            player: player.into(),
            after_ms: elapsed.as_millis() as u64,
        });
    }
    Ok(events)
}

fn entered(player: &str, round: &Round) -> Event {
    Event::Entered {
        player: player.into(),
        graph: GRAPH.into(),
        round: round.id.clone(),
    }
}

fn no_such_round(id: &str) -> Refusal {
    Refusal::new(
        "NoSuchRound",
        format_args!("there is no round {}", excerpt(id)),
    )
}
