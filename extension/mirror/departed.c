/*
 * The copy of a table that is gone from the source is kept, and no longer changes. A foreign key
 * between it and a table that does change would in time stop the mirror, or cascade into the copy.
 * The source has lost that key with the table, so the target loses it too.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "dialect/database.h"
#include "mirror/run.h"
#include "session/describe.h"
#include "text/array.h"

static void
drop_key(Sync *sync, const ForeignKey *key)
{
	char *sql = dialect_of(sync->group->target->kind)->database->drop(key);
	ErrorData *error = target_try_sql(sync->target, sql);

	run_warn(
	    sync->group->run,
	    psprintf(
	        "foreign key \"%s\" of %s.%s involves a table that is gone from the source, and %s",
	        key->name, key->schema, key->table, error ? "may stop the mirror" : "has been dropped"),
	    error ? psprintf("Drop it on the target, which refused that: %s", error->message) : NULL);
	target_commit(sync->target);
}

void
departed_untie(SyncGroup *group, const Roster *roster)
{
	List *keys = NIL;
	List *ids = NIL;
	TextResult *copies;

	foreach_ptr (Entry, entry, roster->entries)
		if (entry->is_gone)
			keys = lappend(keys, entry->member->checkpoint_key);
	if (!keys || job_is(group->run->job, "target_triggers", "skip"))
		return;
	copies = catalog_query(
	    "SELECT state->'target'->>'id' FROM tidemark.sync_checkpoint WHERE checkpoint_key = ANY ($1::text[])",
	    1, texts_to_literal(keys));
	for (int row = 0; row < copies->nrows; row++)
		ids = lappend(ids, result_text(copies, row, 0));
	foreach_ptr (ForeignKey, key, describe_foreign_keys(group->target))
	{
		Sync *child = group_find(group, key->child_id);
		Sync *parent = group_find(group, key->parent_id);

		if (!child != !parent && texts_find(ids, child ? key->parent_id : key->child_id) >= 0)
			drop_key(child ? child : parent, key);
	}
}
