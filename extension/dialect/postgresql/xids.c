/* The SQL that tells which transactions wrote a table's rows. */
#include "postgres.h"

#include "dialect/postgresql/postgresql.h"

/* A transaction sees the rows of its own subtransactions, whose xids may follow its snapshot. */
#define MOST_SUBTRANSACTIONS "65536"

/* A crash resets the statistics, though the postmaster may live on. */
#define SERVER_STARTED                                                                                 \
	"pg_catalog.concat_ws(' ', pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time()), " \
	"  (SELECT pg_catalog.date_part('epoch', stats_reset) FROM pg_catalog.pg_stat_archiver))"

/*
 * Sums a hash of the xmin of each row, and so changes with each insert, update and delete. The
 * difference of two ages is the fastest way to have an xid as a number.
 */
#define SUM_OF_XMINS                                                                               \
	"pg_catalog.sum(pg_catalog.hashint8extended("                                                  \
	"  (pg_catalog.age(xmin)::pg_catalog.int8 - pg_catalog.age('3'::pg_catalog.xid)) & 4294967295, 0))"

/*
 * Compare by age(), because xids wrap around and have no ordering operators. A frozen row keeps its
 * xid, which in time looks like a future one, so the window ends at the statement's snapshot.
 */
void
postgresql_written_since(Statement *statement, const char *qualifier, uint64 xid)
{
	appendStringInfo(
	    &statement->sql,
	    "pg_catalog.age(%s.xmin) BETWEEN (SELECT LEAST(0, pg_catalog.age(CAST("
	    "pg_catalog.pg_snapshot_xmax(pg_catalog.pg_current_snapshot()) AS "
	    "pg_catalog.xid))) - CASE WHEN pg_catalog.pg_current_xact_id_if_assigned() IS NULL "
	    "THEN 0 ELSE " MOST_SUBTRANSACTIONS " END) AND "
	    "(SELECT pg_catalog.age(CAST($%d AS pg_catalog.xid)))",
	    qualifier, statement_add(statement, psprintf("%u", (uint32) xid)));
}

/*
 * The shape covers each table that was attached to this one, and the columns and enum labels of
 * every type within its rows. A child's row type is as old as the child, so another xmin shows that
 * it was attached later.
 */
Statement *
postgresql_xid_status(const TableInfo *table)
{
	return statement_make(
	    "WITH RECURSIVE family (oid, joined) AS (SELECT $1::pg_catalog.oid, NULL::pg_catalog.text "
	    "  UNION SELECT inhrelid, NULLIF(i.xmin::pg_catalog.text, t.xmin::pg_catalog.text) "
	    "  FROM family JOIN pg_catalog.pg_inherits i ON inhparent = family.oid "
	    "  JOIN pg_catalog.pg_class c ON c.oid = inhrelid "
	    "  JOIN pg_catalog.pg_type t ON t.oid = c.reltype WHERE $2 OR c.relispartition), "
	    "types (oid) AS (SELECT reltype FROM pg_catalog.pg_class WHERE oid = $1 "
	    "  UNION SELECT part.oid FROM types JOIN pg_catalog.pg_type t USING (oid), LATERAL ("
	    "    SELECT t.typelem UNION ALL SELECT t.typbasetype "
	    "    UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid "
	    "    UNION ALL SELECT refobjid FROM pg_catalog.pg_depend WHERE t.typtype IN ('r', 'm') AND "
	    "      classid = t.tableoid AND objid = t.oid AND refclassid = t.tableoid) AS part (oid) "
	    "  WHERE part.oid >= 16384), "
	    "shape (part) AS (SELECT oid || ' ' || joined FROM family "
	    "  UNION ALL SELECT pg_catalog.concat_ws(' ', attrelid, attnum, atttypid, ("
	    "      SELECT pg_catalog.pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef "
	    "      WHERE adrelid = attrelid AND adnum = attnum AND attgenerated = 'v')) "
	    "    FROM pg_catalog.pg_attribute WHERE attnum > 0 AND attrelid = ANY (ARRAY("
	    "      SELECT typrelid FROM types JOIN pg_catalog.pg_type USING (oid))) "
	    "  UNION ALL SELECT oid || ' ' || enumlabel FROM pg_catalog.pg_enum "
	    "    WHERE enumtypid = ANY (ARRAY(SELECT oid FROM types))) "
	    "SELECT pg_catalog.pg_snapshot_xmin(s), pg_catalog.pg_snapshot_xmax(s), "
	    "  ARRAY(SELECT x FROM (SELECT pg_catalog.pg_snapshot_xip(s) "
	    "    UNION SELECT pg_catalog.pg_current_xact_id_if_assigned()) AS open (x) "
	    "    WHERE x < pg_catalog.pg_snapshot_xmax(s) ORDER BY x), "
	    "  " SERVER_STARTED ", "
	    "  (SELECT pg_catalog.sum(pg_catalog.hashtextextended(part COLLATE \"C\", 0)) FROM shape), "
	    "  (SELECT pg_catalog.min(relname::pg_catalog.text) FROM pg_catalog.pg_class c "
	    "    WHERE oid = ANY (ARRAY(SELECT oid FROM family)) AND relkind <> 'p' AND NOT EXISTS ("
	    "      SELECT FROM pg_catalog.pg_am a WHERE a.oid = c.relam AND "
	    "        amhandler = 'pg_catalog.heap_tableam_handler'::pg_catalog.regproc)) "
	    "FROM pg_catalog.pg_current_snapshot() AS s",
	    2, table->id, table->has_children ? "true" : "false");
}

#define IS_OF_RELATIONS " = ANY (ARRAY(SELECT oid FROM relations)) "

/* The xmin of each catalog row that defines one of the relations. */
#define DEFINITIONS                                                                                    \
	"SELECT xmin FROM relations UNION ALL SELECT xmin FROM pg_catalog.pg_enum "                        \
	"UNION ALL SELECT xmin FROM pg_catalog.pg_attribute WHERE attnum > 0 AND attrelid" IS_OF_RELATIONS \
	"UNION ALL SELECT xmin FROM pg_catalog.pg_attrdef WHERE adrelid" IS_OF_RELATIONS                   \
	"UNION ALL SELECT xmin FROM pg_catalog.pg_index WHERE indrelid" IS_OF_RELATIONS                    \
	"UNION ALL SELECT xmin FROM pg_catalog.pg_constraint WHERE conrelid" IS_OF_RELATIONS               \
	"UNION ALL SELECT xmin FROM pg_catalog.pg_trigger WHERE tgrelid" IS_OF_RELATIONS                   \
	"UNION ALL SELECT xmin FROM pg_catalog.pg_inherits WHERE inhrelid" IS_OF_RELATIONS

/* VACUUM and ANALYZE update pg_class in place, and so leave this as it is. */
const char postgresql_catalog_fingerprint[] =
    "WITH RECURSIVE relations AS MATERIALIZED (SELECT oid, xmin, relkind, relam, relnamespace FROM pg_catalog.pg_class "
    "  WHERE oid >= 16384 AND relpersistence <> 't' AND relkind IN ('r', 'p', 'f', 'c')), "
    "lacking (oid) AS (SELECT oid FROM relations WHERE relkind IN ('r', 'f') AND relam NOT IN ("
    "    SELECT oid FROM pg_catalog.pg_am WHERE amhandler = 'pg_catalog.heap_tableam_handler'::pg_catalog.regproc) "
    "  UNION SELECT inhparent FROM lacking JOIN pg_catalog.pg_inherits ON inhrelid = oid) "
    "SELECT pg_catalog.concat_ws(' ', " SERVER_STARTED
    ", pg_catalog.current_database(), CURRENT_USER, "
    "  (SELECT pg_catalog.sum(pg_catalog.hashtextextended(pg_catalog.concat(oid, "
    "      relnamespace::pg_catalog.regnamespace, pg_catalog.has_table_privilege(oid, 'SELECT'), "
    "      pg_catalog.has_schema_privilege(relnamespace, 'USAGE'), pg_catalog.row_security_active(oid)), 0)) FROM relations), "
    "  (SELECT " SUM_OF_XMINS " FROM (" DEFINITIONS ") AS definitions)), "
    "  ARRAY(SELECT oid FROM lacking), "
    "  CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_current_snapshot() END";

Statement *
postgresql_table_fingerprints(const List *tables)
{
	List *queries = NIL;

	foreach_ptr (char, table, tables)
		queries = lappend(
		    queries, psprintf("(SELECT pg_catalog.concat_ws(' ', pg_catalog.count(*), " SUM_OF_XMINS
		                      ") FROM %s)",
		                      table));
	return statement_make(psprintf("SELECT pg_catalog.unnest(ARRAY[%s])", names_join(queries)), 0);
}
