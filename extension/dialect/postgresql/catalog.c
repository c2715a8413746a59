/* The queries on PostgreSQL's catalogs. With default privileges, none of them needs a grant. */
#include "postgres.h"

#include "base/xact.h"
#include "dialect/postgresql/postgresql.h"
#include "protocol.h"
#include "text/array.h"

#define PASSIVE_CLASS_TEXT CppAsString2(PASSIVE_LOCK_CLASS)

Statement *
postgresql_facts(bool with_rowversion)
{
	/*
	 * The fork is the timeline, and the counter is the WAL's flush position. Unlike the next xid,
	 * that position never goes back after a crash.
	 */
	return statement_make(
	    "SELECT pg_catalog.clock_timestamp(), standby, pg_catalog.pg_last_xact_replay_timestamp(), "
	    "  (SELECT system_identifier FROM pg_catalog.pg_control_system()) || '/' || "
	    "  (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()), "
	    "  pg_catalog.left(pg_catalog.pg_walfile_name(flushed), 8), flushed - '0/0', "
	    "  pg_catalog.has_table_privilege('pg_catalog.pg_locks', 'SELECT') AND "
	    "  pg_catalog.has_table_privilege('pg_catalog.pg_stat_activity', 'SELECT') AND "
	    "  pg_catalog.has_table_privilege('pg_catalog.pg_prepared_xacts', 'SELECT'), 'versions' "
	    "FROM pg_catalog.pg_is_in_recovery() AS standby, "
	    "  LATERAL (SELECT CASE WHEN NOT standby THEN pg_catalog.pg_current_wal_flush_lsn() END) "
	    "  AS wal (flushed)",
	    0);
}

Statement *
postgresql_find_table(const TableName *name)
{
	return statement_make(
	    "SELECT c.oid, false, n.nspname, c.relname, c.relkind IN ('r', 'p'), "
	    "  GREATEST(c.reltuples::pg_catalog.int8, pg_catalog.pg_stat_get_live_tuples(c.oid)), "
	    "  c.relkind IN ('r', 'p') AND NOT citus.has_it AND "
	    "    pg_catalog.has_table_privilege(c.oid, 'SELECT'), "
	    "  c.relkind = 'r' AND NOT (c.relhasrules OR c.relrowsecurity OR c.relhassubclass OR "
	    /* The flag stays set after the last trigger or foreign key is dropped. */
	    "    (c.relhastriggers AND EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid))), "
	    "  citus.has_it, c.relrowsecurity AND pg_catalog.row_security_active(c.oid), "
	    "  c.relkind = 'r' AND c.relhassubclass AND "
	    "    EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid), "
	    /* A child's row type is as old as the child, so another xmin shows that it was attached
	       later. */
	    "  CASE WHEN c.relkind = 'v' THEN 'view ' || pg_catalog.hashtext(pg_catalog.pg_get_viewdef(c.oid)) "
	    "    WHEN c.relhassubclass THEN COALESCE(( "
	    "    SELECT CASE WHEN pg_catalog.pg_relation_size(inhrelid) = 0 THEN '-' ELSE '+' END || i.xmin "
	    "    FROM pg_catalog.pg_inherits i JOIN pg_catalog.pg_type t ON t.typrelid = inhrelid "
	    "    WHERE inhparent = c.oid AND i.xmin <> t.xmin ORDER BY pg_catalog.age(i.xmin) LIMIT 1), '-') ELSE '-' END "
	    "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace, "
	    /* Detect Citus by its trigger on the table, as its catalog may not exist. */
	    "  LATERAL (SELECT c.relhastriggers AND EXISTS (SELECT FROM pg_catalog.pg_trigger t "
	    "    WHERE t.tgrelid = c.oid AND "
	    "      t.tgfoid = pg_catalog.to_regproc('pg_catalog.citus_truncate_trigger'))) "
	    "  AS citus (has_it) "
	    "WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND "
	    "  pg_catalog.lower(c.relname::pg_catalog.text COLLATE \"default\") = "
	    "    pg_catalog.lower($1::pg_catalog.text)::pg_catalog.name::pg_catalog.text "
	    "    COLLATE \"default\" AND "
	    "  CASE WHEN $2::pg_catalog.text IS NULL THEN pg_catalog.pg_table_is_visible(c.oid) "
	    "    ELSE pg_catalog.lower(n.nspname::pg_catalog.text COLLATE \"default\") = "
	    "      pg_catalog.lower($2) END AND "
	    "  ($3::pg_catalog.text IS NULL OR pg_catalog.lower($3) = "
	    "    pg_catalog.lower(pg_catalog.current_database()::pg_catalog.text COLLATE \"default\"))",
	    3, name->table.text, name->schema.text, name->database.text);
}

/* Partitions are left out, since they are read through their parent. */
Statement *
postgresql_list_tables(const char *schema, const char *pattern)
{
	return statement_make(
	    "SELECT n.nspname, c.relname "
	    "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
	    "WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND "
	    "  c.relname::pg_catalog.text COLLATE \"default\" ILIKE $2 AND "
	    "  c.relname <> 'tidemark_checkpoint' AND "
	    "  n.nspname IN (COALESCE($1::pg_catalog.name, pg_catalog.current_schema()), "
	    "    pg_catalog.lower($1::pg_catalog.name)) ORDER BY 1, 2",
	    2, schema, pattern);
}

Statement *
postgresql_list_children(const TableInfo *table)
{
	return statement_make(
	    "WITH RECURSIVE family (oid) AS (SELECT $1::pg_catalog.oid UNION "
	    "  SELECT inhrelid FROM family JOIN pg_catalog.pg_inherits ON inhparent = oid) "
	    "SELECT n.nspname, c.relname FROM family JOIN pg_catalog.pg_class c USING (oid) "
	    "JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid <> $1 ORDER BY 1, 2",
	    1, table->id);
}

Statement *
postgresql_list_indexes(const TableInfo *table)
{
	return statement_make(
	    "SELECT i.indexrelid, i.indisunique, "
	    "  (SELECT attname FROM pg_catalog.pg_attribute "
	    "    WHERE attrelid = $1 AND attnum = i.indkey[k]) "
	    "FROM pg_catalog.pg_index i, pg_catalog.generate_series(0, i.indnkeyatts - 1) AS k "
	    "WHERE i.indrelid = $1 AND i.indisvalid AND i.indpred IS NULL "
	    "ORDER BY i.indisprimary DESC, i.indexrelid, k",
	    1, table->id);
}

/*
 * Whether column $3 of table c gets its values from a sequence with CACHE above 1, as an identity
 * column or by its default. Sessions then use the values out of order.
 */
#define HAS_CACHED_SEQUENCE                                                                        \
	"EXISTS (SELECT FROM pg_catalog.pg_attribute a, pg_catalog.pg_sequence s "                     \
	"  WHERE a.attrelid = c.oid AND a.attname = $3::pg_catalog.name AND s.seqcache > 1 AND "       \
	"    s.seqrelid IN (SELECT objid FROM pg_catalog.pg_depend "                                   \
	"        WHERE refclassid = c.tableoid AND refobjid = c.oid AND refobjsubid = a.attnum "       \
	"      UNION ALL SELECT refobjid FROM pg_catalog.pg_attrdef e JOIN pg_catalog.pg_depend d "    \
	"        ON d.classid = e.tableoid AND d.objid = e.oid "                                       \
	"        WHERE e.adrelid = c.oid AND e.adnum = a.attnum))"

Statement *
postgresql_list_origins(const char *id, const List *names, const Column *watermark)
{
	bool is_number = watermark && !mark_is_time(&watermark->mark);
	Statement *statement = statement_make(
	    psprintf("WITH RECURSIVE origin (oid) AS ("
	             "  SELECT oid FROM pg_catalog.pg_class WHERE oid = $1 OR "
	             "    ($1 IS NULL AND pg_catalog.lower(relname) = ANY ($2::pg_catalog.text[])) "
	             "  UNION SELECT next.oid FROM origin, LATERAL ("
	             "    SELECT d.refobjid FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d "
	             "      ON d.classid = r.tableoid AND d.objid = r.oid "
	             "      WHERE r.ev_class = origin.oid AND r.ev_type = '1' "
	             "    UNION ALL SELECT inhrelid FROM pg_catalog.pg_inherits "
	             "      WHERE inhparent = origin.oid) AS next (oid)) "
	             "SELECT (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = c.relnamespace), "
	             "  c.relname, CASE WHEN c.relkind = 'f' THEN 'foreign' "
	             "    WHEN c.relkind = 'm' THEN 'materialized' "
	             "    WHEN c.oid IN (SELECT srrelid FROM pg_catalog.pg_subscription_rel) "
	             "      THEN 'replicated' WHEN %s THEN 'cached' END "
	             "FROM pg_catalog.pg_class c WHERE c.oid = ANY (ARRAY(SELECT oid FROM origin)) AND "
	             "  c.relkind IN ('r', 'p', 'f', 'm') ORDER BY c.oid",
	             is_number ? HAS_CACHED_SEQUENCE : "false"),
	    2, id, texts_to_literal(names));

	if (is_number)
		statement_add(statement, watermark->name);
	return statement;
}

/*
 * A view reads its tables as its owner, unless it has security_invoker. A table hides nothing from
 * a role that bypasses row security, or whose policies let every row through. The digest also
 * covers the functions that the policies call.
 */
Statement *
postgresql_list_policies(const TableInfo *table, const List *names)
{
	return statement_make(
	    "WITH RECURSIVE reached (oid, reader) AS ("
	    "  SELECT oid, CURRENT_USER FROM pg_catalog.pg_class WHERE oid = $1 OR "
	    "    ($1 IS NULL AND pg_catalog.lower(relname) = ANY ($2::pg_catalog.text[]) AND "
	    "     pg_catalog.has_any_column_privilege(oid, 'SELECT')) "
	    "  UNION SELECT d.refobjid, CASE WHEN EXISTS ("
	    "      SELECT FROM pg_catalog.pg_options_to_table(v.reloptions) "
	    "      WHERE option_name = 'security_invoker' AND option_value ~* '^(t|y|on|1)') "
	    "    THEN CURRENT_USER ELSE pg_catalog.pg_get_userbyid(v.relowner) END "
	    "  FROM reached JOIN pg_catalog.pg_class v USING (oid) "
	    "  JOIN pg_catalog.pg_rewrite r ON r.ev_class = v.oid AND r.ev_type = '1' "
	    "  JOIN pg_catalog.pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid) "
	    "SELECT c.relnamespace::pg_catalog.regnamespace || '.' || c.relname, "
	    "  pg_catalog.hashtextextended(pg_catalog.concat(reader, policies.code), 0) "
	    "FROM reached JOIN pg_catalog.pg_class c USING (oid) "
	    "JOIN pg_catalog.pg_roles u ON u.rolname = reader, LATERAL ("
	    "  SELECT pg_catalog.string_agg(pg_catalog.concat(polpermissive, qual, ARRAY("
	    "      SELECT f.prosrc FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_proc f "
	    "        ON d.refclassid = f.tableoid AND d.refobjid = f.oid "
	    "      WHERE d.classid = p.tableoid AND d.objid = p.oid ORDER BY 1)), '' ORDER BY qual), "
	    "    pg_catalog.bool_or(polpermissive AND qual = 'true') AND "
	    "    pg_catalog.bool_and(polpermissive OR qual = 'true') "
	    "  FROM pg_catalog.pg_policy p, pg_catalog.pg_get_expr(polqual, polrelid) AS qual "
	    "  WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND EXISTS ("
	    "    SELECT FROM pg_catalog.unnest(polroles) AS role "
	    "    WHERE role = 0 OR pg_catalog.pg_has_role(u.oid, role, 'USAGE'))"
	    ") AS policies (code, show_all) "
	    "WHERE c.relrowsecurity AND NOT (u.rolsuper OR u.rolbypassrls) AND show_all IS NOT TRUE AND "
	    "  (c.relforcerowsecurity OR NOT pg_catalog.pg_has_role(u.oid, c.relowner, 'USAGE')) "
	    "ORDER BY 1, 2",
	    2, table->id, texts_to_literal(names));
}

#define REFERRING_TABLE POSTGRESQL_ROOT("k.conrelid")

/* A partition's own foreign key counts as its parent's. Its copy of the parent's is left out. */
Statement *
postgresql_list_referrers(const TableInfo *table, const char *id)
{
	return statement_make(
	    "SELECT c.oid, n.nspname, c.relname, k.conname, k.confdeltype IN ('c', 'n', 'd'), "
	    "  k.confdeltype = 'c' "
	    "FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = " REFERRING_TABLE " "
	    "JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
	    "WHERE k.confrelid = $1 AND $1 NOT IN (c.oid, k.conrelid) AND "
	    "  (c.oid = k.conrelid OR k.conparentid = 0) ORDER BY 2, 3, 4",
	    1, id);
}

/* In tgtype, 4 stands for INSERT and 16 for UPDATE. */
Statement *
postgresql_list_triggers(const TableInfo *table)
{
	return statement_make(
	    "SELECT DISTINCT g.tgname, p.prosrc, "
	    "  pg_catalog.replace(pg_catalog.encode(g.tgargs, 'escape'), '\\000', ',') "
	    "FROM pg_catalog.pg_trigger g JOIN pg_catalog.pg_proc p ON p.oid = g.tgfoid "
	    "WHERE (g.tgrelid = $1 OR g.tgrelid IN (SELECT inhrelid FROM pg_catalog.pg_inherits "
	    "    WHERE inhparent = $1)) AND "
	    "  g.tgtype & 20 <> 0 AND g.tgenabled IN ('O', 'A') AND NOT g.tgisinternal ORDER BY 1",
	    1, table->id);
}

/* In tgtype, 7 stands for BEFORE INSERT FOR EACH ROW. */
Statement *
postgresql_list_required(const TableInfo *table)
{
	return statement_make(
	    "SELECT attname FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid "
	    "WHERE attrelid = $1 AND attnum > 0 AND attnotnull AND NOT atthasdef AND "
	    "  attidentity = '' AND typdefault IS NULL AND NOT EXISTS ("
	    "    SELECT FROM pg_catalog.pg_trigger WHERE tgtype & 7 = 7 AND (tgrelid = $1 OR "
	    "      tgrelid IN (SELECT relid FROM pg_catalog.pg_partition_tree(attrelid)))) "
	    "ORDER BY attnum",
	    1, table->id);
}

/*
 * Transactions are found by the lock on their virtual xid, which each holds from its start and
 * which any role can see. Left out are those of other databases, of pg_dump and of our own readers,
 * and those that have declared themselves passive (see xact.h).
 *
 * The order of reading matters. A one-time filter makes the query read sessions before locks, so a
 * session's xid never belongs to a later transaction than its lock does. Prepared transactions are
 * read after locks, so one that is just being prepared is listed at least once.
 */
Statement *
postgresql_list_open(void)
{
	return statement_make(
	    "WITH locks AS MATERIALIZED (SELECT * FROM pg_catalog.pg_lock_status() "
	    "  WHERE (SELECT pg_catalog.count(*) FROM pg_catalog.pg_stat_get_activity(NULL)) > 0), "
	    "here AS (SELECT oid FROM pg_catalog.pg_database "
	    "  WHERE datname = pg_catalog.current_database()) "
	    "SELECT NULL, NULL, NULL, "
	    "  CASE WHEN pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE') THEN 0 END, "
	    "  false, false, NULL, pg_catalog.pg_snapshot_xmin(s), "
	    "  pg_catalog.pg_snapshot_xmax(s) FROM pg_catalog.pg_current_snapshot() AS s "
	    "UNION ALL "
	    "SELECT l.pid || ':' || l.virtualxid, l.pid, pg_catalog.concat('process ', l.pid, ' (', "
	    "    pg_catalog.concat_ws(', ', pg_catalog.pg_get_userbyid(a.usesysid), "
	    "      NULLIF(a.application_name, '')), ')'), "
	    "  (pg_catalog.date_part('epoch', pg_catalog.clock_timestamp() - a.xact_start) * 1000000)"
	    "    ::pg_catalog.int8, "
	    "  false, l.pid = pg_catalog.pg_backend_pid(), a.backend_xid, NULL, NULL "
	    "FROM locks l LEFT JOIN pg_catalog.pg_stat_get_activity(NULL) a ON a.pid = l.pid "
	    "WHERE l.locktype = 'virtualxid' AND l.mode = 'ExclusiveLock' AND l.granted AND "
	    "  l.pid IS NOT NULL AND (a.pid IS NULL OR (a.usesysid IS NOT NULL AND "
	    "    a.datid = (SELECT oid FROM here) AND "
	    "    a.application_name NOT IN ('pg_dump', '" WIRE_READER_NAME "'))) AND "
	    "  l.pid NOT IN (SELECT pid FROM locks WHERE locktype = 'advisory' AND pid IS NOT NULL AND "
	    "    classid = " PASSIVE_CLASS_TEXT " AND objid = 0 AND objsubid = 2) "
	    "UNION ALL "
	    "SELECT 'prepared:' || transaction, NULL, pg_catalog.format('prepared transaction %L (%s)', "
	    "    gid, pg_catalog.pg_get_userbyid(ownerid)), NULL, true, false, transaction, NULL, NULL "
	    "FROM pg_catalog.pg_prepared_xact() WHERE dbid = (SELECT oid FROM here)",
	    0);
}
