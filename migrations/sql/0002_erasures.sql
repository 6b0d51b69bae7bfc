-- Lets verification tell an erased text from one that was set to null by hand. Binaries of version 1 go on working.

-- Which of its subject's erasures, counting from 1, is the first that can have taken the text.
-- 0: it needs none, because it arrived erased.
ALTER TABLE roomlog_personal ADD COLUMN first_erasure BIGINT NOT NULL DEFAULT 1;

-- An erasure is recorded first, and then takes its texts a few at a time. Version 1 does both at once.
ALTER TABLE roomlog_erasures ADD COLUMN finished BIGINT NOT NULL DEFAULT 1;

UPDATE roomlog_personal SET first_erasure = 0 WHERE salt IS NULL;
UPDATE roomlog_personal
SET first_erasure = 1 + (SELECT count(*) FROM roomlog_erasures e WHERE e.subject = roomlog_personal.subject)
WHERE salt IS NOT NULL AND subject IN (SELECT subject FROM roomlog_erasures);

-- Version 1 inserts texts without the new column. On SQLite a trigger fills it in. PostgreSQL's tables have no triggers,
-- for Citus's sake: there `roomlog_append` fills it in, and what version 1 restores is taken as it comes.
{postgres: ALTER TABLE roomlog_personal ALTER first_erasure SET DEFAULT 0;}
{sqlite:
CREATE TRIGGER roomlog_personal_arrives AFTER INSERT ON roomlog_personal
WHEN new.first_erasure = 1 AND (new.salt IS NULL OR new.subject IN (SELECT subject FROM roomlog_erasures))
BEGIN
    UPDATE roomlog_personal
    SET first_erasure = CASE
        WHEN salt IS NULL THEN 0
        ELSE 1 + (SELECT count(*) FROM roomlog_erasures e WHERE e.subject = new.subject AND e.finished = 1)
    END
    WHERE part = new.part AND room = new.room AND commitment = new.commitment;
END;
}
