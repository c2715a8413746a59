/*
 * Looks up connections, and checks who may use them.
 *
 * A connection is a foreign server of the wrapper "tidemark". Its secrets are the options of its
 * PUBLIC user mapping, which only its owner can read or change. Other mappings are never used.
 */
#ifndef TIDEMARK_CONNECTION_H
#define TIDEMARK_CONNECTION_H

#include "foreign/foreign.h"

#include "connection/url/url.h"

#define WRAPPER_NAME "tidemark"

/* Everything that is needed to connect. */
typedef struct Connection
{
	const char *name;
	ServerKind kind;
	ConnectionOptions options; /* in UTF-8, with the password fetched and every timeout set */
	bool confined;             /* may not use the operating system account's identity */
	int connect_timeout_ms;
	int io_timeout_ms;
} Connection;

/* Return the connection's foreign server, or raise an error. Checks no rights. */
extern ForeignServer *connection_find(const char *name);

/*
 * Return the connection's kind without contacting its server; NULL means this database. Raises an
 * error unless the role may use it. The connection cannot be dropped until the transaction ends.
 */
extern ServerKind connection_kind(const char *connection, Oid role);

/*
 * Whether a setting's value names an HTTP connection. Raises as connection_kind() does, or if the
 * value is an address. setting describes the setting and its job, for that error.
 */
extern bool connection_is_http(const char *name, Oid user, const char *setting);

/* Return the options as they are stored, secrets included. Checks no rights. */
extern ConnectionOptions connection_stored_options(const ForeignServer *server);

/* Load and validate a connection. Raises an error unless the current user may use it. */
extern Connection *connection_load(const char *name);

/*
 * Copy a list of DefElems into options, as UTF-8. is_secret is true for a user mapping's list, and
 * false for a server's. Raises an error for an option that is unknown, or belongs in the other.
 */
extern void connection_read_options(ConnectionOptions *options, const List *list, bool is_secret);

/* Raise a refusal as an error. The connection's name may be NULL. */
extern void connection_refuse(const char *name, const Refusal *refusal);

/*
 * Push a callback that keeps the current statement, which may hold a password, out of the log. The
 * caller pops it from error_context_stack.
 */
extern void connection_hide_statement(ErrorContextCallback *callback);

#endif
