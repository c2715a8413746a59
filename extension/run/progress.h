/* How far a long run has come, in words. */
#ifndef TIDEMARK_PROGRESS_H
#define TIDEMARK_PROGRESS_H

#include "datatype/timestamp.h"

typedef struct Progress
{
	TimestampTz started;
	TimestampTz reported;
} Progress;

extern Progress progress_begin(void);

/* Raises a NOTICE and returns true if one is due. rows_expected is -1 if unknown. */
extern bool progress_report(Progress *progress, const char *job_name, int64 rows,
                            int64 rows_expected);

#endif
