/* A session on a remote server, which it reaches through the connector. */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "session/link.h"
#include "text/utf8.h"

typedef struct RemoteSession
{
	Session session;
	Link *link;
	MemoryContext columns_memory;
	bool has_answered; /* the latest statement has returned rows */
} RemoteSession;

/* Read the next frame of a statement's response. */
static FrameType
receive_frame(RemoteSession *remote, FrameReader *frame)
{
	TimestampTz began = GetCurrentTimestamp();
	FrameType type = link_receive(remote->link, frame);

	if (!remote->has_answered)
		session_waits[remote->session.role] += GetCurrentTimestamp() - began;
	remote->has_answered |= type == FRAME_ROWS;
	return type;
}

/* Handle the frame that must be the END of a response. */
static void
take_end(RemoteSession *remote, FrameType type, FrameReader *frame)
{
	remote->session.affected = frame_int64(frame);
	link_expect(remote->link, type == FRAME_END && frame_finished(frame));
	remote->session.answer = ANSWER_ENDED;
}

/* Handle a COLUMNS frame, after which rows follow. */
static void
take_columns(RemoteSession *remote, FrameReader *frame)
{
	MemoryContext outer = MemoryContextSwitchTo(remote->columns_memory);
	int ncolumns = frame_count(frame);

	Assert(remote->session.answer == ANSWER_FAILED && remote->session.columns == NIL);
	remote->session.answer = ANSWER_STREAMING;
	link_expect(remote->link, ncolumns <= MAX_RESULT_COLUMNS);
	for (int i = 0; i < ncolumns; i++)
	{
		ResultColumn *column = palloc(sizeof(ResultColumn));
		const char *name = frame_string(frame);

		link_expect(remote->link, name != NULL);
		column->name = from_utf8(name, strlen(name));
		column->type = (Oid) frame_int32(frame);
		column->typmod = frame_int32(frame);
		remote->session.columns = lappend(remote->session.columns, column);
	}
	link_expect(remote->link, frame_finished(frame));
	MemoryContextSwitchTo(outer);
}

static bool
remote_receive(Session *session, Chunk *chunk)
{
	RemoteSession *remote = (RemoteSession *) session;
	FrameReader frame;

	if (remote->session.answer == ANSWER_ENDED)
		return false;
	if (remote->session.answer == ANSWER_FAILED)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_EXCEPTION),
		        errmsg("connection \"%s\": the statement failed before its last row",
		               session->connection));

	/* Assume failure until a frame is read, so that after an error no caller sees a normal end. */
	remote->session.answer = ANSWER_FAILED;

	FrameType type = receive_frame(remote, &frame);

	if (type != FRAME_ROWS)
	{
		take_end(remote, type, &frame);
		return false;
	}
	link_expect(remote->link,
	            frame_count_rows(frame.next, frame.left, list_length(session->columns)) > 0);
	*chunk = (Chunk){frame.next, frame.left};
	remote->session.answer = ANSWER_STREAMING;
	return true;
}

/* Discard any unread rows of the previous statement, and reset the state for a new one. */
static void
begin_request(RemoteSession *remote)
{
	Chunk unwanted;

	while (remote->session.answer == ANSWER_STREAMING)
		remote_receive(&remote->session, &unwanted);
	remote->session.answer = ANSWER_FAILED;
	remote->session.columns = NIL;
	remote->session.affected = 0;
	remote->has_answered = false;
	MemoryContextReset(remote->columns_memory);
}

static void
remote_send(Session *session, const Statement *statement, const char *formats)
{
	RemoteSession *remote = (RemoteSession *) session;
	StringInfoData request;
	FrameReader frame;

	Assert(formats[0] == FORMAT_BINARY || formats[0] == FORMAT_TEXT);
	initStringInfo(&request);
	link_add_string(&request, formats);
	link_add_string(&request, to_utf8(statement->sql.data));
	pq_sendint32(&request, list_length(statement->parameters));
	foreach_ptr (char, parameter, statement->parameters)
		link_add_string(&request, to_utf8(parameter));

	begin_request(remote);
	link_send(remote->link, FRAME_QUERY, request.data, request.len);
	pfree(request.data);

	FrameType type = receive_frame(remote, &frame);

	if (type == FRAME_COLUMNS)
		take_columns(remote, &frame);
	else
		take_end(remote, type, &frame);
}

/*
 * Send a load's rows. On an error, stop the connector: that is the only sure way to keep the server
 * from accepting a partial load.
 */
static void
send_rows(Link *link, bool (*next)(void *, Chunk *), void *argument)
{
	PG_TRY();
	{
		Chunk chunk;

		while (next(argument, &chunk))
			if (chunk.size > 0)
				link_send(link, FRAME_ROWS, chunk.data, chunk.size);
	}
	PG_CATCH();
	{
		child_stop(&link->child);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

static int64
remote_load(Session *session, const char *destination, const List *type_oids,
            bool (*next)(void *, Chunk *), void *argument)
{
	RemoteSession *remote = (RemoteSession *) session;
	StringInfoData request;
	FrameReader frame;

	initStringInfo(&request);
	link_add_string(&request, to_utf8(destination));
	pq_sendint32(&request, list_length(type_oids));
	for (int i = 0; i < list_length(type_oids); i++)
		pq_sendint32(&request, list_nth_oid(type_oids, i));

	begin_request(remote);
	link_send(remote->link, FRAME_LOAD, request.data, request.len);
	pfree(request.data);
	send_rows(remote->link, next, argument);
	link_send(remote->link, FRAME_END, NULL, 0);
	take_end(remote, link_receive(remote->link, &frame), &frame);
	return session->affected;
}

static void
remote_close(Session *session)
{
	link_close(((RemoteSession *) session)->link);
}

Session *
remote_session_open(const char *name, SessionRole role)
{
	static const SessionRoutines routines = {remote_send, remote_receive, remote_load,
	                                         remote_close};
	Connection *connection = connection_load(name);

	if (connection->kind == SERVER_HTTP)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("connection \"%s\" is an HTTP address, not a database", name));

	Link *link = link_open(connection, role == SESSION_READER ? OPEN_READER : 0);
	RemoteSession *remote = MemoryContextAllocZero(link->memory, sizeof(RemoteSession));

	remote->session =
	    (Session){.routines = &routines, .kind = connection->kind, .connection = link->connection};
	remote->link = link;
	remote->columns_memory =
	    AllocSetContextCreate(link->memory, "tidemark columns", ALLOCSET_SMALL_SIZES);
	return &remote->session;
}
