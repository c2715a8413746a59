/*
 * A session on a database: this one (local.c) or one behind the connector (remote.c).
 *
 * Rows travel in PostgreSQL's binary COPY encoding, without header or trailer: a 16-bit field
 * count, then each field's 32-bit length (-1 for NULL) and bytes. Text in rows is always UTF-8.
 * Statements, parameters and names are in the database's encoding.
 *
 * Failures are raised with a SQLSTATE that fits, whatever the server: 08 for a lost or silent link,
 * 28 for a login, 22 and 23 for bad data, 40 for a deadlock, 42 for names and rights, 55P03 for a
 * lock timeout. After an error that the server itself reported, the session can still be used.
 */
#ifndef TIDEMARK_SESSION_H
#define TIDEMARK_SESSION_H

#include "base/statement.h"
#include "base/text_result.h"
#include "connection/connection.h"
#include "rows/row.h"

/*
 * The formats of values. Binary is the binary form of the column's wire type. Text is lossless.
 * From SQL Server, a time is 2026-01-31T12:00:00.1234567+05:45 with the column's own number of
 * digits (three for datetime), binary data is 0x0A1B, and a bit is 1 or 0.
 *
 * Text from SQL Server may hold U+0000, and a value that was invalid in its encoding starts with
 * the byte WIRE_INVALID_TEXT. Text from a SQL_ASCII database comes unchecked.
 */
#define FORMAT_BINARY 'b'
#define FORMAT_TEXT 't'

/* How far a remote session has read the response to its latest statement. */
typedef enum AnswerState
{
	ANSWER_ENDED,     /* it was read to its end */
	ANSWER_STREAMING, /* more rows may follow */
	ANSWER_FAILED     /* an error interrupted it; also set while a frame is awaited */
} AnswerState;

typedef struct Session Session;

/* One moment of a database, which all reads of a session see; see snapshot.h. */
typedef struct SharedSnapshot
{
	struct SnapshotData *local;   /* for a session on this database */
	char *lowest_open_rowversion; /* just before that moment, if the server has such things */
} SharedSnapshot;

typedef struct SessionRoutines
{
	/*
	 * Start a statement. formats has a letter for each column, and its last letter applies to any
	 * further columns. PostgreSQL uses the first letter for all of them, and accepts several
	 * statements at once only in text format and without parameters.
	 *
	 * This sets the session's columns, which are valid until the next send. They come from the
	 * first result that has columns, and later results are discarded. Unread rows of the previous
	 * statement are first read and discarded; close the session instead to avoid that cost.
	 */
	void (*send)(Session *session, const Statement *statement, const char *formats);

	/*
	 * Get the next rows. Returns false, and sets affected, once the server has confirmed the end.
	 */
	bool (*receive)(Session *session, Chunk *chunk);

	/*
	 * Bulk-load rows, whose fields have the given binary types, into all columns of a table on SQL
	 * Server, or by the given COPY statement on PostgreSQL. next returns false after the last
	 * chunk. NULL for a local session. If next raises, the session can only be closed. After any
	 * other failure some rows may have arrived, so load inside a transaction.
	 *
	 * PostgreSQL's statement must say FORMAT binary. SQL Server's table is named as in SQL, and its
	 * columns must be bit, smallint, int, bigint, real, float, nvarchar(max) for text, and
	 * varbinary(max) for bytea. Empty values stay distinct from NULL, and U+0000 is kept. Invalid
	 * UTF-8 is refused. FreeTDS 1.4 and later would cut trailing spaces, and a lone U+0000, so
	 * there such text is refused too: append a character to each value, and remove it in SQL.
	 *
	 * For a SQL Server that refuses bulk copy, give the start of an INSERT in place of the table's
	 * name. The rows are then sent as its VALUES.
	 */
	int64 (*load)(Session *session, const char *destination, const List *type_oids,
	              bool (*next)(void *, Chunk *), void *argument);

	/* End whatever the session is doing. Never raises an error. */
	void (*close)(Session *session);
} SessionRoutines;

typedef enum SessionRole
{
	SESSION_READER, /* on a source; a remote PostgreSQL's is read-only, and jobs ignore it */
	SESSION_WRITER, /* on a target */
	SESSION_CLAIMER /* on a queue's source */
} SessionRole;

struct Session
{
	const SessionRoutines *routines;
	ServerKind kind;
	SessionRole role;
	const char *connection; /* NULL for this database */
	List *columns;          /* of ResultColumn */
	int64 affected;         /* how many rows the latest statement changed */
	AnswerState answer;
	SharedSnapshot *snapshot; /* NULL if each statement sees the latest rows */
	bool knows_product;       /* describe_is_babelfish() has asked, and set the next */
	bool is_babelfish;
	bool refuses_bulk; /* its server has refused a bulk load, so a target stages rows by INSERT */
};

/*
 * Open the named connection as the current user, or this database for NULL.
 *
 * The session belongs to the current memory context. It outlives transactions, and is closed when
 * that context is reset or deleted, so an error cannot leak it. A session that must outlive its
 * user comes from a SessionCache instead.
 */
extern Session *session_open(const char *connection, SessionRole role);

/* Close the session now, and free it. Only the code that opened it may do so. */
extern void session_close(Session *session);

/* Run a statement to its end, and return its rows as text. */
extern TextResult *session_fetch(Session *session, const Statement *statement);

/* Shorthands that take statement_make()'s arguments, or SQL alone. */
#define session_query(session, ...) session_fetch(session, statement_make(__VA_ARGS__))
#define session_command(session, sql) ((void) session_query(session, sql, 0))

/*
 * For each SessionRole, the microseconds that this process has waited for the first rows of
 * statements, or for their end.
 */
extern int64 session_waits[SESSION_CLAIMER + 1];

/* The two halves of session_open(). */
extern Session *local_session_open(void);
extern Session *remote_session_open(const char *name, SessionRole role);

#endif
