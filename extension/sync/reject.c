#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "base/hash_table.h"
#include "rows/value.h"
#include "sync/reject.h"
#include "text/utf8.h"

typedef struct Record
{
	RejectId id;
	bool written; /* since the last flush */
} Record;

struct RejectTracker
{
	Sync *sync;
	RejectKey key;
	HTAB *records;
	bool has_rejected; /* since the last flush */
};

RejectKey
reject_key(const Sync *sync, const List *columns)
{
	const RowIdentity *identity = &sync->plan->identity;
	List *labels = NIL;

	foreach_ptr (Column, column, identity->reject_key)
		labels = lappend(labels, psprintf("%s %s", column->name, format_type_be(column->wire)));
	return (RejectKey){selection_make(identity->reject_key, columns),
	                   selection_make(identity->reject_version, columns), names_join(labels)};
}

RejectId
reject_id(const RejectKey *key, const Field *fields)
{
	return (RejectId){selection_hash(&key->key, fields, 0),
	                  selection_hash(&key->version, fields, 0)};
}

char *
reject_reason(const ErrorData *error)
{
	if (error->column_name)
		return psprintf("column \"%s\": %s", error->column_name, error->message);
	return error->message;
}

/* Returns the text with each byte that this database cannot store escaped, as \xff. */
static char *
storable_text(Field field)
{
	const char *end = field.data + field.length;
	StringInfoData text;

	initStringInfo(&text);
	for (const char *next = field.data; next < end;)
	{
		int valid = utf8_storable_length(next, (int) (end - next));

		appendBinaryStringInfo(&text, next, valid);
		next += valid;
		if (next < end)
			appendStringInfo(&text, "\\x%02x", (unsigned char) *next++);
	}
	return text.data;
}

typedef struct Printing
{
	Field field;
	Oid type;
	char *text;
} Printing;

static void
print_field(void *argument)
{
	Printing *printing = argument;

	printing->text = field_to_text(printing->field, printing->type);
}

/* Returns a field as text. JSON or an array whose text cannot be stored is given as its bytes. */
static char *
field_for_payload(Field field, Oid type)
{
	Printing printing = {field, type, NULL};

	if (!type_holds_text(type))
		return field_to_text(field, type);
	return type_is_string(type) || xact_try(print_field, &printing) ? storable_text(field)
	                                                                : printing.text;
}

/* Appends a field as a JSON value. NaN and infinity are not JSON numbers, and become strings. */
static void
add_value(StringInfo json, Field field, Oid type)
{
	char *text;

	if (field.length < 0)
	{
		appendStringInfoString(json, "null");
		return;
	}
	text = field_for_payload(field, type);
	if (type == BOOLOID)
		appendStringInfoString(json, text[0] == 't' ? "true" : "false");
	else if ((type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ||
	          type == FLOAT4OID || type == FLOAT8OID) &&
	         isdigit((unsigned char) text[strlen(text) - 1]))
		appendStringInfoString(json, text);
	else
		escape_json(json, text);
}

/* Returns a row as a JSON object. */
static char *
payload(const List *columns, const Field *fields)
{
	StringInfoData json;

	initStringInfo(&json);
	for (int i = 0; i < list_length(columns); i++)
	{
		const Column *column = list_nth(columns, i);

		appendStringInfoChar(&json, i == 0 ? '{' : ',');
		escape_json(&json, column->name);
		appendStringInfoChar(&json, ':');
		add_value(&json, fields[i], column_field_type(column));
	}
	appendStringInfoChar(&json, '}');
	return json.data;
}

/* Returns a table with a Record for each of the job's rejects of this choice. */
static HTAB *
fetch_records(const Sync *sync, RejectChoice choice)
{
	TextResult *rows = reject_rows_fetch(sync->job->name, choice,
	                                     reject_key(sync, sync->source->columns).label, NULL);
	HTAB *records = hash_table_create(sizeof(RejectId), sizeof(Record));

	for (int i = 0; i < rows->nrows; i++)
	{
		RejectId id = {result_int(rows, i, REJECT_KEY), result_int(rows, i, REJECT_VERSION)};

		((Record *) hash_search(records, &id, HASH_ENTER, NULL))->written = false;
	}
	return records;
}

HTAB *
reject_outstanding(const Sync *sync)
{
	HTAB *records = fetch_records(sync, REJECTS_OUTSTANDING);

	return hash_get_num_entries(records) > 0 ? records : NULL;
}

RejectTracker *
reject_tracker(Sync *sync, RejectChoice choice)
{
	RejectTracker *tracker = palloc(sizeof(RejectTracker));

	*tracker = (RejectTracker){sync, reject_key(sync, sync->source->columns),
	                           .records = fetch_records(sync, choice)};
	return tracker;
}

/* Returns the record for a bad row, and forgets that the row may have been written earlier. */
static RejectRow
describe_reject(RejectTracker *tracker, const char *key, const Field *fields,
                const ErrorData *error)
{
	const Sync *sync = tracker->sync;
	char *reason = reject_reason(error);
	RejectId id = reject_id(&tracker->key, fields);

	/* A later row with this id takes its place only where it overwrites it. */
	if (sync->plan->identity.key && identity_last_wins(&sync->plan->identity))
		((Record *) hash_search(tracker->records, &id, HASH_ENTER, NULL))->written = false;
	else
		(void) hash_search(tracker->records, &id, HASH_REMOVE, NULL);
	return (RejectRow){.id = id,
	                   .keyed_by = tracker->key.label,
	                   .key = key,
	                   .payload = payload(sync->source->columns, fields),
	                   .error = error->detail ? psprintf("%s: %s", reason, error->detail) : reason,
	                   .sqlstate = error->sqlerrcode,
	                   .run_id = run_record_id(sync->run)};
}

void
reject_row(RejectTracker *tracker, const char *key, const Field *fields, const ErrorData *error)
{
	Sync *sync = tracker->sync;
	int most = sync->plan->max_rejects;
	RejectRow row = describe_reject(tracker, key, fields, error);

	if (most >= 0 && sync->plan->rejects && sync->run->counts.rejected >= most)
		ereport(ERROR, errcode(error->sqlerrcode),
		        errmsg("the run has more bad rows than max_rejects, which is %d", most),
		        errdetail("The latest is the row with %s: %s.", key, reject_reason(error)),
		        errhint("Correct the target, raise max_rejects, or pass force => true."));
	reject_row_store(sync->job->name, &row);
	sync->run->counts.rejected++;
	tracker->has_rejected = true;
}

bool
reject_again(RejectTracker *tracker, const Field *fields, const ErrorData *error)
{
	RejectRow row = describe_reject(tracker, NULL, fields, error);

	return reject_row_renew(tracker->sync->job->name, &row);
}

void
reject_note_written(RejectTracker *tracker, const Batch *rows)
{
	if (hash_get_num_entries(tracker->records) == 0)
		return;
	for (BatchScan scan = batch_scan(rows); batch_next(&scan);)
	{
		RejectId id = reject_id(&tracker->key, scan.fields);
		Record *record = hash_search(tracker->records, &id, HASH_FIND, NULL);

		if (record)
			record->written = true;
	}
}

/* Calls close for each record whose row has been written, and returns whether there were any. */
static bool
close_written(RejectTracker *tracker, void (*close)(const char *job_name, RejectId id))
{
	HASH_SEQ_STATUS scan;
	Record *record;
	bool found = false;

	hash_seq_init(&scan, tracker->records);
	while ((record = hash_seq_search(&scan)))
		if (record->written)
		{
			close(tracker->sync->job->name, record->id);
			(void) hash_search(tracker->records, &record->id, HASH_REMOVE, NULL);
			found = true;
		}
	return found;
}

/*
 * A remote target commits before we do, and a crash may come between the two. New records are
 * committed first, or the checkpoint could pass a row that is nowhere. So are deleted ones, or a
 * retry could double their rows. Marks come after, so that none tells of a row that never arrived.
 */
bool
reject_flush_early(RejectTracker *tracker)
{
	bool deleted =
	    !tracker->sync->plan->identity.match && close_written(tracker, reject_row_delete);
	bool rejected = tracker->has_rejected;

	tracker->has_rejected = false;
	return deleted || rejected;
}

void
reject_flush(RejectTracker *tracker)
{
	if (reject_flush_early(tracker) && tracker->sync->target->session->connection &&
	    xact_mode() != XACT_CALLER)
		xact_commit_to_disk();
	(void) close_written(tracker, reject_row_mark_loaded);
}
