/*
 * The SQL functions for connections: create_connection(), drop_connection(), test_connection(), and
 * the validator of our foreign-data wrapper.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/jsonb.h"

#include "alert/alert.h"
#include "base/arguments.h"
#include "catalog/catalog.h"
#include "compat.h"
#include "connection/connection.h"
#include "dialect/dialect.h"
#include "session/http.h"
#include "session/session.h"
#include "text/array.h"
#include "text/utf8.h"

PG_FUNCTION_INFO_V1(tidemark_create_connection);
PG_FUNCTION_INFO_V1(tidemark_drop_connection);
PG_FUNCTION_INFO_V1(tidemark_test_connection);
PG_FUNCTION_INFO_V1(tidemark_validate_connection);

/* The positions of create_connection's arguments. */
enum
{
	ARGUMENT_NAME,
	ARGUMENT_URL,
	ARGUMENT_USERNAME,
	ARGUMENT_PASSWORD,
	ARGUMENT_HEADERS,
	ARGUMENT_PASSWORD_FILE,
	ARGUMENT_PASSWORD_ENV,
	ARGUMENT_CA_FILE,
	ARGUMENT_REPLACE
};

/* Convert a JSON object of HTTP headers into "Name: value" lines, or NULL if it is empty. */
static char *
header_lines(const char *name, Jsonb *headers)
{
	JsonbIterator *iterator = JsonbIteratorInit(&headers->root);
	JsonbValue key, value;
	StringInfo lines = makeStringInfo();
	bool valid = JsonbIteratorNext(&iterator, &key, true) == WJB_BEGIN_OBJECT;

	while (valid && JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		int start = lines->len;

		JsonbIteratorNext(&iterator, &value, true);
		valid = value.type == jbvString && !memchr(key.val.string.val, ':', key.val.string.len);
		if (valid)
			appendStringInfo(lines, "%.*s: %.*s\n", key.val.string.len, key.val.string.val,
			                 value.val.string.len, value.val.string.val);
		valid = valid && header_is_valid(lines->data + start, lines->len - start - 1);
	}
	if (!valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("connection \"%s\": headers must be an object of header names and "
		               "one-line strings",
		               name),
		        errhint("For example: {\"Authorization\": \"Bearer abc\"}."));
	return lines->len > 0 ? to_utf8(lines->data) : NULL;
}

/* Set an option from an argument, unless that is NULL or empty. */
static void
add_text_argument(ConnectionOptions *options, OptionId id, FunctionCallInfo fcinfo, int argument)
{
	char *value = PG_ARGISNULL(argument) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(argument));

	if (value[0] != '\0')
		options->value[id] = to_utf8(value);
}

/* Add the arguments to the options from the URL. An argument wins where both give a value. */
static void
add_arguments(ConnectionOptions *options, const char *name, FunctionCallInfo fcinfo)
{
	add_text_argument(options, OPTION_USER, fcinfo, ARGUMENT_USERNAME);
	add_text_argument(options, OPTION_PASSWORD, fcinfo, ARGUMENT_PASSWORD);
	add_text_argument(options, OPTION_PASSWORD_FILE, fcinfo, ARGUMENT_PASSWORD_FILE);
	add_text_argument(options, OPTION_PASSWORD_ENV, fcinfo, ARGUMENT_PASSWORD_ENV);
	add_text_argument(options, OPTION_CA_FILE, fcinfo, ARGUMENT_CA_FILE);
	if (!PG_ARGISNULL(ARGUMENT_HEADERS))
		options->value[OPTION_HEADERS] = header_lines(name, PG_GETARG_JSONB_P(ARGUMENT_HEADERS));
	if (superuser() && option_is(options, OPTION_DRIVER, DRIVER_POSTGRESQL))
		options->value[OPTION_SERVER_IDENTITY] = "true";
}

static bool
has_password(const ConnectionOptions *options)
{
	return options->value[OPTION_PASSWORD] || options->value[OPTION_PASSWORD_FILE] ||
	       options->value[OPTION_PASSWORD_ENV];
}

/* Return the options of the connection that a call replaces, or none. Only its owner gets them. */
static ConnectionOptions
replaced_options(const char *name, FunctionCallInfo fcinfo)
{
	ForeignServer *server =
	    optional_flag(fcinfo, ARGUMENT_REPLACE) && GetForeignServerByName(name, true)
	        ? connection_find(name)
	        : NULL;

	if (!server || !object_ownercheck(ForeignServerRelationId, server->serverid, GetUserId()))
		return (ConnectionOptions){0};
	return connection_stored_options(server);
}

/*
 * A call that gives a password and no user name is a change of password. It keeps the old user
 * name, and for the same address the headers and the CA file too.
 */
static void
keep_for_new_password(ConnectionOptions *options, const ConnectionOptions *old,
                      FunctionCallInfo fcinfo)
{
	const char **value = options->value;

	if (!has_password(options) || value[OPTION_USER] || !PG_ARGISNULL(ARGUMENT_USERNAME) ||
	    !text_equal(value[OPTION_DRIVER], old->value[OPTION_DRIVER]))
		return;
	value[OPTION_USER] = old->value[OPTION_USER];
	if (!text_equal(value[OPTION_HOST], old->value[OPTION_HOST]) ||
	    !text_equal(value[OPTION_URL], old->value[OPTION_URL]))
		return;
	if (PG_ARGISNULL(ARGUMENT_HEADERS))
		value[OPTION_HEADERS] = old->value[OPTION_HEADERS];
	if (PG_ARGISNULL(ARGUMENT_CA_FILE) && !value[OPTION_CA_FILE])
		value[OPTION_CA_FILE] = old->value[OPTION_CA_FILE];
}

/* Warn of what the old connection had from an argument, and the new one lacks. */
static void
warn_of_dropped(const char *name, const ConnectionOptions *options, const ConnectionOptions *old)
{
	static const OptionId watched[] = {OPTION_USER, OPTION_HEADERS, OPTION_CA_FILE};
	List *dropped = has_password(old) && !has_password(options) ? list_make1("password") : NIL;

	for (size_t i = 0; i < lengthof(watched); i++)
		if (old->value[watched[i]] && !options->value[watched[i]])
			dropped = lappend(dropped, pstrdup(connection_option_specs[watched[i]].name));
	if (dropped)
		ereport(WARNING, errmsg("connection \"%s\" no longer has: %s", name, names_join(dropped)),
		        errhint("To keep them, call create_connection again with these too."));
}

/* Return either the secret options or the others, as a list of DefElem. */
static List *
option_list(const ConnectionOptions *options, bool is_secret)
{
	List *list = NIL;

	for (OptionId id = 0; id < OPTION_COUNT; id++)
	{
		const OptionSpec *spec = &connection_option_specs[id];
		const char *value = options->value[id];

		if (value && ((spec->flags & IS_SECRET) != 0) == is_secret)
			list = lappend(list,
			               makeDefElem(pstrdup(spec->name),
			                           (Node *) makeString(from_utf8(value, strlen(value))), -1));
	}
	return list;
}

static RoleSpec *
public_role(void)
{
	RoleSpec *role = makeNode(RoleSpec);

	role->roletype = ROLESPEC_PUBLIC;
	role->location = -1;
	return role;
}

static void
create_server(char *name, List *options)
{
	CreateForeignServerStmt *statement = makeNode(CreateForeignServerStmt);

	statement->servername = name;
	statement->fdwname = WRAPPER_NAME;
	statement->options = options;
	CreateForeignServer(statement);
}

/*
 * Replace a server's options, and drop its user mapping. The server is altered in place, so that it
 * keeps its owner, its grants and its jobs.
 */
static void
replace_server(ForeignServer *server, List *options)
{
	AlterForeignServerStmt *alter = makeNode(AlterForeignServerStmt);
	DropUserMappingStmt *drop = makeNode(DropUserMappingStmt);

	alter->servername = server->servername;
	foreach_ptr (DefElem, old, server->options)
		alter->options = lappend(alter->options,
		                         makeDefElemExtended(NULL, old->defname, NULL, DEFELEM_DROP, -1));
	alter->options = list_concat(alter->options, options);
	AlterForeignServer(alter);
	CommandCounterIncrement();

	drop->servername = server->servername;
	drop->user = public_role();
	drop->missing_ok = true;
	RemoveUserMapping(drop);
}

/* Store the secrets in the server's PUBLIC user mapping. */
static void
create_mapping(char *name, List *secrets)
{
	CreateUserMappingStmt *statement = makeNode(CreateUserMappingStmt);

	statement->servername = name;
	statement->user = public_role();
	statement->options = secrets;
	CreateUserMapping(statement);
}

/* Raise unless the current user may create connections, and the name is valid. */
static void
check_may_create(const char *name)
{
	Oid wrapper = get_foreign_data_wrapper_oid(WRAPPER_NAME, false);

	PreventCommandIfReadOnly("create_connection()");
	if (object_aclcheck(ForeignDataWrapperRelationId, wrapper, GetUserId(), ACL_USAGE) !=
	    ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to make connections"),
		        errhint("A superuser can GRANT USAGE ON FOREIGN DATA WRAPPER %s TO %s.",
		                WRAPPER_NAME, quote_identifier(GetUserNameFromId(GetUserId(), false))));

	/* The message omits the name, which is the secret URL if the caller mixed up the arguments. */
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
		        errmsg("a connection's name must have 1 to %d bytes", NAMEDATALEN - 1));
}

/*
 * Store a connection as a foreign server and a user mapping. We call the commands' C functions,
 * because pg_stat_statements and event triggers would see the secrets in SQL text.
 */
static void
store(char *name, const ConnectionOptions *options, bool replace)
{
	if (!GetForeignServerByName(name, true))
		create_server(name, option_list(options, false));
	else if (replace)
		replace_server(connection_find(name), option_list(options, false));
	else
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg("connection \"%s\" already exists", name),
		        errhint("To change it, add replace => true."));
	CommandCounterIncrement();
	create_mapping(name, option_list(options, true));
	CommandCounterIncrement();
}

Datum
tidemark_create_connection(PG_FUNCTION_ARGS)
{
	ErrorContextCallback hiding;
	ParsedUrl *url = palloc(sizeof(ParsedUrl));

	connection_hide_statement(&hiding);

	char *name = required_text(fcinfo, ARGUMENT_NAME, "name");

	check_may_create(name);
	if (!url_parse(url, to_utf8(required_text(fcinfo, ARGUMENT_URL, "url"))))
		connection_refuse(name, &url->refusal);
	add_arguments(&url->options, name, fcinfo);

	ConnectionOptions old = replaced_options(name, fcinfo);

	keep_for_new_password(&url->options, &old, fcinfo);
	if (!options_check_all(&url->options, superuser(), &url->refusal))
		connection_refuse(name, &url->refusal);
	store(name, &url->options, optional_flag(fcinfo, ARGUMENT_REPLACE));
	warn_of_dropped(name, &url->options, &old);
	if (old.value[OPTION_URL])
		alert_retry_now(name);

	error_context_stack = hiding.previous;
	PG_RETURN_VOID();
}

/* Raise if any job uses the connection. Other roles' jobs are counted, but not named. */
static void
check_unused(const char *name)
{
	TextResult *jobs = catalog_query_latest(
	    "SELECT count(*), string_agg(name, ', ' ORDER BY name)"
	    "    FILTER (WHERE pg_has_role($2::oid, owner::oid, 'USAGE'))"
	    " FROM tidemark.sync_job AS job"
	    " WHERE $1 IN (source, target, notify, handler_connection, to_jsonb(job) ->> 'after_post')",
	    2, name, psprintf("%u", GetUserId()));
	int count = (int) result_int(jobs, 0, 0);
	const char *names = result_text(jobs, 0, 1);

	if (count > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg_plural("connection \"%s\" is used by %d job",
		                      "connection \"%s\" is used by %d jobs", count, name, count),
		        names ? errdetail("Of those, you manage: %s.", names) : 0,
		        errhint("Drop those jobs, or give them another connection."));
}

Datum
tidemark_drop_connection(PG_FUNCTION_ARGS)
{
	char *name = required_text(fcinfo, ARGUMENT_NAME, "name");
	ObjectAddress server;

	PreventCommandIfReadOnly("drop_connection()");
	if (optional_flag(fcinfo, 1) &&
	    (strlen(name) >= NAMEDATALEN || !GetForeignServerByName(name, true)))
	{
		ereport(NOTICE, errmsg("connection \"%s\" does not exist, skipping", name));
		PG_RETURN_VOID();
	}
	ObjectAddressSet(server, ForeignServerRelationId, connection_find(name)->serverid);
	if (!object_ownercheck(server.classId, server.objectId, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("must be owner of connection \"%s\"", name));
	LockDatabaseObject(server.classId, server.objectId, 0, AccessExclusiveLock);
	check_unused(connection_find(name)->servername);
	performDeletion(&server, DROP_CASCADE, PERFORM_DELETION_QUIETLY);
	PG_RETURN_VOID();
}

/* Log in, and return the first line of the server's version. */
static char *
server_version(const char *name)
{
	Session *session = session_open(name, SESSION_READER);
	TextResult *answer = session_query(session, dialect_of(session->kind)->select_version, 0);
	char *version = answer->nrows > 0 && answer->ncolumns > 0 ? result_text(answer, 0, 0) : NULL;

	session_close(session);
	return version ? pnstrdup(version, strcspn(version, "\r\n")) : "connected";
}

Datum
tidemark_test_connection(PG_FUNCTION_ARGS)
{
	char *name = required_text(fcinfo, ARGUMENT_NAME, "name");

	if (connection_kind(name, GetUserId()) != SERVER_HTTP)
		PG_RETURN_TEXT_P(cstring_to_text(server_version(name)));
	http_probe(name);
	PG_RETURN_TEXT_P(cstring_to_text("connected; nothing was posted"));
}

/*
 * The wrapper's validator. It sees the options of only the server or the user mapping, so it checks
 * each option by itself. connection_load() checks them together.
 */
Datum
tidemark_validate_connection(PG_FUNCTION_ARGS)
{
	List *list = untransformRelOptions(PG_GETARG_DATUM(0));
	Oid catalog = PG_GETARG_OID(1);
	ConnectionOptions options = {0};
	ErrorContextCallback hiding;
	Refusal refusal;

	connection_hide_statement(&hiding);
	if (catalog == ForeignServerRelationId || catalog == UserMappingRelationId)
		connection_read_options(&options, list, catalog == UserMappingRelationId);
	else if (catalog != ForeignDataWrapperRelationId || list != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("the wrapper tidemark holds only connections"),
		        errhint("To get a remote table's rows, use tidemark.create_job()."));
	if (!options_check_each(&options, superuser(), &refusal))
		connection_refuse(NULL, &refusal);
	error_context_stack = hiding.previous;
	PG_RETURN_VOID();
}
