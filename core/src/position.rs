//! Positions as they go to clients and come back. `B@S` counts hidden events, so a player may get
//! a token in its place.

use std::fmt;
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;

use crate::journal::At;
use crate::refusal::Refusal;
use crate::text::serde_as_text;

const NONCE_BYTES: usize = 16;
const TAG_BYTES: usize = 16;

/// A branch and a seq.
const AT_BYTES: usize = 4 + 8;

/// Base64 may begin with a hyphen, which a command line takes for a flag.
const PREFIX: char = 'p';

/// The prefix, and then base64 with no padding.
const TOKEN_LENGTH: usize = 1 + ((NONCE_BYTES + AT_BYTES + TAG_BYTES) * 4).div_ceil(3);

/// What the database's key is used for. This byte comes first, so that no input serves two uses.
const FOR_CIPHER: u8 = 1;
const FOR_NONCE: u8 = 2;
const FOR_NAMES: u8 = 3;

/// A position as a client has it: `B@S`, or a token. It is written and read as a string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    /// In the clear.
    Plain(At),
    /// Sealed for one room of one database.
    Token(String),
}

impl From<At> for Position {
    fn from(at: At) -> Self {
        Self::Plain(at)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plain(at) => at.fmt(f),
            Self::Token(token) => f.write_str(token),
        }
    }
}

impl FromStr for Position {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let is_url_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if text.len() == TOKEN_LENGTH && text.bytes().all(is_url_safe) {
            return Ok(Self::Token(text.into()));
        }
        text.parse().map(Self::Plain)
    }
}

serde_as_text!(Position, {
    "description": "`branch@seq`, or the opaque token that a player gets in its place where a cartridge hides anything.",
    "type": "string",
    "pattern": "^([1-9][0-9]*@[0-9]+|[A-Za-z0-9_-]{60})$",
});

/// A database's key for tokens.
///
/// A token is a nonce, and then the position under ChaCha20-Poly1305 with the room's name as
/// associated data. A busy database makes too many for that cipher's own 96-bit nonces to be left
/// to chance. So the nonce has 128 bits, and each token's cipher key is derived from it.
#[derive(Clone, Debug)]
pub struct PositionKey(hmac::Key);

impl PositionKey {
    /// The key with these random bytes.
    pub fn new(bytes: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, bytes))
    }

    /// A token that is like no other, so that two do not tell whether the room has moved.
    pub fn seal(&self, room: &str, at: At) -> Position {
        self.seal_with(rand::random(), room, at)
    }

    /// The token for where a stored command left its room. It is the same at every retry.
    ///
    /// It is not for a command that stored nothing: sent again, that would show whether the room
    /// has moved.
    pub fn seal_stored(&self, room: &str, command: &str, at: At) -> Position {
        let mut derived = hmac::Context::with_key(&self.0);
        derived.update(&[FOR_NONCE]);
        derived.update(&encode(at));
        derived.update(&(room.len() as u64).to_be_bytes());
        derived.update(room.as_bytes());
        derived.update(command.as_bytes());
        let derived = derived.sign();

        let nonce = derived.as_ref().first_chunk().expect("a hash is longer");
        self.seal_with(*nonce, room, at)
    }

    /// Text that only this database's hosts can make of these parts. It has 128 bits, in
    /// hexadecimal. The first part says what it is for.
    pub fn derive(&self, parts: &[&str]) -> String {
        let mut derived = hmac::Context::with_key(&self.0);
        derived.update(&[FOR_NAMES]);
        for part in parts {
            derived.update(&(part.len() as u64).to_be_bytes());
            derived.update(part.as_bytes());
        }
        const_hex::encode(&derived.sign().as_ref()[..TAG_BYTES])
    }

    /// What a position of this room stands for. A token that was not made for it is refused.
    pub fn open(&self, room: &str, position: &Position) -> Result<At, Refusal> {
        match position {
            Position::Plain(at) => Ok(*at),
            Position::Token(token) => self.open_token(room, token).ok_or_else(|| {
                Refusal::invalid("that token is no position of this room in this database")
            }),
        }
    }

    fn seal_with(&self, nonce: [u8; NONCE_BYTES], room: &str, at: At) -> Position {
        let mut body = encode(at);
        let tag = self
            .cipher(&nonce)
            .seal_in_place_separate_tag(fixed_nonce(), Aad::from(room), &mut body)
            .expect("a position is short");

        let mut token = String::with_capacity(TOKEN_LENGTH);
        token.push(PREFIX);
        URL_SAFE_NO_PAD.encode_string([&nonce[..], &body, tag.as_ref()].concat(), &mut token);
        Position::Token(token)
    }

    fn open_token(&self, room: &str, token: &str) -> Option<At> {
        let mut bytes = URL_SAFE_NO_PAD.decode(token.strip_prefix(PREFIX)?).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut()?;
        let cipher = self.cipher(nonce);
        let body = cipher.open_in_place(fixed_nonce(), Aad::from(room), sealed);
        decode(body.ok()?)
    }

    fn cipher(&self, nonce: &[u8; NONCE_BYTES]) -> LessSafeKey {
        let mut input = [FOR_CIPHER; 1 + NONCE_BYTES];
        input[1..].copy_from_slice(nonce);
        let key = hmac::sign(&self.0, &input);
        let key = UnboundKey::new(&CHACHA20_POLY1305, key.as_ref());
        LessSafeKey::new(key.expect("a hash is as long as a key"))
    }
}

/// A cipher key seals only one position, so the cipher's own nonce can be fixed.
fn fixed_nonce() -> Nonce {
    Nonce::assume_unique_for_key(Default::default())
}

fn encode(at: At) -> [u8; AT_BYTES] {
    let mut bytes = [0; AT_BYTES];
    bytes[..4].copy_from_slice(&at.branch.to_be_bytes());
    bytes[4..].copy_from_slice(&at.seq.to_be_bytes());
    bytes
}

fn decode(bytes: &[u8]) -> Option<At> {
    let (branch, seq) = bytes.split_first_chunk()?;
    Some(At {
        branch: u32::from_be_bytes(*branch),
        seq: u64::from_be_bytes(seq.try_into().ok()?),
    })
}
