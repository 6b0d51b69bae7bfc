//! Loading a script.

use std::path::Path;
use std::sync::Arc;

use roomlog_core::cartridge::{
    Artefact, Fixture, LobbyCommands, Manifest, ScriptInfo, SnapshotFormat, Visibility,
};
use roomlog_core::{Cartridge, Engine, Hash, Refusal};
use roomlog_schemas::Layout;
use sha2::{Digest, Sha256};

use crate::adapter::{LoadedScript, ScriptAdapter};
use crate::declaration;
use crate::program::{Blocking, Program, Source};
use crate::read_model::ReadModel;
use crate::rules::Rules;
use crate::value::SNAPSHOT_SHAPE;

/// How a script is to be run.
#[derive(Clone, Copy, Debug)]
pub struct ScriptOptions {
    /// What its calls go through.
    pub blocking: Blocking,
    /// Whether it is being edited while it runs.
    pub is_watched: bool,
}

/// What one module declares.
#[derive(Clone, Debug)]
pub struct Script {
    /// Its rules.
    pub cartridge: Cartridge,
    /// Those of one room come before those that are made of them.
    pub read_models: Vec<ReadModel>,
}

impl Script {
    /// Runs a module and checks what it exports. A refusal names the file and the line.
    pub fn load(source: Source, options: ScriptOptions) -> Result<Self, Refusal> {
        // A checkout with other line ends is the same script.
        let hash = Hash(Sha256::digest(source.text.replace("\r\n", "\n")).into());
        let info = ScriptInfo {
            hash,
            is_watched: options.is_watched,
        };

        let (program, export) = Program::load(source.clone(), options.blocking)?;
        let rules = Rules::new(declaration::read(&program, &export)?, &program)?;
        let manifest = manifest(&rules, info, Path::new(&*source.file));
        let loaded = Arc::new(LoadedScript {
            program,
            rules: Arc::new(rules),
        });

        let read_models = ReadModel::all_of(&loaded)?;
        let adapter = ScriptAdapter {
            manifest,
            script: loaded.clone(),
        };
        let cartridge = Cartridge::new(adapter);
        Ok(Self {
            cartridge: cartridge.map_err(|fault| loaded.program.unloadable("", fault))?,
            read_models,
        })
    }
}

fn manifest(rules: &Rules, info: ScriptInfo, file: &Path) -> Manifest {
    let declared = &rules.declared;
    let visibility = match (&declared.view, &declared.visible) {
        (Some(_), _) => Visibility::HandWritten,
        (None, mark) => Visibility::Declared {
            is_public: mark.as_ref().is_some_and(|mark| mark.is_public()),
            collections: rules.collections.clone(),
        },
    };

    // Every state follows from the first, so a snapshot that began with another is of no use.
    let mut shape = Layout::of::<Engine>().lines().to_vec();
    shape.push(SNAPSHOT_SHAPE.into());
    let fields = declared.initial.as_object().map(|state| state.members());
    for (name, value) in fields.into_iter().flatten() {
        shape.push(format!("initial.{name}: {}", value.to_json()));
    }

    let folder = file.parent().unwrap_or(file);
    let fixtures = declared.fixtures.iter();
    Manifest {
        name: declared.name.clone(),
        version: declared.version.clone(),
        artefacts: vec![Artefact {
            name: "script".into(),
            version: info.hash.to_string(),
        }],
        events: rules.events.versions.clone(),
        commands: rules.commands.versions.clone(),
        lobby: LobbyCommands {
            create: declared.lobby.create.clone(),
            join: declared.lobby.join.clone(),
        },
        visibility,
        snapshot: SnapshotFormat::new(declared.schema_version, shape),
        fixtures: fixtures
            .map(|path| Fixture::File(folder.join(path)))
            .collect(),
        script: Some(info),
    }
}
