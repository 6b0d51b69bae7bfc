//! The codes of refusals: the engine's, and a game's own.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use crate::text::serde_as_text;

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// What kind of refusal it is. It reads as its name, so `refusal.code == "NotYourTurn"`
        /// works.
        ///
        /// The engine goes by the variant and never by the name, and whatever a game's rules
        /// refuse with becomes [`Own`](Self::Own). So their refusals are only passed on.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Code {
            /// A code of the game's own.
            Own(Cow<'static, str>),
            $($(#[$doc])* $variant,)*
        }

        impl Code {
            /// The name that clients see.
            pub fn as_str(&self) -> &str {
                match self {
                    Self::Own(name) => name,
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    /// The input is malformed, or past a limit. A game may give this code too.
    InvalidInput = "InvalidInput",
    /// The caller's role does not allow it. A game may give this code too.
    Forbidden = "Forbidden",

    /// The cartridge's code panicked.
    Panicked = "Panicked",
    /// The cartridge is not one that can be registered.
    InvalidCartridge = "InvalidCartridge",
    /// This binary has no cartridge with that name.
    UnknownCartridge = "UnknownCartridge",
    /// The cartridge has no such type, or no such version of it.
    UnknownEvent = "UnknownEvent",
    /// The room has been played under a later major version of its rules.
    NewerRules = "NewerRules",
    /// The room has as many pending timers as it may.
    TooManyTimers = "TooManyTimers",

    /// The name is taken by another room.
    RoomExists = "RoomExists",
    /// No room, or not that one, takes someone from the lobby.
    NotOpen = "NotOpen",
    /// The actor has created as many rooms as they may for now.
    QuotaExceeded = "QuotaExceeded",
    /// The command id is stored for something else.
    CommandIdReused = "CommandIdReused",
    /// The database does not let this role, or anyone just now, do that.
    NotPermitted = "NotPermitted",
    /// There is no such room, route or other thing.
    NotFound = "NotFound",

    /// This host cannot read the room's history.
    RoomUnreadable = "RoomUnreadable",
    /// The room's synchronised start has not come.
    NotStarted = "NotStarted",
    /// Something that an effect batch read has changed.
    EffectStale = "script:stale",
    /// Something that an intent relied on has changed.
    IntentStale = "IntentStale",
    /// The room was rewound after an intent was made.
    IntentForked = "IntentForked",
    /// An intent fell with another of its queue.
    IntentVoid = "IntentVoid",
    /// The room has moved on since the checkout was prepared.
    CheckoutCandidateInvalidated = "CheckoutCandidateInvalidated",
    /// A newer checkout was asked for.
    CheckoutSuperseded = "CheckoutSuperseded",
    /// The checkout was cancelled.
    CheckoutCancelled = "CheckoutCancelled",
    /// The room has prepared too many checkouts in a minute.
    CheckoutRateLimited = "CheckoutRateLimited",
    /// Another host has the room.
    Moved = "Moved",
    /// The command may or may not have been stored.
    OutcomeUnknown = "OutcomeUnknown",
    /// The database is not available.
    Unavailable = "Unavailable",
    /// The room or the host has too much to do.
    Overloaded = "Overloaded",
    /// The host is shutting down.
    Draining = "Draining",
    /// Another writer keeps taking the room.
    Contended = "Contended",
    /// The room could not be loaded for now.
    HydrationAbandoned = "HydrationAbandoned",

    /// The request has no valid token.
    Unauthenticated = "Unauthenticated",
    /// The actor has sent too much.
    RateLimited = "RateLimited",
    /// The route has no such method.
    MethodNotAllowed = "MethodNotAllowed",
    /// The request's body did not arrive in time.
    RequestTimeout = "RequestTimeout",
    /// The request or message is too large.
    TooLarge = "TooLarge",
    /// The client has sent nothing for too long.
    Silent = "Silent",
    /// The client does not read what it is sent.
    SlowReader = "SlowReader",
    /// The connection's room is still loading.
    NotLoaded = "NotLoaded",

    /// The projection is not one that can be registered.
    InvalidProjection = "InvalidProjection",
    /// The read model has not reached the position that was waited for.
    NotCaughtUp = "NotCaughtUp",
    /// The read model has stopped in that room.
    RoomParked = "RoomParked",
    /// Another version of the read model went live between two pages.
    VersionChanged = "VersionChanged",
    /// The snapshot version is still in use.
    VersionInUse = "VersionInUse",
    /// The archive is not as it was written.
    DamagedArchive = "DamagedArchive",
    /// The anchor is altered, or not signed by the expected key.
    UntrustedAnchor = "UntrustedAnchor",
}

/// A name gives a code of the game's own, apart from the two that games share with the engine.
impl From<Cow<'static, str>> for Code {
    fn from(name: Cow<'static, str>) -> Self {
        match &*name {
            "InvalidInput" => Self::InvalidInput,
            "Forbidden" => Self::Forbidden,
            _ => Self::Own(name),
        }
    }
}

impl From<&'static str> for Code {
    fn from(name: &'static str) -> Self {
        Cow::Borrowed(name).into()
    }
}

impl From<String> for Code {
    fn from(name: String) -> Self {
        Cow::<str>::Owned(name).into()
    }
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.into_owned()
    }
}

impl std::str::FromStr for Code {
    type Err = std::convert::Infallible;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(name.to_owned().into())
    }
}

impl Code {
    /// The name, owned.
    pub fn into_owned(self) -> String {
        self.as_str().to_owned()
    }
}

impl Deref for Code {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Code {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

macro_rules! compare_with_name {
    ($($name:ty),*) => {$(
        impl PartialEq<$name> for Code {
            fn eq(&self, name: &$name) -> bool {
                *self.as_str() == name[..]
            }
        }

        impl PartialEq<Code> for $name {
            fn eq(&self, code: &Code) -> bool {
                code == self
            }
        }
    )*};
}

compare_with_name!(str, &str, String);

serde_as_text!(Code, { "type": "string" });
