CREATE TABLE roomlog_snapshots (
    part     BIGINT NOT NULL,
    room     BIGINT NOT NULL,
    version  BIGINT NOT NULL, -- the cartridge's snapshot schema version
    branch   BIGINT NOT NULL, -- the branch that the event at `seq` was written to
    seq      BIGINT NOT NULL,
    position BIGINT NOT NULL, -- that event's place in the journal
    bytes    {blob} NOT NULL,
    PRIMARY KEY (part, room, version, branch, seq)
);

CREATE TABLE roomlog_releases (
    name         {key}  NOT NULL PRIMARY KEY,
    targets      TEXT   NOT NULL, -- JSON: each cartridge's snapshot schema version and fingerprint
    active_since BIGINT,          -- none: every room
    rate         BIGINT,          -- events a second; none: unlimited
    not_before   BIGINT NOT NULL,
    state        TEXT   NOT NULL,
    paid_until   BIGINT NOT NULL  -- when the events that workers have claimed so far are used up at that rate
);

-- The head that each room was last brought up to for a release, or could not be.
CREATE TABLE roomlog_release_rooms (
    part     BIGINT NOT NULL,
    release  {key}  NOT NULL,
    room     BIGINT NOT NULL,
    hash     {blob} NOT NULL,
    folded   BIGINT NOT NULL, -- the events that it took, for the estimate of time left
    finished BIGINT NOT NULL,
    place    TEXT   NOT NULL, -- with `cause`: where and why it could not be folded; else empty
    cause    TEXT   NOT NULL,
    PRIMARY KEY (part, release, room)
) {sqlite: WITHOUT ROWID};
