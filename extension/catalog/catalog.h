/* The one way to tidemark's own tables. */
#ifndef TIDEMARK_CATALOG_H
#define TIDEMARK_CATALOG_H

#include "base/table.h"

/*
 * Runs one statement as the extension's owner, with a safe search_path and ISO dates. Check the
 * caller's rights first. $1 to $count are of type text, and follow as C strings or NULL. The result
 * is allocated in the current memory context.
 */
extern Table *catalog_query(const char *sql, int count, ...);

#endif
