//! Telling a repeat of a command from another command under the same id.
//!
//! Only a digest is stored, and the rules may have changed since. So the digest covers just the
//! fields that the sender gave, and a repeat is also tried in the other forms that it may have had.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::cartridge::{Cartridge, Command, VERSION_FIELD};
use crate::journal::RequestDigest;

/// Below this depth a value counts whole. Each level parses its part of the text again.
const DEEPEST: usize = 8;

/// Bytes that are digested or read again in search of an earlier form. Anyone can reuse an id, so
/// the search must stay cheap.
const SEARCH_BYTES: usize = 1 << 20;

/// Forms that are tried at most: every choice among ten fields.
const MOST_FORMS: usize = 1 << 10;

/// What a commit was asked for by.
#[derive(Clone, Debug)]
pub struct Submission {
    digest: RequestDigest,
    command: Option<Arc<ReadCommand>>,
}

struct ReadCommand {
    cartridge: Cartridge,
    actor: SmolStr,
    /// As it came. It may hold personal values, so it is only ever compared.
    sent: Box<RawValue>,
    normalised: Box<RawValue>,
}

/// Field names from the command down. An array's items share their array's path.
type Path = Vec<String>;

type Object<'a> = IndexMap<String, &'a RawValue>;

impl Submission {
    /// An actor's command, as it was `sent` and as the cartridge read it.
    pub fn of_command(
        cartridge: &Cartridge,
        actor: &str,
        sent: &RawValue,
        command: &Command,
    ) -> Self {
        let normalised = &command.normalised;
        let as_sent = without(normalised, &filled_in(normalised, sent));
        Self {
            digest: RequestDigest::of(actor, &as_sent),
            command: Some(Arc::new(ReadCommand {
                cartridge: cartridge.clone(),
                actor: actor.into(),
                sent: sent.to_owned(),
                normalised: normalised.clone(),
            })),
        }
    }

    /// An actor's command that these rules cannot read. It is only ever compared.
    pub fn of_unread(actor: &str, sent: &RawValue) -> Self {
        let form = as_digested(sent).and_then(|fields| serde_json::to_string(&fields).ok());
        RequestDigest::of(actor, form.as_deref().unwrap_or(sent.get())).into()
    }

    /// What is stored with the commit.
    pub fn digest(&self) -> RequestDigest {
        self.digest
    }

    /// Whether it is a repeat of the request with this digest.
    pub fn repeats(&self, stored: RequestDigest) -> bool {
        if stored == self.digest {
            return true;
        }
        self.command
            .as_ref()
            .is_some_and(|command| command.once_had(stored))
    }
}

impl From<RequestDigest> for Submission {
    fn from(digest: RequestDigest) -> Self {
        Self {
            digest,
            command: None,
        }
    }
}

impl ReadCommand {
    /// Whether the same command had this digest under other rules, or with other defaults spelt out.
    fn once_had(&self, stored: RequestDigest) -> bool {
        let is_stored = |form: &str| RequestDigest::of(&self.actor, form) == stored;
        if self.before_upcasting().is_some_and(|form| is_stored(&form)) {
            return true;
        }

        // The first sender may have spelt a default out or left it out, and 0.1.0 digested every
        // field that its rules had.
        let most_forms = (SEARCH_BYTES / self.normalised.get().len()).clamp(1, MOST_FORMS);
        let mut optional = filled_in(&self.normalised, &self.sent);
        self.add_defaults(&mut optional, most_forms);
        optional.truncate(most_forms.ilog2() as usize);

        let whole = self
            .under_sent_type()
            .unwrap_or_else(|| self.normalised.clone());
        // Each bit of `choice` says whether one of the optional fields is left out.
        for choice in 0..1_usize << optional.len() {
            let mut left_out = Vec::new();
            for (bit, path) in optional.iter().enumerate() {
                if choice & (1 << bit) != 0 {
                    left_out.push(path.clone());
                }
            }
            if is_stored(&without(&whole, &left_out)) {
                return true;
            }
        }
        false
    }

    /// The normalised command with the type that it was sent with, which may have been renamed.
    fn under_sent_type(&self) -> Option<Box<RawValue>> {
        let mut fields = object(&self.normalised)?;
        fields.insert("type".into(), object(&self.sent)?.get("type")?);
        serde_json::value::to_raw_value(&fields).ok()
    }

    /// The command as the rules that it was made for spelt it, if its sender gave the fields in
    /// their order. A field that is null now was personal then too.
    fn before_upcasting(&self) -> Option<String> {
        let normalised = object(&self.normalised)?;
        let mut sent = as_digested(&self.sent)?;
        for (name, value) in &mut sent {
            if let Some(null) = normalised.get(name).filter(|now| now.get() == "null") {
                *value = null;
            }
        }
        serde_json::to_string(&sent).ok()
    }

    /// Adds the command's own fields that were given the value that they have when left out.
    fn add_defaults(&self, optional: &mut Vec<Path>, most_tries: usize) {
        let fields = object(&self.normalised).unwrap_or_default();
        for name in fields.into_keys().take(most_tries) {
            let path = vec![name];
            if optional.contains(&path) {
                continue;
            }
            let shorter = without(&self.sent, std::slice::from_ref(&path));
            let read = self.cartridge.read_command(&shorter);
            if read.is_ok_and(|read| read.normalised.get() == self.normalised.get()) {
                optional.push(path);
            }
        }
    }
}

impl std::fmt::Debug for ReadCommand {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.normalised.get())
    }
}

/// A command's fields with its type first, and without its version.
fn as_digested(sent: &RawValue) -> Option<Object<'_>> {
    let mut fields = object(sent)?;
    fields.shift_remove(VERSION_FIELD);
    fields.move_index(fields.get_index_of("type")?, 0);
    Some(fields)
}

/// The fields that the cartridge filled in, because the sender never gave them.
fn filled_in(normalised: &RawValue, sent: &RawValue) -> Vec<Path> {
    let mut given = IndexMap::new();
    if normalised.get() != sent.get() {
        note_fields(normalised, sent, &mut Path::new(), &mut given);
    }
    given.retain(|_, is_given| !*is_given);
    given.into_keys().collect()
}

/// Notes of each field whether the sender gave it anywhere.
fn note_fields(
    normalised: &RawValue,
    sent: &RawValue,
    path: &mut Path,
    given: &mut IndexMap<Path, bool>,
) {
    if path.len() == DEEPEST {
        return;
    }
    if let (Some(normalised), Some(sent)) = (object(normalised), object(sent)) {
        // What seems to be missing may have been given under another name.
        let is_other_name = |name: &String| name != VERSION_FIELD && !normalised.contains_key(name);
        let has_other_names = sent.keys().any(is_other_name);
        for (name, value) in normalised {
            let sent_value = sent.get(&name);
            path.push(name);
            *given.entry(path.clone()).or_default() |= sent_value.is_some() || has_other_names;
            if let Some(sent_value) = sent_value {
                note_fields(value, sent_value, path, given);
            }
            path.pop();
        }
    } else if let (Some(normalised), Some(sent)) = (array(normalised), array(sent)) {
        path.push(String::new());
        for (value, sent_value) in normalised.into_iter().zip(sent) {
            note_fields(value, sent_value, path, given);
        }
        path.pop();
    }
}

/// A command with these fields left out. All else stays byte for byte.
fn without(command: &RawValue, left_out: &[Path]) -> String {
    part_without(command, left_out, &mut Path::new())
}

/// The same for the part of a command that is at `path`.
fn part_without(value: &RawValue, left_out: &[Path], path: &mut Path) -> String {
    if !left_out.iter().any(|field| field.starts_with(path)) {
        return value.get().into();
    }
    let mut kept = Vec::new();
    if let Some(fields) = object(value) {
        for (name, value) in fields {
            let quoted = serde_json::Value::from(name.as_str());
            path.push(name);
            if !left_out.contains(path) {
                kept.push(format!("{quoted}:{}", part_without(value, left_out, path)));
            }
            path.pop();
        }
        format!("{{{}}}", kept.join(","))
    } else if let Some(items) = array(value) {
        path.push(String::new());
        for item in items {
            kept.push(part_without(item, left_out, path));
        }
        path.pop();
        format!("[{}]", kept.join(","))
    } else {
        value.get().into()
    }
}

fn object(value: &RawValue) -> Option<Object<'_>> {
    serde_json::from_str(value.get()).ok()
}

fn array(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok()
}
