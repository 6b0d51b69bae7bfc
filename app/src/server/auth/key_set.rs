//! A sign-in service's public keys (RFC 7517), fetched as they are needed and no more often.

use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::http::Uri;
use futures_util::future::{BoxFuture, FutureExt, Shared};
use jsonwebtoken::{Algorithm, DecodingKey};
use roomlog_core::Refusal;
use roomlog_core::text::json_cause;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

/// Keys are fetched again after this long, so that one which is withdrawn stops working.
const FRESH_FOR: Duration = Duration::from_secs(300);

/// While the service is down, its last keys go on working for this long after they were fetched.
const USABLE_FOR: Duration = Duration::from_secs(3600);

/// The pause after a fetch that failed, or that an unknown key caused. Anyone can send a token
/// that names one.
const PAUSE: Duration = Duration::from_secs(5);

const FETCH_TIME: Duration = Duration::from_secs(5);

/// A service has a few keys, of a few kilobytes each.
const MOST_BYTES: u64 = 256 << 10;
const MOST_KEYS: usize = 64;

pub(super) struct KeySet {
    source: Source,
    cache: Mutex<Cache>,
}

enum Source {
    Url { url: String, agent: ureq::Agent },
    File(PathBuf),
}

#[derive(Default)]
struct Cache {
    keys: Vec<Arc<Key>>,
    fetched: Option<Instant>,
    /// Why the last fetch failed, if it did.
    failure: Option<String>,
    paused_until: Option<Instant>,
    fetching: Option<Fetch>,
}

type Fetch = Shared<BoxFuture<'static, ()>>;

pub(super) struct Key {
    id: Option<String>,
    pub algorithm: Algorithm,
    pub key: DecodingKey,
}

impl KeySet {
    /// A file is read at once, since its fault can only be the operator's.
    pub fn new(url_or_file: &str) -> Result<Arc<Self>, Refusal> {
        let source = Source::new(url_or_file)?;
        if let Source::File(path) = &source {
            source
                .load()
                .map_err(|cause| Refusal::invalid(cause).at(path.display()))?;
        }
        let cache = Mutex::default();
        Ok(Arc::new(Self { source, cache }))
    }

    /// The keys that a token with this header may be signed by. It fails if none is known and the
    /// last fetch failed.
    pub async fn find(
        self: &Arc<Self>,
        algorithm: Algorithm,
        id: Option<&str>,
    ) -> Result<Vec<Arc<Key>>, String> {
        if let Some(fetch) = self.fetch_to_await(algorithm, id) {
            fetch.await;
        }

        let cache = self.cache();
        let keys = cache.matching(algorithm, id);
        match &cache.failure {
            Some(failure) if keys.is_empty() => Err(failure.clone()),
            _ => Ok(keys),
        }
    }

    /// Starts a fetch if the key is unknown or old, and returns it if the caller should wait.
    fn fetch_to_await(self: &Arc<Self>, algorithm: Algorithm, id: Option<&str>) -> Option<Fetch> {
        let mut cache = self.cache();
        let is_known = !cache.matching(algorithm, id).is_empty();
        let is_fresh = cache.is_younger_than(FRESH_FOR);
        if is_known && is_fresh {
            return None;
        }

        let is_for_unknown_key = is_fresh;
        let fetch = self.start_fetch(&mut cache, is_for_unknown_key);
        // A service that hangs must not hold up those whose keys are known.
        if is_known && cache.failure.is_some() {
            return None;
        }
        fetch
    }

    /// Joins the fetch under way, if there is one. None during a pause.
    fn start_fetch(self: &Arc<Self>, cache: &mut Cache, is_for_unknown_key: bool) -> Option<Fetch> {
        let is_paused = cache.paused_until.is_some_and(|end| Instant::now() < end);
        if cache.fetching.is_none() && !is_paused {
            let keys = self.clone();
            let task = tokio::task::spawn_blocking(move || keys.fetch(is_for_unknown_key));
            cache.fetching = Some(task.map(drop).boxed().shared());
        }
        cache.fetching.clone()
    }

    fn fetch(&self, is_for_unknown_key: bool) {
        let loaded = self.source.load();

        let mut cache = self.cache();
        let now = Instant::now();
        cache.fetching = None;
        cache.paused_until = (is_for_unknown_key || loaded.is_err()).then(|| now + PAUSE);
        match loaded {
            Ok(keys) => {
                cache.keys = keys;
                cache.fetched = Some(now);
                cache.failure = None;
            }
            Err(failure) => {
                if cache.failure.as_ref() != Some(&failure) {
                    tracing::warn!("{failure}");
                }
                cache.failure = Some(failure);
            }
        }
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache
            .lock()
            .expect("nothing panics with the keys locked")
    }
}

impl Cache {
    fn is_younger_than(&self, age: Duration) -> bool {
        self.fetched.is_some_and(|fetched| fetched.elapsed() < age)
    }

    fn matching(&self, algorithm: Algorithm, id: Option<&str>) -> Vec<Arc<Key>> {
        if !self.is_younger_than(USABLE_FOR) {
            return Vec::new();
        }
        let fits = |key: &&Arc<Key>| {
            key.algorithm == algorithm && id.is_none_or(|id| key.id.as_deref() == Some(id))
        };
        self.keys.iter().filter(fits).cloned().collect()
    }
}

impl Source {
    fn new(url_or_file: &str) -> Result<Self, Refusal> {
        if !url_or_file.contains("://") {
            return Ok(Self::File(url_or_file.into()));
        }

        let url: Uri = url_or_file.parse().unwrap_or_default();
        let config = crate::http_client::config(FETCH_TIME);
        let config = match (url.scheme_str(), url.host()) {
            (Some("http" | "https"), Some(host)) if is_loopback(host) => config.proxy(None),
            (Some("https"), Some(_)) => config,
            // Whoever could change the keys on their way could sign in as anyone.
            _ => {
                return Err(Refusal::invalid(
                    "the JWKS must be a file or an https:// URL",
                ));
            }
        };
        Ok(Self::Url {
            url: url_or_file.into(),
            agent: config.build().into(),
        })
    }

    fn load(&self) -> Result<Vec<Arc<Key>>, String> {
        let text = self
            .read()
            .map_err(|cause| format!("the JWKS cannot be read: {cause}"))?;
        parse(&text).map_err(|cause| format!("the JWKS is malformed: {cause}"))
    }

    fn read(&self) -> anyhow::Result<String> {
        let reader: Box<dyn Read> = match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::Url { url, agent } => {
                let response = agent.get(url).call()?;
                let status = response.status();
                anyhow::ensure!(status.is_success(), "the answer is {status}");
                Box::new(response.into_body().into_reader())
            }
        };
        let text = std::io::read_to_string(reader.take(MOST_BYTES + 1))?;
        anyhow::ensure!(
            text.len() as u64 <= MOST_BYTES,
            "it has more than {MOST_BYTES} bytes"
        );
        Ok(text)
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

pub(super) fn parse(text: &str) -> Result<Vec<Arc<Key>>, String> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<Value>,
    }
    let set: Set = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| json_cause(&error).to_string())?;

    // A set may have keys of other kinds, and for other uses.
    let keys: Vec<_> = set
        .keys
        .iter()
        .filter_map(signing_key)
        .map(Arc::new)
        .collect();
    match keys.len() {
        0 => Err("it has no key for signing with RS256, ES256 or EdDSA".into()),
        1..=MOST_KEYS => Ok(keys),
        _ => Err(format!("it has more than {MOST_KEYS} keys")),
    }
}

fn signing_key(jwk: &Value) -> Option<Key> {
    let field = |name: &str| jwk[name].as_str();
    let (algorithm, key) = match (field("kty")?, field("crv")) {
        ("RSA", _) => (
            Algorithm::RS256,
            DecodingKey::from_rsa_components(field("n")?, field("e")?),
        ),
        ("EC", Some("P-256")) => (
            Algorithm::ES256,
            DecodingKey::from_ec_components(field("x")?, field("y")?),
        ),
        ("OKP", Some("Ed25519")) => (
            Algorithm::EdDSA,
            DecodingKey::from_ed_components(field("x")?),
        ),
        _ => return None,
    };

    let is_for_signing = field("use").is_none_or(|purpose| purpose == "sig");
    let is_for_algorithm = field("alg").is_none_or(|name| name.parse() == Ok(algorithm));
    (is_for_signing && is_for_algorithm).then_some(Key {
        id: field("kid").map(String::from),
        algorithm,
        key: key.ok()?,
    })
}
