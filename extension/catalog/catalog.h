/* Runs statements on tidemark's own tables. All access to them from C goes through here. */
#ifndef TIDEMARK_CATALOG_H
#define TIDEMARK_CATALOG_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "base/list.h"
#include "base/text_result.h"

/*
 * Run one statement as the extension's owner, with a safe search_path and ISO dates. The caller
 * must already have checked the user's rights. A count follows the SQL, and then as many parameters
 * of type text, as C strings or NULL. The result is allocated in the current memory context. The
 * plan is cached for the life of the session, so the SQL should be a constant.
 */
#define catalog_query(sql, ...) catalog_query_texts(false, sql, __VA_ARGS__)

/* Like catalog_query(), but it sees everything committed so far, at any isolation level. */
#define catalog_query_latest(sql, ...) catalog_query_texts(true, sql, __VA_ARGS__)
extern TextResult *catalog_query_texts(bool latest, const char *sql, int count, ...);

/* Return whether catalog_query() finds any row. */
#define catalog_exists(...) (catalog_query(__VA_ARGS__)->nrows > 0)

/* Like catalog_query(), with parameters of any type. nulls has 'n' or ' ' for each, as in SPI. */
extern TextResult *catalog_query_typed(const char *sql, int count, Oid *types, Datum *values,
                                       const char *nulls);

/* Return the HeapTuples of a query whose $1 is key. The copies stay valid across commits. */
extern List *catalog_fetch_rows(const char *sql, const char *key, TupleDesc *columns);

/* Format a number, a boolean or a TimestampTz as a parameter for catalog_query(). */
#define int_text(value) psprintf(INT64_FORMAT, (int64) (value))
#define bool_text(value) ((value) ? "true" : "false")
extern char *time_text(int64 time);

/*
 * Raise an error unless this database's extension has the same version as the library. They differ
 * after new files are installed, until ALTER EXTENSION UPDATE. Call this before any work that moves
 * rows or stores state. Reading a job and recording a failed run must work without it.
 */
extern void catalog_require_updated(void);

/* Whether that would not raise. */
extern bool catalog_is_updated(void);

/* Return the OID of one of tidemark's tables, or InvalidOid if the extension is not installed. */
extern Oid catalog_table(const char *name);

#endif
