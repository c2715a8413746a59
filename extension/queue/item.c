#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "base/arguments.h"
#include "base/xact.h"
#include "bgworker/task.h"
#include "queue/item.h"
#include "queue/payload.h"
#include "text/array.h"

PG_FUNCTION_INFO_V1(tidemark_retry_items);
PG_FUNCTION_INFO_V1(tidemark_queue_dropped);

static int settings_level;

void
item_query_begin(void)
{
	settings_level = NewGUCNestLevel();
	xact_set("enable_seqscan", "off");

	/* Only a plain index scan marks finished items' entries, so that later scans skip them. */
	xact_set("enable_bitmapscan", "off");
}

TextResult *
item_query_end(TextResult *result)
{
	AtEOXact_GUC(true, settings_level);
	return result;
}

Ids
ids_of(const TextResult *rows)
{
	Ids ids = {rows->nrows, palloc(sizeof(int64) * rows->nrows)};

	for (int row = 0; row < rows->nrows; row++)
		ids.values[row] = result_int(rows, row, 0);
	return ids;
}

char *
ids_text(Ids ids)
{
	StringInfo text = makeStringInfo();

	for (int i = 0; i < ids.count; i++)
		appendStringInfo(text, "%s" INT64_FORMAT, i > 0 ? "," : "", ids.values[i]);
	return psprintf("{%s}", text->data);
}

TextResult *
items_store(const Queue *queue, const List *rows, const char *state, const char *lane)
{
	Oid types[] = {TEXTOID, TEXTOID, TEXTARRAYOID, JSONBARRAYOID, TEXTARRAYOID};
	Datum values[lengthof(types)] = {CStringGetTextDatum(queue->name), CStringGetTextDatum(state)};
	ArrayBuildState *keys = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ArrayBuildState *payloads = initArrayResult(JSONBOID, CurrentMemoryContext, false);
	ArrayBuildState *errors = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	foreach_ptr (QueueRow, row, rows)
	{
		accumArrayResult(keys, CStringGetTextDatum(texts_to_literal(row->key)), false, TEXTOID,
		                 NULL);
		accumArrayResult(payloads, JsonbPGetDatum(row->payload), false, JSONBOID, NULL);
		accumArrayResult(errors, row->error ? CStringGetTextDatum(row->error) : 0, !row->error,
		                 TEXTOID, NULL);
	}
	values[2] = makeArrayResult(keys, CurrentMemoryContext);
	values[3] = makeArrayResult(payloads, CurrentMemoryContext);
	values[4] = makeArrayResult(errors, CurrentMemoryContext);
	return catalog_query_typed(
	    psprintf(
	        "WITH claim AS MATERIALIZED (SELECT gen_random_uuid() AS id, clock_timestamp() AS at) "
	        "INSERT INTO tidemark.queue_item"
	        "  (job_name, key, payload, error, state, claim_id, claimed_at, due_at, finished_at, lane) "
	        "SELECT $1, key::text[], payload, error,"
	        "  CASE WHEN $2 = 'in doubt' OR error IS NULL THEN $2 ELSE 'dead' END,"
	        "  (SELECT id FROM claim), (SELECT at FROM claim), (SELECT at FROM claim),"
	        "  CASE WHEN $2 <> 'in doubt' AND error IS NOT NULL THEN clock_timestamp() END, %s "
	        "FROM (SELECT unnest($3), unnest($4), unnest($5)) AS claimed (key, payload, error) "
	        "RETURNING id, error IS NOT NULL",
	        lane),
	    lengthof(types), types, values, NULL);
}

TextResult *
items_read(Ids ids)
{
	/* IS TRUE keeps the planner from choosing the index on state over the primary key. */
	return item_query("SELECT id, payload, claim_id FROM tidemark.queue_item "
	                  "WHERE id = ANY ($1::bigint[]) AND (state = 'ready') IS TRUE ORDER BY id",
	                  1, ids_text(ids));
}

TextResult *
item_begin(int64 id)
{
	return item_query("UPDATE tidemark.queue_item SET state = 'running', attempts = attempts + 1,"
	                  "  tried_at = coalesce(tried_at, clock_timestamp()) "
	                  "WHERE id = $1::bigint AND (state = 'ready') IS TRUE "
	                  "RETURNING id, payload, claim_id",
	                  1, int_text(id));
}

void
items_finish(Ids ids)
{
	TextResult *finished = item_query(
	    "UPDATE tidemark.queue_item SET attempts = attempts + (state <> 'running')::int,"
	    "  state = 'done', error = NULL, tried_at = coalesce(tried_at, transaction_timestamp()),"
	    "  finished_at = (SELECT clock_timestamp()) "
	    "WHERE id = ANY ($1::bigint[]) AND finished_at IS NULL",
	    1, ids_text(ids));

	if (finished->affected != ids.count)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("another process has finished an item meanwhile"));
}

void
item_fail(const Queue *queue, int64 id, const Failure *failure)
{
	/* The delay doubles with each attempt up to an hour, which also caps Retry-After. */
	item_query(
	    "UPDATE tidemark.queue_item SET (attempts, state, finished_at, due_at) = ("
	    "    SELECT tried, CASE WHEN dead THEN 'dead' ELSE 'waiting' END,"
	    "      CASE WHEN dead THEN clock_timestamp() END,"
	    "      CASE WHEN tried >= $2::int THEN 'infinity' ELSE clock_timestamp() + make_interval("
	    "        secs => greatest(delay, least(3600,"
	    "          greatest(delay * 2 ^ least(tried - 1, 40), $7::int)))) END"
	    "    FROM (SELECT attempts + (state <> 'running')::int, $3::float8 / 1e6) t (tried, delay),"
	    "      LATERAL (SELECT $5::boolean OR (tried >= $2::int AND $6 IS NULL)) d (dead)),"
	    "  error = left($4, 4000), http_status = $6::int, retry_after = nullif($7::int, 0),"
	    "  tried_at = coalesce(tried_at, transaction_timestamp()) "
	    "WHERE id = $1::bigint AND finished_at IS NULL",
	    7, int_text(id), int_text(queue->max_attempts), int_text(queue->retry_delay_us),
	    failure->error, bool_text(failure->is_final),
	    failure->by_http ? int_text(failure->http_status) : NULL, int_text(failure->retry_after));
}

bool
items_interrupt(const Queue *queue, int64 id_or_zero, const char *error)
{
	Ids running = ids_of(item_query("SELECT id FROM tidemark.queue_item WHERE job_name = $1"
	                                "  AND state = 'running' AND $2::bigint IN (0, id) FOR UPDATE",
	                                2, queue->name, int_text(id_or_zero)));

	for (int i = 0; i < running.count; i++)
		item_fail(queue, running.values[i], &(Failure){.error = error});
	return running.count > 0;
}

void
items_forgive_cancel(const Queue *queue)
{
	item_query(
	    "UPDATE tidemark.queue_item SET state = 'waiting', attempts = attempts - 1 "
	    "WHERE job_name = $1 AND state = 'running' AND (SELECT status = 'cancelled' FROM tidemark.sync_run"
	    "  WHERE job_name = $2 AND finished_at IS NOT NULL AND attempts > 0 ORDER BY id DESC LIMIT 1)",
	    2, queue->name, queue->name);
}

void
items_release(const Queue *queue)
{
	item_query("UPDATE tidemark.queue_item SET state = 'waiting' "
	           "WHERE job_name = $1 AND state = 'ready'",
	           1, queue->name);
}

Ids
items_take_due(const Queue *queue, int limit)
{
	return ids_of(item_query(
	    "WITH taken AS (UPDATE tidemark.queue_item SET state = 'ready'"
	    "  WHERE finished_at IS NULL AND id = ANY (ARRAY(SELECT id FROM tidemark.queue_item"
	    "    WHERE job_name = $1 AND state = 'waiting' AND due_at <= (SELECT clock_timestamp())"
	    "    ORDER BY due_at, id LIMIT $2::int)) RETURNING id) "
	    "SELECT id FROM taken ORDER BY id",
	    2, queue->name, int_text(limit)));
}

long
items_due_in(const Queue *queue)
{
	return task_due_in(
	    item_query("SELECT extract(epoch FROM min(due_at) - clock_timestamp()) "
	               "FROM tidemark.queue_item "
	               "WHERE job_name = $1 AND state = 'waiting' AND due_at < 'infinity'",
	               1, queue->name));
}

/* tidemark.retry_items(): make a queue's dead items wait again, with no attempts counted. */
Datum
tidemark_retry_items(PG_FUNCTION_ARGS)
{
	Job *job = job_load(required_text(fcinfo, 0, "name"));
	bool has_ids = PG_NARGS() > 1 && !PG_ARGISNULL(1);
	char *ids = has_ids ? OidOutputFunctionCall(F_ARRAY_OUT, PG_GETARG_DATUM(1)) : NULL;
	TextResult *outcome;

	PreventCommandIfReadOnly("tidemark.retry_items()");
	if (!job_is(job, "kind", "queue"))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("job \"%s\" is not a queue", job->name),
		        errhint("For the rows that a sync has rejected, use tidemark.retry_rejects()."));
	catalog_require_updated();
	outcome = item_query(
	    "WITH retried AS (UPDATE tidemark.queue_item SET attempts = 0, reported = false,"
	    "  state = CASE WHEN lane IS NULL THEN 'waiting' ELSE 'held' END,"
	    "  due_at = claimed_at, tried_at = NULL, finished_at = NULL, http_status = NULL, retry_after = NULL"
	    "  WHERE job_name = $1 AND state = 'dead' AND ($2::bigint[] IS NULL OR id IN (SELECT unnest($2::bigint[])))"
	    "  RETURNING id) "
	    "SELECT (SELECT count(*) FROM retried), (SELECT string_agg(id::text, ', ') FROM ("
	    "  SELECT unnest($2::bigint[]) EXCEPT SELECT id FROM retried ORDER BY 1 LIMIT 10) other (id))",
	    2, job->name, ids);
	if (result_text(outcome, 0, 1))
		ereport(WARNING,
		        errmsg("queue \"%s\" has no dead item with these ids: %s", job->name,
		               result_text(outcome, 0, 1)),
		        errhint("Give the column id of tidemark.queue_item, and not the row's key."));
	PG_RETURN_INT64(result_int(outcome, 0, 0));
}

/* The trigger that deletes a dropped queue's items, and warns if some were not handled. */
Datum
tidemark_queue_dropped(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	const Job *job;
	int64 unhandled;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
	    RelationGetRelid(trigger->tg_relation) != catalog_table("sync_job") ||
	    !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("this function is only for a row trigger of tidemark.sync_job"));
	job = job_from_row(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation));

	/* Use the latest snapshot, or a missed item would pass to the next job of this name. */
	unhandled = result_int(
	    catalog_query_latest(
	        "WITH gone AS (DELETE FROM tidemark.queue_item WHERE job_name = $1 RETURNING state) "
	        "SELECT count(*) FROM gone WHERE state <> 'done'",
	        1, job->name),
	    0, 0);
	if (unhandled > 0)
		ereport(
		    WARNING,
		    errmsg("queue \"%s\" is dropped with claimed rows that were not handled", job->name),
		    errdetail("There were %lld, and the source still shows them as claimed.",
		              (long long) unhandled));
	return PointerGetDatum(NULL);
}
