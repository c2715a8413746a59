/*
 * Makes the changes that the foreign keys between a group's tables have kept out. A new row may
 * need the unique value of one that is still referred to, or rows of two tables may refer to each
 * other. The source has held all of these rows at once, so they fit; only a way there is needed.
 * The first of these that works is taken:
 *
 *     1. Sweeps over all tables, since a change to one may have cleared the way for another.
 *     2. The same, with the rows that a watermark has not seen, as those changed by a cascade.
 *     3. Detours (detour.c), with the checks of deferrable keys put off.
 *     4. The same for the other keys between the tables that wait. That alters those tables for the
 *        moment, so it needs their owner, and has their readers wait until the commit.
 *     5. A key that cascades or restricts does so even then. So it is dropped and added
 *        again, which checks all of its table's rows.
 *
 * What still cannot be written is a bad row like any other.
 */
#include "postgres.h"

#include "dialect/database.h"
#include "rows/selection.h"
#include "sync/constraints.h"
#include "sync/group.h"
#include "sync/repair.h"
#include "text/array.h"

/* Sweeps go on while a round lets in this share of the changes. Below it, detours are quicker. */
#define WORTHWHILE_SHARE 0.25

/* With no more changes than this, they go on while a round lets in any. */
#define FEW_CHANGES 32

/* The foreign keys whose checks are put off. */
typedef struct Lifting
{
	SyncGroup *group;
	List *deferred; /* of Link */
	List *dropped;
} Lifting;

/* Returns the member's Blocked, which is new and empty if nothing waited. */
static Blocked *
waiting_of(Sync *sync)
{
	Membership *member = sync->member;
	Pass *pass;

	if (member->waiting)
		return member->waiting;
	pass = pass_make((Pass){SCOPE_SOME, ACTION_RELOAD, .of_rejects = true});
	member->waiting = palloc(sizeof(Blocked));
	*member->waiting =
	    (Blocked){palloc(sizeof(Applier)),
	              .left = {batch_create(list_length(identity_full_key(&sync->plan->identity))),
	                       batch_create(0)}};
	*member->waiting->applier = apply_begin(sync, pass);
	return member->waiting;
}

/* Adds rows behind those that wait. Of two versions of a row, the later was read later. */
static void
add_rows(Blocked *waiting, const Applier *from, const Batch *rows)
{
	Applier *applier = waiting->applier;
	const Sync *sync = applier->sync;
	const RowIdentity *identity = &sync->plan->identity;
	Selection key = selection_make(identity->source_key, sync->source->columns);
	Batch *all = applier->reader
	                 ? reader_adopt_rows(from->reader, applier->reader, waiting->left.rows)
	                 : batch_create(rows->nfields);
	bool may_repeat = all->count > 0 && identity->key && identity->mode != MODE_APPEND;

	/* An append that cannot look for a row has only passes that just add theirs. */
	if (identity->mode == MODE_APPEND && !identity->repeat_match)
		unconstify(Pass *, applier->pass)->action = ACTION_LOAD;
	if (from->pass->action == ACTION_REPAIR || from->pass->action == ACTION_RETRY)
		capture_forget_rows(sync->capture, from->reader, rows);
	batch_append(all, rows);
	waiting->left.rows = may_repeat ? selection_last_rows(&key, all) : all;
	applier->reader = reader_replay(from->reader, waiting->left.rows);
}

void
settle_later(Applier *applier, Changes left)
{
	MemoryContext outer = MemoryContextSwitchTo(applier->sync->group->memory);

	if (left.gone->count > 0)
		batch_append(waiting_of(applier->sync)->left.gone, left.gone);
	if (left.rows->count > 0)
		add_rows(waiting_of(applier->sync), applier, left.rows);
	MemoryContextSwitchTo(outer);
}

List *
settle_waiting(const SyncGroup *group)
{
	List *waiting = NIL;

	foreach_ptr (Sync, sync, group->syncs)
		if (sync->member->waiting)
			waiting = lappend(waiting, sync->member->waiting);
	return waiting;
}

/* Ends the wait of a member whose changes have been made or refused. */
static void
end_wait(Blocked *blocked)
{
	Sync *sync = blocked->applier->sync;

	apply_flush(blocked->applier);
	if (sync->has_undeleted && sync->capture->routines->complete_deletes)
		sync->capture->routines->complete_deletes(sync->capture, false);
	sync->member->waiting = NULL;
	sync->member->is_pending = true;
}

/* Sweeps for as long as that helps, parents first and then children first. Returns what is left. */
static List *
sweep_all(SyncGroup *group)
{
	List *waiting = settle_waiting(group);
	int64 before;

	foreach_ptr (Blocked, blocked, waiting)
		constraints_check_now(blocked->applier->sync, true);
	do
	{
		int count = list_length(waiting);

		before = blocked_count(waiting);
		for (int i = 0; i < 2 * count - 1; i++)
		{
			Blocked *blocked = list_nth(waiting, i < count ? i : 2 * count - 2 - i);

			blocked_enter(blocked);
			blocked->left = reorder_briefly(blocked->applier, blocked->left);
		}
	} while (before - blocked_count(waiting) >=
	         (before > FEW_CHANGES ? before * WORTHWHILE_SHARE : 1));
	foreach_ptr (Blocked, blocked, waiting)
		if (changes_count(blocked->left) == 0)
			end_wait(blocked);
	return settle_waiting(group);
}

/*
 * Compares each member whose capture can miss a change, and that is linked to one that waits.
 * Returns whether there was any.
 */
static bool
look_again(SyncGroup *group)
{
	bool has_looked = false;

	foreach_ptr (Sync, sync, group->syncs)
	{
		SyncMode mode = sync->plan->identity.mode;
		bool is_involved = false;
		Comparison *found;

		foreach_ptr (Link, link, sync->member->keys)
			is_involved |= link->child->member->waiting || link->parent->member->waiting;
		if (!is_involved || sync->capture->is_exact || !sync->capture->routines->incremental ||
		    (mode != MODE_UPSERT && mode != MODE_HISTORY) ||
		    job_text(sync->job, "upper_bound_query"))
			continue;
		group->current = sync->run;
		found = compare(sync,
		                COMPARE_VALUES | KEEP_MISSING | KEEP_DIFFERENT | KEEP_AHEAD | SKIP_REJECTED,
		                NULL);
		repair(sync, found);
		has_looked = true;
	}
	return has_looked;
}

static bool
try_sql(const Lifting *lifting, const Link *link, const char *sql)
{
	ErrorData *error = sql ? target_try_sql(link->child->target, sql) : NULL;

	if (error && error->sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION)
		lifting->group->refused_lift = psprintf(
		    "The changes can go in only if the checks of foreign key \"%s\" are put off, which the target "
		    "refused: %s. Let the role that writes own %s, or on PostgreSQL make the key DEFERRABLE or "
		    "set target_triggers to 'skip'.",
		    link->key->name, error->message, link->child->target->table->label);
	return !error;
}

static bool
lift_keys(void *argument)
{
	const Lifting *lifting = argument;
	const DatabaseDialect *dialect = dialect_of(lifting->group->target->kind)->database;

	foreach_ptr (Link, link, lifting->dropped)
		if (!try_sql(lifting, link, dialect->drop(link->key)))
			return false;
	foreach_ptr (Link, link, lifting->deferred)
		if (!try_sql(lifting, link, dialect->lift(link->key)))
			return false;
	return true;
}

static bool
restore_keys(void *argument)
{
	const Lifting *lifting = argument;
	const DatabaseDialect *dialect = dialect_of(lifting->group->target->kind)->database;

	foreach_ptr (Link, link, lifting->deferred)
		if (!try_sql(lifting, link, dialect->check_lifted(link->key)))
			return false;
	foreach_ptr (Link, link, dialect->restore ? lifting->deferred : NIL)
		if (!try_sql(lifting, link, dialect->restore(link->key)))
			return false;
	foreach_ptr (Link, link, lifting->dropped)
		if (!try_sql(lifting, link, link->key->creation))
			return false;
	return true;
}

/* Whether it refers to a value that can pass from one row to another while its children stay. */
static bool
refers_to_value(const Link *link)
{
	const List *key = link->parent->plan->identity.key;

	foreach_ptr (Column, column, key)
		if (texts_find(link->key->parents, column->name) < 0)
			return true;
	return list_length(link->key->parents) != list_length(key);
}

static bool
has_actions(const ForeignKey *key)
{
	return strcmp(key->on_delete, "NO ACTION") != 0 || strcmp(key->on_update, "NO ACTION") != 0;
}

/* Takes the detours. switched_off are the lifted Links that no longer cascade. */
static bool
write_lifted(const List *waiting, Lifting lifting, List *switched_off)
{
	bool is_written;

	lifting.group->switched_off = switched_off;
	is_written = detour_write_all(waiting, &(Detouring){lift_keys, restore_keys, &lifting, true});
	lifting.group->switched_off = NIL;

	/* PostgreSQL does not undo a SET CONSTRAINTS that an inner subtransaction has committed. */
	foreach_ptr (Link, link, is_written ? NIL : lifting.deferred)
		if (link->key->is_deferrable)
			(void) try_sql(
			    &lifting, link,
			    dialect_of(lifting.group->target->kind)->database->check_lifted(link->key));
	return is_written;
}

/* Steps 3 to 5. */
static bool
write_by_detours(SyncGroup *group, const List *waiting)
{
	bool lifted_keys_act = dialect_of(group->target->kind)->database->lifted_keys_act;
	List *deferrable = NIL;
	List *all = NIL;
	List *acting = NIL;

	foreach_ptr (Link, link, group->links)
	{
		if (!link->parent->member->waiting ||
		    !(link->child->member->waiting || refers_to_value(link)))
			continue;
		all = lappend(all, link);
		if (link->key->is_deferrable)
			deferrable = lappend(deferrable, link);
		if (lifted_keys_act && has_actions(link->key))
			acting = lappend(acting, link);
	}
	return write_lifted(waiting, (Lifting){group, deferrable, NIL}, NIL) ||
	       (list_length(all) > list_length(deferrable) &&
	        write_lifted(waiting, (Lifting){group, all, NIL}, lifted_keys_act ? NIL : all)) ||
	       (acting &&
	        write_lifted(waiting, (Lifting){group, list_difference_ptr(all, acting), acting},
	                     acting));
}

static void
settle_all(SyncGroup *group, bool refuses)
{
	List *waiting;

	if (!settle_waiting(group))
		return;
	waiting = sweep_all(group);
	if (waiting && refuses && look_again(group))
		waiting = sweep_all(group);
	if (!waiting)
		return;
	if (!write_by_detours(group, waiting))
	{
		if (!refuses)
			return;
		conflict_write_what_fits(waiting);
	}
	foreach_ptr (Blocked, blocked, waiting)
		end_wait(blocked);
}

void
settle(SyncGroup *group)
{
	settle_all(group, true);
}

void
settle_if_possible(SyncGroup *group)
{
	settle_all(group, false);
}
