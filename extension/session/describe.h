/* Asks a session's server to describe a table, a view or a query. */
#ifndef TIDEMARK_DESCRIBE_H
#define TIDEMARK_DESCRIBE_H

#include "rows/table_info.h"
#include "session/session.h"
#include "text/name.h"

/* Whether the server is Babelfish, which stands in for SQL Server. A session asks only once. */
extern bool describe_is_babelfish(Session *session);

/* Look up a table or view, without its columns and indexes. Returns NULL if there is none. */
extern TableInfo *describe_name(Session *session, const TableName *name);

/* Like describe_name(), with the columns, the indexes and the key. */
extern TableInfo *describe_table(Session *session, const TableName *name, Access access);

/* Read the table's indexes again. Its Columns stay, and so does a key that it has. */
extern void describe_indexes(Session *session, TableInfo *table);

/* Describe the columns of a SELECT. The label stands for it in messages. */
extern TableInfo *describe_query(Session *session, const char *select, const char *label);

/* Returns the SPECIAL_ columns of a table, which most tables have none of. */
extern TextResult *describe_special(Session *session, const TableInfo *table);

/* Return all ForeignKeys of the session's database that are in force. */
extern List *describe_foreign_keys(Session *session);

/* The same for its IndexDesigns. */
extern List *describe_index_designs(Session *session);

#endif
