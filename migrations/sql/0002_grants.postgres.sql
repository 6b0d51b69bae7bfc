-- A role that may use the records, or the rows of read models, may use their new tables in the same ways.
DO $$
DECLARE
    granted RECORD;
BEGIN
    FOR granted IN
        SELECT privilege_type, new_tables,
            CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS TEXT) END AS grantee
        FROM (VALUES
            ('roomlog_rows', 'roomlog_undo, roomlog_part_changes, roomlog_parts, roomlog_combiners, roomlog_fold_undo'),
            ('roomlog_records', 'roomlog_segments, roomlog_sealed_commands, roomlog_sealed_actors'),
            ('roomlog_releases', 'roomlog_findings'),
            ('roomlog_blobs', 'roomlog_documents, roomlog_document_updates, roomlog_document_hosts'),
            -- Unlike a record, a bucket is updated.
            ('roomlog_rooms', 'roomlog_sealed_commands')
        ) AS tables (old_table, new_tables), pg_class, aclexplode(relacl)
        WHERE oid = to_regclass(old_table)
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', granted.privilege_type, granted.new_tables, granted.grantee);
    END LOOP;
END
$$;
