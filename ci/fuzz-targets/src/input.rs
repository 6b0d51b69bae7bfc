//! Turning a fuzzer's bytes into what a parser takes.

use std::borrow::Cow;
use std::sync::LazyLock;

use rkyv::util::AlignedVec;
use tempfile::NamedTempFile;
use tokio::runtime::{Builder, Runtime};

pub fn seeds<T: AsRef<[u8]>>(each: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    each.into_iter().map(|seed| seed.as_ref().into()).collect()
}

/// For a parser that only ever gets UTF-8.
pub fn text(input: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(input)
}

/// For a parser that takes several texts. The last has the rest, and those that are missing are
/// empty.
pub fn lines<const N: usize>(input: &[u8]) -> [String; N] {
    let text = text(input);
    let mut lines = text.splitn(N, '\n');
    std::array::from_fn(|_| lines.next().unwrap_or("").into())
}

pub fn aligned(input: &[u8]) -> AlignedVec {
    let mut bytes = AlignedVec::new();
    bytes.extend_from_slice(input);
    bytes
}

/// For a parser that takes a path.
pub fn file(input: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file.as_file(), input).unwrap();
    file
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    RUNTIME.block_on(future)
}
