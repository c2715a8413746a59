#include "postgres.h"

#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "base/error.h"
#include "queue/claim.h"
#include "queue/lane.h"
#include "queue/payload.h"
#include "text/array.h"

/* How often to ask the source about a claim whose transaction is still open. */
#define STATUS_POLL_MS 50

/* A full read that takes longer than this suggests a bad plan. See select_and_lock(). */
#define SLOW_READ_MS 25

/*
 * How often to try a claim that marks another number of rows than it read. A claim_sql may depend
 * on other tables, which can change between the two statements.
 */
#define MAX_RACES 5

/*
 * Rows that become pending behind the position are found only by a scan from the start. We make one
 * after this long, or after this many times the duration of the last one, if that is longer.
 */
#define POSITION_LIFE_US USECS_PER_SEC
#define POSITION_LIFE_IN_SCANS 10

static bool
is_remote(const QueueTable *table)
{
	return table->session->connection != NULL;
}

static void
raise_claim_still_open(const QueueTable *table)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
	        errmsg("an earlier claim on %s has not ended", table->info->label),
	        errdetail("Its transaction is still open on the source."),
	        errhint("The next run waits for it again. If its client is gone, end its session."));
}

/* Begin a transaction on a remote source. A local claim uses our own transaction. */
static void
begin(const QueueTable *table, ClaimGuard guard)
{
	TextResult *began;

	if (!is_remote(table))
		return;
	began = session_fetch(table->session, table->dialect->queue->begin(table->info, guard));
	if (began->nrows != 1 || began->ncolumns != 1 || result_int(began, 0, 0) < 0)
		raise_claim_still_open(table);
}

static void
roll_back(const QueueTable *table)
{
	if (is_remote(table))
		session_command(table->session, table->dialect->queue->rollback);
	else
		xact_rollback();
}

Claimer *
claimer_open(Run *run, const Queue *queue)
{
	Claimer *claimer = palloc(sizeof(Claimer));

	*claimer = (Claimer){run, queue, queue_table_open(run->job, run->sessions),
	                     .memory = CurrentMemoryContext};
	claimer->limit = MAX_CLAIM_VALUES / list_length(claimer->table->key);
	return claimer;
}

/*
 * Wait for an earlier claim's transaction to end on the source. Returns "committed", "aborted", or
 * NULL if the source cannot say.
 */
static const char *
await_claim(const QueueTable *table, const char *transaction)
{
	const QueueDialect *dialect = table->dialect->queue;

	if (!transaction || !dialect->claim_status)
		return NULL;
	for (int waited = 0; waited < CLAIM_PATIENCE_MS; waited += STATUS_POLL_MS)
	{
		TextResult *answer = session_fetch(table->session, dialect->claim_status(transaction));
		const char *status = answer->nrows == 1 ? result_text(answer, 0, 0) : NULL;

		if (!status || strcmp(status, "in progress") != 0)
			return status;
		xact_sleep(STATUS_POLL_MS);
	}
	raise_claim_still_open(table);
	return NULL;
}

/*
 * Delete the items in doubt whose rows are still pending and unchanged, so that the next claim
 * takes those rows again. Any other row may have been marked by us, so its item is kept. This is
 * for a claim that has ended, but whose outcome the source cannot tell us.
 */
static void
delete_unmarked(const Claimer *claimer, const TextResult *items)
{
	const QueueTable *table = claimer->table;
	List *keys = NIL;
	List *payloads = NIL;

	for (int row = 0; row < items->nrows; row++)
	{
		List *key = texts_from_literal(result_text(items, row, 0));

		if (list_length(key) == list_length(table->key))
			keys = lappend(keys, key);
	}

	/* A snapshot would date from before the wait for the earlier claim. */
	begin(table, GUARD_LOCKS);
	foreach_ptr (QueueRow, row, keys ? rows_fetch(table, select_pending(table, keys), NULL) : NIL)
		payloads = lappend(payloads, JsonbToCString(NULL, &row->payload->root, 0));
	roll_back(table);
	item_query("DELETE FROM tidemark.queue_item WHERE job_name = $1 AND state = 'in doubt'"
	           "  AND payload IN (SELECT unnest($2::jsonb[]))",
	           2, claimer->queue->name, texts_to_literal(payloads));
}

/*
 * Delete the items in doubt whose rows have since been claimed, unchanged, by another of the
 * owner's queues on this table. That shows that our own claim rolled back.
 */
static void
delete_claimed_again(const Claimer *claimer)
{
	item_query(
	    "DELETE FROM tidemark.queue_item WHERE job_name = $1 AND state = 'in doubt' AND payload IN ("
	    "  SELECT payload FROM tidemark.queue_item WHERE id > (SELECT max(id + 0)"
	    "      FROM tidemark.queue_item WHERE job_name = $1 AND state = 'in doubt')"
	    "    AND job_name = ANY (ARRAY(SELECT b.name FROM tidemark.sync_job a, tidemark.sync_job b"
	    "      WHERE a.name = $1 AND (a.owner, a.source, a.source_table, a.claim_sql)"
	    "        IS NOT DISTINCT FROM (b.owner, b.source, b.source_table, b.claim_sql))))",
	    1, claimer->queue->name);
}

/* Give the items in doubt this state, unless they are dead or held. Returns their number. */
static int64
confirm_items(const Claimer *claimer, const char *state)
{
	return item_query(
	           "UPDATE tidemark.queue_item"
	           "  SET state = CASE WHEN error IS NOT NULL THEN 'dead' WHEN lane IS NULL THEN $2 ELSE 'held' END,"
	           "  finished_at = CASE WHEN error IS NOT NULL THEN clock_timestamp() END "
	           "WHERE job_name = $1 AND state = 'in doubt'",
	           2, claimer->queue->name, state)
	    ->affected;
}

bool
claim_resolve(Claimer *claimer)
{
	const char *name = claimer->queue->name;
	TextResult *items = item_query(
	    "SELECT key, (SELECT claim_transaction FROM tidemark.queue_state WHERE job_name = $1) "
	    "FROM tidemark.queue_item WHERE job_name = $1 AND state = 'in doubt'",
	    1, name);
	const char *status;

	if (items->nrows == 0)
		return false;
	status = await_claim(claimer->table, result_text(items, 0, 1));
	if (!status)
	{
		delete_unmarked(claimer, items);
		delete_claimed_again(claimer);
	}
	else if (strcmp(status, "aborted") == 0)
		item_query("DELETE FROM tidemark.queue_item WHERE job_name = $1 AND state = 'in doubt'", 1,
		           name);
	claimer->run->counts.read += confirm_items(claimer, "waiting");
	run_commit(claimer->run);
	return true;
}

/*
 * Run the statement that locks rows. With lanes it waits for those that are locked, and in this
 * database nothing else would end that wait.
 */
static List *
fetch_locking(const QueueTable *table, const Statement *select, int *sent)
{
	ErrorContextCallback context = {error_context_stack, error_context_text,
	                                "locking the next rows, none of which ordered_within may skip"};
	int level;
	List *rows;

	if (!table->lane)
		return rows_fetch(table, select, sent);
	level = NewGUCNestLevel();
	if (LockTimeout == 0)
		xact_set("lock_timeout", int_text(CLAIM_PATIENCE_MS));
	error_context_stack = &context;
	rows = rows_fetch(table, select, sent);
	error_context_stack = context.previous;
	AtEOXact_GUC(true, level);
	return rows;
}

/* Lock and read up to limit pending rows. Sets *is_full if more may be pending. */
static List *
read_rows(Claimer *claimer, int limit, const char *from, bool *is_full)
{
	QueueTable *table = claimer->table;
	TimestampTz start = GetCurrentTimestamp();
	int sent = 0;
	List *rows = fetch_locking(table, select_and_lock(table, limit, from), &sent);

	*is_full = sent >= limit;
	table->forces_key_scan |=
	    *is_full && !queue_table_has_order_index(table) &&
	    TimestampDifferenceExceeds(start, GetCurrentTimestamp(), SLOW_READ_MS);

	/* With a poll_query we have only the keys so far. Read the rows now that they are locked. */
	if (table->poll && rows)
	{
		sent = 0;
		rows = rows_fetch(table, select_pending(table, rows_keys(rows)), &sent);
	}

	/* The rows were too large to keep them all, so ask for fewer from now on. */
	if (rows && list_length(rows) < sent)
	{
		claimer->limit = list_length(rows);
		*is_full = true;
	}
	return rows;
}

/* Mark the rows as claimed, and return how many changed. Raises if they are still pending. */
static int64
mark_rows(Claimer *claimer, const List *keys)
{
	const QueueTable *table = claimer->table;
	TextResult *result = session_fetch(table->session, mark_claimed(table, keys));
	int64 marked = result->affected;

	/*
	 * A trigger that returns a result set hides our count. With a unique key we cannot have marked
	 * too many rows, and the check below shows whether we marked too few.
	 */
	if (result->ncolumns > 0 && strcmp(result->names[0], MARKED_COLUMN) != 0)
	{
		claimer->verified = false;
		marked = table_is_unique(table->info, table->table_key) ? list_length(keys) : marked;
	}
	else if (result->nrows > 0)
		marked = result_int(result, 0, 0);

	if (marked == list_length(keys) && (table->poll || !claimer->verified) &&
	    rows_fetch(table, select_pending(table, keys), NULL) != NIL)
		ereport(
		    ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		    errmsg("rows of %s still wait after their claim, so it was undone", table->info->label),
		    errdetail("They would be handled again and again."),
		    table->poll ? errhint("claim_sql must take its rows out of poll_query.")
		                : errhint("Check claimed_value, and the table's triggers."));
	claimer->verified |= marked == list_length(keys);
	return marked;
}

/* One try at a claim. */
typedef struct Marking
{
	Claimer *claimer;
	int limit;
	const char *from;

	List *rows;
	bool is_full;
	int64 marked;
} Marking;

static void
begin_read_and_mark(void *argument)
{
	Marking *marking = argument;
	Claimer *claimer = marking->claimer;

	begin(claimer->table, claimer->table->guard);
	marking->rows = read_rows(claimer, marking->limit, marking->from, &marking->is_full);
	marking->marked = marking->rows ? mark_rows(claimer, rows_keys(marking->rows)) : 0;
}

/*
 * Under GUARD_SNAPSHOT, try until no row changes between the read and the mark. Another poller's
 * claim is such a change too, if it commits while ours waits its turn.
 */
static void
mark_unchanged_rows(Marking *marking)
{
	const QueueTable *table = marking->claimer->table;
	TimestampTz start = GetCurrentTimestamp();
	ErrorData *error;

	if (table->guard == GUARD_LOCKS)
	{
		begin_read_and_mark(marking);
		return;
	}
	while ((error = xact_try(begin_read_and_mark, marking)) != NULL)
	{
		if (error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE ||
		    TimestampDifferenceExceeds(start, GetCurrentTimestamp(), CLAIM_PATIENCE_MS))
			ReThrowError(error);
		roll_back(table);
	}
}

/* Lock, read and mark one batch. If it returns rows, the source's transaction is still open. */
static List *
read_and_mark(Claimer *claimer, int limit, const char *from, bool *is_full)
{
	const QueueTable *table = claimer->table;

	for (int races = 1;; races++)
	{
		Marking marking = {claimer, limit, from, .rows = NIL};

		mark_unchanged_rows(&marking);
		*is_full = marking.is_full;
		if (marking.rows && marking.marked == list_length(marking.rows))
			return marking.rows;
		roll_back(table);
		if (!marking.rows)
			return NIL;
		if (races == MAX_RACES)
			ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			        errmsg("a claim on %s read %d rows but marked %lld, so it was undone",
			               table->info->label, list_length(marking.rows),
			               (long long) marking.marked),
			        errhint("The key (%s) must identify one row, and %s must change each row that "
			                "was read.",
			                names_join(column_names(table->key)),
			                table->poll ? "claim_sql" : "an UPDATE"));
	}
}

/*
 * Read and mark the rows from the saved position on, or from the start of the table if the position
 * has expired or no row follows it. Then save the new position. A queue with lanes keeps none, as a
 * row that commits behind it would be overtaken.
 */
static List *
mark_from_position(Claimer *claimer, int limit, bool *is_full)
{
	TimestampTz start = GetCurrentTimestamp();
	List *rows = NIL;

	if (claimer->position && start < claimer->position_expires)
		rows = read_and_mark(claimer, limit, claimer->position, is_full);
	if (rows == NIL)
	{
		rows = read_and_mark(claimer, limit, NULL, is_full);
		claimer->position_expires =
		    start + Max(POSITION_LIFE_US, (GetCurrentTimestamp() - start) * POSITION_LIFE_IN_SCANS);
	}
	if (claimer->position)
		pfree(claimer->position);
	claimer->position = NULL;
	if (rows && *is_full && !claimer->table->lane && queue_table_follows_key(claimer->table))
		claimer->position =
		    MemoryContextStrdup(claimer->memory, linitial(((QueueRow *) llast(rows))->key));
	return rows;
}

/*
 * Commit the items here as in doubt, commit on the source, and make the items ready. The name of
 * the source's transaction is stored with them, so that claim_resolve() can ask about it.
 */
static void
commit_remotely(const Claimer *claimer)
{
	const QueueTable *table = claimer->table;
	const QueueDialect *dialect = table->dialect->queue;
	TextResult *name =
	    dialect->name_claim ? session_query(table->session, dialect->name_claim, 0) : NULL;

	Assert(is_remote(table) && xact_mode() != XACT_CALLER);
	catalog_query("UPDATE tidemark.queue_state SET claim_transaction = $2 WHERE job_name = $1", 2,
	              claimer->queue->name, name && name->nrows == 1 ? result_text(name, 0, 0) : NULL);

	xact_commit_to_disk();
	session_command(table->session, dialect->commit);
	(void) confirm_items(claimer, "ready");
}

Claim
claim_next(Claimer *claimer, int limit)
{
	Claim claim = {0};
	List *rows = mark_from_position(claimer, Min(limit, claimer->limit), &claim.is_full);
	const char *state = claimer->queue->is_ordered ? "held" : "ready";
	TextResult *items;

	claim.is_full &= rows != NIL;
	if (rows == NIL)
		return claim;
	lanes_warn_of_random_order(claimer->run, claimer->table);
	items = items_store(claimer->queue, rows, is_remote(claimer->table) ? "in doubt" : state,
	                    lane_of_payload(claimer->table));
	if (is_remote(claimer->table))
		commit_remotely(claimer);
	claimer->run->counts.read += items->nrows;
	run_commit(claimer->run);

	claim.ready.values = palloc(sizeof(int64) * items->nrows);
	for (int row = 0; row < items->nrows; row++)
	{
		if (claimer->queue->is_ordered || result_bool(items, row, 1))
			claim.unready++;
		else
			claim.ready.values[claim.ready.count++] = result_int(items, row, 0);
	}
	return claim;
}
