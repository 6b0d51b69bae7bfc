//! Saying what a verification does not show.

use super::findings::AuditFindings;
use super::report::AnchorUsed;

const NO_ANCHOR: &str = "Without an anchor, a removed personal text, a rewrite with recomputed \
                         hashes, a truncation or a dropped room would not show.";
const NO_FILE: &str =
    "Until its file is given, an archived room cannot be told from a deleted one.";
const NO_DATABASE: &str = "There is no database, so the files were compared with no marker.";
const NO_PUBLIC_KEY: &str = "The anchor's signer was not checked, since no public key was given.";
const UNSIGNED: &str = "The anchor is unsigned, so who made it was not checked.";

pub(super) fn caveat(
    findings: &AuditFindings,
    anchor: Option<&AnchorUsed>,
    has_store: bool,
) -> Option<String> {
    let mut sentences = match anchor {
        Some(anchor) => limits_of_anchor(findings, anchor),
        None => vec![NO_ANCHOR.into()],
    };
    if !has_store {
        sentences.push(NO_DATABASE.into());
    } else if !findings.unchecked.is_empty() {
        sentences.push(NO_FILE.into());
    }

    if sentences.is_empty() {
        return None;
    }
    Some(sentences.join(" "))
}

fn limits_of_anchor(findings: &AuditFindings, anchor: &AnchorUsed) -> Vec<String> {
    let mut sentences = Vec::new();
    match findings.newer_records {
        0 => {}
        1 => {
            sentences.push("1 record is newer than the anchor, which does not vouch for it.".into())
        }
        newer => sentences.push(format!(
            "{newer} records are newer than the anchor, which does not vouch for them."
        )),
    }
    match findings.unvouched_rooms {
        0 => {}
        1 => sentences.push("The anchor did not see the personal texts of 1 room.".into()),
        rooms => sentences.push(format!(
            "The anchor did not see the personal texts of {rooms} rooms."
        )),
    }
    if !anchor.signer_checked {
        match anchor.public_key {
            Some(_) => sentences.push(NO_PUBLIC_KEY.into()),
            None => sentences.push(UNSIGNED.into()),
        }
    }
    sentences
}
