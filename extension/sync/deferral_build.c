/* Builds the indexes and foreign keys that tidemark.deferred_index lists. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "run/adhoc.h"
#include "session/describe.h"
#include "sync/deferral.h"
#include "text/array.h"

/* The rows of job $1 and of its members. */
#define OF_JOB                                                                                     \
	"FROM tidemark.deferred_index d WHERE EXISTS (SELECT FROM tidemark.sync_job j "                \
	"  WHERE j.name = d.job_name AND $1 IN (j.name, j.mirror)) "

#define SELECT_DEFERRED                                                                            \
	"SELECT job_name, target, table_name, name, kind = 'foreign key', definition, key, kind = 'key', table_id "

enum
{
	DEFERRED_JOB,
	DEFERRED_TARGET,
	DEFERRED_TABLE,
	DEFERRED_NAME,
	DEFERRED_IS_FOREIGN_KEY,
	DEFERRED_DEFINITION,
	DEFERRED_KEY,
	DEFERRED_IS_LOOKUP,
	DEFERRED_TABLE_ID
};

/* One row of such a result, and the session on its target. */
typedef struct Build
{
	const TextResult *rows;
	int row;
	Session *session;
} Build;

#define cell(build, column) result_value((build)->rows, (build)->row, column)

static bool
is_foreign_key(const Build *build)
{
	return result_bool(build->rows, build->row, DEFERRED_IS_FOREIGN_KEY);
}

/* An error context callback. */
static void
explain(void *argument)
{
	const Build *build = argument;

	errcontext("building %s \"%s\" of %s, which defer_indexes had put off",
	           is_foreign_key(build) ? "foreign key" : "index", cell(build, DEFERRED_NAME),
	           cell(build, DEFERRED_TABLE));
	if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
		errhint(
		    "Run the job again to finish its load. If that fails too, correct the rows in the source, or in the target if the source lacks them. To give it up, delete its row in tidemark.deferred_index.");
	else if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		errhint(
		    "If something has taken its name, drop that. If a table or column was renamed, rename it back until this is built. Or build it by hand, and delete its row in tidemark.deferred_index.");
}

/* Returns one cell: whether the table has it, or NULL if the table was dropped. */
static Statement *
ask_if_built(const Build *build)
{
	return dialect_of(build->session->kind)
	    ->write->is_built(cell(build, DEFERRED_TABLE), cell(build, DEFERRED_TABLE_ID),
	                      cell(build, DEFERRED_NAME), cell(build, DEFERRED_DEFINITION),
	                      is_foreign_key(build));
}

/* Lists the target's key, and the indexes that rows are found by. */
static TextResult *
list_keys(const Sync *sync)
{
	return catalog_query(
	    SELECT_DEFERRED
	    "FROM tidemark.deferred_index WHERE job_name = $1 AND "
	    "  table_name = $2 AND target IS NOT DISTINCT FROM $3 AND (kind = 'key' OR key IS NOT NULL) ",
	    3, sync->job->name, sync->target->table->sql_name, sync->target->session->connection);
}

void
deferral_recall(Sync *sync)
{
	TableInfo *table = sync->target->table;
	TextResult *rows = table ? list_keys(sync) : NULL;

	for (int row = 0; rows && row < rows->nrows; row++)
	{
		List *names = texts_from_literal(result_text(rows, row, DEFERRED_KEY));
		List *key = columns_find(table->columns, names);

		if (key)
			table->key = key;
		sync->lacks_key |= result_bool(rows, row, DEFERRED_IS_LOOKUP);
	}
}

void
deferral_build_keys(Sync *sync)
{
	Target *target = sync->target;
	TextResult *rows;
	MemoryContext outer;

	if (!sync->lacks_key)
		return;
	rows = list_keys(sync);
	for (int row = 0; row < rows->nrows; row++)
	{
		Build build = {rows, row, target->session};
		ErrorContextCallback context = {error_context_stack, explain, &build};

		if (!result_bool(rows, row, DEFERRED_IS_LOOKUP) ||
		    result_bool(target_fetch(target, ask_if_built(&build)), 0, 0))
			continue;
		error_context_stack = &context;
		(void) target_change(target, statement_make(cell(&build, DEFERRED_DEFINITION), 0));
		error_context_stack = context.previous;
	}
	outer = MemoryContextSwitchTo(GetMemoryChunkContext(sync));
	describe_indexes(target_session_for_reading(target), target->table);
	MemoryContextSwitchTo(outer);
	sync->lacks_key = false;
	sync_commit(sync);
}

/* A remote target has no transaction open, so there the statements commit together at once. */
static void
make(void *argument)
{
	Build *build = argument;
	ErrorContextCallback context = {error_context_stack, explain, build};

	error_context_stack = &context;
	session_command(build->session, cell(build, DEFERRED_DEFINITION));
	error_context_stack = context.previous;
}

/* A half-loaded table may well break a foreign key, which can still guard the rows to come. */
static void
make_unless_broken(Run *run, Build *build)
{
	ErrorData *error = xact_try(make, build);
	const char *definition = cell(build, DEFERRED_DEFINITION);
	const char *comment = strstr(definition, "; COMMENT ON CONSTRAINT ");

	comment = comment ? comment : "";
	if (!error)
		return;
	if (error->sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION)
		ReThrowError(error);
	session_command(build->session,
	                psprintf("%.*s NOT VALID%s", (int) (strlen(definition) - strlen(comment)),
	                         definition, comment));
	run_warn(
	    run,
	    psprintf("foreign key \"%s\" of %s is back, but NOT VALID, since the load had not ended",
	             cell(build, DEFERRED_NAME), cell(build, DEFERRED_TABLE)),
	    "Mend the rows, and use ALTER TABLE ... VALIDATE CONSTRAINT.");
}

/* Builds one unless it is there, and deletes its definition. An ad hoc run is that of drop_job. */
static void
build_and_forget(Run *run, Build *build)
{
	const char *is_built = result_text(session_fetch(build->session, ask_if_built(build)), 0, 0);

	if (!is_built && run_is_adhoc(run))
		run_warn(run,
		         psprintf("table %s is gone, so this is not run: %s", cell(build, DEFERRED_TABLE),
		                  cell(build, DEFERRED_DEFINITION)),
		         NULL);
	else if (text_equal(is_built, "f") && run_is_adhoc(run))
		make_unless_broken(run, build);
	else if (!text_equal(is_built, "t"))
		make(build);
	catalog_query(
	    "DELETE FROM tidemark.deferred_index WHERE (job_name, table_name, name, kind = 'foreign key') = ($1, $2, $3, $4::boolean)",
	    4, cell(build, DEFERRED_JOB), cell(build, DEFERRED_TABLE), cell(build, DEFERRED_NAME),
	    bool_text(is_foreign_key(build)));
}

/* Builds the indexes, or else the foreign keys, of a job and its members. */
static void
build_all(Run *run, const char *job_name, bool foreign_keys)
{
	TextResult *rows = catalog_query(
	    SELECT_DEFERRED OF_JOB
	    "AND (kind = 'foreign key') = $2::boolean ORDER BY table_name, kind DESC, name",
	    2, job_name, bool_text(foreign_keys));

	for (int row = 0; row < rows->nrows; row++)
	{
		Build build = {rows, row,
		               session_acquire(run->sessions, result_text(rows, row, DEFERRED_TARGET),
		                               SESSION_WRITER)};

		build_and_forget(run, &build);
		session_release(run->sessions, build.session);
		if (!run_is_adhoc(run))
			run_commit(run);
	}
}

void
deferral_build_indexes(Run *run)
{
	build_all(run, run->job->name, false);
}

void
deferral_build_foreign_keys(Run *run)
{
	build_all(run, run->job->name, true);
}

/* A member's foreign keys need the keys of their parents, which other members may have deferred. */
static void
give_back(Run *run, void *unused)
{
	const Job *job = run->job;
	bool needs_parents =
	    job->mirror && catalog_exists("SELECT " OF_JOB "AND kind = 'foreign key'", 1, job->name);

	build_all(run, needs_parents ? job->mirror : job->name, false);
	deferral_build_foreign_keys(run);
}

void
deferral_give_back(Job *job)
{
	if (catalog_is_updated() && catalog_query_latest("SELECT " OF_JOB, 1, job->name)->nrows > 0)
		adhoc_run(job, ADHOC_WRITE, give_back, NULL);
}
