/* PostgreSQL's DatabaseDialect. */
#include "postgres.h"

#include "dialect/postgresql/postgresql.h"
#include "text/array.h"

/* Whether c is a table of the users', in schema n. */
#define IS_USERS POSTGRESQL_IS_USERS("c")
#define IS_USER_TABLE                                                                              \
	"c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relname <> 'tidemark_checkpoint' AND " IS_USERS

#define ACTION(column)                                                                             \
	"CASE " column " WHEN 'r' THEN 'RESTRICT' WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' "   \
	"WHEN 'd' THEN 'SET DEFAULT' ELSE 'NO ACTION' END"

#define ON_DELETE ACTION("k.confdeltype")
#define ON_UPDATE ACTION("k.confupdtype")
#define CHILD POSTGRESQL_ROOT("k.conrelid")
#define PARENT POSTGRESQL_ROOT("k.confrelid")

#define FOREIGN_KEYS                                                                                   \
	"SELECT k.oid, k.conname, n.nspname, c.relname, " CHILD ", " PARENT ", "                           \
	"  " POSTGRESQL_KEY_COLUMNS ", "                                                                   \
	"  " ON_DELETE ", " ON_UPDATE ", k.condeferrable, k.condeferred, k.convalidated, "                 \
	"  pg_catalog.format('ALTER TABLE %1$I.%2$I ADD CONSTRAINT %3$I %4$s; "                            \
	"COMMENT ON CONSTRAINT %3$I ON %1$I.%2$I IS %5$L', n.nspname, c.relname, k.conname, "              \
	"    pg_catalog.pg_get_constraintdef(k.oid), pg_catalog.obj_description(k.oid, 'pg_constraint')) " \
	"FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = k.conrelid "                \
	"JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace, "                                       \
	"  pg_catalog.generate_subscripts(k.conkey, 1) AS place "                                          \
	"WHERE k.contype = 'f' AND k.conparentid = 0 ORDER BY k.oid, place"

/* LOCK TABLE would need SELECT on the whole table, where this needs it on any one column. */
static char *
hold_tables(const List *tables)
{
	StringInfo sql = makeStringInfo();

	foreach_ptr (TableInfo, table, tables)
		appendStringInfo(sql, "SELECT 1 FROM %s LIMIT 0; ", table->sql_name);
	return sql->data;
}

static char *
ids_of(const List *tables)
{
	List *ids = NIL;

	foreach_ptr (TableInfo, table, tables)
		ids = lappend(ids, table->id);
	return texts_to_literal(ids);
}

/* The row of pg_class is the snapshot's, and the function's answer is the latest. */
static Statement *
list_rewritten(const List *tables)
{
	return statement_make("SELECT oid::pg_catalog.regclass FROM pg_catalog.pg_class "
	                      "WHERE relkind = 'r' AND relfilenode <> 0 AND "
	                      "  relfilenode <> pg_catalog.pg_relation_filenode(oid) AND "
	                      "  " POSTGRESQL_ROOT("oid") " = ANY ($1::pg_catalog.oid[])",
	                      1, ids_of(tables));
}

/* A prepared transaction's locks have no pid. */
static Statement *
list_written(const List *tables)
{
	return statement_make(
	    "SELECT DISTINCT relation::pg_catalog.regclass FROM pg_catalog.pg_locks "
	    "WHERE locktype = 'relation' AND mode = 'RowExclusiveLock' AND "
	    "  pid IS DISTINCT FROM pg_catalog.pg_backend_pid() AND "
	    "  database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()) AND "
	    "  " POSTGRESQL_ROOT("relation") " = ANY ($1::pg_catalog.oid[])",
	    1, ids_of(tables));
}

static Statement *
find_schema(const char *name)
{
	return statement_make("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1", 1, name);
}

static char *
alter_key(const ForeignKey *key, const char *verb, const char *how)
{
	return psprintf(POSTGRESQL_BRIEFLY("ALTER TABLE %s %s CONSTRAINT %s %s"),
	                dialect_qualify(&postgresql_dialect, NULL, key->schema, key->table), verb,
	                postgresql_dialect.quote(key->name), how);
}

static char *
set_key(const ForeignKey *key, const char *mode)
{
	return psprintf("SET CONSTRAINTS %s %s",
	                dialect_qualify(&postgresql_dialect, NULL, key->schema, key->name), mode);
}

static char *
lift(const ForeignKey *key)
{
	if (key->is_deferrable)
		return set_key(key, "DEFERRED");
	return psprintf("%s; %s", alter_key(key, "ALTER", "DEFERRABLE"), set_key(key, "DEFERRED"));
}

static char *
restore(const ForeignKey *key)
{
	return key->is_deferrable ? NULL : alter_key(key, "ALTER", "NOT DEFERRABLE");
}

static char *
drop(const ForeignKey *key)
{
	return alter_key(key, "DROP", "");
}

static char *
check_lifted(const ForeignKey *key)
{
	return set_key(key, "IMMEDIATE");
}

const DatabaseDialect postgresql_database_dialect = {
    .usual_schema = "public",
    .begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
                      "SET LOCAL idle_in_transaction_session_timeout = 0; SELECT 1",
    .hold_tables = hold_tables,
    .list_rewritten = list_rewritten,
    .list_written = list_written,
    .list_tables = "SELECT c.oid, n.nspname, c.relname FROM pg_catalog.pg_class c "
                   "JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
                   "WHERE " IS_USER_TABLE " ORDER BY 2, 3",
    .list_columns = "SELECT c.oid, a.attname FROM pg_catalog.pg_class c "
                    "JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
                    "JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid "
                    "WHERE a.attnum > 0 AND NOT a.attisdropped AND " IS_USER_TABLE,
    .list_foreign_keys = FOREIGN_KEYS,
    .catalog_fingerprint = postgresql_catalog_fingerprint,
    .table_fingerprints = postgresql_table_fingerprints,
    .find_schema = find_schema,
    .lift = lift,
    .check_lifted = check_lifted,
    .restore = restore,
    .lifted_keys_act = true,
    .drop = drop,
};
