/* What the files of PostgreSQL's dialect share. Each function is a member of a dialect's struct. */
#ifndef TIDEMARK_POSTGRESQL_H
#define TIDEMARK_POSTGRESQL_H

#include "dialect/database.h"
#include "dialect/design.h"
#include "dialect/hash.h"
#include "dialect/queue.h"
#include "dialect/stage.h"

/* Whether an object in schema n is neither the system's nor an extension's. */
#define POSTGRESQL_IS_USERS(object)                                                                \
	"n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND NOT EXISTS ("                   \
	"  SELECT FROM pg_catalog.pg_depend WHERE classid = " object ".tableoid AND "                  \
	"    objid = " object ".oid AND deptype = 'e') "

/* The id of a partition's topmost table, or of any other table itself. */
#define POSTGRESQL_ROOT(table)                                                                     \
	"COALESCE(pg_catalog.pg_partition_root(" table ")::pg_catalog.oid, " table ")"

/* The names of the two columns that foreign key k has at a place: its own, and its parent's. */
#define POSTGRESQL_KEY_COLUMNS                                                                     \
	"(SELECT attname FROM pg_catalog.pg_attribute "                                                \
	"  WHERE attrelid = k.conrelid AND attnum = k.conkey[place]), "                                \
	"(SELECT attname FROM pg_catalog.pg_attribute "                                                \
	"  WHERE attrelid = k.confrelid AND attnum = k.confkey[place])"

/*
 * Wraps DDL so that its wait for a lock ends before the default deadlock_timeout. A reader of the
 * table is then never the one to give way.
 */
#define POSTGRESQL_BRIEFLY(sql)                                                                    \
	"SET LOCAL lock_timeout TO 400; " sql "; SET LOCAL lock_timeout TO DEFAULT"

extern const Dialect postgresql_dialect;
extern const DatabaseDialect postgresql_database_dialect;
extern const DesignDialect postgresql_design_dialect;
extern const HashDialect postgresql_hash_dialect;
extern const WriteDialect postgresql_write_dialect;
extern const StageDialect postgresql_stage_dialect;
extern const QueueDialect postgresql_queue_dialect;

/* catalog.c */
extern Statement *postgresql_facts(bool with_rowversion);
extern Statement *postgresql_find_table(const TableName *name);
extern Statement *postgresql_list_tables(const char *schema, const char *pattern);
extern Statement *postgresql_list_children(const TableInfo *table);
extern Statement *postgresql_list_indexes(const TableInfo *table);
extern Statement *postgresql_list_origins(const char *id, const List *names,
                                          const Column *watermark);
extern Statement *postgresql_list_policies(const TableInfo *table, const List *names);
extern Statement *postgresql_list_referrers(const TableInfo *table, const char *id);
extern Statement *postgresql_list_triggers(const TableInfo *table);
extern Statement *postgresql_list_required(const TableInfo *table);
extern Statement *postgresql_list_open(void);

/* columns.c */
extern Statement *postgresql_describe_table(const TableInfo *table, Access access,
                                            const List *hidden);
extern Statement *postgresql_describe_result(const List *result_columns);
extern List *postgresql_table_columns(const TextResult *description);

/* constraints.c */
extern Statement *postgresql_list_constraints(const TableInfo *table);
extern char *postgresql_spare(const Column *column, int64 used);
extern List *postgresql_reinsert(const Write *write);

/* create.c */
extern char *postgresql_spell(const char *name, bool fold);
extern bool postgresql_is_reserved(const char *name);
extern Statement *postgresql_choose_types(const List *columns);
extern char *postgresql_column_type(const NewTable *table, const TextResult *types, int index);

/* deferrable.c */
extern Statement *postgresql_list_deferrable(const TableInfo *table);
extern Statement *postgresql_is_built(const char *table, const char *table_id, const char *name,
                                      const char *definition, bool is_foreign_key);

/* xids.c */
extern void postgresql_written_since(Statement *statement, const char *qualifier, uint64 xid);
extern Statement *postgresql_xid_status(const TableInfo *table);
extern const char postgresql_catalog_fingerprint[];
extern Statement *postgresql_table_fingerprints(const List *tables);

#endif
