//! Keeping an import or a restore from bringing an erased text back.

use std::collections::{BTreeSet, HashMap, HashSet};

use roomlog_core::{Append, Hash, PersonalText, Record, Result, Time};
use smol_str::SmolStr;

use super::erasures::Erasures;
use super::{log, texts};

/// Knows an erased text by its commitment, so that an import or a restore drops it whatever time it
/// comes with.
#[derive(Debug, Default)]
pub struct ErasedTexts {
    /// The subjects that have been looked up. None for one who was never erased.
    by_subject: HashMap<SmolStr, Option<ErasedSubject>>,
}

#[derive(Debug)]
struct ErasedSubject {
    last_erased: Time,
    commitments: HashSet<Hash>,
}

impl ErasedTexts {
    /// Finds the erased texts of these records' subjects. It asks the database only about subjects
    /// that are new to it.
    pub async fn look_up(&mut self, erasures: &Erasures, records: &[&Record]) -> Result<()> {
        let unknown: BTreeSet<_> = records
            .iter()
            .flat_map(|record| &record.personal)
            .map(|text| &text.subject)
            .filter(|subject| !self.by_subject.contains_key(*subject))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }

        let db = erasures.db();
        let subjects = unknown.iter().map(|subject| subject.as_str()).collect();
        let erased_subjects = log::last_erased(db, subjects).await?;

        for subject in unknown {
            self.by_subject.insert(subject.clone(), None);
        }
        for (subject, last_erased) in erased_subjects {
            let commitments = texts::erased_commitments(db, &subject).await?;
            let erased = ErasedSubject {
                last_erased,
                commitments,
            };
            self.by_subject.insert(subject.into(), Some(erased));
        }
        Ok(())
    }

    /// Drops the erased texts from records that have been [looked up](Self::look_up).
    pub fn drop_from<'a>(&self, texts: impl Iterator<Item = &'a mut PersonalText>) {
        for text in texts {
            if let Some(erased) = self.subject_of(text)
                && erased.commitments.contains(&text.commitment)
            {
                text.salt = None;
                text.value = None;
            }
        }
    }

    /// How many of an append's texts will not be stored: those that [`drop_from`](Self::drop_from)
    /// drops, and those that the write itself does.
    pub(crate) fn count_in(&self, append: &Append) -> usize {
        let mut dropped = 0;
        for record in append.records() {
            for text in record.personal.iter().filter(|text| text.salt.is_some()) {
                let Some(erased) = self.subject_of(text) else {
                    continue;
                };
                let may_be_older =
                    append.is_undated(record.position) || record.time <= erased.last_erased;
                if may_be_older || erased.commitments.contains(&text.commitment) {
                    dropped += 1;
                }
            }
        }
        dropped
    }

    fn subject_of(&self, text: &PersonalText) -> Option<&ErasedSubject> {
        self.by_subject.get(&text.subject)?.as_ref()
    }
}
