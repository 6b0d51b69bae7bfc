//! Personal texts are outside the hashes, and are held to the commitments inside them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use roomlog_event_store::db::sql;
use roomlog_event_store::{Hash, PersonalText, Result, Salt, Store};
use serde_json::value::RawValue;

/// Few, since a text may be a megabyte.
const TEXTS_AT_ONCE: usize = 256;

type Columns = (i64, Vec<u8>, String, i64, Option<Vec<u8>>, Option<String>, Option<i64>);

/// For each live room with these ids that has a bad text: the first one's position, and what is wrong.
pub(super) async fn bad_texts(
    store: &Store,
    part: i64,
    ids: RangeInclusive<i64>,
) -> Result<BTreeMap<i64, (u64, &'static str)>> {
    let (mut bad, mut after) = (BTreeMap::new(), (*ids.start(), Vec::new()));
    loop {
        // One statement sees a text, its record and its room at one instant, whoever is archiving.
        let query = sql("SELECT p.room, p.commitment, p.subject, p.position, p.salt, p.value, (
                SELECT CAST({postgres: strpos(lower(r.data), encode(p.commitment, 'hex'))}
                    {sqlite: instr(upper(r.data), hex(p.commitment))} AS BIGINT)
                FROM roomlog_records r WHERE r.part = $1 AND r.room = p.room AND r.position = p.position)
             FROM roomlog_personal p
             WHERE p.part = $1 AND (p.room, p.commitment) > ($2, $3) AND p.room <= $4
                AND (SELECT archived FROM roomlog_rooms h WHERE h.part = $1 AND h.room = p.room) = 0
             ORDER BY p.room, p.commitment LIMIT $5");
        let query = query.bind(part).bind(after.0).bind(&after.1[..]).bind(*ids.end()).bind(TEXTS_AT_ONCE);
        let page: Vec<Columns> = store.db().read(query).await?;
        let is_last = page.len() < TEXTS_AT_ONCE;
        for (room, commitment, subject, position, salt, value, found_at) in page {
            let value = value.map(RawValue::from_string).transpose();
            let is_genuine = value.is_ok_and(|value| {
                let (commitment, salt) = (Hash::from_stored(&commitment), salt.as_deref().map(Salt::from_stored));
                PersonalText { commitment, subject: subject.into(), salt, value }.is_genuine()
            });
            after = (room, commitment);
            let cause = match (is_genuine, found_at) {
                (true, Some(1..)) => continue,
                (true, _) => "a personal text is filed under a record that does not commit to it",
                (false, _) => "a personal text does not match its commitment",
            };
            let fault = (position.try_into().unwrap_or(0), cause);
            bad.entry(room).and_modify(|first| *first = fault.min(*first)).or_insert(fault);
        }
        if is_last {
            return Ok(bad);
        }
    }
}
