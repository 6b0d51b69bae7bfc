-- What binaries of version 1 call, until the upgrade is finished. Nothing is sealed before that.
CREATE OR REPLACE FUNCTION roomlog_append(
    sole_part BIGINT,
    h_part BIGINT[], h_room BIGINT[], h_epoch BIGINT[], h_expected BIGINT[], h_expected_hash BYTEA[],
    h_position BIGINT[], h_branch BIGINT[], h_seq BIGINT[], h_hash BYTEA[], h_time BIGINT[], h_next_due BIGINT[],
    h_mark BIGINT[], h_types TEXT[],
    r_part BIGINT[], r_room BIGINT[], r_position BIGINT[], r_branch BIGINT[], r_seq BIGINT[], r_time BIGINT[],
    r_commit_index BIGINT[], r_commit_size BIGINT[], r_version BIGINT[], r_signpost BIGINT[], r_type TEXT[],
    r_data TEXT[], r_actor TEXT[], r_command TEXT[], r_cause TEXT[], r_cartridge_version TEXT[], r_entities TEXT[],
    r_request BYTEA[], r_hash BYTEA[],
    p_part BIGINT[], p_room BIGINT[], p_commitment BYTEA[], p_subject TEXT[], p_position BIGINT[], p_salt BYTEA[],
    p_value TEXT[], p_time BIGINT[]
) RETURNS SETOF BIGINT
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN QUERY SELECT roomlog_append_2(
        sole_part, h_part, h_room, h_epoch, h_expected, h_expected_hash, h_position, h_branch, h_seq, h_hash, h_time,
        h_next_due, h_mark, h_types, r_part, r_room, r_position, r_branch, r_seq, r_time, r_commit_index, r_commit_size,
        r_version, r_signpost, r_type, r_data, r_actor, r_command, r_cause, r_cartridge_version, r_entities, r_request,
        r_hash, p_part, p_room, p_commitment, p_subject, p_position, p_salt, p_value, p_time, NULL, NULL, NULL, NULL
    );
END
$$;
