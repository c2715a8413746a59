/* A queue's settings for handling items, with their defaults. */
#ifndef TIDEMARK_QUEUE_SETTINGS_H
#define TIDEMARK_QUEUE_SETTINGS_H

#include "catalog/job.h"

#define MAX_CONCURRENCY 64

/*
 * The most key values in one claim. SQL Server accepts only 2,098 parameters, and may lock the
 * whole table once it holds 5,000 row locks.
 */
#define MAX_CLAIM_VALUES 2000

typedef enum HandlerKind
{
	HANDLER_FUNCTION,
	HANDLER_ENDPOINT,
	HANDLER_EXPORT
} HandlerKind;

typedef struct Queue
{
	const Job *job;
	const char *name;
	HandlerKind kind;
	const char *handler; /* the function, connection or directory */
	int batch_size;
	int concurrency;
	int max_attempts;
	int64 retry_delay_us;
	int item_timeout_ms;
	bool is_ordered; /* it has ordered_within */
} Queue;

/* Read a queue's settings from its job. Raises unless exactly one handler is set. */
extern Queue *queue_of(const Job *job);

/* Whether the current time is within the job's active_hours. Raises if they cannot be parsed. */
extern bool hours_are_active(const Job *job);

#endif
