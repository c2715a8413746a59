#include "postgres.h"

#include "dialect/lifetime.h"

static char *
now_as(const Write *write, const Column *column)
{
	char text[MARK_TEXT_SIZE];

	mark_format(&column->mark, mark_of(write->now), text);
	return psprintf("'%s'", text);
}

/* The target compares, so that the outcome is the same in whatever order rows are read again. */
static char *
not_older(const Dialect *dialect, const Write *write)
{
	char *condition = "1 = 1";

	for (int i = list_length(write->position) - 1; i >= 0; i--)
	{
		const Column *column = list_nth(write->position, i);

		condition =
		    psprintf("(t.%1$s IS NULL OR %2$s > t.%1$s OR (%2$s = t.%1$s AND %3$s))",
		             dialect->quote(column->name), dialect->write->value(write, column), condition);
	}
	return psprintf(" AND %s", condition);
}

Versioning
lifetime_versioning(const Dialect *dialect, const Write *write)
{
	if (!write->began)
		return (Versioning){"", "", "", ""};
	return (Versioning){psprintf(" AND t.%s IS NULL", dialect->quote(write->ended->name)),
	                    write->may_be_older ? not_older(dialect, write) : "",
	                    psprintf(", %s", dialect->quote(write->began->name)),
	                    psprintf(", %s", now_as(write, write->began))};
}

/* ON CONFLICT DO UPDATE would lock each unchanged row, and so write WAL for it. */
List *
lifetime_update(const Dialect *dialect, const Write *write)
{
	const WriteDialect *sql = dialect->write;
	List *assignments = NIL;

	for (int i = 0; i < list_length(write->columns); i++)
	{
		Column *column = list_nth(write->columns, i);

		if (sql->changed(write, list_make1(column)))
			assignments = lappend(assignments, psprintf("%s = %s", dialect->quote(column->name),
			                                            sql->value(write, column)));
	}
	if (!assignments)
		return NIL;
	return list_make1(write_step(EFFECT_UPDATES, sql->update(write, names_join(assignments),
	                                                         sql->changed(write, write->columns))));
}

static WriteStep *
set_ended(const Dialect *dialect, const Write *write, WriteEffect effect, const char *value,
          const char *condition)
{
	char *assignment = psprintf("%s = %s", dialect->quote(write->ended->name), value);

	return write_step(effect, dialect->write->update(write, assignment, condition));
}

static char *
ended_is(const Dialect *dialect, const Write *write, const char *state)
{
	return psprintf("t.%s IS %s", dialect->quote(write->ended->name), state);
}

/* The upsert that follows adds the new version, or moves the position of one that is unchanged. */
static List *
end_changed(const Dialect *dialect, const Write *write)
{
	char *changed =
	    dialect->write->changed(write, list_difference_ptr(write->columns, write->position));

	if (!changed)
		return NIL;
	return list_make1(
	    set_ended(dialect, write, EFFECT_UPDATES, now_as(write, write->ended), changed));
}

List *
lifetime_steps(const Dialect *dialect, const Write *write)
{
	List *first = NIL;

	if (write->method == WRITE_DELETE)
		return list_make1(write_step(EFFECT_DELETES, dialect->write->remove(write)));
	if (write->method == WRITE_END)
		return list_make1(set_ended(dialect, write, EFFECT_DELETES, now_as(write, write->ended),
		                            ended_is(dialect, write, "NULL")));
	if (write->began)
		first = end_changed(dialect, write);
	else if (write->ended && write->method == WRITE_UPSERT)
		first = list_make1(set_ended(dialect, write, EFFECT_INSERTS, "NULL",
		                             ended_is(dialect, write, "NOT NULL")));
	return list_concat(first, dialect->write->write_steps(write));
}
