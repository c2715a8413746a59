#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "base/arguments.h"
#include "base/lock.h"
#include "base/xact.h"
#include "catalog/catalog.h"
#include "catalog/job.h"
#include "text/array.h"

/* Intervals are clamped to this, which is long enough to mean "never" and safe to add to a time. */
#define LONGEST_INTERVAL_US (1000.0 * DAYS_PER_YEAR * USECS_PER_DAY)

/* How long an edit waits for a poll to end. */
#define POLL_PATIENCE_MS 5000

static int
column_of(const Job *job, const char *setting)
{
	int column = SPI_fnumber(job->columns, setting);

	if (column <= 0)
		elog(ERROR, "jobs have no setting \"%s\"", setting);
	return column;
}

/* Get a setting that must have this type. Returns false if it is NULL. */
static bool
read_setting(const Job *job, const char *setting, Oid type, Datum *value)
{
	int column = column_of(job, setting);
	bool isnull;

	if (SPI_gettypeid(job->columns, column) != type)
		elog(ERROR, "job setting \"%s\" is not of type %s", setting, format_type_be(type));
	*value = heap_getattr(job->row, column, job->columns, &isnull);
	return !isnull;
}

Job *
job_from_row(HeapTuple row, TupleDesc columns)
{
	Job *job = palloc0(sizeof(Job));
	Datum owner;

	job->row = row;
	job->columns = columns;
	job->name = job_text(job, "name");
	job->version = job_int(job, "version", 0);
	job->owner = read_setting(job, "owner", REGROLEOID, &owner) ? DatumGetObjectId(owner) : 0;
	job->checkpoint_key = job_text(job, "checkpoint_key");
	if (!job->checkpoint_key)
		job->checkpoint_key = job->name;

	/* Until the extension is updated, the table has no such columns. */
	if (SPI_fnumber(columns, "mirror") > 0)
	{
		job->mirror = job_text(job, "mirror");
		job->poll_interval = job_microseconds(job, "poll_interval", 0);
	}
	job->lock_key = job->mirror ? job->mirror : job->checkpoint_key;
	return job;
}

Job *
job_find(const char *name)
{
	TupleDesc columns;
	List *rows =
	    catalog_fetch_rows("SELECT * FROM tidemark.sync_job WHERE name = $1", name, &columns);

	return rows ? job_from_row(linitial(rows), columns) : NULL;
}

void
job_check_rights(const Job *job)
{
	if (!has_privs_of_role(GetUserId(), job->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for job \"%s\"", job->name),
		        errdetail("Only its owner, and members of that role, may use or change a job."));
}

Job *
job_load(const char *name)
{
	Job *job = job_find(name);

	if (!job)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("job \"%s\" does not exist", name),
		        errhint("TABLE tidemark.status lists your jobs."));
	job_check_rights(job);
	return job;
}

Job *
job_load_runnable(const char *name)
{
	Job *job = job_load(name);

	return job->mirror ? job_load(job->mirror) : job;
}

List *
job_members(const Job *mirror)
{
	TupleDesc columns;
	List *rows = catalog_fetch_rows(
	    "SELECT * FROM tidemark.sync_job WHERE mirror = $1 ORDER BY name COLLATE \"C\"",
	    mirror->name, &columns);
	List *members = NIL;

	foreach_ptr (HeapTupleData, row, rows)
		members = lappend(members, job_from_row(row, columns));
	return members;
}

/* Set everything that could make a job's SQL behave differently from one caller to the next. */
static void
apply_settings(const void *search_path)
{
	xact_set("search_path", search_path);
	xact_set("DateStyle", "ISO, MDY");
	xact_set("IntervalStyle", "postgres");
	xact_set("TimeZone", NULL);
	xact_set("extra_float_digits", "3");
	xact_set("bytea_output", "hex");
	xact_set("xmloption", "content");
	xact_set("array_nulls", "on");
	xact_set("standard_conforming_strings", "on");
	xact_set("transform_null_equals", "off");

	/* Compiling takes longer than running a batch or a query of the catalogs, and loads LLVM. */
	xact_set("jit", "off");
}

void
job_use_settings(const Job *job)
{
	xact_use_settings(apply_settings, job_text(job, "search_path"));
}

char *
job_text(const Job *job, const char *setting)
{
	return SPI_getvalue(job->row, job->columns, column_of(job, setting));
}

List *
job_texts(const Job *job, const char *setting)
{
	Datum array;
	List *texts = read_setting(job, setting, TEXTARRAYOID, &array) ? texts_from_array(array) : NIL;

	if (texts_find(texts, NULL) >= 0)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("%s of job \"%s\" holds a NULL", setting, job->name),
		        errhint("For the word itself, write it in double quotes."));
	return texts;
}

bool
job_bool(const Job *job, const char *setting)
{
	Datum value;

	return read_setting(job, setting, BOOLOID, &value) && DatumGetBool(value);
}

int
job_int(const Job *job, const char *setting, int fallback)
{
	Datum value;

	return read_setting(job, setting, INT4OID, &value) ? DatumGetInt32(value) : fallback;
}

double
job_real(const Job *job, const char *setting, double fallback)
{
	Datum value;

	return read_setting(job, setting, FLOAT8OID, &value) ? DatumGetFloat8(value) : fallback;
}

int64
job_microseconds(const Job *job, const char *setting, int64 fallback)
{
	const Interval *interval;
	Datum value;
	double total;

	if (!read_setting(job, setting, INTERVALOID, &value))
		return fallback;
	interval = DatumGetIntervalP(value);
	total = interval->time +
	        ((double) interval->month * DAYS_PER_MONTH + interval->day) * USECS_PER_DAY;
	return (int64) Max(Min(total, LONGEST_INTERVAL_US), -LONGEST_INTERVAL_US);
}

List *
job_pairs(const Job *job, const char *setting, const char *key, const char *value)
{
	const char *form = psprintf("Write it as {\"%s\": \"%s\"}.", key, value);
	List *pairs = NIL;
	JsonbIterator *members;
	JsonbValue left, right;
	Datum json;

	if (!read_setting(job, setting, JSONBOID, &json))
		return NIL;
	members = JsonbIteratorInit(&DatumGetJsonbP(json)->root);
	if (JsonbIteratorNext(&members, &left, true) != WJB_BEGIN_OBJECT)
		refuse_setting(psprintf("%s is not a JSON object", setting), form);
	while (JsonbIteratorNext(&members, &left, true) == WJB_KEY)
	{
		JobPair *pair = palloc(sizeof(JobPair));

		pair->key = pnstrdup(left.val.string.val, left.val.string.len);
		if (JsonbIteratorNext(&members, &right, true) != WJB_VALUE || right.type != jbvString ||
		    right.val.string.len == 0)
			refuse_setting(psprintf("%s gives no %s for \"%s\"", setting, value, pair->key), form);
		pair->value = pnstrdup(right.val.string.val, right.val.string.len);
		pairs = lappend(pairs, pair);
	}
	return pairs;
}

bool
job_is(const Job *job, const char *setting, const char *value)
{
	return text_equal(job_text(job, setting), value);
}

void
checkpoint_lock_for_edit(const char *checkpoint_key)
{
	TextResult *user = catalog_query("SELECT name FROM tidemark.sync_job "
	                                 "WHERE coalesce(checkpoint_key, name) = $1",
	                                 1, checkpoint_key);
	Job *job = user->nrows > 0 ? job_find(result_value(user, 0, 0)) : NULL;
	Job *runner = job && job->mirror ? job_find(job->mirror) : job;
	int patience = runner && runner->poll_interval > 0 ? POLL_PATIENCE_MS : 0;

	if (job)
		checkpoint_key = job->lock_key;
	if (!lock_take_within(LOCK_CHECKPOINT, checkpoint_key, patience))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("checkpoint \"%s\" is in use by a run", checkpoint_key),
		        errdetail("Process %d holds it.", lock_holder(LOCK_CHECKPOINT, checkpoint_key)),
		        errhint("Wait for the run to end, or stop it with tidemark.cancel()."));
}
