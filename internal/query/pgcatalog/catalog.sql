ATTACH ':memory:' AS frazil;
USE frazil;
CREATE SCHEMA live;
CREATE SCHEMA log;
CREATE SCHEMA deleted;
CREATE SCHEMA rejected;
CREATE SCHEMA pg;
CREATE SCHEMA pg_information;
SET search_path = 'frazil.pg';

CREATE TYPE pg.name AS VARCHAR;
CREATE TYPE pg.regclass AS VARCHAR;
CREATE TYPE pg.regnamespace AS VARCHAR;
CREATE TYPE pg.regproc AS VARCHAR;
CREATE TYPE pg.regtype AS VARCHAR;
CREATE TYPE pg.jsonb AS JSON;

-- What a caller may read. Each query fills it for itself, in a transaction that it rolls back.
CREATE TABLE pg.relations (
  oid INT, namespace INT, name TEXT, attributes STRUCT(number SMALLINT, name TEXT, type INT, modifier INT)[]);
CREATE MACRO pg.read_relations(list) AS TABLE
  SELECT r.* FROM (SELECT unnest(from_json(list, '[{"oid": "INT", "namespace": "INT", "name": "TEXT",
    "attributes": [{"number": "SMALLINT", "name": "TEXT", "type": "INT", "modifier": "INT"}]}]')) AS r);
CREATE VIEW pg.types (oid, name, long, bytes, category, element, list) AS VALUES {{types}};

CREATE VIEW pg.pg_namespace AS SELECT *, 10 AS nspowner, NULL::TEXT[] AS nspacl FROM (VALUES
  (11, 'pg_catalog'), (2200, 'live'), (2201, 'log'), (2202, 'deleted'), (2203, 'rejected')) v (oid, nspname);
CREATE VIEW pg.pg_class AS SELECT
  oid, name AS relname, 2200 + namespace AS relnamespace, 0 AS reltype, 0 AS reloftype, 10 AS relowner, 0 AS relam,
  0 AS reltablespace, 0 AS relpages, -1::REAL AS reltuples, 0 AS reltoastrelid, false AS relhasindex,
  false AS relisshared, 'p' AS relpersistence, 'r' AS relkind, 0::SMALLINT AS relchecks, false AS relhasrules,
  false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity,
  true AS relispopulated, 'd' AS relreplident, false AS relispartition, NULL::TEXT[] AS relacl,
  NULL::TEXT[] AS reloptions, NULL::TEXT AS relpartbound
  FROM pg.relations;
CREATE VIEW pg.pg_attribute AS SELECT
  r.oid AS attrelid, a.name AS attname, a.type AS atttypid, -1 AS attstattarget, t.bytes::SMALLINT AS attlen,
  a.number AS attnum, (t.element > 0)::INT AS attndims, a.modifier AS atttypmod, 'p' AS attstorage,
  '' AS attcompression, false AS attnotnull, false AS atthasdef, '' AS attidentity, '' AS attgenerated,
  false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0 AS attcollation, NULL::TEXT[] AS attacl,
  NULL::TEXT[] AS attoptions
  FROM (SELECT oid, unnest(attributes) AS a FROM pg.relations) r JOIN pg.types t ON t.oid = a.type;
CREATE VIEW pg.pg_type AS SELECT
  oid, name AS typname, 11 AS typnamespace, 10 AS typowner, bytes::SMALLINT AS typlen, 'b' AS typtype,
  category AS typcategory, true AS typisdefined, ',' AS typdelim, 0 AS typrelid, element AS typelem,
  list AS typarray, if(element > 0, 'array_in', name || 'in') AS typinput, false AS typnotnull, 0 AS typbasetype,
  -1 AS typtypmod, 0 AS typndims, 0 AS typcollation, NULL::TEXT AS typdefault
  FROM pg.types;
CREATE VIEW pg.pg_database AS SELECT
  1 AS oid, 'frazil' AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
  true AS datallowconn, -1 AS datconnlimit, 0 AS dattablespace, 'C' AS datcollate, 'C' AS datctype,
  NULL::TEXT AS daticulocale, NULL::TEXT[] AS datacl;
CREATE VIEW pg.pg_roles AS SELECT
  10 AS oid, 'frazil' AS rolname, false AS rolsuper, false AS rolcreatedb, false AS rolcreaterole, false AS rolcanlogin;
CREATE VIEW pg.pg_tables AS SELECT nspname AS schemaname, relname AS tablename, 'frazil' AS tableowner
  FROM pg.pg_class c JOIN pg.pg_namespace n ON n.oid = c.relnamespace;
CREATE VIEW pg.pg_settings (name, setting) AS VALUES
  ('max_index_keys', '32'), ('default_transaction_isolation', 'read committed'), ('server_version', '{{version}}');

-- Tools ask for these, and Frazil has none.
CREATE TABLE pg.pg_am (oid INT, amname TEXT);
CREATE TABLE pg.pg_attrdef (oid INT, adrelid INT, adnum SMALLINT, adbin TEXT);
CREATE TABLE pg.pg_collation (oid INT, collname TEXT, collnamespace INT);
CREATE TABLE pg.pg_constraint (
  oid INT, conname TEXT, connamespace INT, contype TEXT, condeferrable BOOL, condeferred BOOL, conrelid INT,
  contypid INT, conindid INT, conparentid INT, confrelid INT, confupdtype TEXT, confdeltype TEXT,
  conkey SMALLINT[], confkey SMALLINT[]);
CREATE TABLE pg.pg_description (objoid INT, classoid INT, objsubid INT, description TEXT);
CREATE TABLE pg.pg_enum (oid INT, enumtypid INT, enumsortorder REAL, enumlabel TEXT);
CREATE TABLE pg.pg_index (
  indexrelid INT, indrelid INT, indnatts SMALLINT, indnkeyatts SMALLINT, indisunique BOOL, indisprimary BOOL,
  indisclustered BOOL, indisvalid BOOL, indkey SMALLINT[], indoption SMALLINT[], indexprs TEXT, indpred TEXT);
CREATE TABLE pg.pg_inherits (inhrelid INT, inhparent INT, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg.pg_matviews (schemaname TEXT, matviewname TEXT, definition TEXT);
CREATE TABLE pg.pg_policy (
  oid INT, polname TEXT, polrelid INT, polcmd TEXT, polpermissive BOOL, polroles INT[], polqual TEXT, polwithcheck TEXT);
CREATE TABLE pg.pg_proc (oid INT, proname TEXT, pronamespace INT, prokind TEXT, prorettype INT);
CREATE TABLE pg.pg_publication (oid INT, pubname TEXT, puballtables BOOL);
CREATE TABLE pg.pg_publication_namespace (oid INT, pnpubid INT, pnnspid INT);
CREATE TABLE pg.pg_publication_rel (oid INT, prpubid INT, prrelid INT, prqual TEXT, prattrs SMALLINT[]);
CREATE TABLE pg.pg_statistic_ext (
  oid INT, stxrelid INT, stxname TEXT, stxnamespace INT, stxstattarget INT, stxkind TEXT[]);
CREATE TABLE pg.pg_tablespace (oid INT, spcname TEXT);
CREATE TABLE pg.pg_views (schemaname TEXT, viewname TEXT, definition TEXT);

CREATE MACRO pg.version() AS 'PostgreSQL {{version}} (Frazil, with DuckDB ' || system.main.version() || ')';
CREATE MACRO pg.current_user() AS getvariable('caller');
CREATE MACRO pg.session_user() AS getvariable('caller');
CREATE MACRO pg.pg_get_userbyid(id) AS 'frazil';
CREATE MACRO pg.pg_encoding_to_char(id) AS 'UTF8';
CREATE MACRO pg.pg_get_expr(tree, id) AS NULL::TEXT, (tree, id, pretty) AS NULL::TEXT;
CREATE MACRO pg.pg_get_indexdef(id, place, pretty) AS NULL::TEXT;
CREATE MACRO pg.pg_get_statisticsobjdef_columns(id) AS NULL::TEXT;
CREATE MACRO pg.pg_relation_is_publishable(id) AS false;
CREATE MACRO pg.pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg.array_upper(list, dimension) AS len(list);
CREATE MACRO pg.pg_get_keywords() AS TABLE SELECT keyword_name AS word FROM duckdb_keywords();
CREATE MACRO pg.pg_table_is_visible(id) AS ['live', 'log', 'deleted', 'rejected'][id % 4 + 1] = current_schema();
CREATE MACRO pg.to_regclass(wanted) AS (
  SELECT any_value(_c.oid) FROM pg.pg_class _c JOIN pg.pg_namespace _n ON _n.oid = _c.relnamespace
  WHERE replace(wanted, '"', '') IN (_n.nspname || '.' || _c.relname, if(_n.nspname = current_schema(), _c.relname, NULL)));
CREATE MACRO pg.format_type(id, modifier) AS (
  SELECT replace(_long, 'numeric', 'numeric' || if(modifier >= 4, format('({},{})', (modifier - 4) >> 16, (modifier - 4) & 65535), ''))
  FROM pg.types _t (_oid, _name, _long) WHERE _oid = id);
CREATE MACRO pg_information._pg_expandarray(list) AS {x: unnest(list), n: generate_subscripts(list, 1)};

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
  if(t.name LIKE 'time%', 6, NULL) AS datetime_precision, 'pg_catalog' AS udt_schema, t.name AS udt_name
  FROM pg.pg_attribute JOIN pg.pg_class c ON c.oid = attrelid JOIN pg.pg_namespace n ON n.oid = relnamespace
  JOIN pg.types t ON t.oid = atttypid;
CREATE TABLE pg_information.views (table_catalog TEXT, table_schema TEXT, table_name TEXT, view_definition TEXT);
CREATE TABLE pg_information.table_constraints (
  constraint_schema TEXT, constraint_name TEXT, table_schema TEXT, table_name TEXT, constraint_type TEXT);
CREATE TABLE pg_information.key_column_usage (
  constraint_schema TEXT, constraint_name TEXT, table_schema TEXT, table_name TEXT, column_name TEXT, ordinal_position INT)
