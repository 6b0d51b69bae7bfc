//! Deciding: which events a command gives, or why it is refused.

use std::time::Duration;

use roomlog::store::text::excerpt;
use roomlog::{Caller, Context, Declared, Refusal, Rules, Time};

use super::command::Command;
use super::event::Event;
use super::graph::{GRAPH, targets};
use super::round::{Round, rounds};
use super::selector::daily;
use super::state::{Mode, Race, Started, no_round, not_racing, racer_entity};

/// Long enough for everyone's screen to introduce the round.
const COUNTDOWN: Duration = Duration::from_secs(5);

/// Each is an event of the commit that starts the round.
const MOST_RACERS: usize = 100;

impl Rules for Race {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let caller = context.caller();
        let now = context.now();

        match command {
            Command::Join => join(self, &caller.actor),
            Command::Start { mode, round } => start(self, caller, mode, round.as_deref(), now),
            Command::Go { to } => go(self, &caller.actor, to, now),
        }
    }

    fn opens_at(&self) -> Option<Time> {
        self.started().map(Started::time)
    }
}

fn join(race: &Race, player: &str) -> Result<Vec<Event>, Refusal> {
    let started = race.started();
    if race.racers.contains(&racer_entity(player)) {
        return Ok(Vec::new());
    }

    let is_for_one = started.is_some_and(|started| started.mode != Mode::Lobby);
    if is_for_one || race.racers.len() >= MOST_RACERS {
        return Err(Refusal::new(
            "RaceFull",
            "there is no place left in this race",
        ));
    }

    let mut events = vec![Event::Joined {
        player: player.into(),
    }];
    if let Some(started) = started {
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
    check_may_start(race, caller)?;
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

fn check_may_start(race: &Race, caller: &Caller) -> Result<(), Refusal> {
    if let Some(host) = &race.heat.get().host
        && *host != caller.actor
        && !caller.is_gm()
    {
        return Err(Refusal::new(
            "Forbidden",
            "only the first to join, or a GM, starts the round",
        ));
    }

    let interrupts_others = race.is_running() && race.racers.len() > 1;
    if interrupts_others && !caller.is_gm() {
        return Err(Refusal::new(
            "AlreadyStarted",
            "the next round can start once someone has finished",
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
