#include "postgres.h"

#include "utils/memutils.h"

#include "base/xact.h"
#include "sync/apply.h"

#define BATCH_BYTES (8 * 1024 * 1024)
#define BATCH_MILLISECONDS 2000

typedef struct Attempt
{
	Applier *applier;
	Batch *batch;
	RunCounts counts;
} Attempt;

/* The columns by which the target is searched for a row; NIL if it is not. */
static const List *
match_columns(const Applier *applier)
{
	const SyncPlan *plan = applier->sync->plan;

	if (applier->rows_are_new)
		return NIL;
	if (plan->appends)
		return applier->pass->may_repeat || applier->sync->target_may_lead ? plan->position : NIL;
	return plan->key;
}

BatchLimit
apply_limit(const Applier *applier)
{
	const Sync *sync = applier->sync;
	const List *match = match_columns(applier);
	int rows = job_int(sync->job, "batch_size", 0);
	BatchLimit limit = {rows ? rows : PG_INT64_MAX, BATCH_BYTES, rows ? 0 : BATCH_MILLISECONDS};

	/* With no index, each batch scans the target. Batches that grow with it keep the sum linear. */
	if (match && !rows && !shape_is_indexed(sync->target->shape, match) &&
	    (applier->written > 0 || sync->target->shape->rows > 0))
		limit = (BatchLimit){Max((sync->target->shape->rows + applier->written) / 2, 50000),
		                     applier->written > 0 ? PG_INT64_MAX : BATCH_BYTES, 0};
	return limit;
}

static bool
has_null_key(const SyncPlan *plan, const Batch *batch)
{
	for (int i = 0; i < list_length(plan->key); i++)
		if (batch->has_nulls[column_index(plan->writes, list_nth(plan->key, i))])
			return true;
	return false;
}

static void
write_rows(void *argument)
{
	Attempt *attempt = argument;
	Applier *applier = attempt->applier;
	const SyncPlan *plan = applier->sync->plan;
	Target *target = applier->sync->target;
	Batch *batch = converter_apply(plan->converter, attempt->batch, &attempt->counts.stripped);
	Write write = {.table = target->shape, .columns = plan->writes, .has_nulls = batch->has_nulls};

	/* A unique index lets NULLs repeat. */
	if (!plan->appends && has_null_key(plan, batch))
		applier->rows_are_new = false;
	write.match = match_columns(applier);
	write.method = !write.match    ? WRITE_INSERT
	               : plan->appends ? WRITE_INSERT_MISSING
	                               : WRITE_UPSERT;
	write.may_match_twice = write.method == WRITE_UPSERT && !plan->key_is_unique;
	target->routines->write(target, &write, batch, &attempt->counts);
}

static ErrorData *
try_rows(Applier *applier, Batch *batch)
{
	RunCounts *counts = &applier->sync->run->counts;
	Attempt attempt = {applier, batch, *counts};
	ErrorData *error = xact_try(write_rows, &attempt);

	if (!error)
		*counts = attempt.counts;
	return error;
}

static bool
blames_a_row(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION;
}

static void
report_bad_row(const Applier *applier, const Batch *batch, const ErrorData *error)
{
	BatchScan scan = batch_scan(batch);
	char *row;

	(void) batch_next(&scan);
	row = reader_describe_row(applier->reader, applier->sync->plan->identity, scan.fields);
	ereport(ERROR,
	        (errcode(error->sqlerrcode),
	         error->column_name
	             ? errmsg("the row with %s cannot be loaded: column \"%s\": %s", row,
	                      error->column_name, error->message)
	             : errmsg("the row with %s cannot be loaded: %s", row, error->message),
	         error->detail ? errdetail("%s", error->detail) : 0,
	         errhint("%s", error->hint ? error->hint
	                                   : "Correct the row or the target, and run the job again.")));
}

/* Halves a batch that has failed until the row to blame stands alone. */
static void
isolate(Applier *applier, Batch *batch, ErrorData *error)
{
	if (!blames_a_row(error))
		ThrowErrorData(error);
	if (batch->count == 1)
		report_bad_row(applier, batch, error);

	for (int half = 0; half < 2; half++)
	{
		int64 first = half == 0 ? 0 : batch->count / 2;
		int64 count = half == 0 ? batch->count / 2 : batch->count - first;
		MemoryContext memory =
		    AllocSetContextCreate(CurrentMemoryContext, "tidemark half", ALLOCSET_DEFAULT_SIZES);
		MemoryContext outer = MemoryContextSwitchTo(memory);
		Batch *part = batch_slice(batch, first, count);

		if ((error = try_rows(applier, part)))
			isolate(applier, part, error);
		MemoryContextSwitchTo(outer);
		MemoryContextDelete(memory);
	}
}

/* Rows can go straight in if the source has no key twice, or the target would refuse one. */
static bool
finds_target_empty(const Applier *applier)
{
	const SyncPlan *plan = applier->sync->plan;
	Target *target = applier->sync->target;

	if (!match_columns(applier))
		return false;
	return (plan->appends || plan->key_is_unique ||
	        (target->shape->is_plain && shape_is_unique(target->shape, plan->key))) &&
	       target_is_empty(target);
}

void
apply_batch(Applier *applier, Batch *batch)
{
	ErrorData *error;

	if (applier->written == 0)
		applier->rows_are_new = finds_target_empty(applier);
	error = try_rows(applier, batch);
	if (error && applier->rows_are_new && error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION)
	{
		applier->rows_are_new = false;
		error = try_rows(applier, batch);
	}
	if (error)
		isolate(applier, batch, error);
	applier->written += batch->count;
	applier->sync->run->counts.read += batch->count;
}
