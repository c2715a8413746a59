/* The part of a dialect that a mirror needs: the SQL that is about a whole database at once. */
#ifndef TIDEMARK_DIALECT_DATABASE_H
#define TIDEMARK_DIALECT_DATABASE_H

#include "dialect/dialect.h"
#include "rows/foreign_key.h"

/* The columns of list_tables, which returns a row for each of the users' tables, in order. */
enum
{
	LISTED_ID, /* as in FOUND_ID */
	LISTED_SCHEMA,
	LISTED_NAME
};

/* The columns of list_columns, which returns a row for each column of those tables. */
enum
{
	LISTED_COLUMN_TABLE, /* its id */
	LISTED_COLUMN_NAME
};

/* The columns of list_foreign_keys: a row for each column of each key, together and in order. */
enum
{
	FOREIGN_ID,
	FOREIGN_NAME, /* these are as in ForeignKey */
	FOREIGN_SCHEMA,
	FOREIGN_TABLE,
	FOREIGN_CHILD_ID,
	FOREIGN_PARENT_ID,
	FOREIGN_COLUMN,
	FOREIGN_PARENT,
	FOREIGN_ON_DELETE,
	FOREIGN_ON_UPDATE,
	FOREIGN_IS_DEFERRABLE,
	FOREIGN_IS_DEFERRED,
	FOREIGN_IS_TRUSTED,
	FOREIGN_CREATION
};

/* The columns of catalog_fingerprint, which returns one row. */
enum
{
	CATALOG_FINGERPRINT, /* changes with any table's definition or rights, and at a restart */
	CATALOG_LACKING,     /* an array of the ids of the tables that can have no fingerprint */
	CATALOG_MOMENT       /* changes with every commit on the server; NULL if that cannot be seen */
};

typedef struct DatabaseDialect
{
	/* The schema that tables are in unless another is named: public or dbo. */
	const char *usual_schema;

	/* Optional. A query for whether begin_snapshot would work, and a hint for when it would not. */
	const char *can_snapshot;
	const char *snapshot_remedy;

	/* SQL that begins a read-only transaction in which all statements see one moment. */
	const char *begin_snapshot;

	/* Return SQL that fixes that moment, and keeps these TableInfos from being emptied under it. */
	char *(*hold_tables)(const List *tables);

	/* Optional. Ask for the name of each that was rewritten in between, and so would seem empty. */
	Statement *(*list_rewritten)(const List *tables);

	/* Optional. Ask for the name of each that another open transaction has written to. */
	Statement *(*list_written)(const List *tables);

	/* Queries for the columns above. Partitions and the tables of extensions are left out. */
	const char *list_tables;
	const char *list_columns;
	const char *list_foreign_keys;

	/*
	 * Optional, as a pair. The first is a query for the CATALOG_ columns. The second asks for a row
	 * for each of these FROM items: text that starts with the number of its rows, and that changes
	 * with any of them.
	 */
	const char *catalog_fingerprint;
	Statement *(*table_fingerprints)(const List *tables);

	/* Ask for a row if a schema has this name. */
	Statement *(*find_schema)(const char *name);

	/*
	 * Return SQL that puts off a foreign key's checks, inside a transaction, and SQL that makes
	 * them. Unless the key is deferrable, that alters its table, and so locks it. The third is
	 * optional, and may return NULL. It undoes that change once all lifted keys have been checked.
	 */
	char *(*lift)(const ForeignKey *key);
	char *(*check_lifted)(const ForeignKey *key);
	char *(*restore)(const ForeignKey *key);

	bool lifted_keys_act; /* a lifted key still cascades and restricts */

	/* Return SQL that drops a foreign key. */
	char *(*drop)(const ForeignKey *key);
} DatabaseDialect;

#endif
