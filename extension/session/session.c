/* The functions that work on any kind of session. */
#include "postgres.h"

#include "protocol.h"
#include "session/session.h"
#include "text/utf8.h"

int64 session_waits[SESSION_CLAIMER + 1];

Session *
session_open(const char *connection, SessionRole role)
{
	Session *session = connection ? remote_session_open(connection, role) : local_session_open();

	session->role = role;
	return session;
}

void
session_close(Session *session)
{
	session->routines->close(session);
}

/* Append a chunk of rows in text format to a result. */
static void
add_rows(TextResult *result, const Chunk *chunk)
{
	int64 nrows = result->nrows + frame_count_rows(chunk->data, chunk->size, result->ncolumns);
	FrameReader rows = {.next = chunk->data, .left = chunk->size};

	result->cells = repalloc(result->cells, sizeof(char *) * nrows * result->ncolumns);
	for (; result->nrows < nrows; result->nrows++)
	{
		frame_bytes(&rows, sizeof(int16));
		for (int i = 0; i < result->ncolumns; i++)
		{
			size_t size;
			const char *text = frame_field(&rows, &size);

			result->cells[result->nrows * result->ncolumns + i] =
			    text ? from_utf8(text, size) : NULL;
		}
	}
}

TextResult *
session_fetch(Session *session, const Statement *statement)
{
	static const char formats[] = {FORMAT_TEXT, '\0'};
	TextResult *result = palloc0(sizeof(TextResult));
	Chunk chunk;

	session->routines->send(session, statement, formats);
	result->ncolumns = list_length(session->columns);
	result->names = palloc(sizeof(char *) * result->ncolumns);
	result->cells = palloc(0);
	foreach_ptr (ResultColumn, column, session->columns)
		result->names[foreach_current_index(column)] = pstrdup(column->name);
	while (session->routines->receive(session, &chunk))
		add_rows(result, &chunk);
	result->affected = session->affected;
	return result;
}
