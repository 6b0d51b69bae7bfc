-- Shuts out the binaries of version 1 that are still running. Whatever they store adds a row to one of these tables,
-- or needs a lease or a room of their own. A command of theirs that only deletes what is derived is not stopped.
UPDATE roomlog_leases SET owner = '', token = token + 1, expires = 0, writer = 2;
DELETE FROM roomlog_workers WHERE process = '';
UPDATE roomlog_rooms SET epoch = epoch + 1, owner = NULL WHERE owner IS NOT NULL AND claimed <> epoch;

{postgres: ALTER TABLE roomlog_leases ADD CONSTRAINT this_database_needs_a_newer_roomlog CHECK (writer >= 2) NOT VALID;}
{postgres: ALTER TABLE roomlog_workers ADD CONSTRAINT this_database_needs_a_newer_roomlog CHECK (process <> '') NOT VALID;}
{postgres: ALTER TABLE roomlog_rooms ADD CONSTRAINT this_database_needs_a_newer_roomlog CHECK (owner IS NULL OR claimed = epoch) NOT VALID;}
-- Their older rows stay. With a check, Citus could not move those.
{postgres: ALTER TABLE roomlog_feed ALTER writer DROP DEFAULT;}
{postgres: ALTER TABLE roomlog_rooms ALTER writer DROP DEFAULT;}
{postgres: ALTER TABLE roomlog_snapshots ALTER writer DROP DEFAULT;}
{postgres: ALTER TABLE roomlog_diagnostics ALTER writer DROP DEFAULT;}
{postgres: ALTER TABLE roomlog_builds ALTER writer DROP DEFAULT;}
{postgres: ALTER TABLE roomlog_releases ALTER writer DROP DEFAULT;}
{postgres: ALTER TABLE roomlog_erasures ALTER finished DROP DEFAULT;}

{sqlite:
CREATE TRIGGER roomlog_leases_shuts_out BEFORE INSERT ON roomlog_leases WHEN new.writer < 2
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_workers_shuts_out BEFORE INSERT ON roomlog_workers WHEN new.process = ''
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_rooms_stay_newer BEFORE UPDATE OF owner ON roomlog_rooms WHEN new.owner IS NOT NULL AND new.claimed <> new.epoch
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_feed_shuts_out BEFORE INSERT ON roomlog_feed WHEN new.writer < 2
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_rooms_shuts_out BEFORE INSERT ON roomlog_rooms WHEN new.writer < 2
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_snapshots_shuts_out BEFORE INSERT ON roomlog_snapshots WHEN new.writer < 2
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_diagnostics_shuts_out BEFORE INSERT ON roomlog_diagnostics WHEN new.writer < 2
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_builds_shuts_out BEFORE INSERT ON roomlog_builds WHEN new.writer < 2
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_releases_shuts_out BEFORE INSERT ON roomlog_releases WHEN new.writer < 2
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
CREATE TRIGGER roomlog_erasures_shuts_out BEFORE INSERT ON roomlog_erasures WHEN new.finished = 1
BEGIN SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog'); END;
}
