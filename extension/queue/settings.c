#include "postgres.h"

#include "base/arguments.h"
#include "queue/handler/handler.h"
#include "queue/queue.h"
#include "queue/table.h"

#define DEFAULT_BATCH_SIZE 1000
#define DEFAULT_ENDPOINT_BATCH_SIZE 100
#define DEFAULT_RETRY_DELAY_US (10 * USECS_PER_SEC)
#define DEFAULT_ITEM_TIMEOUT_US (5 * USECS_PER_MINUTE)
#define LONGEST_ITEM_TIMEOUT_US (20 * USECS_PER_DAY)
#define MOST_ATTEMPTS 1000000

static const char *const handler_settings[] = {
    [HANDLER_FUNCTION] = "handler",
    [HANDLER_ENDPOINT] = "handler_connection",
    [HANDLER_EXPORT] = "export_directory",
};

/*
 * The settings of sync jobs. create_queue does not offer them, but an UPDATE could set one, and it
 * would then be silently ignored.
 */
static const char *const sync_settings[] = {
    "filter",    "source_query",   "target",          "target_table",     "mappings",
    "watermark", "checkpoint_key", "min_rows",        "max_rows",         "before_sql",
    "after_sql", "capture",        "exclude_columns", "computed_columns", "synced_at_column",
};

Queue *
queue_of(const Job *job)
{
	Queue *queue = palloc0(sizeof(Queue));
	int64 timeout = job_microseconds(job, "item_timeout", DEFAULT_ITEM_TIMEOUT_US);
	int handlers = 0;

	for (size_t i = 0; i < lengthof(handler_settings); i++)
	{
		if (!job_text(job, handler_settings[i]))
			continue;
		queue->kind = (HandlerKind) i;
		queue->handler = job_text(job, handler_settings[i]);
		handlers++;
	}
	if (handlers != 1)
		refuse_setting(psprintf("queue \"%s\" needs exactly one handler", job->name),
		               "Set one of handler, handler_connection and export_directory.");
	queue->job = job;
	queue->name = job->name;
	queue->batch_size =
	    job_int(job, "batch_size",
	            queue->kind == HANDLER_ENDPOINT ? DEFAULT_ENDPOINT_BATCH_SIZE : DEFAULT_BATCH_SIZE);
	queue->batch_size = Min(queue->batch_size, MAX_CLAIM_VALUES);
	queue->concurrency = job_int(job, "concurrency", 1);
	queue->max_attempts = job_int(job, "max_attempts", 1);
	queue->retry_delay_us = job_microseconds(job, "retry_delay", DEFAULT_RETRY_DELAY_US);
	queue->item_timeout_ms = (int) (Min(timeout, LONGEST_ITEM_TIMEOUT_US) / 1000);
	queue->is_ordered = job_texts(job, "ordered_within") != NIL;
	return queue;
}

/* Raise unless the value is from 1 to most. range is the hint, or NULL for the usual one. */
static void
check_range(const Job *job, const char *setting, int value, int most, const char *range)
{
	if (value < 1 || value > most)
		refuse_setting(psprintf("%s of queue \"%s\" cannot be \"%s\"", setting, job->name,
		                        job_text(job, setting)),
		               range ? range : psprintf("Give a number from 1 to %d.", most));
}

/* Raise unless handler_connection names an HTTP connection that the owner may use. */
static void
check_endpoint(const Queue *queue)
{
	if (!connection_is_http(queue->handler, queue->job->owner,
	                        psprintf("handler_connection of queue \"%s\"", queue->name)))
		refuse_setting(psprintf("handler_connection \"%s\" is a database", queue->handler),
		               "Name a connection to an http or https address.");
}

void
queue_validate(const Job *job)
{
	const Queue *queue = queue_of(job);

	if (queue->kind == HANDLER_FUNCTION)
		(void) function_name(queue);
	else if (queue->kind == HANDLER_ENDPOINT)
		check_endpoint(queue);
	else
		export_validate(queue);

	for (size_t i = 0; i < lengthof(sync_settings); i++)
		if (job_text(job, sync_settings[i]))
			refuse_setting(psprintf("queue \"%s\" cannot have %s", job->name, sync_settings[i]),
			               "That setting is for jobs that sync a table. Leave it NULL.");
	if (job_bool(job, "defer_indexes"))
		refuse_setting(psprintf("queue \"%s\" cannot have defer_indexes", job->name),
		               "That setting is for jobs that sync a table. Leave it false.");
	if (queue->is_ordered && queue->kind == HANDLER_EXPORT)
		refuse_setting(psprintf("queue \"%s\" cannot have ordered_within", job->name),
		               "Files are written one at a time and in order already. Leave it NULL.");
	check_range(job, "concurrency", queue->concurrency, MAX_CONCURRENCY, NULL);
	check_range(job, "max_attempts", queue->max_attempts, MOST_ATTEMPTS, NULL);
	check_range(job, "item_timeout", queue->item_timeout_ms, PG_INT32_MAX,
	            "Give a millisecond or more, or NULL for five minutes.");
	(void) hours_are_active(job);
	queue_table_validate(job);
}
