//! What a viewer sees: made by the script's `view`, or from its `visible` marks.

mod declared;
mod fit;
mod mark;

use roomlog_core::cartridge::GameView;
use roomlog_core::disclosure::Viewer;
use roomlog_core::{Paths, Refusal};

pub(crate) use self::mark::Mark;
use crate::adapter::LoadedScript;
use crate::interpreter::{Answer, Argument, no_answer};
use crate::value::{Array, Style, Value};

/// The style of a hand-written view, and of a listing.
pub(crate) const BY_HAND: Style = Style {
    is_sorted: false,
    hides_savepoints: true,
};

pub(crate) fn make(
    script: &LoadedScript,
    state: &Value,
    paths: &Paths,
    viewer: &Viewer,
) -> Result<GameView, Refusal> {
    let LoadedScript { program, rules } = script;
    let Some(function) = rules.declared.view else {
        let mark = rules.declared.visible.as_ref();
        return program.run(|runner| declared::make(runner, mark, state, paths, viewer));
    };

    let site = function.named("the function", "view");
    let call = site.with(vec![
        Argument::unwatched(state),
        Argument::Prelude("viewer"),
    ]);
    let host = &mut |question: &str, arguments: &[Value]| answer(viewer, question, arguments);
    let outcome = program.run(|runner| runner.call(site, call, host))?;
    Ok(GameView {
        json: outcome.value.to_raw(BY_HAND),
        dependencies: Vec::new(),
    })
}

fn answer(viewer: &Viewer, question: &str, arguments: &[Value]) -> Result<Answer, Refusal> {
    match question {
        "actor" => Ok(viewer.actor.as_str().into()),
        "isGm" => Ok(viewer.is_gm().into()),
        "connected" => {
            let actors: Array = viewer.connected().map(Value::from).collect();
            Ok(actors.into())
        }
        _ => no_answer(question, arguments),
    }
}
