-- Shuts out the binaries of version 1 that are still running. Each of their appends, archivings and restores adds to
-- the feed, and each of their workers' writes needs a lease.
{postgres: SET LOCAL lock_timeout = '5s';}
{postgres: ALTER TABLE roomlog_leases ALTER writer DROP DEFAULT;}
{postgres: ALTER TABLE roomlog_feed ALTER writer DROP DEFAULT;}
{sqlite:
CREATE TRIGGER roomlog_feed_shuts_out BEFORE INSERT ON roomlog_feed WHEN new.writer < 2
BEGIN
    SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog');
END;
CREATE TRIGGER roomlog_leases_shuts_out BEFORE INSERT ON roomlog_leases WHEN new.writer < 2
BEGIN
    SELECT RAISE(ABORT, 'this database has been upgraded, and needs a newer roomlog');
END;
}
UPDATE roomlog_leases SET owner = '', token = token + 1, expires = 0;
DELETE FROM roomlog_workers;
