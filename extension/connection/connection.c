#include "postgres.h"

#include <limits.h>

#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "base/config.h"
#include "blanks.h"
#include "compat.h"
#include "connection/connection.h"
#include "text/name.h"
#include "text/utf8.h"

static void
hide_statement(void *argument)
{
	errhidestmt(true);
	errhidecontext(true);
}

void
connection_hide_statement(ErrorContextCallback *callback)
{
	*callback = (ErrorContextCallback){.previous = error_context_stack, .callback = hide_statement};
	error_context_stack = callback;
}

void
connection_refuse(const char *name, const Refusal *refusal)
{
	static const int codes[] = {[REFUSED_AS_INVALID] = ERRCODE_INVALID_PARAMETER_VALUE,
	                            [REFUSED_AS_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
	                            [REFUSED_AS_TOO_LONG] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
	                            [REFUSED_TO_ROLE] = ERRCODE_INSUFFICIENT_PRIVILEGE};

	/* Turn the sentence into a primary message, with no capital letter and no full stop. */
	char *clause = pnstrdup(refusal->reason, strlen(refusal->reason) - 1);

	Assert(refusal->reason[strlen(clause)] == '.');
	clause[0] = (char) pg_ascii_tolower((unsigned char) clause[0]);
	ereport(ERROR, errcode(codes[refusal->kind]),
	        name ? errmsg("connection \"%s\": %s", name, clause) : errmsg("%s", clause),
	        refusal->hint ? errhint("%s", refusal->hint) : 0);
}

static bool
option_is_secret(OptionId id)
{
	return (connection_option_specs[id].flags & IS_SECRET) != 0;
}

/* List the options of a user mapping, or of a server, for a hint. */
static char *
option_names(bool is_secret)
{
	List *names = NIL;

	for (OptionId id = 0; id < OPTION_COUNT; id++)
		if (option_is_secret(id) == is_secret)
			names = lappend(names, pstrdup(connection_option_specs[id].name));
	return names_join(names);
}

void
connection_read_options(ConnectionOptions *options, const List *list, bool is_secret)
{
	foreach_ptr (DefElem, option, list)
	{
		OptionId id = option_named(option->defname);

		if (id == OPTION_COUNT || option_is_secret(id) != is_secret)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
			        errmsg("\"%s\" is not an option of a connection's %s", option->defname,
			               is_secret ? "user mapping" : "server"),
			        errhint("Its options are: %s.", option_names(is_secret)));
		options->value[id] = to_utf8(defGetString(option));
	}
}

ForeignServer *
connection_find(const char *name)
{
	/* A name that is too long would be truncated, and could then match another connection. */
	ForeignServer *server = strlen(name) < NAMEDATALEN ? GetForeignServerByName(name, true) : NULL;

	if (!server)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("connection \"%s\" does not exist", name),
		        errhint("Make it with tidemark.create_connection()."));

	/* Never use the secrets of another wrapper's server. */
	if (server->fdwid != get_foreign_data_wrapper_oid(WRAPPER_NAME, false))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("foreign server \"%s\" is not a tidemark connection", name),
		        errhint("Make one with tidemark.create_connection()."));
	return server;
}

/* Like connection_find(), but also require that the role has USAGE on it. */
static ForeignServer *
find_usable(const char *name, Oid role)
{
	ForeignServer *server = connection_find(name);

	if (object_aclcheck(ForeignServerRelationId, server->serverid, role, ACL_USAGE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for connection \"%s\"", name),
		        errhint("Its owner can GRANT USAGE ON FOREIGN SERVER %s TO %s.",
		                quote_identifier(name), quote_identifier(GetUserNameFromId(role, false))));
	return server;
}

ServerKind
connection_kind(const char *connection, Oid role)
{
	ConnectionOptions options = {0};

	if (!connection)
		return SERVER_POSTGRESQL;

	/* The lock makes drop_connection wait, so it sees a job that is being created to use this. */
	LockDatabaseObject(ForeignServerRelationId, find_usable(connection, role)->serverid, 0,
	                   AccessShareLock);
	connection_read_options(&options, connection_find(connection)->options, false);
	return options_server_kind(&options);
}

/* Return the file's first line, without a byte order mark or a line ending. */
static char *
read_password_file(const char *name, const char *path)
{
	char *line = palloc0(MAX_URL_SIZE + 2);
	FILE *file = AllocateFile(path, "r");

	if (!file || (!fgets(line, MAX_URL_SIZE + 2, file) && ferror(file)))
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("connection \"%s\": could not read password_file \"%s\": %m", name, path));
	FreeFile(file);

	/* Windows PowerShell writes UTF-16, whose zero bytes would cut the password short. */
	if (strncmp(line, "\xFF\xFE", 2) == 0 || strncmp(line, "\xFE\xFF", 2) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PASSWORD),
		        errmsg("connection \"%s\": password_file \"%s\" is in UTF-16", name, path),
		        errhint("Save it as UTF-8."));
	if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		line += strlen(BYTE_ORDER_MARK);
	line[strcspn(line, "\r\n")] = '\0';
	return line;
}

/*
 * Replace password_file or password_env with the password itself. This is done on every use, so a
 * changed secret takes effect without any SQL.
 */
static void
fetch_password(Connection *connection)
{
	const char **value = connection->options.value;
	const char *path = value[OPTION_PASSWORD_FILE];
	const char *variable = value[OPTION_PASSWORD_ENV];

	if (!path && !variable)
		return;
	value[OPTION_PASSWORD] = path ? read_password_file(connection->name, path) : getenv(variable);
	if (!value[OPTION_PASSWORD] || !value[OPTION_PASSWORD][0])
		ereport(ERROR, errcode(ERRCODE_INVALID_PASSWORD),
		        errmsg("connection \"%s\": %s \"%s\" holds no password", connection->name,
		               path ? "password_file" : "password_env", path ? path : variable),
		        path ? 0 : errhint("Set it in the environment that PostgreSQL starts in."));
	value[OPTION_PASSWORD_FILE] = value[OPTION_PASSWORD_ENV] = NULL;
}

/* Return a timeout in milliseconds. If the option is unset, set it from the server's setting. */
static int
resolve_timeout(ConnectionOptions *options, OptionId id, int unit_ms, int setting_ms)
{
	if (options->value[id])
		return option_number(options, id, 0) * unit_ms;
	options->value[id] = psprintf("%d", setting_ms / unit_ms + (setting_ms % unit_ms != 0));
	return setting_ms;
}

/* Multiply the timeout by the number of hosts, since libpq gives each in turn the whole of it. */
static int
time_for_all_hosts(const char *hosts, int timeout_ms)
{
	int64 total = timeout_ms;

	for (; hosts && *hosts; hosts++)
		if (*hosts == ',')
			total += timeout_ms;
	return (int) Min(total, INT_MAX);
}

static void
check_options(const Connection *connection, bool superuser)
{
	Refusal refusal;

	if (!options_check_all(&connection->options, superuser, &refusal))
		connection_refuse(connection->name, &refusal);
}

ConnectionOptions
connection_stored_options(const ForeignServer *server)
{
	ConnectionOptions options = {0};

	connection_read_options(&options, server->options, false);
	if (SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(InvalidOid),
	                          ObjectIdGetDatum(server->serverid)))
		connection_read_options(&options, GetUserMapping(InvalidOid, server->serverid)->options,
		                        true);
	return options;
}

Connection *
connection_load(const char *name)
{
	ForeignServer *server = find_usable(name, GetUserId());
	Connection *connection = palloc0(sizeof(Connection));
	ConnectionOptions *options = &connection->options;

	/* The owner chose the options, so it is the owner who must be a superuser for some of them. */
	bool superuser = superuser_arg(server->owner);

	connection->name = server->servername;
	*options = connection_stored_options(server);

	/*
	 * Also require server_identity, which only a superuser can set. So an ordinary role's
	 * connection gains nothing when REASSIGN OWNED gives it to a superuser.
	 */
	connection->confined = !superuser || !option_is(options, OPTION_SERVER_IDENTITY, "true");
	options->value[OPTION_SERVER_IDENTITY] = NULL;

	check_options(connection, superuser);
	fetch_password(connection);
	check_options(connection, superuser);

	connection->kind = options_server_kind(options);
	connection->connect_timeout_ms = time_for_all_hosts(
	    options->value[OPTION_HOST],
	    resolve_timeout(options, OPTION_CONNECT_TIMEOUT, 1000, config_connect_timeout_ms));
	connection->io_timeout_ms =
	    resolve_timeout(options, OPTION_IO_TIMEOUT, 1000, config_io_timeout_ms);
	resolve_timeout(options, OPTION_LOCK_TIMEOUT, 1, config_lock_timeout_ms);
	return connection;
}

/* An address is a secret, so it must reach neither the message, the log nor the job's history. */
bool
connection_is_http(const char *name, Oid user, const char *setting)
{
	if (strstr(name, "://"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s must name a connection, not an address", setting),
		        errhint("Store the address with tidemark.create_connection()."), errhidestmt(true));
	return connection_kind(name, user) == SERVER_HTTP;
}
