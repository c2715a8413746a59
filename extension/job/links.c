#include "postgres.h"

#include "base/lock.h"
#include "catalog/catalog.h"
#include "job/definition.h"
#include "text/array.h"

/* The name of the lock on all after_job settings. It is free, as no checkpoint's key is empty. */
#define CHAINS_LOCK ""

/*
 * The tables with rows for each job. We delete in the order in which the end of a run writes them,
 * so that we wait for a run that is ending.
 */
static const char *const tables_by_job[] = {"sync_run",         "sync_job_state", "alert",
                                            "sync_job_version", "queue_state",    "rejected_row"};

/* A member's checkpoint is guarded by its mirror's lock, so no other job may use it. */
static void
check_sharing_with_mirror(const Job *job)
{
	TextResult *others = catalog_query_latest(
	    "SELECT name FROM tidemark.sync_job WHERE coalesce(checkpoint_key, name) = $1 AND name <> $2 AND "
	    "  ($3::boolean OR mirror IS NOT NULL OR kind = 'mirror')",
	    3, job->checkpoint_key, job->name, bool_text(job->mirror || job_is(job, "kind", "mirror")));

	if (others->nrows > 0)
		ereport(
		    ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		    errmsg(
		        "job \"%s\" cannot share checkpoint \"%s\", since a mirror or its member would use it",
		        job->name, job->checkpoint_key),
		    errhint("Give each job a checkpoint_key of its own."));
}

void
job_claim_checkpoint(const Job *old, const Job *job)
{
	const char *key = job->checkpoint_key;
	bool same_key = old && strcmp(old->checkpoint_key, key) == 0;
	TextResult *others;

	Assert(strcmp(key, CHAINS_LOCK) != 0);
	if (same_key && old->owner == job->owner && text_equal(old->mirror, job->mirror))
		return;
	lock_take(LOCK_DEFINITION, key, FOR_TRANSACTION);
	if (same_key)
	{
		checkpoint_lock_for_edit(key);
		catalog_query("UPDATE tidemark.sync_checkpoint SET owner = $3::oid "
		              "WHERE checkpoint_key = $1 AND owner = $2::oid",
		              3, key, int_text(old->owner), int_text(job->owner));
	}
	others = catalog_query_latest(
	    "SELECT FROM tidemark.sync_checkpoint WHERE checkpoint_key = $1 AND owner <> $2::oid "
	    "UNION ALL SELECT FROM tidemark.sync_job "
	    "WHERE coalesce(checkpoint_key, name) = $1 AND owner <> $2::oid",
	    2, key, int_text(job->owner));
	if (others->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for checkpoint \"%s\"", key),
		        errdetail("It belongs to another role than the owner of job \"%s\".", job->name),
		        errhint("Choose another checkpoint_key, or change the owner of all the jobs that "
		                "share this one in a single UPDATE."));
	check_sharing_with_mirror(job);
}

void
job_check_upstream(const Job *job)
{
	const char *upstream = job_text(job, "after_job");
	TextResult *cycle;

	if (!upstream && !job->mirror)
		return;
	lock_take(LOCK_DEFINITION, CHAINS_LOCK, FOR_TRANSACTION);
	if (upstream)
		(void) job_load(upstream);

	/* A member stands for its mirror, at either end. */
	cycle = catalog_query_latest(
	    "WITH RECURSIVE step (name, upstream) AS ("
	    "  SELECT DISTINCT coalesce(j.mirror, j.name), coalesce(u.mirror, u.name)"
	    "  FROM tidemark.sync_job j JOIN tidemark.sync_job u ON u.name = j.after_job), "
	    "chain (name, path) AS ("
	    "  SELECT upstream, ARRAY[name] FROM step WHERE name = $1"
	    "  UNION ALL SELECT s.upstream, c.path || c.name"
	    "  FROM chain c JOIN step s USING (name) WHERE c.name <> ALL (c.path)) "
	    "SELECT array_to_string(path || name, ' after ') FROM chain WHERE name = $1",
	    1, job->mirror ? job->mirror : job->name);
	if (cycle->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_RECURSION),
		        errmsg("after_job of job \"%s\" would close a cycle", job->name),
		        errdetail("The jobs would run %s.", result_text(cycle, 0, 0)));
}

void
job_unlink(const Job *job)
{
	TextResult *followers = catalog_query(
	    "UPDATE tidemark.sync_job SET after_job = NULL WHERE after_job = $1 RETURNING name", 1,
	    job->name);

	for (int row = 0; row < followers->nrows; row++)
		ereport(WARNING, errmsg("job \"%s\" no longer runs after job \"%s\"",
		                        result_text(followers, row, 0), job->name));

	if (catalog_exists(
	        "SELECT FROM tidemark.alert WHERE job_name = $1 AND event = 'after_post' AND state = 'pending'",
	        1, job->name))
		ereport(
		    WARNING,
		    errmsg("job \"%s\" is dropped with an after_post that was not delivered", job->name),
		    errhint("Start that step by hand."));
	if (job_is(job, "kind", "mirror"))
		catalog_query_latest("DELETE FROM tidemark.sync_job WHERE mirror = $1", 1, job->name);
	for (size_t i = 0; i < lengthof(tables_by_job); i++)
		catalog_query_latest(
		    psprintf("DELETE FROM tidemark.%s WHERE job_name = $1", tables_by_job[i]), 1,
		    job->name);

	lock_take(LOCK_DEFINITION, job->checkpoint_key, FOR_TRANSACTION);
	catalog_query_latest(
	    "DELETE FROM tidemark.sync_checkpoint WHERE checkpoint_key = $1 AND NOT EXISTS ("
	    "  SELECT FROM tidemark.sync_job WHERE coalesce(checkpoint_key, name) = $1)",
	    1, job->checkpoint_key);
}
