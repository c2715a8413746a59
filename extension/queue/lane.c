#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "queue/item.h"
#include "queue/lane.h"

#define IN_LANES                                                                                   \
	"FROM tidemark.queue_item WHERE job_name = $1 AND state <> 'done' AND lane IS NOT NULL "

/* That of a row which could be stored only as one string. It may be any, so it holds back all. */
#define UNKNOWN_LANE "0"

/* Return the SQL for a column's value, as a text that is the same for all values that are equal. */
static char *
canonical_text(const Column *column)
{
	char *value = psprintf("(payload ->> %s)", quote_literal_cstr(column->name));

	if (column->wire == TIMESTAMPTZOID)
		return psprintf("extract(epoch FROM %s::timestamptz)::text", value);
	if (column->wire == NUMERICOID)
		return psprintf("trim_scale(%s::numeric)::text", value);
	return column->insensitive ? psprintf("lower(rtrim(%s))", value) : value;
}

char *
lane_of_payload(const QueueTable *table)
{
	List *values = NIL;

	foreach_ptr (Column, column, table->lane)
		values = lappend(values, canonical_text(column));
	return table->lane
	           ? psprintf(
	                 "CASE jsonb_typeof(payload) WHEN 'object' THEN jsonb_hash_extended(jsonb_build_array(%s), 0) ELSE " UNKNOWN_LANE
	                 " END",
	                 names_join(values))
	           : "NULL::bigint";
}

void
lanes_warn_of_random_order(Run *run, const QueueTable *table)
{
	const Column *first = ((OrderTerm *) linitial(table->order))->column;

	if (table->lane && first->wire == UUIDOID && !job_text(run->job, "order_by"))
		run_warn(run,
		         psprintf("items are ordered by \"%s\", a UUID, which may be random", first->name),
		         "Set order_by to a column that rises with time. Name this one there if it does.");
}

bool
lanes_are_current(const Queue *queue)
{
	return catalog_exists(
	    "SELECT FROM tidemark.queue_state WHERE job_name = $1 AND lanes_by IS NOT DISTINCT FROM $2::text[]",
	    2, queue->name, job_text(queue->job, "ordered_within"));
}

void
lanes_assign(const Queue *queue, const QueueTable *table)
{
	item_query(psprintf("UPDATE tidemark.queue_item SET lane = %s,"
	                    "  state = CASE WHEN state IN ('held', 'waiting') THEN $2 ELSE state END "
	                    "WHERE job_name = $1 AND state <> 'done'",
	                    lane_of_payload(table)),
	           2, queue->name, queue->is_ordered ? "held" : "waiting");
	catalog_query("UPDATE tidemark.queue_state SET lanes_by = $2::text[] WHERE job_name = $1", 2,
	              queue->name, job_text(queue->job, "ordered_within"));
}

/* It skips from lane to lane in the index, so a long lane costs no more than a short one. */
bool
lanes_release(const Queue *queue)
{
	return item_query("WITH RECURSIVE head AS ("
	                  "  (SELECT lane, id, state " IN_LANES "ORDER BY lane, id LIMIT 1)"
	                  "  UNION ALL SELECT next.* FROM head, LATERAL ("
	                  "    SELECT lane, id, state " IN_LANES
	                  "AND lane > head.lane ORDER BY lane, id LIMIT 1) next) "
	                  "UPDATE tidemark.queue_item SET state = 'waiting' "
	                  "WHERE id = ANY (ARRAY(SELECT id FROM head WHERE state = 'held' AND"
	                  "  id <= ALL (SELECT id " IN_LANES "AND lane = " UNKNOWN_LANE ")))",
	                  1, queue->name)
	           ->affected > 0;
}
