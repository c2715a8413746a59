/*
 * The table itself shows that its key is owed, by a constraint that the key replaces. So the debt
 * outlives a crash, a reset of the checkpoint and even the job.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "sync/late_key.h"

#define LEAST_ROWS 100000

/* Values of other types may differ on the source, and be equal once they are converted. */
static bool
stays_distinct(const List *key)
{
	for (int i = 0; i < list_length(key); i++)
	{
		Oid type = ((Column *) list_nth(key, i))->wire;

		if (type != INT2OID && type != INT4OID && type != INT8OID && type != UUIDOID)
			return false;
	}
	return true;
}

/*
 * No index will stop a row that comes twice, as one may from a read that takes no snapshot. And a
 * remote target would be silent while it builds, which a connection takes for a fault.
 */
bool
late_key_suits(const Sync *sync)
{
	return !sync->target->session->connection && job_is(sync->job, "mode", "upsert") &&
	       sync->source->shape->rows >= LEAST_ROWS && sync->plan->key_is_unique &&
	       stays_distinct(sync->plan->key) && !sync->source->facts.reads_wait &&
	       !job_text(sync->job, "before_sql");
}

void
late_key_owe(Sync *sync)
{
	Target *target = sync->target;

	(void) target_change(target, target->dialect->write->owe_key(target->shape, sync->plan->key));
}

static bool
is_owed(Sync *sync)
{
	Target *target = sync->target;

	return !target->shape->key && !target->session->connection && !sync->plan->appends &&
	       !sync->plan->began &&
	       target_fetch(target, target->dialect->write->find_owed_key(target->shape))->nrows > 0;
}

static void
build(Sync *sync)
{
	Shape *table = sync->target->shape;
	TableIndex *index = palloc(sizeof(TableIndex));

	(void) target_change(sync->target,
	                     sync->target->dialect->write->add_owed_key(table, sync->plan->key));
	sync_commit(sync);
	*index = (TableIndex){sync->plan->key, true};
	table->indexes = lappend(table->indexes, index);
	table->key = index->columns;
}

void
late_key_before_pass(Sync *sync)
{
	if (is_owed(sync) && !target_is_empty(sync->target))
		build(sync);
}

void
late_key_build(Sync *sync)
{
	if (is_owed(sync))
		build(sync);
}
