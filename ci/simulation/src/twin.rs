//! Two runs that differ only in what players may not see. Every byte that players get must be the
//! same in both.

use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};

/// Runs this process's command again as its twin, which prints what its players heard.
pub fn compare(heard: &[String]) -> Result<()> {
    let twin = Command::new(std::env::current_exe()?)
        .args(std::env::args().skip(1).filter(|word| word != "--trace"))
        .arg("--twin")
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        twin.status.success(),
        "its twin failed; add --twin to replay that"
    );

    let heard_in_twin: Vec<String> = serde_json::from_slice(&twin.stdout)?;
    for nth in 0..heard.len().max(heard_in_twin.len()) {
        let here = heard.get(nth);
        let there = heard_in_twin.get(nth);
        if here != there {
            bail!("players can tell twins apart, by {here:?} and {there:?}");
        }
    }
    Ok(())
}
