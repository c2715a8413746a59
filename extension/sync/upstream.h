/* Other jobs that load this job's source, where late rows arrive with their old stamps. */
#ifndef TIDEMARK_UPSTREAM_H
#define TIDEMARK_UPSTREAM_H

#include "sync/context.h"

/* Returns a Writer for each that may yet bring rows below the survey's bound. */
extern List *upstream_writers(Sync *sync, const Survey *survey);

#endif
