
-- A room's first records, compressed. Its rows in `roomlog_records` go on from its last segment. There are none until
-- the upgrade is finished. Unless a table is strict, SQLite lets it hold a value of a type that no lookup would find.
CREATE TABLE roomlog_segments (
    part              {bigint} NOT NULL,
    room              {bigint} NOT NULL,
    first             {bigint} NOT NULL, -- with `last`: the positions that it holds
    last              {bigint} NOT NULL,
    format            {bigint} NOT NULL,
    branch            {bigint} NOT NULL, -- with the next three: of its last record
    seq               {bigint} NOT NULL,
    hash              {blob}   NOT NULL,
    cartridge_version TEXT     NOT NULL,
    checkouts         TEXT     NOT NULL, -- a line for each, for the tree of branches
    summary           TEXT     NOT NULL, -- JSON, for searches
    payloads          {blob}   NOT NULL,
    envelopes         {blob}   NOT NULL,
    PRIMARY KEY (part, room, last)
) {sqlite: STRICT};
CREATE INDEX roomlog_segments_with_checkouts ON roomlog_segments (part, room, branch) WHERE checkouts <> '';
-- PostgreSQL would try to compress them again.
{postgres: ALTER TABLE roomlog_segments ALTER payloads SET STORAGE EXTERNAL, ALTER envelopes SET STORAGE EXTERNAL;}

-- The command ids of sealed commits, as fingerprints in buckets.
CREATE TABLE roomlog_sealed_commands (
    part    {bigint} NOT NULL,
    room    {bigint} NOT NULL,
    low     {bigint} NOT NULL, -- the least fingerprint that belongs in it
    entries {blob}   NOT NULL,
    PRIMARY KEY (part, room, low)
) {sqlite: STRICT};

-- Who has sealed records in which room.
CREATE TABLE roomlog_sealed_actors (
    part  {bigint} NOT NULL,
    room  {bigint} NOT NULL,
    actor {key}    NOT NULL,
    PRIMARY KEY (part, room, actor)
) {sqlite: STRICT, WITHOUT ROWID};
-- The condition always holds. It keeps the planner from using the index for a statement that does not name it.
CREATE INDEX roomlog_sealed_actors_by_name ON roomlog_sealed_actors (actor, room) WHERE room >= 0;
