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
const PATIENCE: Duration = Duration::from_millis(700);

const BACK_OFF: Duration = Duration::from_millis(30);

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
        let (Entrance { doors, token }, body) = (self.entrance, body.to_string());
        let (request, mut ending) = (
            Request {
                method,
                path,
                token,
                key,
                body: &body,
            },
            Ending::default(),
        );
        let goes_on = |tries: &u32| match persistence {
            Persistence::FewTries => *tries < FEW_TRIES,
            Persistence::Until(stopping) => !stopping.load(Ordering::Relaxed),
        };
        for _ in (0..).take_while(goes_on) {
            let door = &doors[self.door];
            match door
                .server()
                .map(|_| self.client.send(&url(door), request, Some(self.patience)))
            {
                Some(Ok(reply)) => {
                    let body = reply
                        .text
                        .parse()
                        .unwrap_or_else(|_| Value::from(reply.text));
                    let owner = doors.iter().position(|door| body["owner"] == url(door));
                    if let (307, Some(owner)) = (reply.status, owner) {
                        self.door = owner;
                        continue;
                    } else if reply.status != 503 {
                        self.patience = PATIENCE;
                        return Ending {
                            answer: Some(if reply.status == 200 {
                                Ok(body)
                            } else {
                                Err(body)
                            }),
                            ..ending
                        };
                    }
                    ending.in_doubt |= body["code"] == "OutcomeUnknown";
                }
                Some(Err(Unanswered::TimedOut)) => {
                    (ending.in_doubt, ending.outstanding) = (true, true);
                    self.patience += PATIENCE;
                }
                Some(Err(Unanswered::Broken)) => ending.in_doubt = true,
                None => {}
            }
            self.door = 1 - self.door;
            std::thread::sleep(BACK_OFF);
        }
        ending
    }
}
