/* Recognises a query that only picks rows and columns of one table. */
#ifndef TIDEMARK_PLAIN_QUERY_H
#define TIDEMARK_PLAIN_QUERY_H

#include "text/name.h"
#include "text/query.h"

/*
 * The table whose own column this is, by PostgreSQL's rules for names. NULL unless that is certain
 * from the text alone.
 */
extern TableName *plain_query_table(const UserQuery *query, const char *column);

#endif
