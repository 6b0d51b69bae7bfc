//! Pieces of SQL by which another crate joins its own tables with the store's.
//!
//! They are for a join that has to be one statement: to page in the order of rooms' names, to count
//! over every room, or to define a SQL view. Anything else calls a method. The only one for
//! records is [`JoinedMark`](crate::JoinedMark), in the read path.

/// The rooms, markers included, under the alias `r`.
///
/// Where a function takes `row`, that is the alias of the caller's table, which has a room's key in
/// its own columns `part` and `room`.
pub mod rooms {
    /// A room's partition.
    pub const PART: &str = "r.part";
    /// Its id.
    pub const ID: &str = "r.room";
    /// Its name.
    pub const NAME: &str = "r.name";
    /// Its cartridge's name.
    pub const CARTRIDGE: &str = "r.cartridge";
    /// The position of its last record.
    pub const POSITION: &str = "r.position";
    /// That record's branch.
    pub const BRANCH: &str = "r.branch";
    /// That record's seq.
    pub const SEQ: &str = "r.seq";
    /// That record's hash.
    pub const HASH: &str = "r.hash";
    /// That record's time.
    pub const TIME: &str = "r.time";
    /// The condition that it is neither archived nor deleted.
    pub const IS_LIVE: &str = "r.archived = 0";
    /// The condition that it is archived.
    pub const IS_ARCHIVED: &str = "r.archived = 1";

    /// What follows `FROM`.
    pub fn all() -> &'static str {
        "roomlog_rooms r"
    }

    /// What follows `FROM` in a statement that is ordered by [`NAME`].
    pub fn by_name() -> &'static str {
        "roomlog_rooms r {sqlite: INDEXED BY roomlog_rooms_by_name}"
    }

    /// A join that looks up the room of each `row`.
    pub fn lookup_join(row: &str) -> String {
        format!("{{each roomlog_rooms r ON r.part = {row}.part AND r.room = {row}.room}}")
    }

    /// The same for a SQL view, whose reader's planner is left to choose the order.
    pub fn view_join(row: &str) -> String {
        format!("JOIN roomlog_rooms r ON r.part = {row}.part AND r.room = {row}.room")
    }

    /// The condition that the room of `row` is archived.
    pub fn is_archived(row: &str) -> String {
        format!(
            "(SELECT archived FROM roomlog_rooms r
              WHERE r.part = {row}.part AND r.room = {row}.room) = 1"
        )
    }

    /// An expression for the name of the room of `row`; null if there is no such room.
    pub fn name_of(row: &str) -> String {
        format!(
            "(SELECT name FROM roomlog_rooms r WHERE r.part = {row}.part AND r.room = {row}.room)"
        )
    }
}

/// The partitions, under the alias `p`.
///
/// On Citus a statement can look into every partition only by starting from this table. A list of
/// their numbers will not do.
pub mod partitions {
    /// A partition's number.
    pub const PART: &str = "p.part";

    /// What follows `FROM`.
    pub fn all() -> &'static str {
        "roomlog_partitions p"
    }

    /// An expression for the age, in microseconds, of the partition's first append after a cursor;
    /// null if there is none. `cursor` is an expression for its [`feed`](crate::Cursor::feed).
    pub fn age_of_next_append(cursor: &str) -> String {
        format!(
            "(SELECT {{now}} - time
              FROM roomlog_feed f WHERE f.part = p.part AND f.feed > {cursor}
              ORDER BY f.feed LIMIT 1)"
        )
    }
}
