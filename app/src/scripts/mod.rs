//! Cartridges that are written in JavaScript, as the rest of the binary takes them.

#[cfg(feature = "scripts")]
pub(crate) mod kit;
#[cfg(feature = "scripts")]
mod loading;

use std::path::Path;
use std::sync::Arc;

use roomlog_core::{Cartridge, Code, Refusal};
use roomlog_projections::Definition;

#[derive(Clone, Debug)]
pub(crate) struct ScriptFile {
    /// Its path, as it was given.
    pub file: Arc<str>,
    pub text: Arc<str>,
}

/// Whether a path names a script, and not a binary.
pub(crate) fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension == "js" || extension == "mjs"
}

pub(crate) fn read(path: &Path) -> Result<ScriptFile, Refusal> {
    let file = path.display().to_string();
    let unusable = |cause: &str| Refusal::new(Code::InvalidCartridge, format!("{file} {cause}"));
    if path.extension().is_some_and(|extension| extension == "ts") {
        return Err(unusable(
            "is TypeScript: bundle it first, as with `esbuild --bundle --format=esm`",
        ));
    }

    let bytes =
        std::fs::read(path).map_err(|error| unusable(&format!("cannot be read: {error}")))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        return Err(unusable("is not UTF-8: save it as that"));
    }
    Ok(ScriptFile {
        file: file.into(),
        text: text.into(),
    })
}

/// A script's text, with the cartridge and the read models that it defines.
#[derive(Clone, Debug)]
pub(crate) struct LoadedScript {
    pub source: ScriptFile,
    pub cartridge: Cartridge,
    pub models: Vec<ScriptModel>,
}

#[cfg(not(feature = "scripts"))]
impl LoadedScript {
    pub fn new(source: ScriptFile, _is_watched: bool) -> Result<Self, Refusal> {
        Err(Refusal::invalid(format_args!(
            "this binary cannot run {}: build it with roomlog's cargo feature `scripts`",
            source.file
        )))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ScriptModel {
    /// The name that the script gives it. A watched script's definition has another.
    pub name: String,
    pub is_public: bool,
    pub definition: Definition,
}

impl ScriptModel {
    /// What the stored names of a watched script's read models start with.
    pub const WATCHED: &str = "watched_";
}
