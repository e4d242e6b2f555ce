-- Every worker creates these as it starts. None may read a relation of the catalog.
-- They cast their arguments, because DuckDB cannot describe a statement unless a parameter has one type in all its uses.

-- The member of a JSON object, as text. A name in a path could mean more than itself.
CREATE MACRO pg.pg_member(object, name) AS
  json_extract_string(object, '/' || replace(replace(name::TEXT, '~', '~0'), '/', '~1'));

-- The session. Its variable holds the caller's name, and the JSON of its SessionInfo.
CREATE MACRO pg.version() AS 'PostgreSQL {{version}} (Frazil, with DuckDB ' || system.main.version() || ')';
CREATE MACRO pg.current_user() AS (getvariable('session')::TEXT[])[1];
CREATE MACRO pg.current_role() AS (getvariable('session')::TEXT[])[1];
CREATE MACRO pg.session_user() AS (getvariable('session')::TEXT[])[1];
CREATE MACRO pg.pg_backend_pid() AS json_extract_string((getvariable('session')::TEXT[])[2], '$.pid')::INT;
CREATE MACRO pg.current_schemas(implicit) AS if(implicit, ['pg_catalog'], []) || [current_schema()];
CREATE MACRO pg_session.settings() AS json_merge_patch(
  '{{fixed settings}}', json_object('search_path', current_schema()),
  coalesce(json_extract((getvariable('session')::TEXT[])[2], '$.settings'), '{}'));
CREATE MACRO pg_session.current_setting(name, missing_ok := false) AS coalesce(
  pg.pg_member(pg_session.settings(), lower(name::TEXT)),
  if(missing_ok, NULL, error('unrecognized configuration parameter "' || name::TEXT || '"')));
CREATE MACRO pg.set_config(name, value, is_local) AS
  error('set_config works only over the PostgreSQL protocol, with constants, in a SELECT that has no FROM')::TEXT;
CREATE MACRO pg.pg_cancel_backend(pid) AS
  error('pg_cancel_backend works only over the PostgreSQL protocol, with a constant, in a SELECT that has no FROM')::BOOL;
CREATE MACRO pg.pg_terminate_backend(pid) AS
  error('pg_terminate_backend works only over the PostgreSQL protocol, with a constant, in a SELECT that has no FROM')::BOOL;
CREATE MACRO pg.pg_is_in_recovery() AS false;

-- Names and ids. Translate turns a cast to regclass, or the like, into these. An id is taken as a number or as text.
CREATE MACRO pg.pg_plain_name(name) AS regexp_replace(lower(trim(name::TEXT)), '"|^pg_catalog\.|\s*\(.*\)', '', 'g');
CREATE MACRO pg.to_regtype(name) AS pg.pg_member('{{type ids}}', pg.pg_plain_name(name))::UINTEGER;
CREATE MACRO pg.format_type(id, modifier) AS replace(json_extract_string('{{type names}}', '/' || id::TEXT), 'numeric',
  'numeric' || if(modifier::INT >= 4, format('({},{})', (modifier::INT - 4) >> 16, (modifier::INT - 4) & 65535), ''));
CREATE MACRO pg.regtype_id(given) AS coalesce(
  try_cast(given::TEXT AS UINTEGER), pg.to_regtype(given), error('type "' || given::TEXT || '" does not exist'));
CREATE MACRO pg.regtype_name(id) AS if(id = 0, '-', coalesce(pg.format_type(id, -1), id::TEXT));
-- Only the functions of types have ids, which are derived from their names.
CREATE MACRO pg.regproc_id(given) AS coalesce(
  try_cast(given::TEXT AS UINTEGER), (md5_number_lower(pg.pg_plain_name(given)) % 2000000000)::UINTEGER);
CREATE MACRO pg.to_regnamespace(name) AS pg.pg_member(
  '{"pg_catalog": 11, "live": 2200, "log": 2201, "deleted": 2202, "rejected": 2203}', pg.pg_plain_name(name))::UINTEGER;
CREATE MACRO pg.regnamespace_id(given) AS coalesce(
  try_cast(given::TEXT AS UINTEGER), pg.to_regnamespace(given), error('schema "' || given::TEXT || '" does not exist'));
CREATE MACRO pg.regnamespace_name(id) AS coalesce(json_extract_string(
  '{"11": "pg_catalog", "2200": "live", "2201": "log", "2202": "deleted", "2203": "rejected"}', '/' || id::TEXT), id::TEXT);
-- Translate gives these the one row of pg_relation_names as their first argument.
CREATE MACRO pg.to_regclass(known, name) AS known['ids'][regexp_replace(pg.pg_plain_name(name), '^frazil\.', '')];
CREATE MACRO pg.regclass_id(known, given) AS coalesce(try_cast(given::TEXT AS UINTEGER), pg.to_regclass(known, given),
  if(starts_with(pg.pg_plain_name(given), 'pg_'), NULL, error('relation "' || given::TEXT || '" does not exist')));
CREATE MACRO pg.regclass_name(known, id) AS coalesce(known['names'][id], id::TEXT);
CREATE MACRO pg.has_table_privilege
  (known, name, privilege) AS
    privilege::TEXT ILIKE '%select%' AND coalesce(try_cast(name::TEXT AS UINTEGER), pg.to_regclass(known, name), 0) IN known['names'],
  (known, who, name, privilege) AS
    privilege::TEXT ILIKE '%select%' AND coalesce(try_cast(name::TEXT AS UINTEGER), pg.to_regclass(known, name), 0) IN known['names'];
CREATE MACRO pg.pg_table_is_visible(id) AS ['live', 'log', 'deleted', 'rejected'][id::BIGINT % 4 + 1] = current_schema();
CREATE MACRO pg.pg_get_userbyid(id) AS 'frazil';
CREATE MACRO pg.pg_encoding_to_char(id) AS 'UTF8';

-- Frazil has none of what these describe.
CREATE MACRO pg.pg_get_expr(tree, id, pretty := false) AS NULL::TEXT;
CREATE MACRO pg.pg_get_indexdef(id, place := 0, pretty := false) AS NULL::TEXT;
CREATE MACRO pg.pg_get_viewdef(id, pretty := false) AS NULL::TEXT;
CREATE MACRO pg.pg_get_function_arguments(id) AS NULL::TEXT;
CREATE MACRO pg.pg_get_function_result(id) AS NULL::TEXT;
CREATE MACRO pg.pg_get_function_sqlbody(id) AS NULL::TEXT;
CREATE MACRO pg.pg_get_serial_sequence(relation, name) AS NULL::TEXT;
CREATE MACRO pg.pg_get_statisticsobjdef_columns(id) AS NULL::TEXT;
CREATE MACRO pg.pg_relation_is_publishable(id) AS false;
CREATE MACRO pg.pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg.pg_relation_size(id) AS NULL::BIGINT;
CREATE MACRO pg.pg_total_relation_size(id) AS NULL::BIGINT;

-- What tools use beside the catalog.
CREATE MACRO pg.pg_list_or_text(other, list, text) AS cast_to_type(if(typeof(other) LIKE '%]', list, text), other);
CREATE MACRO pg.array_lower(list, dimension) AS if(len(list) > 0 AND dimension = 1, 1, NULL);
CREATE MACRO pg.array_upper(list, dimension) AS len(list);
CREATE MACRO pg.pg_get_keywords() AS TABLE SELECT keyword_name AS word FROM duckdb_keywords();
CREATE MACRO pg.quote_ident(name) AS if(
  regexp_full_match(name::TEXT, '[a-z_][a-z0-9_]*')
    AND name::TEXT NOT IN (SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'),
  name::TEXT, '"' || replace(name::TEXT, '"', '""') || '"');
CREATE MACRO pg.parse_ident(name) AS list_transform(regexp_extract_all(name::TEXT, '"(?:[^"]|"")*"|[^."\s]+'),
  lambda _part: if(_part[1] = '"', replace(_part[2:-2], '""', '"'), lower(_part)));
CREATE MACRO pg_information._pg_expandarray(list) AS {x: unnest(list), n: generate_subscripts(list, 1)};
COMMIT;
