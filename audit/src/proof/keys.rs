//! Ed25519 keys for anchors.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::str::FromStr;

use hex::FromHex;
use ring::rand::SystemRandom;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use roomlog_core::{Error, Hash, Refusal, Result};
use serde::{Deserialize, Serialize};

use crate::new_file::{NewFile, TEMPORARY_PREFIX, unwritable};

/// Any 32 bytes make a key, so without a label a public key would pass for a private one.
const LABEL: &str = "roomlog-signing-key ";

/// Far more than a key takes. A wrong path may lead to a file with no end.
const KEY_FILE_BYTES: u64 = 1024;

/// Says who signed an anchor. Written as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] [u8; 32]);

impl PublicKey {
    pub(super) fn has_signed(&self, digest: Hash, signature: &str) -> bool {
        let Ok(signature) = hex::decode(signature) else {
            return false;
        };
        let key = UnparsedPublicKey::new(&ED25519, self.0);
        key.verify(message(digest).as_bytes(), &signature).is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for PublicKey {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        FromHex::from_hex(text.trim())
            .map(Self)
            .map_err(|_| Refusal::invalid("a public key is 64 hexadecimal digits"))
    }
}

/// Signs anchors.
#[derive(Debug)]
pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// Makes a key in a new file that is private to its owner.
    pub fn generate(path: &Path) -> Result<Self> {
        let Ok(random) = ring::rand::generate::<[u8; 32]>(&SystemRandom::new()) else {
            return Err(Error::Unavailable(
                "the system gives no random numbers".into(),
            ));
        };
        let seed = random.expose();

        let file = NewFile::start(path, TEMPORARY_PREFIX)?;
        writeln!(file.handle(), "{LABEL}{}", hex::encode(seed))
            .map_err(|error| unwritable(path, error))?;
        file.finish()?;
        Self::read(path)
    }

    /// Reads a file that [`generate`](Self::generate) made.
    pub fn read(path: &Path) -> Result<Self> {
        let text = File::open(path).and_then(|file| io::read_to_string(file.take(KEY_FILE_BYTES)));
        let text = text.map_err(|error| Refusal::invalid(error).at(path.display()))?;
        Self::parse(&text).ok_or_else(|| {
            Error::invalid(format_args!(
                "{} is not a signing key: `audit keygen` makes one",
                path.display()
            ))
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let line = text.trim_start_matches('\u{feff}').trim();
        let digits = line.strip_prefix(LABEL)?;
        let seed = <[u8; 32]>::from_hex(digits).ok()?;
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).ok()?;
        Some(Self(pair))
    }

    /// The half to hand out.
    pub fn public(&self) -> PublicKey {
        let bytes = self.0.public_key().as_ref();
        PublicKey(bytes.try_into().expect("an Ed25519 key has 32 bytes"))
    }

    pub(super) fn sign(&self, digest: Hash) -> String {
        hex::encode(self.0.sign(message(digest).as_bytes()))
    }
}

/// The prefix keeps a signature that was made for something else from passing for an anchor's.
fn message(digest: Hash) -> String {
    format!("roomlog-anchor {digest}")
}
