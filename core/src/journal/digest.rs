//! Hashes and salts, and the hasher that makes the hashes.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::refusal::Refusal;
use crate::text::{excerpt, serde_as_text};

macro_rules! digest {
    ($(#[$doc:meta])* $name:ident, $bytes:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub [u8; $bytes]);

        impl $name {
            /// From a column. Bytes of another length give zeros, which match nothing that was ever
            /// hashed.
            pub fn from_stored(bytes: &[u8]) -> Self {
                Self(bytes.try_into().unwrap_or_default())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(const_hex::Buffer::<$bytes>::new().format(&self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = Refusal;

            fn from_str(text: &str) -> Result<Self, Refusal> {
                // The length rules out a prefix of `0x`, which the decoder would take.
                let digits = 2 * $bytes;
                let bytes = const_hex::decode_to_array(text).ok().filter(|_| text.len() == digits);
                bytes.map(Self).ok_or_else(|| {
                    let text = excerpt(text);
                    Refusal::invalid(format_args!("{text} is not {digits} hexadecimal digits"))
                })
            }
        }

        serde_as_text!($name, { "type": "string" });
    };
}

digest!(
    /// A record's SHA-256 hash. All zeros stands before a room's first record.
    Hash, 32
);

digest!(
    /// Tells a repeat of a command from another command under the same id.
    RequestDigest, 16
);

digest!(
    /// Keeps a personal text from being guessed from its commitment.
    Salt, 16
);

impl Hash {
    /// The first eight bytes, where a column only has to tell two histories apart.
    pub fn mark(&self) -> i64 {
        i64::from_be_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

impl RequestDigest {
    /// The digest of who asked, and for what.
    pub fn of(actor: &str, request: &str) -> Self {
        Hasher::default().text(actor).text(request).request_digest()
    }
}

/// SHA-256 over fields that cannot run into each other.
#[derive(Clone, Debug, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds bytes whose number never varies.
    #[inline]
    pub fn fixed(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.update(bytes);
        self
    }

    /// Adds an integer as eight bytes.
    #[inline]
    pub fn integer(&mut self, value: impl Into<i128>) -> &mut Self {
        self.fixed(&(value.into() as i64).to_be_bytes())
    }

    /// Adds a text after its length.
    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        let length = text.len() as u32;
        self.fixed(&length.to_be_bytes()).fixed(text.as_bytes())
    }

    /// The hash of the fields so far.
    pub fn hash(&self) -> Hash {
        Hash(self.0.clone().finalize().into())
    }

    /// The first half of that hash.
    pub fn request_digest(&self) -> RequestDigest {
        RequestDigest::from_stored(&self.hash().0[..16])
    }
}
