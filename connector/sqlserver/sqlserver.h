/* The parts of the SQL Server driver, which runs on FreeTDS's db-lib. */
#ifndef TIDEMARK_SQLSERVER_H
#define TIDEMARK_SQLSERVER_H

#include <sybdb.h>

#include "../driver.h"

/* Connects, or fails and returns NULL. */
extern DBPROCESS *sqlserver_login(const ConnectionOptions *options, int flags);

/* Makes db-lib's errors and the server's into failures. Call before anything else in db-lib. */
extern void sqlserver_catch_errors(void);

/* db-lib's errors for a failure to connect say too little to pass on, so login.c words them. */
typedef struct LoginFailure
{
	int number;
	int system_error;
} LoginFailure;

extern LoginFailure sqlserver_login_failure(void);

/* Whether FreeTDS has said, since the last call, that it replaced or dropped a character. */
extern bool sqlserver_text_was_altered(void);

/*
 * Reads the whole answer to what was just sent, and passes on its first result. Returns the count
 * of changed rows, or 0 if the answer ends with rows.
 */
extern int64_t sqlserver_read_results(DBPROCESS *process, const Query *query);

extern int64_t sqlserver_bulk_load(DBPROCESS *process, const Load *load);

#endif
