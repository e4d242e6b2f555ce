-- Tools ask for these, and Frazil has none. Each has the columns that it has in PostgreSQL.

CREATE TABLE pg.pg_am (oid UINTEGER, amname TEXT, amhandler TEXT, amtype TEXT);
CREATE TABLE pg.pg_attrdef (oid UINTEGER, adrelid UINTEGER, adnum SMALLINT, adbin TEXT);
CREATE TABLE pg.pg_auth_members (roleid UINTEGER, member UINTEGER, grantor UINTEGER, admin_option BOOL);
CREATE TABLE pg.pg_collation (
  oid UINTEGER, collname TEXT, collnamespace UINTEGER, collowner UINTEGER, collprovider TEXT, collisdeterministic BOOL,
  collencoding INT, collcollate TEXT, collctype TEXT, colliculocale TEXT, collversion TEXT);
CREATE TABLE pg.pg_constraint (
  oid UINTEGER, conname TEXT, connamespace UINTEGER, contype TEXT, condeferrable BOOL, condeferred BOOL,
  convalidated BOOL, conrelid UINTEGER, contypid UINTEGER, conindid UINTEGER, conparentid UINTEGER, confrelid UINTEGER,
  confupdtype TEXT, confdeltype TEXT, confmatchtype TEXT, conislocal BOOL, coninhcount INT, connoinherit BOOL,
  conkey SMALLINT[], confkey SMALLINT[], conpfeqop UINTEGER[], conppeqop UINTEGER[], conffeqop UINTEGER[],
  confdelsetcols SMALLINT[], conexclop UINTEGER[], conbin TEXT);
CREATE TABLE pg.pg_depend (
  classid UINTEGER, objid UINTEGER, objsubid INT, refclassid UINTEGER, refobjid UINTEGER, refobjsubid INT,
  deptype TEXT);
CREATE TABLE pg.pg_description (objoid UINTEGER, classoid UINTEGER, objsubid INT, description TEXT);
CREATE TABLE pg.pg_enum (oid UINTEGER, enumtypid UINTEGER, enumsortorder REAL, enumlabel TEXT);
CREATE TABLE pg.pg_extension (
  oid UINTEGER, extname TEXT, extowner UINTEGER, extnamespace UINTEGER, extrelocatable BOOL, extversion TEXT,
  extconfig UINTEGER[], extcondition TEXT[]);
CREATE TABLE pg.pg_foreign_server (
  oid UINTEGER, srvname TEXT, srvowner UINTEGER, srvfdw UINTEGER, srvtype TEXT, srvversion TEXT, srvacl TEXT[],
  srvoptions TEXT[]);
CREATE TABLE pg.pg_foreign_table (ftrelid UINTEGER, ftserver UINTEGER, ftoptions TEXT[]);
CREATE TABLE pg.pg_index (
  indexrelid UINTEGER, indrelid UINTEGER, indnatts SMALLINT, indnkeyatts SMALLINT, indisunique BOOL,
  indnullsnotdistinct BOOL, indisprimary BOOL, indisexclusion BOOL, indimmediate BOOL, indisclustered BOOL,
  indisvalid BOOL, indcheckxmin BOOL, indisready BOOL, indislive BOOL, indisreplident BOOL, indkey SMALLINT[],
  indcollation UINTEGER[], indclass UINTEGER[], indoption SMALLINT[], indexprs TEXT, indpred TEXT);
CREATE TABLE pg.pg_indexes (schemaname TEXT, tablename TEXT, indexname TEXT, tablespace TEXT, indexdef TEXT);
CREATE TABLE pg.pg_inherits (inhrelid UINTEGER, inhparent UINTEGER, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg.pg_language (
  oid UINTEGER, lanname TEXT, lanowner UINTEGER, lanispl BOOL, lanpltrusted BOOL, lanplcallfoid UINTEGER,
  laninline UINTEGER, lanvalidator UINTEGER, lanacl TEXT[]);
CREATE TABLE pg.pg_opclass (
  oid UINTEGER, opcmethod UINTEGER, opcname TEXT, opcnamespace UINTEGER, opcowner UINTEGER, opcfamily UINTEGER,
  opcintype UINTEGER, opcdefault BOOL, opckeytype UINTEGER);
CREATE TABLE pg.pg_partitioned_table (
  partrelid UINTEGER, partstrat TEXT, partnatts SMALLINT, partdefid UINTEGER, partattrs SMALLINT[],
  partclass UINTEGER[], partcollation UINTEGER[], partexprs TEXT);
CREATE TABLE pg.pg_policy (
  oid UINTEGER, polname TEXT, polrelid UINTEGER, polcmd TEXT, polpermissive BOOL, polroles UINTEGER[], polqual TEXT,
  polwithcheck TEXT);
CREATE TABLE pg.pg_publication (
  oid UINTEGER, pubname TEXT, pubowner UINTEGER, puballtables BOOL, pubinsert BOOL, pubupdate BOOL, pubdelete BOOL,
  pubtruncate BOOL, pubviaroot BOOL);
CREATE TABLE pg.pg_publication_namespace (oid UINTEGER, pnpubid UINTEGER, pnnspid UINTEGER);
CREATE TABLE pg.pg_publication_rel (oid UINTEGER, prpubid UINTEGER, prrelid UINTEGER, prqual TEXT, prattrs SMALLINT[]);
CREATE TABLE pg.pg_range (
  rngtypid UINTEGER, rngsubtype UINTEGER, rngmultitypid UINTEGER, rngcollation UINTEGER, rngsubopc UINTEGER,
  rngcanonical TEXT, rngsubdiff TEXT);
CREATE TABLE pg.pg_rewrite (
  oid UINTEGER, rulename TEXT, ev_class UINTEGER, ev_type TEXT, ev_enabled TEXT, is_instead BOOL, ev_qual TEXT,
  ev_action TEXT);
CREATE TABLE pg.pg_sequence (
  seqrelid UINTEGER, seqtypid UINTEGER, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT, seqmin BIGINT,
  seqcache BIGINT, seqcycle BOOL);
CREATE TABLE pg.pg_sequences (
  schemaname TEXT, sequencename TEXT, sequenceowner TEXT, data_type TEXT, start_value BIGINT, min_value BIGINT,
  max_value BIGINT, increment_by BIGINT, cycle BOOL, cache_size BIGINT, last_value BIGINT);
CREATE TABLE pg.pg_shdescription (objoid UINTEGER, classoid UINTEGER, description TEXT);
CREATE TABLE pg.pg_statistic_ext (
  oid UINTEGER, stxrelid UINTEGER, stxname TEXT, stxnamespace UINTEGER, stxowner UINTEGER, stxstattarget INT,
  stxkeys SMALLINT[], stxkind TEXT[], stxexprs TEXT);
CREATE TABLE pg.pg_stats (
  schemaname TEXT, tablename TEXT, attname TEXT, inherited BOOL, null_frac REAL, avg_width INT, n_distinct REAL,
  most_common_vals TEXT[], most_common_freqs REAL[], histogram_bounds TEXT[], correlation REAL,
  most_common_elems TEXT[], most_common_elem_freqs REAL[], elem_count_histogram REAL[]);
CREATE TABLE pg.pg_tablespace (oid UINTEGER, spcname TEXT, spcowner UINTEGER, spcacl TEXT[], spcoptions TEXT[]);
CREATE TABLE pg.pg_trigger (
  oid UINTEGER, tgrelid UINTEGER, tgparentid UINTEGER, tgname TEXT, tgfoid UINTEGER, tgtype SMALLINT, tgenabled TEXT,
  tgisinternal BOOL, tgconstrrelid UINTEGER, tgconstrindid UINTEGER, tgconstraint UINTEGER, tgdeferrable BOOL,
  tginitdeferred BOOL, tgnargs SMALLINT, tgattr SMALLINT[], tgargs TEXT, tgqual TEXT, tgoldtable TEXT, tgnewtable TEXT);
CREATE TABLE pg.pg_views (schemaname TEXT, viewname TEXT, viewowner TEXT, definition TEXT);

CREATE TABLE pg_information.constraint_column_usage (
  table_catalog TEXT, table_schema TEXT, table_name TEXT, column_name TEXT, constraint_catalog TEXT,
  constraint_schema TEXT, constraint_name TEXT);
CREATE TABLE pg_information.key_column_usage (
  constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, table_catalog TEXT, table_schema TEXT,
  table_name TEXT, column_name TEXT, ordinal_position TEXT, position_in_unique_constraint TEXT);
CREATE TABLE pg_information.referential_constraints (
  constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, unique_constraint_catalog TEXT,
  unique_constraint_schema TEXT, unique_constraint_name TEXT, match_option TEXT, update_rule TEXT, delete_rule TEXT);
CREATE TABLE pg_information.table_constraints (
  constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, table_catalog TEXT, table_schema TEXT,
  table_name TEXT, constraint_type TEXT, is_deferrable TEXT, initially_deferred TEXT, enforced TEXT,
  nulls_distinct TEXT);
CREATE TABLE pg_information.views (
  table_catalog TEXT, table_schema TEXT, table_name TEXT, view_definition TEXT, check_option TEXT, is_updatable TEXT,
  is_insertable_into TEXT, is_trigger_updatable TEXT, is_trigger_deletable TEXT, is_trigger_insertable_into TEXT);
