#include "postgres.h"

#include "utils/timestamp.h"

#include "base/error.h"
#include "base/memory.h"
#include "sync/constraints.h"
#include "sync/group.h"
#include "sync/history.h"
#include "sync/store.h"

typedef struct TriedWrite
{
	Applier *applier;
	Write write;
	Batch *batch;
	RunCounts counts;
} TriedWrite;

/* The writes of one batch. */
typedef struct TriedRounds
{
	Applier *applier;
	void (*work)(void *);
	Write write;
	List *rounds;
	int64 most_rows; /* in one write */
	RunCounts counts;
	ErrorData *error;
} TriedRounds;

/* Whether each row is the one that the target should have, whatever it has now. */
static bool
overwrites(const Pass *pass)
{
	return pass->action == ACTION_REPAIR || pass->action == ACTION_RETRY;
}

const List *
store_match_columns(const Applier *applier)
{
	const RowIdentity *identity = &applier->sync->plan->identity;
	PassAction action = applier->pass->action;

	if (applier->rows_are_new ||
	    (action == ACTION_LOAD && identity->mode == MODE_APPEND && !applier->sync->target_may_lead))
		return NIL;
	return action == ACTION_REPAIR || pass_deletes(applier->pass) ? identity->match
	                                                              : identity->repeat_match;
}

static bool
has_null_key(const SyncPlan *plan, const Batch *batch)
{
	foreach_ptr (Column, column, plan->identity.key)
		if (batch->has_nulls[column_index(plan->writes, column)])
			return true;
	return false;
}

/*
 * Returns a strictly increasing time, so that two versions of a row never share valid_from. So many
 * microseconds before it are unused too.
 */
static Ticks
next_instant(int64 spare)
{
	static TimestampTz latest = 0;

	latest = Max(GetCurrentTimestamp(), latest + 1) + spare;
	return latest * TICKS_PER_MICROSECOND;
}

/* Returns the columns that an update may change, and that a foreign key would then follow. */
static List *
followed_columns(Sync *sync)
{
	const SyncPlan *plan = sync->plan;
	List *columns = NIL;

	if (sync->target->table->is_plain || plan->began)
		return NIL;
	foreach_ptr (Column, column, constraints_of(sync)->followed)
		if (list_member_ptr(plan->writes, column) && !list_member_ptr(plan->identity.key, column))
			columns = lappend(columns, column);
	return columns;
}

/* Fills in what all writes of a TriedWrite have in common, and sends it to the target. */
static void
send_write(TriedWrite *tried, const List *columns, Batch *batch)
{
	Sync *sync = tried->applier->sync;
	Write *write = &tried->write;

	write->table = sync->target->table;
	write->columns = columns;
	write->has_nulls = batch->has_nulls;
	write->began = sync->plan->began;
	write->ended = sync->plan->ended;
	write->synced = sync->plan->synced;
	write->now = next_instant(write->superseded ? batch->count : 0);
	write->position = sync->plan->identity.position;
	if (columns == sync->plan->writes && write->match && write->method != WRITE_INSERT_MISSING)
		write->watched = followed_columns(sync);
	sync->target->routines->write(sync->target, write, batch, &tried->counts);
	if (write->changes_watched)
		neighbours_note_cascade(sync);
}

/* Converts source rows to the target's types, and writes them by the method that the pass needs. */
static void
write_rows(void *argument)
{
	TriedWrite *tried = argument;
	Applier *applier = tried->applier;
	const SyncPlan *plan = applier->sync->plan;
	Batch *batch = converter_apply(plan->converter, tried->batch, &tried->counts.stripped);
	Write *write = &tried->write;
	bool appends = plan->identity.mode == MODE_APPEND;

	/* The target's unique index would let a key with a NULL in twice. */
	if (!appends && has_null_key(plan, batch))
		applier->rows_are_new = false;
	write->match = store_match_columns(applier);
	write->method = !write->match                           ? WRITE_INSERT
	                : appends && !overwrites(applier->pass) ? WRITE_INSERT_MISSING
	                                                        : WRITE_UPSERT;
	write->may_match_twice = write->method == WRITE_UPSERT && !plan->identity.key_is_unique;
	send_write(tried, plan->writes, batch);
}

/* Converts source rows, and writes them by the method that is given. */
static void
write_detour(void *argument)
{
	TriedWrite *tried = argument;
	const SyncPlan *plan = tried->applier->sync->plan;

	tried->write.match = plan->identity.key;
	send_write(tried, plan->writes, converter_apply(plan->converter, tried->batch, &(int64){0}));
}

static void
write_keys(void *argument)
{
	TriedWrite *tried = argument;

	tried->write.match = identity_full_key(&tried->applier->sync->plan->identity);
	Assert(tried->write.match != NIL);
	send_write(tried, tried->write.match, tried->batch);
}

/* Does one write, in memory of its own. Adds to the counts and returns NULL, or returns why not. */
static ErrorData *
try_write(Applier *applier, void (*work)(void *), Write write, Batch *batch, RunCounts *counts)
{
	TriedWrite tried = {applier, write, batch, *counts};
	MemoryContext memory = memory_create("tidemark write");
	MemoryContext outer = MemoryContextSwitchTo(memory);
	ErrorData *error = xact_try(work, &tried);

	MemoryContextSwitchTo(outer);
	if (error)
		return error;
	*counts = tried.counts;
	MemoryContextDelete(memory);
	return NULL;
}

/* Writes a round, in parts if it has more rows than one write may take. */
static void
try_round(TriedRounds *tried, const Round *round)
{
	Write write = tried->write;
	BatchScan scan;

	write.superseded = round->superseded;
	if (round->rows->count <= tried->most_rows)
	{
		tried->error = try_write(tried->applier, tried->work, write, round->rows, &tried->counts);
		return;
	}
	scan = batch_scan(round->rows);
	for (int64 done = 0; done < round->rows->count && !tried->error; done += tried->most_rows)
	{
		Batch *part = batch_create(round->rows->nfields);

		while (part->count < tried->most_rows && batch_next(&scan))
			batch_add(part, scan.row, scan.next, scan.fields);
		tried->error = try_write(tried->applier, tried->work, write, part, &tried->counts);
	}
}

static bool
try_rounds(void *argument)
{
	TriedRounds *tried = argument;

	foreach_ptr (Round, round, tried->rounds)
		if (!tried->error)
			try_round(tried, round);
	return !tried->error;
}

/*
 * Does all of the writes or none, and returns NULL or why not. Nobody waits for a table that is
 * being filled or replaced, and held rows may go in only together, so neither is written in parts.
 */
static ErrorData *
write_rounds(Applier *applier, void (*work)(void *), Write write, List *rounds)
{
	Sync *sync = applier->sync;
	int most = sync->target->dialect->write->most_rows;
	bool in_parts = most > 0 && !applier->held && !applier->fills_target;
	TriedRounds tried = {
	    applier, work, write, rounds, in_parts ? most : PG_INT64_MAX, .counts = sync->run->counts};
	bool is_single =
	    list_length(rounds) == 1 && ((Round *) linitial(rounds))->rows->count <= tried.most_rows;

	if (is_single || !rounds ? try_rounds(&tried) : target_try(sync->target, try_rounds, &tried))
		sync->run->counts = tried.counts;
	return tried.error;
}

ErrorData *
store_rows(void *argument, Batch *rows)
{
	Applier *applier = argument;
	ErrorData *error = write_rounds(applier, write_rows, (Write){0}, history_rounds(applier, rows));

	if (!error)
	{
		reject_note_written(applier->rejects, rows);
		if (overwrites(applier->pass))
			capture_forget_rows(applier->sync->capture, applier->reader, rows);
		return NULL;
	}
	if (!applier->rows_are_new || error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION)
		return error;

	/* The source has a key twice after all, so each row must be searched for. */
	applier->rows_are_new = false;
	return store_rows(applier, rows);
}

void
store_new_rows(Applier *applier, Batch *rows)
{
	TriedWrite tried = {applier, .batch = rows, applier->sync->run->counts};

	applier->rows_are_new = true;
	write_rows(&tried);
	applier->sync->run->counts = tried.counts;
}

ErrorData *
store_deletes(void *argument, Batch *keys)
{
	Applier *applier = argument;
	Sync *sync = applier->sync;
	bool keeps_rows = applier->pass->action == ACTION_DELETE_COPIES ? sync->plan->began != NULL
	                                                                : sync->plan->keeps_deleted;
	Write write = {.method = keeps_rows ? WRITE_END : WRITE_DELETE};
	ErrorContextCallback context = {error_context_stack, neighbours_explain, sync};
	ErrorData *error;

	if (!keeps_rows && !sync->target->table->is_plain)
		write.self_references = constraints_of(sync)->self_references;
	if (!keeps_rows && sync->member)
		group_guard_delete(sync, &write);
	error_context_stack = &context;
	error = write_rounds(applier, write_keys, write, list_make1(&(Round){.rows = keys}));
	error_context_stack = context.previous;
	if (error && !constraints_conflict(sync, error))
		ReThrowError(error);
	if (!error)
		checkpoint_note_removal(sync);
	return error;
}

bool
store_detour(Applier *applier, Write write, Batch *batch, bool of_keys, RunCounts *counts)
{
	ErrorData *error = batch->count > 0 ? try_write(applier, of_keys ? write_keys : write_detour,
	                                                write, batch, counts)
	                                    : NULL;

	if (error && error_is_transient(error))
		ReThrowError(error);
	return !error;
}

void
store_refuse_row(void *argument, Batch *batch, const ErrorData *error)
{
	const Applier *applier = argument;
	Sync *sync = applier->sync;
	BatchScan scan = batch_scan(batch);
	const char *hint = error->hint;
	char *row;

	(void) batch_next(&scan);
	if (applier->pass->of_rejects && reject_again(applier->rejects, scan.fields, error))
	{
		sync->run->counts.read--;
		return;
	}
	row = reader_describe_row(applier->reader, sync->plan->identity.label, scan.fields);
	if (sync->plan->rejects || (sync->group && group_sets_aside(sync->group, error)))
	{
		reject_row(applier->rejects, row, scan.fields, error);
		return;
	}
	if (!hint)
		hint = constraints_conflict(sync, error)
		           ? constraints_hint(sync, error)
		           : "Correct the row or the target, and run the job again. Or set on_bad_row to "
		             "'reject'.";
	ereport(ERROR, errcode(error->sqlerrcode),
	        errmsg("the row with %s cannot be loaded: %s", row, reject_reason(error)),
	        error->detail ? errdetail("%s", error->detail) : 0, errhint("%s", hint));
}

void
store_refuse_delete(void *argument, Batch *key, const ErrorData *error)
{
	Applier *applier = argument;
	Sync *sync = applier->sync;
	BatchScan scan = batch_scan(key);
	const char *hint = "Another row of the target still refers to it. Correct that row if it was "
	                   "rejected, or let the job's filter take in both rows or neither.";
	char *message;

	(void) batch_next(&scan);
	message = psprintf("the row with %s cannot be deleted: %s",
	                   describe_fields(identity_full_key(&sync->plan->identity), scan.fields),
	                   error->message);
	if (sync->group && sync->group->refused_lift)
		hint = sync->group->refused_lift;
	if (!sync->plan->rejects && !(sync->group && group_sets_aside(sync->group, error)))
		ereport(ERROR, errcode(error->sqlerrcode), errmsg("%s", message), errhint("%s", hint));
	if (!sync->has_undeleted)
		run_warn(sync->run, message, hint);
	sync->has_undeleted = true;
}
