/* Decides which indexes and foreign keys a first load can do without, and drops them. */
#include "postgres.h"

#include "catalog/catalog.h"
#include "sync/deferral.h"
#include "sync/group.h"
#include "text/array.h"

/* A table that the job has created has only its key, which is worth deferring from so many rows. */
#define LEAST_ROWS_OF_NEW_TABLE 10000

typedef struct Deferred
{
	Sync *sync;
	const char *kind; /* these are columns of deferred_index */
	char *name;
	char *definition;
	List *key;
	char *drop;
} Deferred;

/* Whether the first pass can add its rows without looking for any in the target. */
static bool
only_adds(const Sync *sync)
{
	const RowIdentity *identity = &sync->plan->identity;

	foreach_ptr (Column, column, identity->key)
		if (column->insensitive)
			return false;
	return identity->mode != MODE_HISTORY && !(identity->key && identity_last_wins(identity));
}

/* Whether a row that breaks a constraint is to be set aside, which needs the constraint there. */
static bool
sets_rows_aside(const Sync *sync)
{
	foreach_ptr (Sync, member, sync->group ? sync->group->syncs : NIL)
		if (member->plan->rejects || !sync->group->is_consistent)
			return true;
	return sync->plan->rejects;
}

/* Returns the kind of a row of list_deferrable(), or NULL if the load needs it. */
static const char *
choose_kind(const Sync *sync, const TextResult *rows, int row, const List *columns)
{
	const RowIdentity *identity = &sync->plan->identity;
	bool is_whole = !result_bool(rows, row, DEFERRABLE_IS_PARTIAL);
	bool is_lookup =
	    columns &&
	    list_member_ptr(list_union_ptr(identity->key, identity->repeat_match), linitial(columns));

	/*
	 * With triggers skipped, a foreign key costs the load nothing, and its rows need not keep to
	 * it.
	 */
	if (result_bool(rows, row, DEFERRABLE_IS_FOREIGN_KEY))
		return sets_rows_aside(sync) || sync->target->skips_triggers ? NULL : "foreign key";
	if (is_lookup && !only_adds(sync))
		return NULL;

	/* No row can break a unique index that has the source's own key in it. */
	if (!result_bool(rows, row, DEFERRABLE_IS_UNIQUE) ||
	    (identity->key_is_unique && !list_difference_ptr(identity->key, columns)))
		return is_lookup && is_whole ? "key" : "index";
	return sets_rows_aside(sync) ? NULL : "index";
}

static List *
list_deferred(Sync *sync)
{
	const TableInfo *table = sync->target->table;
	TextResult *rows =
	    target_fetch(sync->target, sync->target->dialect->write->list_deferrable(table));
	List *all = NIL;

	for (int row = 0; row < rows->nrows; row++)
	{
		Deferred *deferred = palloc(sizeof(Deferred));
		List *names = texts_from_literal(result_text(rows, row, DEFERRABLE_COLUMNS));
		List *columns = NIL;

		foreach_ptr (char, name, names)
			columns = lappend(columns, name ? column_find(table->columns, name) : NULL);
		*deferred = (Deferred){sync,
		                       choose_kind(sync, rows, row, columns),
		                       result_value(rows, row, DEFERRABLE_NAME),
		                       result_value(rows, row, DEFERRABLE_BUILD),
		                       texts_equal(names, column_names(table->key)) ? names : NIL,
		                       result_value(rows, row, DEFERRABLE_DROP)};
		if (deferred->kind)
			all = lappend(all, deferred);
	}
	return all;
}

/* Another job's runs would find the table without the indexes that they need. */
static bool
shares_table(Sync *sync)
{
	return sync->plan->shard.columns || neighbours_list_sharers(sync)->nrows > 0;
}

/* Without this test, each run of a job whose source is empty would drop and build them all. */
static bool
source_has_rows(const Sync *sync)
{
	Select select = {"1", &(Range){.condition = capture_all_rows(sync->capture)}, .one_row = true};

	return select_first_row(sync->source, select_build(sync->source, &select), 1) != NIL;
}

bool
deferral_is_due(Sync *sync)
{
	const Target *target = sync->target;

	if (!job_bool(sync->job, "defer_indexes") || !target->dialect->write->list_deferrable ||
	    sync->checkpoint->has_rows || sync->checkpoint->is_in_step ||
	    capture_has_passed_rows(sync->capture->state) || target->table->is_distributed ||
	    (target->session->connection && xact_mode() == XACT_CALLER) ||
	    (sync->has_created && sync->source->table->rows < LEAST_ROWS_OF_NEW_TABLE))
		return false;
	return list_deferred(sync) && target_is_empty(sync->target) && !shares_table(sync) &&
	       source_has_rows(sync);
}

static void
store(const Deferred *deferred)
{
	const Sync *sync = deferred->sync;

	catalog_query(
	    "INSERT INTO tidemark.deferred_index VALUES ($1, $2, $3, $4, $5, $6, $7::text[], $8) "
	    "ON CONFLICT (job_name, table_name, kind, name) "
	    "DO UPDATE SET (target, definition, key, table_id) = ($2, $6, excluded.key, $8)",
	    8, sync->job->name, sync->target->session->connection, sync->target->table->sql_name,
	    deferred->name, deferred->kind, deferred->definition,
	    deferred->key ? texts_to_literal(deferred->key) : NULL, sync->target->table->id);
}

static void
drop(void *argument)
{
	const Deferred *deferred = argument;
	Target *target = deferred->sync->target;

	target->routines->run_or_undo(target, deferred->drop);
}

/*
 * Drops those of a table's that are foreign keys, or else the others. One that is in use, or that
 * something depends on, just stays.
 */
static void
drop_some(Sync *sync, bool foreign_keys)
{
	List *chosen = NIL;

	foreach_ptr (Deferred, deferred, list_deferred(sync))
		if ((strcmp(deferred->kind, "foreign key") == 0) == foreign_keys)
			chosen = lappend(chosen, deferred);
	foreach_ptr (Deferred, deferred, chosen)
		store(deferred);
	if (chosen && sync->target->session->connection)
		xact_commit_to_disk();
	foreach_ptr (Deferred, deferred, chosen)
		(void) xact_try(drop, deferred);
	target_commit(sync->target);
	xact_commit();
}

/*
 * A run that a guard refuses must leave the table alone. The foreign keys go first, since each
 * keeps the index that it refers to from being dropped.
 */
void
deferral_drop(const List *syncs)
{
	foreach_ptr (Sync, sync, syncs)
		if (job_text(sync->job, "min_rows") || job_text(sync->job, "max_rows"))
			guard_size(sync, sync->capture->routines->plan_passes(sync->capture));
	foreach_ptr (Sync, sync, syncs)
		drop_some(sync, true);
	foreach_ptr (Sync, sync, syncs)
		drop_some(sync, false);
}

void
deferral_inspect(Sync *sync)
{
	const Target *target = sync->target;

	if (!job_bool(sync->job, "defer_indexes") || sync->job->mirror || sync->checkpoint->has_rows)
		return;
	if (!target->dialect->write->list_deferrable)
		run_note(sync->run, SEVERITY_INFO, "defer_indexes has no effect on this kind of target",
		         NULL);
	else if (target->table && target->table->indexes && !deferral_is_due(sync))
		run_note(
		    sync->run, SEVERITY_INFO,
		    psprintf("defer_indexes will drop no index of %s", target->table->label),
		    "It needs a source with rows, and an empty, unpartitioned table that the job's role owns and no other job loads.");
}
