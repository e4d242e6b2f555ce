-- The relations of information_schema that have rows.

CREATE VIEW pg_information.schemata AS SELECT 'frazil' AS catalog_name, nspname AS schema_name, 'frazil' AS schema_owner
  FROM pg.pg_namespace WHERE oid <> 11;

CREATE VIEW pg_information.tables AS SELECT
  'frazil' AS table_catalog, schemaname AS table_schema, tablename AS table_name, 'BASE TABLE' AS table_type,
  'NO' AS is_insertable_into
  FROM pg.pg_tables;

CREATE VIEW pg_information.columns AS SELECT
  'frazil' AS table_catalog, nspname AS table_schema, relname AS table_name, attname AS column_name,
  attnum::INT AS ordinal_position, NULL::TEXT AS column_default, 'YES' AS is_nullable,
  if(t.element > 0, 'ARRAY', t.long) AS data_type, NULL::INT AS character_maximum_length,
  if(atttypmod >= 4, (atttypmod - 4) >> 16, NULL) AS numeric_precision,
  if(atttypmod >= 4, (atttypmod - 4) & 65535, NULL) AS numeric_scale,
  if(t.name LIKE 'time%', 6, NULL) AS datetime_precision, 'pg_catalog' AS udt_schema, t.name AS udt_name,
  'frazil' AS udt_catalog, NULL::INT AS character_octet_length, if(atttypmod >= 4, 10, NULL) AS numeric_precision_radix,
  NULL::TEXT AS character_set_name, NULL::TEXT AS collation_name, NULL::TEXT AS domain_schema, NULL::TEXT AS domain_name,
  'NO' AS is_identity, NULL::TEXT AS identity_generation, 'NEVER' AS is_generated, NULL::TEXT AS generation_expression,
  'NO' AS is_updatable
  FROM pg.pg_attribute JOIN pg.pg_class c ON c.oid = attrelid JOIN pg.pg_namespace n ON n.oid = relnamespace
  JOIN pg.types t ON t.oid = atttypid;
