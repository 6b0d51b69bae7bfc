
-- The key that seals players' positions. The row of version 2 is inserted with it.
-- A table of its own would lack the grants that roles have been given, and Citus would not have it.
ALTER TABLE roomlog_migrations ADD COLUMN position_key {blob};
