#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "base/error.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "compat.h"
#include "schedule/cron.h"
#include "schedule/schedule.h"
#include "text/name.h"

/*
 * Shorten a long name, with a hash to keep it unique. pg_cron 1.4 would just cut it, and so could
 * merge two entries.
 */
static char *
shorten_name(char *name)
{
	int length = strlen(name);

	if (length < NAMEDATALEN)
		return name;
	return psprintf("%.*s~%08x", pg_mbcliplen(name, length, NAMEDATALEN - 10), name,
	                hash_bytes((const unsigned char *) name, length));
}

static char *
entry_name(const char *job_name)
{
	return shorten_name(
	    psprintf(CRON_JOB_PREFIX "%s:%s", get_database_name(MyDatabaseId), job_name));
}

/* Build the JSON object of one entry. */
static char *
make_entry(const char *name, const char *schedule, const char *command, const char *role)
{
	return psprintf("{\"name\": %s, \"schedule\": %s, \"command\": %s, \"username\": %s}",
	                json_quote(name), json_quote(schedule + strspn(schedule, SCHEDULE_BLANKS)),
	                json_quote(command), json_quote(role));
}

/* Build the entry that starts a job. */
static char *
job_entry(const char *job_name, const char *schedule, const char *owner)
{
	return make_entry(entry_name(job_name), schedule,
	                  psprintf(CRON_COMMAND_PREFIX "start(%s)", quote_literal_cstr(job_name)),
	                  owner);
}

/*
 * Add the entry that wakes the dispatcher each minute, to resume what a restart interrupted. It
 * logs in as the owner of a scheduled job if there is one, since pg_cron must be able to do that
 * anyway.
 */
static List *
append_housekeeping(List *entries)
{
	TextResult *role = catalog_query(
	    psprintf("SELECT rolname FROM tidemark.sync_job JOIN pg_roles ON oid = owner "
	             "WHERE enabled AND rolcanlogin AND num_nonnulls(schedule, notify%s) > 0 "
	             "ORDER BY schedule IS NULL, NOT rolsuper, oid LIMIT 1",
	             catalog_is_updated() ? ", poll_interval, after_post" : ""),
	    0);
	char *name = psprintf(CRON_HOUSEKEEPING_PREFIX "%s", get_database_name(MyDatabaseId));

	if (role->nrows == 0)
		return entries;
	return lappend(entries, make_entry(shorten_name(name), "* * * * *",
	                                   CRON_COMMAND_PREFIX "housekeep()", result_text(role, 0, 0)));
}

char *
schedule_entries(void)
{
	TextResult *jobs = catalog_query(
	    "SELECT name, schedule, rolname FROM tidemark.sync_job JOIN pg_roles ON oid = owner "
	    "WHERE enabled AND rolcanlogin AND schedule IS NOT NULL ORDER BY name",
	    0);
	List *entries = NIL;

	for (int row = 0; row < jobs->nrows; row++)
		entries = lappend(entries, job_entry(result_text(jobs, row, 0), result_text(jobs, row, 1),
		                                     result_text(jobs, row, 2)));
	return psprintf("[%s]", names_join(append_housekeeping(entries)));
}

/* Return a JSON array that holds just this job's entry. */
static char *
entry_of(const Job *job)
{
	const char *owner = GetUserNameFromId(job->owner, false);

	Assert(job_text(job, "schedule") != NULL);
	return psprintf("[%s]", job_entry(job->name, job_text(job, "schedule"), owner));
}

/*
 * Warn if the owner may not use our schema. Every scheduled start would then fail, and only
 * cron.job_run_details would show it.
 */
static void
warn_if_owner_cannot_start(const Job *job)
{
	Oid schema = get_namespace_oid("tidemark", false);

	if (object_aclcheck(NamespaceRelationId, schema, job->owner, ACL_USAGE) != ACLCHECK_OK)
		ereport(WARNING, errmsg("the schedule of job \"%s\" cannot start it yet", job->name),
		        errhint("GRANT USAGE ON SCHEMA tidemark TO %s.",
		                quote_identifier(GetUserNameFromId(job->owner, false))));
}

/*
 * Say once in a session that pg_cron will log in as the job's owner. That is its default, and fails
 * with Debian's pg_hba.conf, but we cannot tell whether it would fail on this server.
 */
static void
mention_login_once(const Job *job)
{
	static bool mentioned = false;

	if (mentioned || cron_uses_workers())
		return;
	mentioned = true;
	ereport(NOTICE,
	        errmsg("pg_cron will log in as role \"%s\" to start job \"%s\"",
	               GetUserNameFromId(job->owner, false), job->name),
	        errhint("If pg_hba.conf does not let it, set cron.use_background_workers = on. "
	                "cron.job_run_details shows each attempt."));
}

static bool
is_scheduled(const Job *job)
{
	return job && job_text(job, "schedule") && job_bool(job, "enabled");
}

/* Whether the job has a schedule that is new, changed, newly enabled, or has a new owner. */
static bool
needs_check(const Job *old, const Job *job)
{
	const char *schedule = job ? job_text(job, "schedule") : NULL;

	return schedule && (!old || !job_is(old, "schedule", schedule) || old->owner != job->owner ||
	                    (is_scheduled(job) && !is_scheduled(old)));
}

/* Whether the dispatcher has entries to write, alerts to watch or polls to arrange for this job. */
static bool
concerns_dispatcher(const Job *job)
{
	return job && (job_text(job, "schedule") || job_text(job, "notify") ||
	               (catalog_is_updated() && job_text(job, "after_post")) || job->poll_interval > 0);
}

void
schedule_job_changed(const Job *old, const Job *job)
{
	const Job *either = job ? job : old;
	ErrorContextCallback context = {error_context_stack, error_context_text,
	                                psprintf("tidemark job \"%s\"", either->name)};
	bool changed = needs_check(old, job);

	error_context_stack = &context;
	if (changed)
	{
		schedule_check_syntax(job);
		cron_check(entry_of(job));
		mention_login_once(job);
		warn_if_owner_cannot_start(job);
	}

	/* If pg_cron is in another database, the dispatcher writes the entry after we commit. */
	if (cron_is_here() && (changed || is_scheduled(old) != is_scheduled(job)))
		cron_replace(entry_name(either->name), is_scheduled(job) ? entry_of(job) : "[]");
	if (concerns_dispatcher(old) || concerns_dispatcher(job))
		dispatcher_wake_at_commit();
	error_context_stack = context.previous;
}
