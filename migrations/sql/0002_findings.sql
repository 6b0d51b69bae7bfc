
-- What was last found out about a release: its comparison, its verdict, and the binary that it replaces. It is small,
-- and all in partition 0.
CREATE TABLE roomlog_findings (
    part BIGINT NOT NULL,
    kind {key}  NOT NULL,
    name {key}  NOT NULL,
    data TEXT   NOT NULL, -- JSON
    PRIMARY KEY (part, kind, name)
) {sqlite: WITHOUT ROWID};
