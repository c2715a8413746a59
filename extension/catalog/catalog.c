#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "base/list.h"
#include "base/xact.h"
#include "catalog/catalog.h"

/* A statement with its parameters, as SPI takes them. */
typedef struct Request
{
	const char *sql;
	int count;
	Oid *types;
	Datum *values;
	const char *nulls;
	bool latest; /* use the latest snapshot, and not the transaction's */
} Request;

/* The caller's state, which end_statement() restores. After an error, the abort restores it. */
typedef struct Caller
{
	MemoryContext context;
	Oid user;
	int security;
	int settings_level;
} Caller;

typedef struct PlanEntry
{
	uint32 hash;
	char *sql;
	SPIPlanPtr plan;
} PlanEntry;

/* The plans prepared so far. There are only a few dozen statements, so a list is fast enough. */
static List *plan_cache = NIL;

Oid
catalog_table(const char *name)
{
	Oid schema = get_namespace_oid("tidemark", true);

	return OidIsValid(schema) ? get_relname_relid(name, schema) : InvalidOid;
}

/*
 * Return the role that owns our tables, or the bootstrap superuser if they are not there. That
 * happens in pg_cron's database, which need not have the extension, and while cleaning up after
 * DROP EXTENSION.
 */
static Oid
catalog_owner(void)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(catalog_table("sync_job")));
	Oid owner = BOOTSTRAP_SUPERUSERID;

	if (HeapTupleIsValid(tuple))
	{
		owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
		ReleaseSysCache(tuple);
	}
	return owner;
}

/* Return the statement's cached plan, preparing it on first use. */
static SPIPlanPtr
plan_for(const Request *request)
{
	uint32 hash = hash_bytes((const unsigned char *) request->sql, strlen(request->sql));
	MemoryContext context;
	SPIPlanPtr plan;
	PlanEntry *entry;

	foreach_ptr (PlanEntry, cached, plan_cache)
		if (cached->hash == hash && strcmp(cached->sql, request->sql) == 0)
			return cached->plan;
	plan = SPI_prepare(request->sql, request->count, request->types);
	if (!plan || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", request->sql);

	context = MemoryContextSwitchTo(TopMemoryContext);
	entry = palloc(sizeof(PlanEntry));
	*entry = (PlanEntry){hash, pstrdup(request->sql), plan};
	plan_cache = lappend(plan_cache, entry);
	MemoryContextSwitchTo(context);
	return plan;
}

/*
 * Switch to the catalog's owner and to fixed settings, and execute the statement. It returns in the
 * caller's memory context, with the result in SPI_tuptable until end_statement().
 */
static Caller
begin_statement(const Request *request)
{
	Caller caller = {.context = CurrentMemoryContext};
	SPIPlanPtr plan;
	int status;

	Assert(IsTransactionState());
	GetUserIdAndSecContext(&caller.user, &caller.security);
	SetUserIdAndSecContext(catalog_owner(), caller.security | SECURITY_LOCAL_USERID_CHANGE |
	                                            SECURITY_RESTRICTED_OPERATION);
	caller.settings_level = NewGUCNestLevel();
	xact_set("search_path", "pg_catalog, pg_temp");
	xact_set("DateStyle", "ISO, YMD");
	xact_set("IntervalStyle", "postgres");
	xact_set("standard_conforming_strings", "on");
	xact_set("array_nulls", "on");
	xact_set("jit", "off");

	SPI_connect();
	plan = plan_for(request);
	status = SPI_execute_snapshot(plan, request->values, request->nulls,
	                              request->latest ? GetLatestSnapshot() : GetTransactionSnapshot(),
	                              InvalidSnapshot, false, true, 0);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", request->sql, SPI_result_code_string(status));
	MemoryContextSwitchTo(caller.context);
	return caller;
}

static void
end_statement(const Caller *caller)
{
	SPI_finish();
	AtEOXact_GUC(true, caller->settings_level);
	SetUserIdAndSecContext(caller->user, caller->security);
}

/* Execute a statement, and copy its result as text. */
static TextResult *
fetch_result(const Request *request)
{
	Caller caller = begin_statement(request);
	SPITupleTable *rows = SPI_tuptable;
	TextResult *result = palloc0(sizeof(TextResult));

	result->affected = SPI_processed;
	if (rows)
	{
		result->nrows = rows->numvals;
		result->ncolumns = rows->tupdesc->natts;
		result->names = palloc(sizeof(char *) * result->ncolumns);
		result->cells = palloc(sizeof(char *) * result->ncolumns * result->nrows);
	}
	for (int column = 0; column < result->ncolumns; column++)
	{
		result->names[column] = SPI_fname(rows->tupdesc, column + 1);
		for (int row = 0; row < result->nrows; row++)
			result->cells[row * result->ncolumns + column] =
			    SPI_getvalue(rows->vals[row], rows->tupdesc, column + 1);
	}
	end_statement(&caller);
	return result;
}

TextResult *
catalog_query_texts(bool latest, const char *sql, int count, ...)
{
	Oid types[FUNC_MAX_ARGS];
	Datum values[FUNC_MAX_ARGS];
	char nulls[FUNC_MAX_ARGS];
	va_list texts;

	va_start(texts, count);
	Assert(count <= FUNC_MAX_ARGS);
	for (int i = 0; i < count; i++)
	{
		const char *text = va_arg(texts, const char *);

		types[i] = TEXTOID;
		values[i] = text ? CStringGetTextDatum(text) : (Datum) 0;
		nulls[i] = text ? ' ' : 'n';
	}
	va_end(texts);
	return fetch_result(&(Request){sql, count, types, values, nulls, latest});
}

TextResult *
catalog_query_typed(const char *sql, int count, Oid *types, Datum *values, const char *nulls)
{
	return fetch_result(&(Request){sql, count, types, values, nulls, false});
}

List *
catalog_fetch_rows(const char *sql, const char *key, TupleDesc *columns)
{
	Oid type = TEXTOID;
	Datum value = CStringGetTextDatum(key);
	Caller caller = begin_statement(&(Request){sql, 1, &type, &value, NULL, false});
	List *rows = NIL;

	*columns = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	for (uint64 i = 0; i < SPI_processed; i++)
		rows = lappend(rows, toast_flatten_tuple(SPI_tuptable->vals[i], *columns));
	end_statement(&caller);
	return rows;
}

char *
time_text(int64 time)
{
	return JsonEncodeDateTime(NULL, TimestampTzGetDatum(time), TIMESTAMPTZOID, NULL);
}

static char *
extension_version(void)
{
	return result_value(
	    catalog_query_latest("SELECT extversion FROM pg_extension WHERE extname = 'tidemark'", 0),
	    0, 0);
}

bool
catalog_is_updated(void)
{
	return strcmp(extension_version(), TIDEMARK_VERSION) == 0;
}

void
catalog_require_updated(void)
{
	char *version = extension_version();

	if (strcmp(version, TIDEMARK_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("extension \"tidemark\" is at version %s, but version %s is installed",
		               version, TIDEMARK_VERSION),
		        errhint("As a superuser, run ALTER EXTENSION tidemark UPDATE in a new session. If "
		                "that has been done, start a new session here too."));
}
