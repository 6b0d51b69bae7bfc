-- Locks the tables that a migration alters, while older binaries go on using them. It holds none of them for long unless
-- it has them all: a writer that has one and wants another gets its turn, and nobody is ended for a deadlock.
DO $$
DECLARE
    deadline TIMESTAMPTZ;
BEGIN
    -- This holds up no writer, and waits long enough for the server to cancel an autovacuum.
    SET LOCAL lock_timeout = '5s';
    LOCK TABLE ALTERED_TABLES IN SHARE UPDATE EXCLUSIVE MODE;

    deadline := clock_timestamp() + INTERVAL '5 seconds';
    SET LOCAL lock_timeout = '400ms';
    LOOP
        BEGIN
            LOCK TABLE ALTERED_TABLES IN ACCESS EXCLUSIVE MODE;
            -- Queries queue behind any other lock that the migration has to wait for.
            SET LOCAL lock_timeout = '5s';
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF clock_timestamp() > deadline THEN
                RAISE;
            END IF;
        END;
        PERFORM pg_sleep(0.1);
    END LOOP;
END
$$
