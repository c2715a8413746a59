/* Asks a session's database what a table, view or query looks like. */
#ifndef TIDEMARK_DESCRIBE_H
#define TIDEMARK_DESCRIBE_H

#include "rows/shape.h"
#include "session/session.h"
#include "text/name.h"

/* NULL if there is no such table or view. The first leaves out its columns and indexes. */
extern Shape *shape_find(Session *session, const TableName *name);
extern Shape *shape_of_table(Session *session, const TableName *name, Access access);
extern Shape *shape_of_query(Session *session, const char *select, const char *label);

#endif
