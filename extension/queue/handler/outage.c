#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "queue/handler/outage.h"

/* This many items with unexplained failures mean an outage. */
#define OUTAGE_FAILURES 5

/* At the end of a run this many do, if their replies point to the endpoint and not the row. */
#define OUTAGE_FAILURES_AT_END 2
#define UNAVAILABLE "http_status IN (0, 408, 429, 502, 503, 504)"

#define OPEN_ITEMS "job_name = $1 AND state IN ('waiting', 'ready', 'running')"
#define ANSWERED_AT "(SELECT answered_at FROM tidemark.queue_state WHERE job_name = $1)"
#define IS_UNEXPLAINED "(http_status IS NOT NULL AND tried_at > " ANSWERED_AT ")"

/* Mark dead the items that have used up their attempts, which item_fail() left never due. */
static void
mark_dead(const Queue *queue, bool unexplained_too)
{
	item_query("UPDATE tidemark.queue_item SET state = 'dead', finished_at = clock_timestamp() "
	           "WHERE job_name = $1 AND state = 'waiting' AND due_at = 'infinity'"
	           "  AND ($2::boolean OR NOT " IS_UNEXPLAINED ")",
	           2, queue->name, bool_text(unexplained_too));
}

void
outage_record_answer(const Queue *queue, TimestampTz answered_at)
{
	catalog_query("UPDATE tidemark.queue_state SET answered_at = $2::timestamptz "
	              "WHERE job_name = $1 AND answered_at < $2::timestamptz",
	              2, queue->name, time_text(answered_at));
	mark_dead(queue, false);
}

bool
outage_is_likely(const Queue *queue, bool at_end)
{
	TextResult *failures =
	    item_query("SELECT count(*), count(*) FILTER (WHERE " UNAVAILABLE ") "
	               "FROM tidemark.queue_item WHERE " OPEN_ITEMS " AND " IS_UNEXPLAINED,
	               1, queue->name);

	return result_int(failures, 0, 0) >= OUTAGE_FAILURES ||
	       (at_end && result_int(failures, 0, 1) >= OUTAGE_FAILURES_AT_END);
}

Ids
outage_take_probe(const Queue *queue, bool untried)
{
	/* Bad rows tend to come together, so take the last untried item, unless order matters. */
	return ids_of(item_query(
	    "UPDATE tidemark.queue_item SET state = 'ready' WHERE id = ("
	    "  SELECT id FROM tidemark.queue_item WHERE job_name = $1 AND state = 'waiting'"
	    "    AND CASE WHEN $2::boolean THEN tried_at IS NULL ELSE " IS_UNEXPLAINED " END"
	    "    AND due_at < 'infinity' AND (retry_after IS NULL OR due_at <= clock_timestamp())"
	    "  ORDER BY CASE WHEN $3::boolean THEN -id END, due_at, id LIMIT 1) RETURNING id",
	    3, queue->name, bool_text(untried), bool_text(untried && queue->concurrency > 1)));
}

bool
outage_needs_new_row(const Queue *queue)
{
	return result_bool(
	    item_query(
	        "SELECT every(coalesce(tried_at < clock_timestamp() - interval '1 minute', false)) "
	        "FROM tidemark.queue_item WHERE " OPEN_ITEMS,
	        1, queue->name),
	    0, 0);
}

char *
outage_declare(const Queue *queue)
{
	TextResult *latest = item_query("SELECT error FROM tidemark.queue_item WHERE " OPEN_ITEMS
	                                "  AND error IS NOT NULL ORDER BY tried_at DESC LIMIT 1",
	                                1, queue->name);

	item_query("UPDATE tidemark.queue_item SET attempts = 0, due_at = clock_timestamp()"
	           "  + make_interval(secs => least(coalesce(retry_after, 0), 3600)) "
	           "WHERE job_name = $1 AND state = 'waiting' AND attempts > 0 AND " IS_UNEXPLAINED,
	           1, queue->name);
	return latest->nrows > 0 ? result_text(latest, 0, 0) : "no answer";
}

void
outage_rule_out(const Queue *queue)
{
	mark_dead(queue, true);
}
