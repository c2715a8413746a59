/*
 * How polls are recorded. A poll is a run of a job with a poll_interval, and there may be many a
 * second. So a poll that finds nothing writes nothing, and those that do find something share one
 * row of sync_run for a minute:
 *
 *     polls      quiet   3 rows   quiet   5 rows   ...   a minute later, 2 rows
 *     sync_run           run 41: 3        run 41: 8      run 42: 2
 *
 * The row is "running" only while one of those polls is. A failure ends it for good.
 */
#ifndef TIDEMARK_RUN_POLL_H
#define TIDEMARK_RUN_POLL_H

#include "run/record.h"

/* Call once the job is locked. */
extern void poll_begin(Run *run);

/* Gives the poll a running record. It may be called again, as a rollback may have undone that. */
extern void poll_open_record(Run *run);

/* Whether this minute's record has the warning already. */
extern bool poll_has_warned(const Run *run, const char *warning);

/* Records how the poll has ended, if that is news. error is NULL for a success. */
extern void poll_end(Run *run, Outcome outcome, const ErrorData *error);

#endif
