/*
 * Other jobs that write to the same database: those that load the same table, and those whose
 * tables refer to it by a foreign key. Each job commits by itself, so one can undo another's work.
 */
#include "postgres.h"

#include "sync/constraints.h"
#include "sync/group.h"
#include "text/array.h"

/* Ends every hint about tables that are tied by foreign keys. */
#define RELATED_TABLES_ADVICE                                                                      \
	"Separate jobs cannot change related tables in one transaction; tidemark.create_mirror can."

/* A table that refers to the target, or to a table that a delete from the target cascades into. */
typedef struct Referrer
{
	char *label;
	char *foreign_key;
	bool changes;        /* a delete changes its rows, and does not fail */
	TextResult *loaders; /* the jobs that load it */
} Referrer;

static TextResult *
find_loaders(Sync *sync, const char *schema, const char *table)
{
	return checkpoint_jobs_loading(sync->job, target_database(sync->target), schema, table);
}

TextResult *
neighbours_list_sharers(Sync *sync)
{
	return find_loaders(sync, sync->target->table->schema, sync->target->table->name);
}

void
neighbours_note_sharers(Sync *sync)
{
	const TableInfo *table = sync->target->table;
	const TableName *name = sync->target->name;
	TextResult *jobs = table ? neighbours_list_sharers(sync)
	                         : find_loaders(sync, name->schema.text, name->table.text);

	for (int row = 0; row < jobs->nrows; row++)
	{
		/* Two appends only add rows. */
		if ((sync->plan->identity.mode == MODE_APPEND && result_bool(jobs, row, LOADER_APPENDS)) ||
		    shard_is_apart(sync, jobs, row))
			continue;
		run_note_gap(sync->run, GAP_PRESENT,
		             psprintf("job \"%s\" also loads %s, and each may overwrite the other's rows",
		                      result_value(jobs, row, LOADER_NAME),
		                      table ? table->label : name->typed),
		             "Give each job a table of its own. Or have each name its shard, as with "
		             "computed_columns => '{\"shard\": \"''east''\"}', and add that to the key.");
		return;
	}
}

/*
 * Lists the Referrers of the target, following each cascade. Returns NIL if no delete reaches them.
 */
static List *
find_referrers(Sync *sync)
{
	Target *target = sync->target;
	List *ids =
	    sync->plan->keeps_deleted || target->skips_triggers ? NIL : list_make1(target->table->id);
	List *referrers = NIL;

	for (int i = 0; i < list_length(ids); i++)
	{
		TextResult *rows =
		    target_fetch(target, target->dialect->list_referrers(target->table, list_nth(ids, i)));

		for (int row = 0; row < rows->nrows; row++)
		{
			Referrer *referrer = palloc(sizeof(Referrer));
			char *id = result_value(rows, row, REFERRER_ID);
			char *schema = result_value(rows, row, REFERRER_SCHEMA);
			char *name = result_value(rows, row, REFERRER_NAME);

			/* Only a replace deletes a row that another member still refers to. */
			if (sync->group && group_find(sync->group, id) &&
			    sync->plan->identity.mode != MODE_REPLACE)
				continue;
			*referrer = (Referrer){
			    psprintf("%s.%s", schema, name), result_value(rows, row, REFERRER_KEY),
			    result_bool(rows, row, REFERRER_CHANGES), find_loaders(sync, schema, name)};
			referrers = lappend(referrers, referrer);
			if (result_bool(rows, row, REFERRER_DELETES) && texts_find(ids, id) < 0)
				ids = lappend(ids, id);
		}
	}
	return referrers;
}

static char *
loader_name(const Referrer *referrer)
{
	return referrer->loaders->nrows > 0 ? result_value(referrer->loaders, 0, LOADER_NAME) : NULL;
}

/*
 * Whether a cascade would take rows that the referrer's job should have, and would not load again.
 * A row that its table on the source has lost has lost its children there too, but one that a
 * replace deletes or a filter leaves out has not.
 */
static bool
does_damage(const Sync *sync, const Referrer *referrer)
{
	const Source *source = sync->source;

	if (!referrer->changes || !loader_name(referrer))
		return false;
	if (result_bool(referrer->loaders, 0, LOADER_KEEPS_ROWS))
		return true;
	return result_bool(referrer->loaders, 0, LOADER_INCREMENTAL) &&
	       (sync->plan->identity.mode == MODE_REPLACE || source->filter ||
	        !source->table->is_table || sync->policies.digest);
}

static char *
describe(const Sync *sync, const Referrer *referrer)
{
	const char *job = loader_name(referrer);

	return psprintf("through foreign key \"%s\", a delete from %s %s rows of %s%s",
	                referrer->foreign_key, sync->target->table->label,
	                referrer->changes ? "deletes or changes" : "fails on", referrer->label,
	                job ? psprintf(", which job \"%s\" loads", job) : "");
}

static char *
way_out(const Sync *sync, const Referrer *referrer)
{
	const char *job = loader_name(referrer);
	const char *way = "Set on_delete to 'flag', which deletes no row.";

	if (sync->plan->identity.mode == MODE_REPLACE)
		way = "Use mode upsert with on_delete, which deletes only the rows that are gone.";
	else if (job && !referrer->changes)
		way = psprintf(
		    "Give job \"%s\" on_delete => 'delete', on_bad_row => 'reject' and no after_job, run it, and run this "
		    "job again. Or set on_delete to 'flag' in both.",
		    job);
	return job ? psprintf("%s " RELATED_TABLES_ADVICE, way) : pstrdup(way);
}

void
neighbours_note_referrers(Sync *sync)
{
	if (sync->plan->identity.mode != MODE_REPLACE && job_is(sync->job, "on_delete", "ignore"))
		return;
	foreach_ptr (Referrer, referrer, find_referrers(sync))
		run_note(sync->run,
		         does_damage(sync, referrer) && sync->plan->identity.mode == MODE_REPLACE
		             ? SEVERITY_ERROR
		             : SEVERITY_WARNING,
		         describe(sync, referrer), way_out(sync, referrer));
}

void
neighbours_guard(Sync *sync)
{
	List *blockers = NIL;
	const char *way = NULL;

	foreach_ptr (Referrer, referrer, find_referrers(sync))
	{
		char *effect = describe(sync, referrer);
		bool damages = does_damage(sync, referrer);

		if (damages && !sync->run->force)
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST), errmsg("%s", effect),
			        errdetail("That job would not restore them. Nothing was removed."),
			        errhint("%s To delete anyway, pass force => true.", way_out(sync, referrer)));
		if (damages)
			checkpoint_gap_add(result_value(referrer->loaders, 0, LOADER_KEY), effect);
		if (referrer->changes && loader_name(referrer))
			run_warn(sync->run, effect, way_out(sync, referrer));
		if (!referrer->changes)
			blockers = lappend(blockers, referrer->label);
		if (!referrer->changes && (!way || loader_name(referrer)))
			way = way_out(sync, referrer);
	}
	sync->referrers_hint =
	    way ? psprintf("Rows of %s refer to the target. %s", names_join(blockers), way) : NULL;
}

void
neighbours_note_cascade(Sync *sync)
{
	Target *target = sync->target;
	TextResult *rows =
	    target_fetch(target, target->dialect->list_referrers(target->table, target->table->id));

	if (sync->group)
		sync->group->has_cascaded = true;
	if (constraints_of(sync)->follows_itself && run_is_adhoc(sync->run))
		checkpoint_gap_add(sync->job->checkpoint_key, CASCADE_GAP);
	else if (constraints_of(sync)->follows_itself)
		sync->checkpoint->unfilled = true;
	for (int row = 0; row < rows->nrows; row++)
	{
		TextResult *loaders = find_loaders(sync, result_value(rows, row, REFERRER_SCHEMA),
		                                   result_value(rows, row, REFERRER_NAME));

		for (int job = 0; job < loaders->nrows; job++)
			checkpoint_gap_add(result_value(loaders, job, LOADER_KEY), CASCADE_GAP);
	}
}

void
neighbours_explain(void *argument)
{
	const Sync *sync = argument;

	if (sync->referrers_hint && (geterrcode() == ERRCODE_FOREIGN_KEY_VIOLATION ||
	                             geterrcode() == ERRCODE_RESTRICT_VIOLATION))
		errhint("%s", sync->referrers_hint);
}
