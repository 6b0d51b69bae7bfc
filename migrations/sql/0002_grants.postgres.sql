-- A role that may use the rows of read models may use the new tables in the same ways.
DO $$
DECLARE
    granted RECORD;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS TEXT) END AS grantee
        FROM pg_class, aclexplode(relacl)
        WHERE oid = to_regclass('roomlog_rows')
    LOOP
        EXECUTE format(
            'GRANT %s ON roomlog_undo, roomlog_part_changes, roomlog_parts, roomlog_combiners, roomlog_fold_undo TO %s',
            granted.privilege_type, granted.grantee);
    END LOOP;
END
$$;
