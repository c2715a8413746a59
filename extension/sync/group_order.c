/* Finds the target's foreign keys between a group's members, and puts parents before children. */
#include "postgres.h"

#include "session/describe.h"
#include "sync/group.h"

static void
add_link(SyncGroup *group, const ForeignKey *key, Sync *child, Sync *parent)
{
	Link *link = palloc(sizeof(Link));
	char *name = dialect_qualify(child->target->dialect, NULL, key->schema, key->name);

	*link = (Link){key, child, parent};
	group->links = lappend(group->links, link);
	foreach_ptr (Sync, end, list_append_unique_ptr(list_make1(child), parent))
	{
		end->member->keys = lappend(end->member->keys, link);
		if (key->is_deferred)
			end->member->deferred = lappend(end->member->deferred, name);
	}
	if (child == parent)
		return;
	child->member->outgoing =
	    lappend(child->member->outgoing, columns_find(child->target->table->columns, key->columns));
	if (foreign_key_cascades(key))
	{
		Cascade *cascade = palloc(sizeof(Cascade));

		*cascade = (Cascade){key, columns_find(parent->target->table->columns, key->parents)};
		parent->member->cascades = lappend(parent->member->cascades, cascade);
	}
}

/* Whether a row can be written before its parent, with no lock on the table. */
static bool
is_weak(const Link *link)
{
	List *columns = columns_find(link->child->target->table->columns, link->key->columns);

	return columns_take_null(columns) || link->key->is_deferrable;
}

/* Whether the member refers to none of the others that are still to be placed. */
static bool
is_free(const Sync *sync, const List *unplaced, bool ignores_weak)
{
	foreach_ptr (Link, link, sync->member->keys)
		if (link->child == sync && link->parent != sync &&
		    list_member_ptr(unplaced, link->parent) && !(ignores_weak && is_weak(link)))
			return false;
	return true;
}

/* Whether a chain of foreign keys leads from the member back to it, among the unplaced. */
static bool
is_in_ring(Sync *sync, const List *unplaced)
{
	List *reached = list_make1(sync);

	foreach_ptr (Sync, each, reached)
		foreach_ptr (Link, link, each->member->keys)
		{
			if (link->child != each || link->parent == each ||
			    !list_member_ptr(unplaced, link->parent))
				continue;
			if (link->parent == sync)
				return true;
			reached = list_append_unique_ptr(reached, link->parent);
		}
	return false;
}

/* Returns the member at which to cut a ring: at best, one whose rows can precede their parents. */
static Sync *
cut_ring(const List *unplaced)
{
	Sync *first = NULL;

	foreach_ptr (Sync, sync, unplaced)
	{
		if (!is_in_ring(sync, unplaced))
			continue;
		if (is_free(sync, unplaced, true))
			return sync;
		first = first ? first : sync;
	}
	return first;
}

static List *
parents_first(const List *syncs)
{
	List *unplaced = list_copy(syncs);
	List *order = NIL;

	while (unplaced)
	{
		List *next = NIL;

		foreach_ptr (Sync, sync, unplaced)
			if (is_free(sync, unplaced, false))
				next = lappend(next, sync);
		foreach_ptr (Sync, sync, next ? next : list_make1(cut_ring(unplaced)))
		{
			order = lappend(order, sync);
			unplaced = list_delete_ptr(unplaced, sync);
		}
	}
	return order;
}

void
group_guard_delete(const Sync *sync, Write *write)
{
	List *cascades = list_copy(sync->member->cascades);
	List *self_references = list_copy(write->self_references);

	foreach_ptr (Link, link, sync->group->switched_off)
	{
		foreach_ptr (Cascade, cascade, sync->member->cascades)
			if (cascade->key == link->key)
				cascades = list_delete_ptr(cascades, cascade);
		foreach_ptr (SelfReference, reference, link->child == sync ? write->self_references : NIL)
			if (strcmp(reference->name, link->key->name) == 0)
				self_references = list_delete_ptr(self_references, reference);
	}
	write->cascades = cascades;
	write->self_references = self_references;
}

void
group_arrange(SyncGroup *group)
{
	bool skips = job_is(group->run->job, "target_triggers", "skip");

	foreach_ptr (Sync, sync, group->syncs)
		sync->member->rejects = reject_tracker(sync, REJECTS_OUTSTANDING);
	foreach_ptr (ForeignKey, key,
	             skips || !group->syncs ? NIL : describe_foreign_keys(group->target))
	{
		Sync *child = group_find(group, key->child_id);
		Sync *parent = group_find(group, key->parent_id);

		if (child && parent)
			add_link(group, key, child, parent);
	}
	group->syncs = parents_first(group->syncs);
}
