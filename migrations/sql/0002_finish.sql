-- Shuts out the binaries of version 1 that are still running. Each of their appends, archivings and restores adds to
-- the feed, each of their workers' writes needs a lease, and a worker has a share only while it has its row.
{postgres: SET LOCAL lock_timeout = '5s';}
{postgres: ALTER TABLE roomlog_leases ADD CONSTRAINT this_database_needs_a_newer_roomlog CHECK (writer >= 2) NOT VALID;}
{postgres: ALTER TABLE roomlog_workers ADD CONSTRAINT this_database_needs_a_newer_roomlog CHECK (process <> '') NOT VALID;}
-- The feed's older rows stay. With a check, Citus could not move them.
{postgres: ALTER TABLE roomlog_feed ALTER writer DROP DEFAULT;}
{sqlite:
CREATE TRIGGER roomlog_leases_shuts_out BEFORE INSERT ON roomlog_leases WHEN new.writer < 2
BEGIN
    SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog');
END;
CREATE TRIGGER roomlog_workers_shuts_out BEFORE INSERT ON roomlog_workers WHEN new.process = ''
BEGIN
    SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog');
END;
CREATE TRIGGER roomlog_feed_shuts_out BEFORE INSERT ON roomlog_feed WHEN new.writer < 2
BEGIN
    SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog');
END;
}
UPDATE roomlog_leases SET owner = '', token = token + 1, expires = 0, writer = 2;
DELETE FROM roomlog_workers WHERE process = '';
