#ifndef TIDEMARK_QUEUE_HOURS_H
#define TIDEMARK_QUEUE_HOURS_H

#include "catalog/job.h"

/* Whether the present lies within the job's active_hours. Raises if they cannot be read. */
extern bool hours_are_active(const Job *job);

#endif
