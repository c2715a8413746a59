/*
 * A table in this database. Statements read the batch from tidemark.batch(), so privileges, row
 * security, triggers and partitions work as for any INSERT or UPDATE.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/xact.h"
#include "rows/value.h"
#include "target/target.h"

/* Enough to sort or hash a usual batch in memory. */
#define BATCH_WORK_MEM_KB (32 * 1024)

/* The planner is told that a batch is this many times smaller; see tidemark_batch_support(). */
#define LOOKUP_DISCOUNT 50

/* For a row or two, a scan of the target for each would look as good as a hash join. */
#define LEAST_PLANNED_ROWS 10

/* The batch that is being written. */
static Batch *current_batch = NULL;

PG_FUNCTION_INFO_V1(tidemark_batch);
PG_FUNCTION_INFO_V1(tidemark_batch_support);

/* Returns the rows of the current batch, each with its number as a last column. */
Datum
tidemark_batch(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext scratch;
	Decoder *decoders;
	BatchScan scan;
	Datum *values;
	bool *nulls;
	int nfields;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	nfields = result->setDesc->natts - 1;
	if (!current_batch || current_batch->nfields != nfields ||
	    TupleDescAttr(result->setDesc, nfields)->atttypid != INT8OID)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("tidemark.batch() is for a run's own statements"));

	values = palloc0(sizeof(Datum) * (nfields + 1));
	nulls = palloc0(sizeof(bool) * (nfields + 1));
	decoders = palloc(sizeof(Decoder) * nfields);
	for (int i = 0; i < nfields; i++)
		decoder_init(&decoders[i], TupleDescAttr(result->setDesc, i)->atttypid,
		             TupleDescAttr(result->setDesc, i)->atttypmod);
	scan = batch_scan(current_batch);
	scratch = AllocSetContextCreate(outer, "tidemark row", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	for (int64 number = 1; batch_next(&scan); number++)
	{
		for (int i = 0; i < nfields; i++)
			if (!(nulls[i] = scan.fields[i].length < 0))
				values[i] = decoder_read(&decoders[i], scan.fields[i]);
		values[nfields] = Int64GetDatum(number);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	return (Datum) 0;
}

/*
 * Tells the planner how many rows tidemark.batch() returns.
 *
 * The batch's size decides between an index and a scan of the target. The planner prices each
 * lookup as a random read, and so would scan a table a hundred times as large for every batch. Told
 * a smaller size, it scans only one that is a few times as large, or has no index to use.
 */
Datum
tidemark_batch_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestRows) || !current_batch)
		PG_RETURN_POINTER(NULL);
	((SupportRequestRows *) request)->rows = (double) Max(
	    current_batch->count / LOOKUP_DISCOUNT, Min(current_batch->count, LEAST_PLANNED_ROWS));
	PG_RETURN_POINTER(request);
}

/* Returns the call of tidemark.batch() that Write.batch describes. */
static char *
batch_from_item(const List *columns)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "tidemark.batch() AS b (");
	foreach_ptr (Column, column, columns)
		appendStringInfo(&sql, "c%d %s, ", foreach_current_index(column) + 1,
		                 format_type_with_typemod(column->wire, column->typmod));
	appendStringInfoString(&sql, "n bigint)");
	return sql.data;
}

static void
local_write(Target *target, Write *write, Batch *batch, RunCounts *counts)
{
	/* A trigger on the target may run another job. */
	Batch *outer_batch = current_batch;
	int level = values_pin(NULL);

	if (copy_can_take(write))
	{
		counts->inserted += copy_batch(write, batch);
		values_unpin(level);
		return;
	}
	if ((batch = sift_batch(write, batch))->count == 0)
	{
		values_unpin(level);
		return;
	}

	if (target->skips_triggers)
		target_skip_triggers(target);

	xact_set("work_mem", psprintf("%d", Max(work_mem, BATCH_WORK_MEM_KB)));
	write->batch = batch_from_item(write->columns);

	/* Citus would call the function on its workers, which have no batch. */
	if (write->table->is_distributed)
		write->batch = psprintf("(WITH here AS MATERIALIZED (SELECT * FROM %s) TABLE here) AS b",
		                        write->batch);
	current_batch = batch;
	PG_TRY();
	{
		(void) target_run_steps(target, write, batch->count, counts);
	}
	PG_FINALLY();
	{
		current_batch = outer_batch;
	}
	PG_END_TRY();
	values_unpin(level);
}

static TextResult *
local_run(Target *target, const Statement *statement, bool changes)
{
	int level;
	TextResult *result;

	if (!changes || !target->skips_triggers)
		return session_fetch(target->session, statement);
	level = NewGUCNestLevel();
	target_skip_triggers(target);
	result = session_fetch(target->session, statement);
	AtEOXact_GUC(true, level);
	return result;
}

static void
local_run_or_undo(Target *target, const char *sql)
{
	session_command(target->session, sql);
}

typedef struct Trial
{
	bool (*work)(void *);
	void *argument;
	bool gave_up;
} Trial;

static void
run_trial(void *argument)
{
	Trial *trial = argument;

	trial->gave_up = !trial->work(trial->argument);
	if (trial->gave_up)
		elog(ERROR, "rolling back a trial");
}

static bool
local_try(Target *target, bool (*work)(void *), void *argument)
{
	Trial trial = {work, argument, false};
	ErrorData *error = xact_try(run_trial, &trial);

	if (error && !trial.gave_up)
		ReThrowError(error);
	return !error;
}

const TargetRoutines local_target_routines = {
    .write = local_write, .run = local_run, .try_all = local_try, .run_or_undo = local_run_or_undo};
