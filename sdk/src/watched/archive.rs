//! How shared values go into a snapshot. rkyv's own form for an `Arc` records what is shared with
//! what, and so would give equal states different bytes.

use imbl::OrdMap;
use rkyv::collections::util::{Entry, EntryAdapter};
use rkyv::rancor::{Fallible, Source};
use rkyv::ser::{Allocator, Writer};
use rkyv::string::ArchivedString;
use rkyv::vec::{ArchivedVec, VecResolver};
use rkyv::with::{ArchiveWith, DeserializeWith, SerializeWith};
use rkyv::{Archive, Deserialize, Place, Serialize};
use smol_str::SmolStr;

use super::shared::Shared;

type Map<T> = OrdMap<SmolStr, Shared<T>>;
type ArchivedEntries<T> = ArchivedVec<Entry<ArchivedString, <T as Archive>::Archived>>;

/// As the value alone.
pub struct AsValue;

/// As a list of names and values, in order.
pub struct AsEntries;

impl<T: Archive> ArchiveWith<Shared<T>> for AsValue {
    type Archived = T::Archived;
    type Resolver = T::Resolver;

    fn resolve_with(shared: &Shared<T>, resolver: T::Resolver, out: Place<T::Archived>) {
        shared.get().resolve(resolver, out);
    }
}

impl<T: Serialize<S>, S: Fallible + ?Sized> SerializeWith<Shared<T>, S> for AsValue {
    fn serialize_with(shared: &Shared<T>, serializer: &mut S) -> Result<T::Resolver, S::Error> {
        shared.get().serialize(serializer)
    }
}

impl<T, D> DeserializeWith<T::Archived, Shared<T>, D> for AsValue
where
    T: Archive<Archived: Deserialize<T, D>>,
    D: Fallible + ?Sized,
{
    fn deserialize_with(value: &T::Archived, deserializer: &mut D) -> Result<Shared<T>, D::Error> {
        value.deserialize(deserializer).map(Shared::new)
    }
}

impl<T: Archive> ArchiveWith<Map<T>> for AsEntries {
    type Archived = ArchivedEntries<T>;
    type Resolver = VecResolver;

    fn resolve_with(map: &Map<T>, resolver: VecResolver, out: Place<Self::Archived>) {
        ArchivedVec::resolve_from_len(map.len(), resolver, out);
    }
}

impl<T, S> SerializeWith<Map<T>, S> for AsEntries
where
    T: Serialize<S>,
    S: Fallible<Error: Source> + Allocator + Writer + ?Sized,
{
    fn serialize_with(map: &Map<T>, serializer: &mut S) -> Result<VecResolver, S::Error> {
        let entries = map
            .iter()
            .map(|(name, entity)| EntryAdapter::<_, _, SmolStr, T>::new(name, entity.get()));
        ArchivedVec::serialize_from_iter(entries, serializer)
    }
}

impl<T, D> DeserializeWith<ArchivedEntries<T>, Map<T>, D> for AsEntries
where
    T: Archive<Archived: Deserialize<T, D>>,
    D: Fallible + ?Sized,
{
    fn deserialize_with(
        entries: &ArchivedEntries<T>,
        deserializer: &mut D,
    ) -> Result<Map<T>, D::Error> {
        let read = |entry: &Entry<ArchivedString, T::Archived>| {
            let entity = entry.value.deserialize(deserializer)?;
            Ok((SmolStr::new(&entry.key), Shared::new(entity)))
        };
        entries.iter().map(read).collect()
    }
}
