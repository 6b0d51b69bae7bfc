//! `new`: writing the starter game's files to a new folder.

use std::fs;
use std::path::PathBuf;

use anyhow::Context as _;
use serde_json::json;

use super::context::Context;
use super::examples::{example, program};

/// The starter's files have this in place of the game's name.
const PLACEHOLDER: &str = "NAME_OF_THE_GAME";

const FILES: &[(&str, &str)] = &[
    (".gitignore", "roomlog.db*\n"),
    ("README.md", include_str!("../../starter/README.md")),
    ("game.js", include_str!("../../starter/game.js")),
    ("game.test.js", include_str!("../../starter/game.test.js")),
    (
        "site/index.html",
        include_str!("../../starter/site/index.html"),
    ),
    ("site/main.js", include_str!("../../starter/site/main.js")),
    (
        "site/style.css",
        include_str!("../../starter/site/style.css"),
    ),
];

#[derive(Debug, clap::Args)]
#[command(after_help = example("new dice"))]
pub(super) struct New {
    /// The folder to make. Its last part names the game
    #[arg(value_name = "NAME")]
    folder: PathBuf,
}

impl New {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let folder = self.folder.display();
        let name = self
            .folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let is_plain = |letter: char| letter.is_alphanumeric() || letter == '-' || letter == '_';
        anyhow::ensure!(
            (1..=64).contains(&name.len()) && name.chars().all(is_plain),
            "a game's name has up to 64 letters, digits, hyphens and underscores"
        );
        anyhow::ensure!(
            context.cartridges().get(&name).is_err(),
            "this binary has a cartridge named {name} already"
        );
        let is_free = fs::read_dir(&self.folder).map_or(true, |mut files| files.next().is_none());
        anyhow::ensure!(is_free, "{folder} has files in it already");

        for (file, text) in FILES {
            let path = self.folder.join(file);
            fs::create_dir_all(path.parent().expect("it is in the folder"))
                .and_then(|()| fs::write(&path, text.replace(PLACEHOLDER, &name)))
                .with_context(|| format!("{} cannot be written", path.display()))?;
        }

        let program = program();
        let text = format!(
            "Made {folder}. To play it, go there and run:\n\n  \
             {program} serve --rules game.js --only-rules --guests --site site --watch\n\n\
             Then open http://127.0.0.1:7420 in two tabs."
        );
        let files: Vec<_> = FILES.iter().map(|(file, _)| file).collect();
        let report = json!({ "name": name, "files": files });
        Ok(context.out.result(&report, text)?)
    }
}
