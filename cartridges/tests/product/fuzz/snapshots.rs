use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use roomlog::rkyv::util::AlignedVec;
use roomlog_snapshotter::SnapshotKey;
use sha2::{Digest, Sha256};
use test_support::TestDatabase;

use super::cases::Cases;
use super::mutate::{self, joined, pick};
use super::seeds::{self, Bench};

const CHECKSUM: usize = 32;
/// Where the fingerprint and the record's hash end, and the length of the engine's part starts.
const LENGTH: usize = 96;
const HEADER: usize = 112;

fn seal(key: SnapshotKey, bytes: &mut [u8]) {
    let numbers = [
        key.branch.room.id as u64,
        key.branch.number.into(),
        key.seq,
        key.schema_version.into(),
    ];
    if let Some((checksum, rest)) = bytes.split_at_mut_checked(CHECKSUM) {
        let covered = Sha256::new()
            .chain_update(numbers.map(u64::to_be_bytes).as_flattened())
            .chain_update(rest);
        checksum.copy_from_slice(&covered.finalize());
    }
}

fn mutant(random: &mut ChaCha8Rng, original: &[u8]) -> Vec<u8> {
    let (mut bytes, body) = (original.to_vec(), (original.len() - HEADER) as u128);
    match random.random_range(0..4) {
        0 => drop(bytes.splice(..HEADER, mutate::bytes(random, &original[..HEADER]))),
        1 => {
            let within = random.random_range(0..body);
            let length = *pick(
                random,
                &[
                    0,
                    within,
                    within & !3,
                    body,
                    body + 1,
                    u64::MAX.into(),
                    u128::MAX,
                ],
            );
            bytes[LENGTH..HEADER].copy_from_slice(&length.to_be_bytes());
        }
        // rkyv's lengths and offsets are aligned words of 32 bits.
        2 => {
            let word = random.random_range(HEADER..original.len() - 3) & !3;
            bytes[word..word + 4]
                .copy_from_slice(&pick(random, &[0, 1, -1, -8, i32::MAX, i32::MIN]).to_le_bytes());
        }
        _ => bytes = mutate::bytes(random, original),
    }
    bytes
}

#[tokio::test]
async fn a_changed_snapshot_is_refused_and_a_resealed_one_is_never_a_panic() {
    let (database, mut snapshots) = (TestDatabase::sqlite(), Vec::new());
    let bench = Bench::open(&database).await;
    for history in seeds::histories() {
        bench.import(joined(&history)).await.unwrap();
    }
    for head in bench.store.rooms().by_name("", 100).await.unwrap() {
        let cartridge = bench.cartridges.of(&head.room).unwrap();
        let state = bench
            .store
            .journal()
            .state_at(&head, cartridge, head.at)
            .await
            .unwrap();
        let key = SnapshotKey::new(
            head.room.key,
            head.at,
            cartridge.snapshot_format().version(),
        );
        snapshots.push((
            cartridge,
            key,
            head.hash,
            roomlog_snapshotter::format::encode(key, head.hash, &state).unwrap(),
        ));
    }

    let mut cases = Cases::new(30);
    while let Some(random) = &mut cases.start() {
        let (cartridge, key, record, original) = pick(random, &snapshots);
        let (mut bytes, sealed) = (AlignedVec::new(), random.random_ratio(3, 4));
        bytes.extend_from_slice(&mutant(random, original));
        if sealed {
            seal(*key, &mut bytes);
        }
        cases.trying(format!("{} bytes of {}", bytes.len(), cartridge.name()));
        let Ok(state) = roomlog_snapshotter::format::decode(cartridge, *key, *record, &bytes)
        else {
            continue;
        };
        cases.accepted();
        assert!(sealed || bytes[..] == original[..]);
        assert_eq!(bytes[CHECKSUM..LENGTH], original[CHECKSUM..LENGTH]);
        let written = roomlog_snapshotter::format::encode(*key, *record, &state).unwrap();
        assert_eq!(
            roomlog_snapshotter::format::digest(
                &roomlog_snapshotter::format::decode(cartridge, *key, *record, &written).unwrap()
            ),
            roomlog_snapshotter::format::digest(&state)
        );
    }
    cases.finish();
}
