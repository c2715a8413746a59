/*
 * The steps that update, delete or soft-delete rows, or replace them with a newer version. They are
 * built from a WriteDialect's pieces, so they are the same for every server.
 */
#include "postgres.h"

#include "dialect/write.h"

char *
lifetime_now(const Write *write, const Column *column)
{
	char text[MARK_TEXT_SIZE];

	mark_format(&column->mark, mark_of(write->now), text);
	return psprintf("'%s'", text);
}

char *
lifetime_assign(const Dialect *dialect, const Write *write, const char *assignments,
                const char *condition)
{
	if (write->synced)
		assignments = psprintf("%s, %s = %s", assignments, dialect->quote(write->synced->name),
		                       lifetime_now(write, write->synced));
	return dialect->write->update(write, assignments, condition);
}

char *
lifetime_is_current(const Dialect *dialect, const Write *write)
{
	return psprintf("%s IS NULL", dialect_reference(dialect, "t", write->ended));
}

static char *
assign_ended(const Dialect *dialect, const Write *write, const char *value)
{
	return psprintf("%s = %s", dialect->quote(write->ended->name), value);
}

/* Make a step that sets the ended column of the matching rows that meet the condition. */
static WriteStep *
set_ended(const Dialect *dialect, const Write *write, WriteEffect effect, const char *value,
          const char *condition)
{
	return write_step(
	    effect, lifetime_assign(dialect, write, assign_ended(dialect, write, value), condition),
	    NULL);
}

/* Return the condition that b is another version than t. Its position alone does not make it so. */
static char *
is_other_version(const Dialect *dialect, const Write *write)
{
	char *changed =
	    dialect->write->changed(write, list_difference_ptr(write->columns, write->position));

	return changed ? changed : "1 = 0";
}

/*
 * Return the condition that t's position is not before b's, with NULL as the lowest value. The
 * target makes this comparison, so the outcome does not depend on which rows are read again.
 */
static char *
is_passed(const Dialect *dialect, const Write *write)
{
	char *condition = "1 = 1";

	for (int i = list_length(write->position) - 1; i >= 0; i--)
	{
		const Column *column = list_nth(write->position, i);

		condition = psprintf("((%1$s IS NULL AND %2$s IS NOT NULL) OR %2$s > %1$s OR "
		                     "((%2$s = %1$s OR (%1$s IS NULL AND %2$s IS NULL)) AND %3$s))",
		                     write_operand(dialect, write, column),
		                     dialect_operand(dialect, "t", column), condition);
	}
	return condition;
}

/*
 * Return the same write, of the superseded rows that are new and that meet the condition. b.place
 * numbers the new rows of a key from 1, and b.later is how many of them follow.
 */
static Write
new_versions(const Dialect *dialect, const Write *write, const char *condition)
{
	Write versions = *write;

	versions.may_match_twice = false;
	versions.batch = psprintf(
	    "(SELECT * FROM (SELECT b.*, ROW_NUMBER() OVER (PARTITION BY %1$s ORDER BY b.n) AS place, "
	    "ROW_NUMBER() OVER (PARTITION BY %1$s ORDER BY b.n DESC) - 1 AS later "
	    "FROM %2$s WHERE %3$s) AS b WHERE %4$s) AS b",
	    write_values(dialect, write, write->match), write->batch,
	    write_unmatched(dialect, write, is_passed(dialect, write)), condition);
	return versions;
}

/* Return when a row of new_versions() begins, or with next when its successor does. */
static char *
version_time(const Dialect *dialect, const Write *write, const Column *column, bool next)
{
	return dialect->write->earlier(column, lifetime_now(write, column),
	                               next ? "b.later - 1" : "b.later");
}

/*
 * Return the steps that store all new versions but the last of each key, in a few statements
 * however many there are. The upsert's INSERT then adds the last, where no version is current.
 *
 * A key's first new row may have the values of the current version. That then takes the row's
 * position, and ends when the row would have.
 */
static List *
write_past_versions(const Dialect *dialect, const Write *write)
{
	char *differs = is_other_version(dialect, write);
	char *same = psprintf("NOT (%s)", differs);
	Write first = new_versions(dialect, write, "b.place = 1");
	Write past = new_versions(
	    dialect, write,
	    psprintf("b.later > 0 AND (b.place > 1 OR %s)", write_unmatched(dialect, write, same)));
	char *end_of_first = psprintf("CASE WHEN b.later > 0 THEN %s END",
	                              version_time(dialect, write, write->ended, true));
	List *continued = lappend(write_assignments(dialect, write, write->position),
	                          assign_ended(dialect, write, end_of_first));
	List *steps;

	past.method = WRITE_INSERT;
	steps = dialect->write->write_steps(&past);
	foreach_ptr (WriteStep, step, steps)
		if (step->effect == EFFECT_INSERTS)
			step->effect = EFFECT_BOTH;
	steps = lappend(steps, set_ended(dialect, &first, EFFECT_UPDATES,
	                                 version_time(dialect, write, write->ended, false), differs));
	return lappend(steps,
	               write_step(EFFECT_UPDATES,
	                          lifetime_assign(dialect, &first, names_join(continued), same), NULL));
}

/* Whether the write is that of write_past_versions(), whose rows have ended already. */
static bool
inserts_past_versions(const Write *write)
{
	return write->superseded && write->method == WRITE_INSERT;
}

List *
lifetime_columns(const Write *write)
{
	List *columns = write->synced ? list_make1(unconstify(Column *, write->synced)) : NIL;

	if (write->began)
		columns = lappend(columns, unconstify(Column *, write->began));
	return inserts_past_versions(write) ? lappend(columns, unconstify(Column *, write->ended))
	                                    : columns;
}

List *
lifetime_values(const Dialect *dialect, const Write *write)
{
	List *values = NIL;

	foreach_ptr (Column, column, lifetime_columns(write))
		values = lappend(values, inserts_past_versions(write) && column != write->synced
		                             ? version_time(dialect, write, column, column == write->ended)
		                             : lifetime_now(write, column));
	return values;
}

List *
lifetime_update(const Dialect *dialect, const Write *write)
{
	const WriteDialect *sql = dialect->write;
	List *assignments = write_assignments(dialect, write, write->columns);

	if (write->superseded)
		return write_past_versions(dialect, write);
	if (!assignments)
		return NIL;

	/* ON CONFLICT DO UPDATE is not used: it would lock each unchanged row, and write WAL for it. */
	return list_make1(write_step(EFFECT_UPDATES,
	                             lifetime_assign(dialect, write, names_join(assignments),
	                                             sql->changed(write, write->columns)),
	                             NULL));
}

List *
lifetime_steps(const Dialect *dialect, const Write *write)
{
	List *first = NIL;

	Assert(write->batch != NULL);
	Assert(write->ended || (!write->began && write->method != WRITE_END));
	Assert(!write->superseded || (write->began && write->may_match_twice));
	if (write->method == WRITE_DELETE)
		return list_make1(write_step(EFFECT_DELETES, dialect->write->remove(write), NULL));
	if (write->method == WRITE_END)
		return list_make1(set_ended(dialect, write, EFFECT_DELETES,
		                            lifetime_now(write, write->ended),
		                            lifetime_is_current(dialect, write)));

	/*
	 * In a history, first end the current version of each changed row. The upsert then inserts the
	 * new versions, and updates the position of rows whose other columns are unchanged. With soft
	 * deletes, first revive the rows that have come back.
	 */
	if (write->began && !write->superseded)
		first =
		    list_make1(set_ended(dialect, write, EFFECT_UPDATES, lifetime_now(write, write->ended),
		                         is_other_version(dialect, write)));
	else if (write->ended && !write->began && write->method == WRITE_UPSERT)
		first = list_make1(set_ended(dialect, write, EFFECT_INSERTS, "NULL",
		                             psprintf("NOT (%s)", lifetime_is_current(dialect, write))));
	return list_concat(first, dialect->write->write_steps(write));
}
