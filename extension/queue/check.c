/* The findings of check_job for a queue. It locks and marks no row. */
#include "postgres.h"

#include "queue/executor.h"
#include "queue/lane.h"
#include "queue/queue.h"
#include "queue/table.h"

/* Warn of a missing right to update the table, and of missing indexes. */
static void
check_table(Run *run, const QueueTable *table)
{
	const TableInfo *info = table->info;
	List *index = table->status ? list_make1(table->status) : NIL;

	foreach_ptr (OrderTerm, term, table->order)
		index = list_append_unique_ptr(index, term->column);

	/* This selects no row, but tests the right to read, the status value and the order. */
	(void) session_fetch(table->session, select_pending(table, NIL));
	if (!result_bool(session_fetch(table->session, table->dialect->queue->may_mark(info)), 0, 0))
		run_note(run, SEVERITY_WARNING,
		         psprintf("the queue has no permission to update %s", info->label),
		         "Grant UPDATE on it, or on the columns that a claim sets.");
	if (table->status && info->is_table && !table_is_indexed(info, list_make1(table->status)))
		run_note(
		    run, SEVERITY_WARNING,
		    psprintf("no index of %s starts with \"%s\", so each poll may scan it", info->label,
		             table->status->name),
		    psprintf("Create an index on (%s), unless a partial one covers the rows that wait.",
		             names_join(column_names(index))));
	if (info->is_table && !table_is_unique(info, table->table_key))
		run_note(run, SEVERITY_WARNING,
		         psprintf("no index makes the key (%s) unique in %s",
		                  names_join(column_names(table->key)), info->label),
		         "A claim fails if it would mark a row that it did not read.");
}

/* Warn if the queue has dead items. */
static void
check_items(Run *run, const Queue *queue)
{
	int64 dead = result_int(
	    item_query(
	        "SELECT count(*) FROM tidemark.queue_item WHERE job_name = $1 AND state = 'dead'", 1,
	        queue->name),
	    0, 0);

	if (dead > 0)
		run_note(run, SEVERITY_WARNING, psprintf("dead items: %lld", (long long) dead),
		         "tidemark.queue_item has their errors, and tidemark.retry_items() sends them "
		         "round again.");
}

void
queue_check(Run *run)
{
	static const char *const guarantees[] = {
	    [HANDLER_FUNCTION] = "the handler's effects commit exactly once for each",
	    [HANDLER_ENDPOINT] = "each is posted at least once, with the same Idempotency-Key",
	    [HANDLER_EXPORT] = "each is written to exactly one file",
	};
	const Queue *queue = queue_of(run->job);
	const QueueTable *table = queue_table_open(run->job, run->sessions);

	check_table(run, table);
	check_items(run, queue);
	lanes_warn_of_random_order(run, table);
	if (queue->is_ordered)
		run_note(
		    run, SEVERITY_INFO,
		    psprintf(
		        "items that share (%s) are handled one at a time, in the order of their claims",
		        names_join(column_names(table->lane))),
		    "A dead item holds back the later ones until it is retried or deleted.");
	(void) executor_open(queue, NULL, LEADER_SLOT);
	if (queue->kind == HANDLER_ENDPOINT)
		http_probe(queue->handler);
	run_note(
	    run, SEVERITY_INFO,
	    psprintf("guarantee: every claimed row is handled or dead, and %s",
	             guarantees[queue->kind]),
	    table->dialect->queue->claim_status
	        ? NULL
	        : "If a link drops during a claim, and another installation takes those rows before this "
	          "queue's next run, both handle them.");
}
