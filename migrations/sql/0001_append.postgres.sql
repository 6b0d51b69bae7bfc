-- A group commit. `h_` arrays hold one element for each room, sorted by partition and room; `r_` arrays hold one for
-- each record, and `p_` arrays one for each personal text. Returns the rooms whose records were stored.
--
-- The settings pin the plan to index lookups: left alone, the planner scans the rooms table while it is small.
CREATE FUNCTION roomlog_append(
    h_part BIGINT[], h_room BIGINT[], h_epoch BIGINT[], h_expected BIGINT[], h_expected_hash BYTEA[],
    h_position BIGINT[], h_branch BIGINT[], h_seq BIGINT[], h_hash BYTEA[], h_time BIGINT[], h_next_due BIGINT[],
    h_mark BIGINT[], h_types TEXT[],
    r_part BIGINT[], r_room BIGINT[], r_position BIGINT[], r_branch BIGINT[], r_seq BIGINT[], r_time BIGINT[],
    r_commit_index BIGINT[], r_commit_size BIGINT[], r_version BIGINT[], r_type TEXT[], r_data TEXT[], r_actor TEXT[],
    r_command TEXT[], r_cause TEXT[], r_cartridge_version TEXT[], r_entities TEXT[], r_request BYTEA[], r_hash BYTEA[],
    p_part BIGINT[], p_room BIGINT[], p_commitment BYTEA[], p_subject TEXT[], p_position BIGINT[], p_salt BYTEA[],
    p_value TEXT[], p_time BIGINT[]
) RETURNS BIGINT[]
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
DECLARE
    repeating BIGINT[];
    stored BIGINT[];
BEGIN
    -- An acknowledgement means durable, whatever the server's default.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    -- Held until commit, which makes feed order commit order. The fixed order rules out deadlock.
    PERFORM FROM roomlog_partitions WHERE part = ANY (h_part) ORDER BY part FOR UPDATE;

    repeating := ARRAY(
        SELECT new.room
        FROM unnest(r_part, r_room, r_command, r_commit_index) AS new (part, room, command, commit_index),
        LATERAL (
            SELECT FROM roomlog_records old
            WHERE (old.part, old.room, old.command) = (new.part, new.room, new.command) AND old.commit_index = 0
            LIMIT 1
        ) AS old
        WHERE new.commit_index = 0
    );

    WITH moved AS (
        UPDATE roomlog_rooms r
        SET position = h.position, branch = h.branch, seq = h.seq, hash = h.hash, time = h.time, next_due = h.next_due,
            types = h.types
        FROM unnest(
            h_part, h_room, h_epoch, h_expected, h_expected_hash, h_position, h_branch, h_seq, h_hash, h_time,
            h_next_due, h_mark, h_types
        ) AS h (part, room, epoch, expected, expected_hash, position, branch, seq, hash, time, next_due, mark, types)
        WHERE (r.part, r.room, r.epoch, r.position, r.hash) = (h.part, h.room, h.epoch, h.expected, h.expected_hash)
            AND h.room <> ALL (repeating)
        RETURNING h.part, h.room, h.mark
    ), counted AS (
        UPDATE roomlog_partitions p SET feed = p.feed + cardinality(m.rooms)
        FROM (SELECT part, array_agg(room) AS rooms, array_agg(mark) AS marks FROM moved GROUP BY part) AS m
        WHERE p.part = m.part
        RETURNING p.part, p.feed - cardinality(m.rooms) AS before, m.rooms, m.marks
    ), fed AS (
        INSERT INTO roomlog_feed (part, feed, room, mark, time)
        SELECT c.part, c.before + e.n, e.room, e.mark, {now}
        FROM counted c, unnest(c.rooms, c.marks) WITH ORDINALITY AS e (room, mark, n)
    )
    SELECT coalesce(array_agg(room), ARRAY[]::BIGINT[]) INTO stored FROM moved;

    INSERT INTO roomlog_records (
        part, room, position, branch, seq, time, commit_index, commit_size, version, type, data, actor, command, cause,
        cartridge_version, entities, request, hash
    )
    SELECT * FROM unnest(
        r_part, r_room, r_position, r_branch, r_seq, r_time, r_commit_index, r_commit_size, r_version, r_type, r_data,
        r_actor, r_command, r_cause, r_cartridge_version, r_entities, r_request, r_hash
    ) AS r (part, room)
    WHERE cardinality(stored) = cardinality(h_room) OR r.room = ANY (stored);

    IF cardinality(p_room) > 0 THEN
        INSERT INTO roomlog_personal (part, room, commitment, subject, position, salt, value)
        SELECT p.part, p.room, p.commitment, p.subject, p.position, CASE WHEN kept THEN p.salt END, CASE WHEN kept THEN p.value END
        FROM unnest(p_part, p_room, p_commitment, p_subject, p_position, p_salt, p_value, p_time)
            AS p (part, room, commitment, subject, position, salt, value, time),
        LATERAL (
            SELECT length(p.salt) > 0
                AND NOT EXISTS (SELECT FROM roomlog_erasures e WHERE e.subject = p.subject AND e.time >= p.time)
        ) AS k (kept)
        WHERE p.room = ANY (stored)
        ON CONFLICT DO NOTHING;
    END IF;

    RETURN stored;
END
$$;
