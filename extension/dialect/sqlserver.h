#ifndef TIDEMARK_SQLSERVER_H
#define TIDEMARK_SQLSERVER_H

#include "dialect/dialect.h"

extern const Dialect sqlserver_dialect;

/* sqlserver_types.c: from the result of sp_describe_first_result_set */
extern List *sqlserver_table_columns(const Table *description);

#endif
