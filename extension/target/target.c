#include "postgres.h"

#include "target/target.h"

void
target_validate(const Job *job)
{
	const char *table = job_text(job, "target_table");

	if (job_text(job, "target"))
		ereport(ERROR,
		        (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		         errmsg("the target must be in this database"), errhint("Leave target unset.")));
	if (!table)
		ereport(ERROR,
		        (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a job needs target_table"),
		         errhint("Name the table to load. It is created if it is missing.")));
	(void) table_name_parse(table, "target_table");
}

Target *
target_open(const Job *job)
{
	Target *target = palloc0(sizeof(Target));

	target->routines = &local_target_routines;
	target->session = session_open(job_text(job, "target"), SESSION_WRITER);
	target->dialect = dialect_of(target->session->kind);
	target->name = table_name_parse(job_text(job, "target_table"), "target_table");
	target->shape = shape_of_table(target->session, target->name, ACCESS_WRITE);
	return target;
}

static void
explain_creation(void *argument)
{
	errcontext("creating target_table %s, which does not exist", (char *) argument);
}

void
target_create(Target *target, const NewTable *table)
{
	const WriteDialect *dialect = target->dialect->write;
	ErrorContextCallback context = {error_context_stack, explain_creation,
	                                pstrdup(target->name->typed)};
	List *statements;

	error_context_stack = &context;
	statements = dialect->create_table(
	    table, session_fetch(target->session, dialect->choose_types(table->columns)));
	for (int i = 0; i < list_length(statements); i++)
		session_command(target->session, list_nth(statements, i));
	target->shape = shape_of_table(target->session, target->name, ACCESS_WRITE);
	if (!target->shape)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
		                errmsg("the new table cannot be found by its name"),
		                errhint("Give target_table with its schema.")));
	error_context_stack = context.previous;
}

bool
target_is_empty(Target *target)
{
	const Dialect *dialect = target->dialect;
	char *sql = psprintf("SELECT %s1 FROM %s%s", dialect->select_one, target->shape->sql_name,
	                     dialect->limit_one);

	return session_query(target->session, sql, 0)->nrows == 0;
}

char *
target_database(Target *target)
{
	return table_text(session_fetch(target->session, target->dialect->facts(false)), 0,
	                  FACT_DATABASE);
}

void
target_execute(Target *target, const char *sql)
{
	session_command(target->session, sql);
}

void
target_run_steps(Target *target, const Write *write, int64 rows, RunCounts *counts)
{
	List *steps = target->dialect->write->write_steps(write);

	for (int i = 0; i < list_length(steps); i++)
	{
		const WriteStep *step = list_nth(steps, i);
		int64 affected = session_query(target->session, step->sql, 0)->affected;

		counts->inserted += step->effect == EFFECT_INSERTS ? affected : 0;
		counts->updated += step->effect == EFFECT_UPDATES ? affected : 0;

		/* Every row has found its own, so none is left to insert. */
		if (step->effect == EFFECT_UPDATES && affected == rows &&
		    shape_is_unique(write->table, write->match))
			break;
	}
}
