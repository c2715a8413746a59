/*
 * The SQL for defer_indexes. It lists only what it can make again exactly as it was. That leaves
 * out what belongs to a family of tables or to an extension, exclusion constraints, and indexes
 * that are invalid, are a replica identity, depend on an extension, or have a tablespace or a
 * statistics target.
 */
#include "postgres.h"

#include "dialect/postgresql/postgresql.h"

/*
 * Evaluates a definition with no search_path, so that each name in it is qualified and can mean
 * nothing else later. The query needs a materialized row "own", with the search_path to go back to.
 */
#define OWN_PATH "pg_catalog.current_setting('search_path') AS path"
#define QUALIFIED(definition)                                                                      \
	"(ARRAY[pg_catalog.set_config('search_path', '', true), pg_catalog." definition ", "           \
	"  pg_catalog.set_config('search_path', own.path, true)])[2]"
#define INDEX_DEFINITION QUALIFIED("pg_get_indexdef(x.oid)")
#define CONSTRAINT_DEFINITION QUALIFIED("pg_get_constraintdef(k.oid)")

#define OWN_TABLE                                                                                   \
	"WITH own AS MATERIALIZED (SELECT c.oid, " OWN_PATH ", "                                        \
	"    pg_catalog.format('%I.%I', n.nspname, c.relname) AS name, n.nspname "                      \
	"  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "        \
	"  WHERE c.oid = $1 AND c.relkind = 'r' AND NOT c.relispartition AND NOT c.relhassubclass AND " \
	"    pg_catalog.pg_has_role(c.relowner, 'USAGE') AND "                                          \
	"    pg_catalog.has_schema_privilege(n.oid, 'CREATE') AND " POSTGRESQL_IS_USERS("c") ") "

#define COMMENT_ON_CONSTRAINT                                                                      \
	"'; COMMENT ON CONSTRAINT ' || pg_catalog.quote_ident(k.conname) || ' ON ' || own.name || "    \
	"  ' IS ' || pg_catalog.quote_literal(pg_catalog.obj_description(k.oid, 'pg_constraint'))"

/* Format strings. Their arguments are the table, the object's name and its schema. */
#define DROP_CONSTRAINT POSTGRESQL_BRIEFLY("ALTER TABLE %1$s DROP CONSTRAINT %2$I")
#define DROP_INDEX POSTGRESQL_BRIEFLY("DROP INDEX %3$I.%2$I")

/* A key whose triggers are disabled, or that was never validated, would come back stricter. */
#define FOREIGN_KEYS                                                                                    \
	"SELECT k.conname, true, false, NULL, false, "                                                      \
	"  pg_catalog.format('" DROP_CONSTRAINT "', own.name, k.conname), "                                 \
	"  pg_catalog.concat(pg_catalog.format('ALTER TABLE %s ADD CONSTRAINT %I ', own.name, k.conname), " \
	"    " CONSTRAINT_DEFINITION ", " COMMENT_ON_CONSTRAINT ") "                                        \
	"FROM own JOIN pg_catalog.pg_constraint k ON k.conrelid = own.oid "                                 \
	"WHERE k.contype = 'f' AND k.convalidated AND k.conparentid = 0 AND "                               \
	"  pg_catalog.has_table_privilege(k.confrelid, 'REFERENCES') AND "                                  \
	"  pg_catalog.has_table_privilege(k.confrelid, 'SELECT') AND NOT EXISTS ("                          \
	"    SELECT FROM pg_catalog.pg_trigger WHERE tgconstraint = k.oid AND tgenabled <> 'O') "

/* A constraint is made from its index, as only an index's definition has the storage settings. */
#define MAKE_CONSTRAINT                                                                            \
	"'; ALTER TABLE ' || own.name || ' ADD CONSTRAINT ' || pg_catalog.quote_ident(k.conname) || "  \
	"  CASE k.contype WHEN 'p' THEN ' PRIMARY KEY' ELSE ' UNIQUE' END || "                         \
	"  ' USING INDEX ' || pg_catalog.quote_ident(x.relname) || "                                   \
	"  CASE WHEN k.condeferred THEN ' DEFERRABLE INITIALLY DEFERRED' "                             \
	"    WHEN k.condeferrable THEN ' DEFERRABLE' ELSE '' END"

/* A published table needs its primary key for each UPDATE, and its subscribers for each row. */
#define INDEXES                                                                                             \
	"SELECT x.relname, false, i.indisunique, ARRAY(SELECT (SELECT attname FROM pg_catalog.pg_attribute "    \
	"    WHERE attrelid = own.oid AND attnum = i.indkey[place]) "                                           \
	"    FROM pg_catalog.generate_series(0, i.indnkeyatts - 1) AS place), i.indpred IS NOT NULL, "          \
	"  pg_catalog.format(CASE WHEN k.oid IS NULL THEN '" DROP_INDEX "' "                                    \
	"    ELSE '" DROP_CONSTRAINT "' END, own.name, x.relname, own.nspname), "                               \
	"  pg_catalog.concat('SET LOCAL default_tablespace TO ''''; ', " INDEX_DEFINITION ", "                  \
	"    " MAKE_CONSTRAINT ", " COMMENT_ON_CONSTRAINT ", "                                                  \
	"    pg_catalog.format('; COMMENT ON INDEX %I.%I IS ', own.nspname, x.relname) || "                     \
	"      pg_catalog.quote_literal(pg_catalog.obj_description(x.oid, 'pg_class')), "                       \
	"    CASE WHEN i.indisclustered THEN "                                                                  \
	"      pg_catalog.format('; ALTER TABLE %s CLUSTER ON %I', own.name, x.relname) END, "                  \
	"    '; SET LOCAL default_tablespace TO DEFAULT') "                                                     \
	"FROM own JOIN pg_catalog.pg_index i ON i.indrelid = own.oid "                                          \
	"JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid "                                                   \
	"LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = own.oid AND k.conindid = x.oid AND "              \
	"  k.contype IN ('p', 'u') "                                                                            \
	"WHERE i.indisvalid AND NOT i.indisexclusion AND NOT i.indisreplident AND x.reltablespace = 0 AND "     \
	"  NOT EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = x.oid AND attstattarget >= 0) AND " \
	"  NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE objid = x.oid AND deptype = 'x') AND "            \
	"  NOT (i.indisprimary AND EXISTS (SELECT FROM pg_catalog.pg_publication_tables "                       \
	"    WHERE pg_catalog.format('%I.%I', schemaname, tablename) = own.name)) "

Statement *
postgresql_list_deferrable(const TableInfo *table)
{
	return statement_make(OWN_TABLE FOREIGN_KEYS "UNION ALL " INDEXES "ORDER BY 1", 1, table->id);
}

/* Another object may have taken the name, so its definition must be part of the stored one. */
#define SAME_FOREIGN_KEY                                                                           \
	"SELECT FROM pg_catalog.pg_constraint k WHERE conrelid = own.oid AND conname = $2 AND "        \
	"  pg_catalog.strpos($3 || ';', " CONSTRAINT_DEFINITION " || ';') > 0"
#define SAME_INDEX                                                                                               \
	"SELECT FROM pg_catalog.pg_index JOIN pg_catalog.pg_class x ON x.oid = indexrelid "                          \
	"LEFT JOIN pg_catalog.pg_constraint k ON conrelid = own.oid AND conindid = x.oid AND contype IN ('p', 'u') " \
	"WHERE indrelid = own.oid AND x.relname = $2 AND indisvalid AND "                                            \
	"  pg_catalog.strpos($3, " INDEX_DEFINITION " || COALESCE(" MAKE_CONSTRAINT                                  \
	", '') || ';') > 0 AND "                                                                                     \
	"  (k.oid IS NOT NULL OR pg_catalog.strpos($3, ' USING INDEX ' || pg_catalog.quote_ident(x.relname)) = 0)"

Statement *
postgresql_is_built(const char *table, const char *table_id, const char *name,
                    const char *definition, bool is_foreign_key)
{
	return statement_make(
	    psprintf(
	        "WITH own AS MATERIALIZED (SELECT t::pg_catalog.oid AS oid, " OWN_PATH ", "
	        "    (pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass, t, 0)).identity AS name "
	        "  FROM pg_catalog.to_regclass($1) AS t) "
	        "SELECT CASE WHEN own.oid IS NOT NULL THEN EXISTS (%s) "
	        "  ELSE (SELECT false FROM pg_catalog.pg_class WHERE oid = $4 AND relkind = 'r') END FROM own",
	        is_foreign_key ? SAME_FOREIGN_KEY : SAME_INDEX),
	    4, table, name, definition, table_id);
}
