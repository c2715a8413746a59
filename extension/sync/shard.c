/*
 * Several jobs can load one table if each names its shard: it adds a computed column that is a
 * constant. That column joins the job's key, and the job reads, changes and deletes only the rows
 * that have its value.
 *
 * The checkpoint records the name. If that changes, the job takes its rows along.
 */
#include "postgres.h"

#include "sync/context.h"
#include "text/array.h"

bool
shard_is_apart(const Sync *sync, const TextResult *loaders, int row)
{
	Shard shard = sync->plan->shard;

	if (!shard.columns)
		return false;
	return result_bool(loaders, row, LOADER_MAY_HAVE_SHARD) ||
	       (texts_equal(column_names(shard.columns),
	                    texts_from_literal(result_text(loaders, row, LOADER_SHARD_COLUMNS))) &&
	        !texts_equal(shard.values,
	                     texts_from_literal(result_text(loaders, row, LOADER_SHARD_VALUES))));
}

/* Returns the job's shard with the values that its rows have now: NULL in a column that is new. */
static Shard
shard_as_loaded(const Sync *sync)
{
	const TargetRecord *was = &sync->loaded;
	Shard shard = {sync->plan->shard.columns, NIL};

	foreach_ptr (Column, column, shard.columns)
	{
		int index = texts_find(was->shard_columns, column->name);
		bool is_known = index >= 0 && index < list_length(was->shard_values);

		shard.values = lappend(shard.values, is_known ? list_nth(was->shard_values, index) : NULL);
	}
	return shard;
}

bool
shard_has_changed(const Sync *sync)
{
	return !texts_equal(shard_as_loaded(sync).values, sync->plan->shard.values);
}

void
shard_open(Sync *sync)
{
	sync->target->shard = sync->checkpoint->has_rows ? shard_as_loaded(sync) : sync->plan->shard;
}

/* Returns another job that may have rows in the shard, or NULL. */
static char *
find_rival(Sync *sync, Shard shard)
{
	TextResult *jobs = neighbours_list_sharers(sync);

	for (int row = 0; row < jobs->nrows; row++)
	{
		List *values = texts_from_literal(result_text(jobs, row, LOADER_SHARD_VALUES));

		if (!result_text(jobs, row, LOADER_MAY_HAVE_SHARD) &&
		    (list_length(values) < list_length(shard.values) || texts_equal(values, shard.values)))
			return result_value(jobs, row, LOADER_NAME);
	}
	return NULL;
}

static void
refuse_move(const Sync *sync, const char *rival)
{
	ereport(
	    ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	    errmsg("the rows of %s cannot be told from those of job \"%s\"", sync->target->table->label,
	           rival),
	    errdetail("The job's shard is now (%s) = (%s).",
	              names_join(column_names(sync->plan->shard.columns)),
	              names_join(sync->plan->shard.values)),
	    errhint("Give each job another constant in computed_columns, and set that column in the "
	            "rows that each has loaded."));
}

/*
 * Rows with no name are the job's own unless another job loads the table, as they would be if it
 * had no shard. After a reset, the rows under an earlier name may be from another source.
 */
void
shard_claim_rows(Sync *sync)
{
	Target *target = sync->target;
	bool has_rows = sync->checkpoint->has_rows;
	Shard from, to = sync->plan->shard;
	char *rival;

	if (!has_rows)
		sync->loaded.shard_columns = NIL;
	from = target->shard = shard_as_loaded(sync);
	if (shard_has_changed(sync) && !target_is_empty(target))
	{
		if (!(rival = find_rival(sync, from)) && !(rival = find_rival(sync, to)))
			(void) target_move_shard(target, from, to);
		else if (has_rows)
			refuse_move(sync, rival);
	}
	target->shard = to;
}
