/*
 * Creating, changing and dropping jobs.
 *
 * create_job() and the trigger on UPDATE both end in definition_changed(). No trigger acts on an
 * INSERT that brings its own version, which is what a restore does.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "api/background.h"
#include "api/jobs.h"
#include "base/arguments.h"
#include "base/lock.h"
#include "catalog/catalog.h"
#include "compat.h"
#include "job/definition.h"
#include "job/kind.h"
#include "mirror/mirror.h"
#include "run/record.h"
#include "schedule/schedule.h"
#include "sync/deferral.h"
#include "text/array.h"

PG_FUNCTION_INFO_V1(tidemark_create_job);
PG_FUNCTION_INFO_V1(tidemark_drop_job);
PG_FUNCTION_INFO_V1(tidemark_job_trigger);

static bool
setting_changed(const Job *old, const Job *job, const char *setting)
{
	int number = SPI_fnumber(job->columns, setting);
	Form_pg_attribute column = TupleDescAttr(job->columns, number - 1);
	bool was_null, is_null;
	Datum was = heap_getattr(old->row, number, old->columns, &was_null);
	Datum is = heap_getattr(job->row, number, job->columns, &is_null);

	if (was_null || is_null)
		return was_null != is_null;
	return !datum_image_eq(was, is, column->attbyval, column->attlen);
}

/* Return the names of the settings that differ, apart from version. */
static List *
changed_settings(const Job *old, const Job *job)
{
	List *settings = NIL;

	for (int i = 0; i < job->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(job->columns, i);
		char *setting = NameStr(column->attname);

		if (!column->attisdropped && strcmp(setting, "version") != 0 &&
		    setting_changed(old, job, setting))
			settings = lappend(settings, setting);
	}
	return settings;
}

/*
 * Whether an edit only disables the job, or clears its schedule, poll_interval or after_job. Such
 * an edit is not validated, so that a job can be switched off even if it has lost its connection or
 * its owner.
 */
static bool
only_switches_off(const Job *old, const Job *job)
{
	foreach_ptr (char, setting, changed_settings(old, job))
	{
		bool starts_job = strcmp(setting, "schedule") == 0 || strcmp(setting, "after_job") == 0 ||
		                  strcmp(setting, "poll_interval") == 0;

		if (!(starts_job && !job_text(job, setting)) &&
		    !(strcmp(setting, "enabled") == 0 && !job_bool(job, setting)))
			return false;
	}
	return true;
}

/* Raise unless the current user may act as the job's owner. */
static void
check_new_owner(const Job *job)
{
	const char *owner = GetUserNameFromId(job->owner, false);

	if (!member_can_set_role(GetUserId(), job->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to give job \"%s\" to role \"%s\"", job->name, owner),
		        errdetail("A job runs as its owner, so you must be able to SET ROLE to it."));
}

/* Add the definition to the job's history. reset_staleness restarts the clock for stale_after. */
static void
record_version(const Job *job, bool reset_staleness)
{
	catalog_query(
	    "WITH kept AS ("
	    "  INSERT INTO tidemark.sync_job_version (job_name, version, changed_by, definition)"
	    "  SELECT name, version, $2, to_jsonb(j) - 'version'"
	    "  FROM tidemark.sync_job j WHERE name = $1)"
	    "INSERT INTO tidemark.sync_job_state (job_name) SELECT $1 WHERE $3::boolean "
	    "ON CONFLICT (job_name) DO UPDATE SET watched_since = clock_timestamp()",
	    3, job->name, GetUserNameFromId(GetOuterUserId(), false), bool_text(reset_staleness));
}

/*
 * Validate a job whose row is already stored, and update its history and schedule. old is NULL for
 * a new job.
 */
static void
definition_changed(const Job *old, const Job *job)
{
	if (!old || !only_switches_off(old, job))
	{
		job_validate(job);
		job_claim_checkpoint(old, job);
		if (old ? setting_changed(old, job, "after_job") || setting_changed(old, job, "mirror")
		        : job_text(job, "after_job") != NULL)
			job_check_upstream(job);
	}
	record_version(job, !old || (job_bool(job, "enabled") && !job_bool(old, "enabled")));
	schedule_job_changed(old, job);
	if (old && job_is(job, "kind", "mirror"))
		mirror_update_members(old, job);
	else if (job->mirror)
		mirror_note_own_settings(old, job);
}

/* Store a new job, and return false if its name is taken. */
static bool
insert_job(const char *name, const JobKind *kind, const Settings *settings)
{
	Job *job;

	for (int i = 0; i < settings->count; i++)
		if (settings->nulls[i] != 'n')
			settings->values[i] = job_setting_normalize(settings->names[i], settings->values[i]);
	if (catalog_query_typed(
	        psprintf("INSERT INTO tidemark.sync_job (version, kind, %s) VALUES (1, '%s', %s) "
	                 "ON CONFLICT (name) DO NOTHING",
	                 settings_columns(settings), kind->name, settings_parameters(settings)),
	        settings->count, settings->types, settings->values, settings->nulls)
	        ->affected == 0)
		return false;
	job = job_find(name);
	check_new_owner(job);
	definition_changed(NULL, job);
	return true;
}

/* The table's own error would print the whole row, and give no way out. */
static void
check_not_null(const char *job_name, const char *setting)
{
	HeapTuple column = SearchSysCacheCopyAttName(catalog_table("sync_job"), setting);

	if (column && ((Form_pg_attribute) GETSTRUCT(column))->attnotnull)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
		        errmsg("%s of job \"%s\" cannot be NULL", setting, job_name),
		        errhint("Leave the argument out to get its default."));
}

/*
 * Change these settings of a job, and return false if there is no such job. This runs as the
 * caller, so that the row's policy and triggers apply as to any UPDATE.
 */
static bool
update_job(const char *name, const Settings *settings)
{
	bool found;

	SPI_connect();
	SPI_execute_with_args(
	    psprintf("UPDATE tidemark.sync_job SET (%s) = ROW(%s) WHERE name OPERATOR(pg_catalog.=) %s",
	             settings_columns(settings), settings_parameters(settings),
	             quote_literal_cstr(name)),
	    settings->count, settings->types, settings->values, settings->nulls, false, 0);
	found = SPI_processed > 0;
	SPI_finish();
	return found;
}

void
job_define(const char *name, const JobKind *kind, const Settings *settings, bool replaces)
{
	job_check_name("job name", name);
	for (int i = 0; i < settings->count; i++)
		if (settings->nulls[i] == 'n')
			check_not_null(name, settings->names[i]);
	while (!insert_job(name, kind, settings))
	{
		Job *old = replaces ? job_load(name) : NULL;

		if (!old)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			        errmsg("job \"%s\" already exists", name),
			        errhint("Change it with UPDATE tidemark.sync_job, or pass replace => true."));
		if (job_kind(old) != kind)
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			        errmsg("%s cannot replace \"%s\", which is a %s", kind->creator, name,
			               job_kind(old)->name),
			        errhint("Drop it first, or choose another name."));
		if (update_job(name, settings))
			return;
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * Implements both create_job() and create_queue(). Their arguments are named after the columns of
 * sync_job, and have the same defaults, so this code need not know the settings.
 */
Datum
tidemark_create_job(PG_FUNCTION_ARGS)
{
	char *name = required_text(fcinfo, 0, "name");
	Settings *settings = settings_of_call(fcinfo);
	bool replaces = settings_take_flag(settings, "replace");

	job_define(name, job_kind_created_by(get_func_name(fcinfo->flinfo->fn_oid)), settings,
	           replaces);
	PG_RETURN_VOID();
}

Datum
tidemark_drop_job(PG_FUNCTION_ARGS)
{
	char *name = required_text(fcinfo, 0, "name");
	Job *job;

	if (optional_flag(fcinfo, 1) && !job_find(name))
	{
		ereport(NOTICE, errmsg("job \"%s\" does not exist, skipping", name));
		PG_RETURN_VOID();
	}
	job = job_load(name);
	if (job->mirror)
		ereport(
		    NOTICE,
		    errmsg(
		        "if the source still has the table, mirror \"%s\" takes it for a new one, unless it is in exclude",
		        job->mirror));

	/* Match the owner too, in case it changes while this statement waits for the row. */
	catalog_query("DELETE FROM tidemark.sync_job WHERE name = $1 AND owner = $2::oid", 2, job->name,
	              int_text(job->owner));
	PG_RETURN_VOID();
}

/* Return a copy of a sync_job row with each setting normalized. */
static HeapTuple
normalize_row(HeapTuple row, TupleDesc columns)
{
	Datum *values = palloc(sizeof(Datum) * columns->natts);
	bool *nulls = palloc(sizeof(bool) * columns->natts);

	heap_deform_tuple(row, columns, values, nulls);
	for (int i = 0; i < columns->natts; i++)
	{
		if (!nulls[i])
			values[i] =
			    job_setting_normalize(NameStr(TupleDescAttr(columns, i)->attname), values[i]);
	}
	return heap_form_tuple(columns, values, nulls);
}

/* Check that an edit is allowed. Returns the row to store, with a new version if it changed. */
static HeapTuple
before_update(const Job *old, HeapTuple row)
{
	Job *job = job_from_row(normalize_row(row, old->columns), old->columns);
	int column = SPI_fnumber(job->columns, "version");
	Datum version = Int32GetDatum(old->version + (changed_settings(old, job) != NIL));
	bool isnull = false;

	job_check_rights(old);
	if (setting_changed(old, job, "name") || setting_changed(old, job, "kind"))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("the name and kind of job \"%s\" cannot be changed", old->name),
		        errhint("Create a job with checkpoint_key => %s, then drop this one.",
		                quote_literal_cstr(old->checkpoint_key)));
	if (job->owner != old->owner && OidIsValid(job->owner))
		check_new_owner(job);

	/* A job joins or leaves a mirror only between runs, since another lock then guards it. */
	if (!text_equal(old->mirror, job->mirror))
		checkpoint_lock_for_edit(old->checkpoint_key);
	return heap_modify_tuple_by_cols(job->row, job->columns, 1, &column, &version, &isnull);
}

/* Raise unless the current user may drop the job, and it is not running. A poll is cancelled. */
static void
before_delete(Job *job)
{
	job_check_rights(job);
	if (job->poll_interval > 0)
		stop_poll(job);
	if (lock_holder(LOCK_JOB, job->name) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("job \"%s\" cannot be dropped while it is running", job->name),
		        errhint("Wait for the run to end, or stop it with tidemark.cancel()."));
	checkpoint_lock_for_edit(job->checkpoint_key);
	deferral_give_back(job);
}

/* The function of all row triggers on sync_job. */
Datum
tidemark_job_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	TriggerEvent event;
	Job *old;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
	    RelationGetRelid(trigger->tg_relation) != catalog_table("sync_job") ||
	    !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("this function is only for the row triggers of tidemark.sync_job"));
	event = trigger->tg_event;
	if (TRIGGER_FIRED_BY_INSERT(event))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("jobs cannot be created with INSERT"),
		        errhint("Use tidemark.create_job()."));

	old = job_from_row(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation));
	if (TRIGGER_FIRED_BY_UPDATE(event) && TRIGGER_FIRED_BEFORE(event))
		return PointerGetDatum(before_update(old, trigger->tg_newtuple));
	if (TRIGGER_FIRED_BY_UPDATE(event))
		definition_changed(old, job_from_row(trigger->tg_newtuple, old->columns));
	else if (TRIGGER_FIRED_BEFORE(event))
		before_delete(old);
	else
	{
		job_unlink(old);
		record_forget_own_runs();
		schedule_job_changed(old, NULL);
	}
	return PointerGetDatum(trigger->tg_trigtuple);
}
