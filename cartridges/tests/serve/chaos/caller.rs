//! One request, retried and redirected as the protocol says, and what its answers allow a client to
//! conclude.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use roomlog::serde_json::Value;
use test_support::{Client, Request, Unanswered};

use super::cluster::{Entrance, url};
use super::history::Outcome;

/// Shorter than a freeze, so that the other host is asked. It grows with each timeout, for the sake
/// of a slow machine.
pub const PATIENCE: Duration = Duration::from_millis(700);

pub const BACK_OFF: Duration = Duration::from_millis(30);

/// Enough to follow a redirect, and little more.
const FEW_TRIES: u32 = 2;

pub struct Caller<'a> {
    entrance: &'a Entrance,
    client: Client,
    patience: Duration,
    /// The host to try next.
    pub door: usize,
}

#[derive(Clone, Copy)]
pub enum Persistence<'a> {
    FewTries,
    Until(&'a AtomicBool),
}

impl Persistence<'_> {
    fn goes_on_after(self, tries: u32) -> bool {
        match self {
            Self::FewTries => tries < FEW_TRIES,
            Self::Until(stopping) => !stopping.load(Ordering::Relaxed),
        }
    }
}

#[derive(Default)]
pub struct Ending {
    /// The body of a success or of a final refusal. None if the caller gave up.
    pub answer: Option<Result<Value, Value>>,
    /// Some try may have been stored.
    pub in_doubt: bool,
    /// Some try may still be waiting in a host, to be decided after any later one.
    outstanding: bool,
}

impl Ending {
    /// For a try that a host may have, and has not answered.
    pub fn note_unanswered(&mut self) {
        self.in_doubt = true;
        self.outstanding = true;
    }

    pub fn outcome(&self) -> Outcome {
        match &self.answer {
            Some(Ok(stored)) => {
                Outcome::Acknowledged(stored["at"].as_str().expect("an address").into())
            }
            Some(Err(_)) if !self.outstanding => Outcome::Refused,
            None if !self.in_doubt => Outcome::Refused,
            _ => Outcome::Unknown,
        }
    }
}

impl<'a> Caller<'a> {
    pub fn new(entrance: &'a Entrance) -> Self {
        Self {
            entrance,
            client: Client::new(PATIENCE),
            patience: PATIENCE,
            door: 0,
        }
    }

    pub fn call(
        &mut self,
        method: &str,
        path: &str,
        key: &str,
        body: &Value,
        persistence: Persistence,
    ) -> Ending {
        let body = body.to_string();
        let request = Request {
            method,
            path,
            token: &self.entrance.token,
            key,
            body: &body,
        };

        let mut ending = Ending::default();
        let mut tries = 0;
        while ending.answer.is_none() && persistence.goes_on_after(tries) {
            self.try_once(request, &mut ending);
            tries += 1;
        }
        ending
    }

    fn try_once(&mut self, request: Request, ending: &mut Ending) {
        let doors = &self.entrance.doors;
        let door = &doors[self.door];
        if door.server().is_none() {
            return self.try_the_other_host();
        }

        let reply = match self.client.send(&url(door), request, Some(self.patience)) {
            Ok(reply) => reply,
            Err(Unanswered::TimedOut) => {
                ending.note_unanswered();
                self.patience += PATIENCE;
                return self.try_the_other_host();
            }
            Err(Unanswered::Broken) => {
                ending.in_doubt = true;
                return self.try_the_other_host();
            }
        };

        let body = reply.text.parse().unwrap_or(Value::from(reply.text));
        let owner = doors.iter().position(|door| body["owner"] == url(door));
        match (reply.status, owner) {
            (307, Some(owner)) => self.door = owner,
            (503, _) => {
                ending.in_doubt |= body["code"] == "OutcomeUnknown";
                self.try_the_other_host();
            }
            (status, _) => {
                self.patience = PATIENCE;
                ending.answer = Some(if status == 200 { Ok(body) } else { Err(body) });
            }
        }
    }

    fn try_the_other_host(&mut self) {
        self.door = 1 - self.door;
        std::thread::sleep(BACK_OFF);
    }
}
