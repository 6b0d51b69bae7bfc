-- The text behind each commitment in a payload. Nothing here is hashed, so it can be erased.
CREATE TABLE roomlog_personal (
    part       BIGINT NOT NULL,
    room       BIGINT NOT NULL,
    commitment {blob} NOT NULL,
    subject    {key}  NOT NULL,
    position   BIGINT NOT NULL, -- the record that brought it
    salt       {blob},          -- with `value`: null once erased
    value      TEXT,
    PRIMARY KEY (part, room, commitment)
) {sqlite: WITHOUT ROWID};
CREATE INDEX roomlog_personal_by_subject ON roomlog_personal (subject, room, position);
-- The planner's statistics would keep samples of the texts, where no erasure reaches.
{postgres: ALTER TABLE roomlog_personal ALTER value SET STATISTICS 0, ALTER salt SET STATISTICS 0;}

-- Text of this subject from no later than this time is dropped if an import or a restore brings it back.
CREATE TABLE roomlog_erasures (
    subject {key}  NOT NULL,
    time    BIGINT NOT NULL,
    actor   TEXT   NOT NULL,
    texts   BIGINT NOT NULL,
    PRIMARY KEY (subject, time)
) {sqlite: WITHOUT ROWID};

-- What belongs to a room but has no seq and ignores branches.
CREATE TABLE roomlog_blobs (
    part  BIGINT NOT NULL,
    room  BIGINT NOT NULL,
    kind  {key}  NOT NULL,
    key   {key}  NOT NULL,
    bytes {blob} NOT NULL,
    PRIMARY KEY (part, room, kind, key)
) {sqlite: WITHOUT ROWID};
