/* What is the same for every kind of session. */
#include "postgres.h"

#include "session/link.h"
#include "session/session.h"
#include "text/utf8.h"

Session *
session_open(const char *connection, SessionRole role)
{
	return connection ? remote_session_open(connection, role) : local_session_open();
}

void
session_close(Session *session)
{
	if (session)
		session->routines->close(session);
}

/* A local session holds nothing but memory in its opener's context. */
void
session_close_all(void)
{
	link_close_all();
}

int
statement_add(Statement *statement, const char *value)
{
	statement->parameters = lappend(statement->parameters, value ? pstrdup(value) : NULL);
	return list_length(statement->parameters);
}

Statement *
statement_make(const char *sql, int count, ...)
{
	Statement *statement = palloc0(sizeof(Statement));
	va_list parameters;

	initStringInfo(&statement->sql);
	appendStringInfoString(&statement->sql, sql);
	va_start(parameters, count);
	for (int i = 0; i < count; i++)
		statement_add(statement, va_arg(parameters, const char *));
	va_end(parameters);
	return statement;
}

static void
add_rows(Table *table, const Chunk *chunk)
{
	int64 nrows = table->nrows + frame_count_rows(chunk->data, chunk->size, table->ncolumns);
	FrameReader rows = {.next = chunk->data, .left = chunk->size};

	table->cells = repalloc(table->cells, sizeof(char *) * nrows * table->ncolumns);
	for (; table->nrows < nrows; table->nrows++)
	{
		frame_bytes(&rows, sizeof(int16));
		for (int i = 0; i < table->ncolumns; i++)
		{
			size_t size;
			const char *text = frame_field(&rows, &size);

			table->cells[table->nrows * table->ncolumns + i] = text ? from_utf8(text, size) : NULL;
		}
	}
}

Table *
session_fetch(Session *session, const Statement *statement)
{
	static const char formats[] = {FORMAT_TEXT, '\0'};
	Table *table = palloc0(sizeof(Table));
	ListCell *cell;
	Chunk chunk;

	session->routines->send(session, statement, formats);
	table->ncolumns = list_length(session->columns);
	table->names = palloc(sizeof(char *) * table->ncolumns);
	table->cells = palloc(0);
	foreach (cell, session->columns)
		table->names[foreach_current_index(cell)] = pstrdup(((ResultColumn *) lfirst(cell))->name);
	while (session->routines->receive(session, &chunk))
		add_rows(table, &chunk);
	table->affected = session->affected;
	return table;
}
