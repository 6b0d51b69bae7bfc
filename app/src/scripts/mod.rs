//! Cartridges that are written in JavaScript, as the rest of the binary takes them.

pub(crate) mod kit;
mod models;

use std::path::Path;

use roomlog_core::{Cartridge, Code, Refusal};
use roomlog_event_store::blocking;
use roomlog_script::{Script, ScriptOptions, Source};

pub(crate) use self::models::ScriptModel;

/// Whether a path names a script, and not a binary.
pub(crate) fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension == "js" || extension == "mjs"
}

pub(crate) fn read(path: &Path) -> Result<Source, Refusal> {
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
    Ok(Source {
        file: file.into(),
        text: text.into(),
    })
}

/// A script's text, with the cartridge and the read models that it defines.
#[derive(Clone, Debug)]
pub(crate) struct LoadedScript {
    pub source: Source,
    pub cartridge: Cartridge,
    pub models: Vec<ScriptModel>,
}

impl LoadedScript {
    pub fn new(source: Source, is_watched: bool) -> Result<Self, Refusal> {
        let options = ScriptOptions {
            blocking: |work| blocking(work),
            is_watched,
        };
        let script = Script::load(source.clone(), options)?;
        Ok(Self {
            source,
            models: ScriptModel::all_of(&script)?,
            cartridge: script.cartridge,
        })
    }
}
