-- A group commit. `h_` arrays hold one element for each room, sorted by partition and room; `r_` arrays hold one for
-- each record, `p_` arrays one for each personal text, and `c_` arrays one for each command that may be among the sealed.
-- Returns the rooms whose records were stored.
-- `sole_part` is the partition if the group has only one, and else null. Citus sends the call to that partition's worker.
--
-- The settings pin the plan to index lookups: left alone, the planner scans the rooms table while it is small.
-- With `part = x` it could still walk the whole key, as if for a merge. `= ANY (ARRAY[x])` is good only for a lookup.
CREATE OR REPLACE FUNCTION roomlog_append_2(
    sole_part BIGINT,
    h_part BIGINT[], h_room BIGINT[], h_epoch BIGINT[], h_expected BIGINT[], h_expected_hash BYTEA[],
    h_position BIGINT[], h_branch BIGINT[], h_seq BIGINT[], h_hash BYTEA[], h_time BIGINT[], h_next_due BIGINT[],
    h_mark BIGINT[], h_types TEXT[],
    r_part BIGINT[], r_room BIGINT[], r_position BIGINT[], r_branch BIGINT[], r_seq BIGINT[], r_time BIGINT[],
    r_commit_index BIGINT[], r_commit_size BIGINT[], r_version BIGINT[], r_signpost BIGINT[], r_type TEXT[],
    r_data TEXT[], r_actor TEXT[], r_command TEXT[], r_cause TEXT[], r_cartridge_version TEXT[], r_entities TEXT[],
    r_request BYTEA[], r_hash BYTEA[],
    p_part BIGINT[], p_room BIGINT[], p_commitment BYTEA[], p_subject TEXT[], p_position BIGINT[], p_salt BYTEA[],
    p_value TEXT[], p_time BIGINT[],
    c_part BIGINT[], c_room BIGINT[], c_number BIGINT[], c_fingerprint BYTEA[]
) RETURNS SETOF BIGINT
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET enable_sort = off
SET jit = off
AS $$
DECLARE
    repeating BIGINT[];
    sealed BIGINT[];
    tries INTEGER := 0;
    stored BIGINT[];
    all_stored BOOLEAN;
    stored_room BIGINT;
    erased_parts BIGINT[];
    erased_rooms BIGINT[];
BEGIN
    -- An acknowledgement means durable, whatever the server's default.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    -- Rooms are locked in order and then partitions in order, which rules out deadlock.
    -- `unnest` in a select list streams, where in FROM it would fill a buffer for each column.
    LOOP
        BEGIN
            WITH moved AS (
                UPDATE roomlog_rooms r
                SET position = h.position, branch = h.branch, seq = h.seq, hash = h.hash, time = h.time,
                    next_due = h.next_due, types = h.types
                FROM (
                    SELECT unnest(h_part), unnest(h_room), unnest(h_epoch), unnest(h_expected), unnest(h_expected_hash),
                        unnest(h_position), unnest(h_branch), unnest(h_seq), unnest(h_hash), unnest(h_time),
                        unnest(h_next_due), unnest(h_types)
                ) AS h (part, room, epoch, expected, expected_hash, position, branch, seq, hash, time, next_due, types)
                WHERE r.part = ANY (ARRAY[coalesce(sole_part, h.part)])
                    AND (r.room, r.epoch, r.position, r.hash) = (h.room, h.epoch, h.expected, h.expected_hash)
                    AND (repeating IS NULL OR h.room <> ALL (repeating))
                RETURNING r.room
            )
            SELECT ARRAY(SELECT room FROM moved) INTO stored;
            all_stored := cardinality(stored) = cardinality(h_room);

            INSERT INTO roomlog_records (
                part, room, position, branch, seq, time, commit_index, commit_size, version, signpost, type, data, actor,
                command, cause, cartridge_version, entities, request, hash
            )
            SELECT * FROM (
                SELECT unnest(r_part), unnest(r_room), unnest(r_position), unnest(r_branch), unnest(r_seq), unnest(r_time),
                    unnest(r_commit_index), unnest(r_commit_size), unnest(r_version), unnest(r_signpost), unnest(r_type),
                    unnest(r_data), unnest(r_actor), unnest(r_command), unnest(r_cause), unnest(r_cartridge_version),
                    unnest(r_entities), unnest(r_request), unnest(r_hash)
            ) AS r (part, room)
            WHERE all_stored OR r.room = ANY (stored);

            -- This comes after the insert. A command whose row was sealed before that is found here.
            SELECT array_agg(new.room) INTO sealed
            FROM (SELECT unnest(c_part), unnest(c_room), unnest(c_number), unnest(c_fingerprint))
                AS new (part, room, number, fingerprint)
            WHERE (all_stored OR new.room = ANY (stored)) AND position(new.fingerprint IN (
                SELECT b.entries FROM roomlog_sealed_commands b
                WHERE b.part = coalesce(sole_part, new.part) AND b.room = new.room AND b.low <= new.number
                ORDER BY b.low DESC LIMIT 1
            )) > 0;
            EXIT WHEN sealed IS NULL;
            RAISE unique_violation;
        -- A repeated command id is rare, so only a group that has one pays to look for them.
        EXCEPTION WHEN unique_violation THEN
            -- A row that is sealed meanwhile takes one more try.
            tries := tries + 1;
            IF tries > 3 THEN
                RAISE;
            END IF;
            repeating := repeating || sealed || ARRAY(
                SELECT new.room
                FROM unnest(r_part, r_room, r_command, r_commit_index) AS new (part, room, command, commit_index)
                {each roomlog_records old BY roomlog_commands ON old.part = coalesce(sole_part, new.part)
                    AND old.room = new.room AND old.command BETWEEN new.command AND new.command
                    AND old.commit_index = 0 ORDER BY old.command}
                WHERE new.commit_index = 0
            );
        END;
    END LOOP;

    -- A partition's row is held until commit, which makes feed order commit order.
    WITH counted AS (
        UPDATE roomlog_partitions p SET feed = p.feed + cardinality(m.rooms)
        FROM (
            SELECT part, array_agg(room) AS rooms, array_agg(mark) AS marks
            FROM (SELECT unnest(h_part), unnest(h_room), unnest(h_mark)) AS h (part, room, mark)
            WHERE all_stored OR room = ANY (stored) GROUP BY part ORDER BY part
        ) AS m
        WHERE p.part = ANY (ARRAY[coalesce(sole_part, m.part)])
        RETURNING p.part, p.feed - cardinality(m.rooms) AS before, m.rooms, m.marks
    )
    INSERT INTO roomlog_feed (part, feed, room, mark, time, writer)
    SELECT part, before + generate_subscripts(rooms, 1), unnest(rooms), unnest(marks), {now}, 2 FROM counted;

    -- This comes after the partitions are locked: an erasure waits for those locks to know that it has been seen.
    IF cardinality(p_room) > 0 THEN
        WITH inserted AS (
            INSERT INTO roomlog_personal (part, room, commitment, subject, position, salt, value, first_erasure)
            SELECT p.part, p.room, p.commitment, p.subject, p.position,
                CASE WHEN kept THEN p.salt END,
                CASE WHEN kept THEN p.value END,
                CASE WHEN kept THEN finished_erasures + 1 ELSE 0 END
            FROM unnest(p_part, p_room, p_commitment, p_subject, p_position, p_salt, p_value, p_time)
                AS p (part, room, commitment, subject, position, salt, value, time),
            LATERAL (
                SELECT length(p.salt) > 0 AND count(*) FILTER (WHERE e.time >= p.time) = 0,
                    count(*) FILTER (WHERE e.finished = 1)
                FROM roomlog_erasures e WHERE e.subject = p.subject
            ) AS k (kept, finished_erasures)
            WHERE p.room = ANY (stored)
            ON CONFLICT DO NOTHING
            RETURNING part, room, first_erasure
        )
        SELECT array_agg(part), array_agg(room) INTO erased_parts, erased_rooms
        FROM (SELECT DISTINCT part, room FROM inserted WHERE first_erasure = 0) AS erased;

        -- A host still holds the text that an erasure overtook. A new epoch has it load the room again.
        IF erased_rooms IS NOT NULL THEN
            UPDATE roomlog_rooms r SET epoch = r.epoch + 1, claimed = r.claimed + 1
            FROM unnest(erased_parts, erased_rooms) AS erased (part, room)
            WHERE r.part = ANY (ARRAY[coalesce(sole_part, erased.part)]) AND r.room = erased.room AND r.owner IS NOT NULL;
        END IF;
    END IF;

    FOREACH stored_room IN ARRAY stored LOOP
        RETURN NEXT stored_room;
    END LOOP;
END
$$;
