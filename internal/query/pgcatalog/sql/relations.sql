-- The relations of pg_catalog that have rows. An id is a UINTEGER. A query can name only those that start with pg_.

-- What the caller may read. Fill gives it its rows.
CREATE TABLE pg.relations (
  oid UINTEGER, namespace UINTEGER, name TEXT, definition TEXT,
  attributes STRUCT(number SMALLINT, name TEXT, type UINTEGER, modifier INT)[]);

CREATE VIEW pg.types AS SELECT * REPLACE (oid::UINTEGER AS oid, element::UINTEGER AS element, list::UINTEGER AS list)
  FROM (VALUES {{types}}) v (oid, name, long, bytes, category, element, list, prefix);

CREATE VIEW pg.pg_namespace AS SELECT oid::UINTEGER AS oid, nspname, 10::UINTEGER AS nspowner, NULL::TEXT[] AS nspacl
  FROM (VALUES (11, 'pg_catalog'), (2200, 'live'), (2201, 'log'), (2202, 'deleted'), (2203, 'rejected')) v (oid, nspname);

CREATE VIEW pg.pg_class AS SELECT
  oid, name AS relname, (2200 + namespace)::UINTEGER AS relnamespace, 0::UINTEGER AS reltype, 0::UINTEGER AS reloftype,
  10::UINTEGER AS relowner, 0::UINTEGER AS relam, 0::UINTEGER AS reltablespace, 0 AS relpages, -1::REAL AS reltuples,
  0::UINTEGER AS reltoastrelid, false AS relhasindex, false AS relisshared, 'p' AS relpersistence, 'r' AS relkind,
  0::SMALLINT AS relchecks, false AS relhasrules, false AS relhastriggers, false AS relhassubclass,
  false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident,
  false AS relispartition, NULL::TEXT[] AS relacl, NULL::TEXT[] AS reloptions, NULL::TEXT AS relpartbound
  FROM pg.relations;

-- One value, for the functions that look a table up. PostgreSQL has no such relation.
CREATE VIEW pg.pg_relation_names AS
  WITH named AS (
    SELECT c.oid, nspname || '.' || relname AS long, if(nspname = current_schema(), relname, long) AS short
    FROM pg.pg_class c JOIN pg.pg_namespace n ON n.oid = c.relnamespace)
  SELECT {
    ids: map_concat(map(list(long), list(oid)), map(list(short), list(oid)), MAP {}::MAP(TEXT, UINTEGER)),
    names: coalesce(map(list(oid), list(short)), MAP {})} AS known
  FROM named;

CREATE VIEW pg.pg_attribute AS SELECT
  r.oid AS attrelid, a.name AS attname, a.type AS atttypid, -1 AS attstattarget, t.bytes::SMALLINT AS attlen,
  a.number AS attnum, (t.element > 0)::INT AS attndims, a.modifier AS atttypmod, 'p' AS attstorage,
  '' AS attcompression, false AS attnotnull, false AS atthasdef, '' AS attidentity, '' AS attgenerated,
  false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0::UINTEGER AS attcollation, NULL::TEXT[] AS attacl,
  NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions, false AS atthasmissing
  FROM (SELECT oid, unnest(attributes) AS a FROM pg.relations) r JOIN pg.types t ON t.oid = a.type;

CREATE VIEW pg.pg_type AS SELECT
  oid, name AS typname, 11::UINTEGER AS typnamespace, 10::UINTEGER AS typowner, bytes::SMALLINT AS typlen,
  'b' AS typtype, category AS typcategory, true AS typisdefined, ',' AS typdelim, 0::UINTEGER AS typrelid,
  element AS typelem, list AS typarray, prefix || 'in' AS typinput, false AS typnotnull, 0::UINTEGER AS typbasetype,
  -1 AS typtypmod, 0 AS typndims, 0::UINTEGER AS typcollation, NULL::TEXT AS typdefault,
  prefix || 'out' AS typoutput, prefix || 'recv' AS typreceive, prefix || 'send' AS typsend,
  bytes BETWEEN 1 AND 8 AS typbyval, NULL::TEXT[] AS typacl
  FROM pg.types;

-- It has only the functions that pg_type names. They cannot be called.
CREATE VIEW pg.pg_proc AS SELECT
  pg.regproc_id(name) AS oid, name AS proname, 11::UINTEGER AS pronamespace, 'f' AS prokind, 0::UINTEGER AS prorettype,
  10::UINTEGER AS proowner, 0::UINTEGER AS prolang, false AS prosecdef, 'i' AS provolatile, 's' AS proparallel,
  name AS prosrc, NULL::TEXT[] AS proacl
  FROM (SELECT DISTINCT unnest([typinput, typoutput, typreceive, typsend]) AS name FROM pg.pg_type);

CREATE VIEW pg.pg_database AS SELECT
  1::UINTEGER AS oid, 'frazil' AS datname, 10::UINTEGER AS datdba, 6 AS encoding, 'c' AS datlocprovider,
  false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 0::UINTEGER AS dattablespace, 'C' AS datcollate,
  'C' AS datctype, NULL::TEXT AS daticulocale, NULL::TEXT[] AS datacl;

CREATE VIEW pg.pg_roles AS SELECT
  10::UINTEGER AS oid, 'frazil' AS rolname, false AS rolsuper, false AS rolcreatedb, false AS rolcreaterole,
  false AS rolcanlogin, true AS rolinherit, false AS rolreplication, false AS rolbypassrls, -1 AS rolconnlimit,
  NULL::TIMESTAMPTZ AS rolvaliduntil;

-- It has the owner of the tables, and the caller.
CREATE VIEW pg.pg_user AS SELECT
  usename, if(usename = 'frazil', 10, 11)::UINTEGER AS usesysid, false AS usecreatedb, false AS usesuper,
  false AS userepl, false AS usebypassrls, '********' AS passwd, NULL::TIMESTAMPTZ AS valuntil, NULL::TEXT[] AS useconfig
  FROM (SELECT 'frazil' AS usename UNION SELECT pg.session_user());

CREATE VIEW pg.pg_tables AS SELECT
  nspname AS schemaname, relname AS tablename, 'frazil' AS tableowner, NULL::TEXT AS tablespace, false AS hasindexes,
  false AS hasrules, false AS hastriggers, false AS rowsecurity
  FROM pg.pg_class c JOIN pg.pg_namespace n ON n.oid = c.relnamespace;

CREATE VIEW pg.pg_matviews AS SELECT
  'live' AS schemaname, name AS matviewname, 'frazil' AS matviewowner, NULL::TEXT AS tablespace, false AS hasindexes,
  true AS ispopulated, definition
  FROM pg.relations WHERE definition IS NOT NULL;

-- Frazil keeps none of these statistics.
CREATE VIEW pg.pg_stat_user_tables AS SELECT
  c.oid AS relid, nspname AS schemaname, relname, NULL::BIGINT AS seq_scan, NULL::BIGINT AS seq_tup_read,
  NULL::BIGINT AS idx_scan, NULL::BIGINT AS idx_tup_fetch, NULL::BIGINT AS n_tup_ins, NULL::BIGINT AS n_tup_upd,
  NULL::BIGINT AS n_tup_del, NULL::BIGINT AS n_tup_hot_upd, NULL::BIGINT AS n_live_tup, NULL::BIGINT AS n_dead_tup,
  NULL::BIGINT AS n_mod_since_analyze, NULL::BIGINT AS n_ins_since_vacuum, NULL::TIMESTAMPTZ AS last_vacuum,
  NULL::TIMESTAMPTZ AS last_autovacuum, NULL::TIMESTAMPTZ AS last_analyze, NULL::TIMESTAMPTZ AS last_autoanalyze,
  0::BIGINT AS vacuum_count, 0::BIGINT AS autovacuum_count, 0::BIGINT AS analyze_count, 0::BIGINT AS autoanalyze_count
  FROM pg.pg_class c JOIN pg.pg_namespace n ON n.oid = c.relnamespace;

CREATE VIEW pg.pg_settings AS SELECT name, pg_session.current_setting(name) AS setting
  FROM (SELECT unnest(json_keys(pg_session.settings())) AS name);

-- A session sees only itself.
CREATE VIEW pg.pg_stat_activity AS SELECT
  1::UINTEGER AS datid, 'frazil' AS datname, pg.pg_backend_pid() AS pid, pg.session_user() AS usename,
  pg_session.current_setting('application_name', true) AS application_name, 'active' AS state
  WHERE pid IS NOT NULL;
