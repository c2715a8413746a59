/*
 * Lets a run pass over the members that have not changed, which are then said to rest.
 *
 * A run ends by storing fingerprints. The mirror's covers the catalogs of both ends, and all jobs
 * and checkpoints. A member's covers the rows of its two tables, and is stored only if another look
 * at those same rows would do nothing and say nothing. The next run asks for all fingerprints in a
 * few statements, and opens just the members whose own differs, or all if the mirror's does.
 *
 * Both ends must be PostgreSQL, whose rows show which transaction wrote them.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "catalog/catalog.h"
#include "catalog/rejected_row.h"
#include "dialect/database.h"
#include "mirror/run.h"
#include "session/describe.h"
#include "text/array.h"

/* All members are opened at least this often, so that their checkpoints do not grow old. */
#define LONGEST_REST "interval '1 hour'"

typedef enum End
{
	SOURCE,
	TARGET
} End;

/* A member's fingerprint. Each array is indexed by End. */
typedef struct Fingerprint
{
	const Job *member;
	char *target_id;
	char *table[2]; /* as a FROM item */
	char *rows[2];  /* what table_fingerprints() said of it */
} Fingerprint;

/* A member that has a stored fingerprint. */
typedef struct Sleeper
{
	Fingerprint was;
	Fingerprint now;
	bool rests;
} Sleeper;

struct Rest
{
	SyncGroup *group;
	char *jobs;       /* a fingerprint of all jobs' settings */
	char *catalog[2]; /* and of each End's catalog */
	List *lacking[2]; /* the ids of its tables that can have none */
	char *moment[2];  /* its CATALOG_MOMENT */
	char *whole;      /* the mirror's fingerprint as the run began */
	List *sleepers;   /* a Sleeper or NULL for each member; NIL if all must be opened */
	bool any_rests;
	List *left; /* the Fingerprint of each open member that may rest from now on */
};

static Session *
session_of(const Rest *rest, End end)
{
	return end == SOURCE ? rest->group->source : rest->group->target;
}

static const DatabaseDialect *
database_of(const Session *session)
{
	return dialect_of(session->kind)->database;
}

static void
read_catalog(Rest *rest, End end)
{
	Session *session = session_of(rest, end);
	TextResult *row = session_query(session, database_of(session)->catalog_fingerprint, 0);

	rest->catalog[end] = result_value(row, 0, CATALOG_FINGERPRINT);
	rest->lacking[end] = texts_from_literal(result_value(row, 0, CATALOG_LACKING));
	rest->moment[end] = result_text(row, 0, CATALOG_MOMENT);
}

/* Sets rows, at one end, in each of these Fingerprints. */
static void
read_tables(const Rest *rest, End end, const List *fingerprints)
{
	Session *session;
	List *tables = NIL;
	TextResult *rows;

	foreach_ptr (Fingerprint, fingerprint, fingerprints)
		tables = lappend(tables, fingerprint->table[end]);
	if (!tables)
		return;
	session = session_of(rest, end);
	rows = session_fetch(session, database_of(session)->table_fingerprints(tables));
	foreach_ptr (Fingerprint, fingerprint, fingerprints)
		fingerprint->rows[end] = result_value(rows, foreach_current_index(fingerprint), 0);
}

/*
 * Whatever changes a checkpoint, be it an edit, a repair or a run that was cut short, gives it a
 * new xmin.
 */
static char *
mirror_fingerprint(const Rest *rest)
{
	const Job *mirror = rest->group->run->job;
	TextResult *checkpoints = catalog_query(
	    "SELECT coalesce(sum(hashtextextended(c.xmin::text, 0)), 0) FROM tidemark.sync_job j "
	    "JOIN tidemark.sync_checkpoint c ON c.checkpoint_key = coalesce(j.checkpoint_key, j.name) WHERE j.mirror = $1",
	    1, mirror->name);

	return psprintf("%d/%s/%s/%s/%s", mirror->version, rest->jobs, result_value(checkpoints, 0, 0),
	                rest->catalog[SOURCE], rest->catalog[TARGET]);
}

static char *
encode(const Fingerprint *fingerprint)
{
	return texts_to_literal(
	    lappend(list_make5(int_text(fingerprint->member->version), fingerprint->target_id,
	                       fingerprint->table[SOURCE], fingerprint->table[TARGET],
	                       fingerprint->rows[SOURCE]),
	            fingerprint->rows[TARGET]));
}

/* Returns NULL if the text is of another version of the member. */
static Sleeper *
decode(const Job *member, const char *text)
{
	List *parts = texts_from_literal(text);
	Sleeper *sleeper = palloc0(sizeof(Sleeper));

	if (strcmp(linitial(parts), int_text(member->version)) != 0)
		return NULL;
	sleeper->was = sleeper->now = (Fingerprint){member,
	                                            lsecond(parts),
	                                            {lthird(parts), lfourth(parts)},
	                                            {list_nth(parts, 4), list_nth(parts, 5)}};
	return sleeper;
}

/* Finds the members' stored fingerprints, unless the mirror's own no longer holds. */
static void
find_sleepers(Rest *rest, const List *entries)
{
	List *names = NIL;
	TextResult *stored;

	if (!catalog_exists(
	        "SELECT FROM tidemark.sync_job_state WHERE job_name = $1 AND fingerprint = $2 AND "
	        "  fingerprint_at BETWEEN clock_timestamp() - " LONGEST_REST " AND clock_timestamp()",
	        2, rest->group->run->job->name, rest->whole))
		return;
	foreach_ptr (Entry, entry, entries)
		names = lappend(names, entry->member->name);
	stored = catalog_query(
	    "SELECT fingerprint FROM unnest($1::text[]) WITH ORDINALITY AS wanted (job_name, place) "
	    "LEFT JOIN tidemark.sync_job_state USING (job_name) ORDER BY place",
	    1, texts_to_literal(names));
	foreach_ptr (Entry, entry, entries)
	{
		const char *text = result_text(stored, foreach_current_index(entry), 0);

		rest->sleepers = lappend(rest->sleepers, text ? decode(entry->member, text) : NULL);
	}
}

static bool
is_unchanged(const Sleeper *sleeper, End end)
{
	return strcmp(sleeper->was.rows[end], sleeper->now.rows[end]) == 0;
}

static int64
count_rows(const Fingerprint *fingerprint, End end)
{
	return strtoll(fingerprint->rows[end], NULL, 10);
}

/*
 * Wakes each member whose table refers to one that does not rest. A change of the parent may need
 * the child's help to get in, or may cascade into it.
 */
static void
wake_children(const Rest *rest)
{
	List *keys = describe_foreign_keys(rest->group->target);
	List *resting = NIL;
	bool has_woken = true;

	foreach_ptr (Sleeper, sleeper, rest->sleepers)
		resting = lappend(resting, sleeper && sleeper->rests ? sleeper->was.target_id : NULL);
	while (has_woken)
	{
		has_woken = false;
		foreach_ptr (ForeignKey, key, keys)
		{
			int child = texts_find(resting, key->child_id);

			if (child < 0 || texts_find(resting, key->parent_id) >= 0)
				continue;
			((Sleeper *) list_nth(rest->sleepers, child))->rests = false;
			lfirst(list_nth_cell(resting, child)) = NULL;
			has_woken = true;
		}
	}
}

/*
 * Takes the sleepers' fingerprints at one end. A poll notes the moment at which none had changed,
 * and later ones scan no table there until that server has committed something.
 */
static void
look_at(const Rest *rest, End end, const List *fingerprints)
{
	Poll *poll = rest->group->run->poll;
	char *moment = poll && rest->moment[end] && fingerprints
	                   ? psprintf("%s/%s", rest->moment[end], rest->whole)
	                   : NULL;
	uint64 note =
	    moment ? hash_bytes_extended((const unsigned char *) moment, (int) strlen(moment), 0) : 0;

	if (note != 0 && note == poll->notes[end])
		return;
	read_tables(rest, end, fingerprints);
	foreach_ptr (Sleeper, sleeper, rest->sleepers)
		if (sleeper && !is_unchanged(sleeper, end))
			note = 0;
	if (poll)
		poll->notes[end] = note;
}

/* Decides which members rest. */
static void
compare_fingerprints(Rest *rest)
{
	List *fingerprints = NIL;
	bool all_rest = true;

	foreach_ptr (Sleeper, sleeper, rest->sleepers)
		if (sleeper)
			fingerprints = lappend(fingerprints, &sleeper->now);
	look_at(rest, SOURCE, fingerprints);
	look_at(rest, TARGET, fingerprints);
	foreach_ptr (Sleeper, sleeper, rest->sleepers)
	{
		if (sleeper)
			sleeper->rests = is_unchanged(sleeper, SOURCE) && is_unchanged(sleeper, TARGET);
		all_rest &= sleeper && sleeper->rests;
	}
	if (!all_rest && fingerprints)
		wake_children(rest);
}

Rest *
rest_begin(SyncGroup *group, const List *entries)
{
	Rest *rest = palloc0(sizeof(Rest));

	if (run_is_adhoc(group->run) || xact_mode() == XACT_CALLER || !group->is_consistent ||
	    !database_of(group->source)->catalog_fingerprint ||
	    !database_of(group->target)->catalog_fingerprint)
		return rest;
	rest->group = group;
	rest->jobs = result_value(
	    catalog_query("SELECT sum(hashtextextended(xmin::text, 0)) FROM tidemark.sync_job", 0), 0,
	    0);
	read_catalog(rest, SOURCE);
	read_catalog(rest, TARGET);
	rest->whole = mirror_fingerprint(rest);
	if (!group->run->force)
		find_sleepers(rest, entries);
	compare_fingerprints(rest);
	return rest;
}

static Sleeper *
sleeper_at(const Rest *rest, int place)
{
	return rest->sleepers ? list_nth(rest->sleepers, place) : NULL;
}

void
rest_open(Rest *rest, SyncGroup *group, Job *member, int place)
{
	Sleeper *sleeper = sleeper_at(rest, place);
	Sync *sync;

	if (sleeper && sleeper->rests)
	{
		rest->any_rests = true;
		group->resting_rows += count_rows(&sleeper->now, TARGET);
		return;
	}
	sync = group_open(group, member);
	if (!sleeper)
		return;
	sync->member->knows_growth = is_unchanged(sleeper, TARGET);
	sync->member->growth = count_rows(&sleeper->now, SOURCE) - count_rows(&sleeper->was, SOURCE);
}

static bool
has_fingerprint(const Rest *rest, End end, const TableInfo *table)
{
	return table->has_xids && !table->has_policies && texts_find(rest->lacking[end], table->id) < 0;
}

/* A fingerprint costs a scan, so a watermark that needs none is better off without. */
static bool
can_rest(const Rest *rest, const Sync *sync)
{
	const Checkpoint *checkpoint = sync->checkpoint;
	const Job *job = sync->job;

	return has_fingerprint(rest, SOURCE, sync->source->table) &&
	       has_fingerprint(rest, TARGET, sync->target->table) && capture_can_rest(sync->capture) &&
	       !job_text(job, "delete_check_interval") && !job_text(job, "min_rows") &&
	       !(job_text(job, "watermark") && job_is(job, "on_delete", "ignore")) &&
	       !checkpoint->unfilled && !sync->seeks_returned && !sync->has_removed;
}

/* Returns the fingerprint that this run has taken of the member's source already, or NULL. */
static char *
known_source_rows(const Rest *rest, const Job *member)
{
	foreach_ptr (Sleeper, sleeper, rest->sleepers)
		if (sleeper && sleeper->now.member == member)
			return sleeper->now.rows[SOURCE];
	return NULL;
}

void
rest_note_source(Rest *rest)
{
	List *unknown = NIL;

	foreach_ptr (Sync, sync, rest->group ? rest->group->syncs : NIL)
	{
		Fingerprint *fingerprint = palloc(sizeof(Fingerprint));

		if (!can_rest(rest, sync))
			continue;
		*fingerprint = (Fingerprint){sync->job,
		                             sync->target->table->id,
		                             {sync->source->table->sql_rows, sync->target->table->sql_rows},
		                             .rows = {known_source_rows(rest, sync->job)}};
		rest->left = lappend(rest->left, fingerprint);
		if (!fingerprint->rows[SOURCE])
			unknown = lappend(unknown, fingerprint);
	}
	read_tables(rest, SOURCE, unknown);
}

static void
store(const char *job_name, const char *fingerprint)
{
	catalog_query(
	    "UPDATE tidemark.sync_job_state SET fingerprint = $2 WHERE job_name = $1 AND fingerprint IS DISTINCT FROM $2",
	    2, job_name, fingerprint);
}

static const Fingerprint *
find_left(const Rest *rest, const Job *member)
{
	foreach_ptr (Fingerprint, fingerprint, rest->left)
		if (fingerprint->member == member)
			return fingerprint;
	return NULL;
}

void
rest_store(Rest *rest)
{
	SyncGroup *group = rest->group;
	const char *name;

	if (!group || !group->syncs)
		return;
	name = group->run->job->name;

	/* A table that is owed a foreign key needs its parent open. */
	foreach_ptr (Sync, sync, group->syncs)
		if (sync->checkpoint->owed != OWED_NOTHING)
			return;

	/* The run may have built indexes. Members that rest have not seen what else has changed. */
	if (!rest->any_rests)
		read_catalog(rest, TARGET);
	read_tables(rest, TARGET, rest->left);
	foreach_ptr (Sync, sync, group->syncs)
	{
		const Fingerprint *fingerprint = find_left(rest, sync->job);

		/* A member that has warned must go on warning. */
		store(sync->job->name,
		      fingerprint && !sync->run->has_warned && reject_rows_count(sync->job->name) == 0
		          ? encode(fingerprint)
		          : NULL);
	}
	store(name, mirror_fingerprint(rest));
	if (!rest->sleepers)
		catalog_query(
		    "UPDATE tidemark.sync_job_state SET fingerprint_at = clock_timestamp() WHERE job_name = $1",
		    1, name);
}
