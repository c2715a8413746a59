#include "postgres.h"

#include <limits.h>

#include "catalog/pg_type.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "base/arguments.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "connection/connection.h"
#include "job/definition.h"
#include "job/kind.h"
#include "mirror/mirror.h"
#include "text/name.h"

#define MAX_SETTING_BYTES (1024 * 1024)

/* As many columns as an index can have, on either server. */
#define MAX_KEY_LENGTH 32
#define MAX_LIST_LENGTH 10000
#define LEAST_POLL_INTERVAL_US 10000
#define MAX_INTERVAL_US (36525 * USECS_PER_DAY)

/* The settings that take one of a few words. */
static const struct
{
	const char *setting;
	const char *words;
} choices[] = {
    {"mode", "upsert, append, replace, history"},
    {"capture", "auto, watermark, full, xmin, change_tracking, compare"},
    {"checkpoint_in", "target, local"},
    {"notify_format", "slack, teams, json"},
    {"on_bad_row", "fail, reject"},
    {"on_new_column", "warn, add, fail"},
    {"on_delete", "ignore, delete, flag"},
    {"on_new_table", "add, warn"},
    {"target_triggers", "fire, skip"},
};

#define NOTIFY_EVENTS "success, failure, stale"

/* The integer settings, and their bounds. */
static const struct
{
	const char *setting;
	int least;
	int most;
} ranges[] = {
    {"batch_size", 1, INT_MAX}, {"parallelism", 1, 64},   {"retries", 0, 100},
    {"min_rows", 0, INT_MAX},   {"max_rows", 0, INT_MAX}, {"max_rejects", 0, INT_MAX},
};

/* The array settings that may be longer than a key. */
#define LONG_LISTS "exclude_columns, source_schemas, include, exclude, watermarks"

/* An UPDATE could give these to another kind of job, which would ignore them in silence. */
static const char *const mirror_settings[] = {"source_schemas", "target_schema", "include",
                                              "exclude", "watermarks"};

static const char *const positive_intervals[] = {"timeout", "stale_after"};

/*
 * The settings whose surrounding blanks are removed. They are often pasted or read from a file, and
 * the blanks mean nothing.
 */
static const char *const trimmed[] = {"initial_watermark", "watermark_timezone", "schedule"};

static void
refuse(const Job *job, const char *setting, const char *rule)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("%s of job \"%s\" cannot be \"%s\"", setting, job->name, job_text(job, setting)),
	        errhint("%s", rule));
}

Datum
job_setting_normalize(const char *setting, Datum value)
{
	for (size_t i = 0; i < lengthof(choices); i++)
	{
		if (strcmp(choices[i].setting, setting) == 0)
		{
			char *word = name_trim(TextDatumGetCString(value));

			return CStringGetTextDatum(downcase_identifier(word, strlen(word), false, false));
		}
	}
	for (size_t i = 0; i < lengthof(trimmed); i++)
	{
		if (strcmp(trimmed[i], setting) == 0)
			return CStringGetTextDatum(name_trim(TextDatumGetCString(value)));
	}
	return value;
}

/* Whether a comma-separated list has the word, in any letter case. */
static bool
is_among(const char *word, const char *words)
{
	List *allowed;

	(void) SplitGUCList(pstrdup(words), ',', &allowed);
	foreach_ptr (char, choice, allowed)
		if (pg_strcasecmp(choice, word) == 0)
			return true;
	return false;
}

void
job_check_name(const char *what, const char *name)
{
	bool printable = true;

	for (const char *c = name; *c; c++)
		printable &= (unsigned char) *c >= ' ';
	if (name[0] == '\0' || strlen(name) > MAX_JOB_NAME_BYTES || !printable)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid %s", what),
		        errdetail("It must have 1 to %d bytes, and no control characters.",
		                  MAX_JOB_NAME_BYTES));
}

/* Check the limits that apply to every setting of a type: text, array or interval. */
static void
check_by_type(const Job *job, const char *setting, Oid type)
{
	const char *text = job_text(job, setting);
	int most = is_among(setting, LONG_LISTS) ? MAX_LIST_LENGTH : MAX_KEY_LENGTH;

	if (text && strlen(text) > MAX_SETTING_BYTES)
		ereport(
		    ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		    errmsg("%s of job \"%s\" is too long", setting, job->name),
		    errdetail("It has %zu bytes, and the limit is %d.", strlen(text), MAX_SETTING_BYTES));
	if (type == TEXTARRAYOID && list_length(job_texts(job, setting)) > most)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("%s of job \"%s\" is too long", setting, job->name),
		        errdetail("It has %d entries, and the limit is %d.",
		                  list_length(job_texts(job, setting)), most));
	if (type == INTERVALOID && (job_microseconds(job, setting, 0) < 0 ||
	                            job_microseconds(job, setting, 0) > MAX_INTERVAL_US))
		refuse(job, setting, "Give an interval from 0 to 100 years.");
}

/* Check each setting that has a fixed set or range of values. */
static void
check_values(const Job *job)
{
	double share = job_real(job, "max_delete_share", 0);
	List *schemas;

	for (size_t i = 0; i < lengthof(choices); i++)
	{
		const char *word = job_text(job, choices[i].setting);

		if (word && !is_among(word, choices[i].words))
			refuse(job, choices[i].setting, psprintf("Choose one of: %s.", choices[i].words));
	}
	for (size_t i = 0; i < lengthof(ranges); i++)
	{
		int value = job_int(job, ranges[i].setting, ranges[i].least);

		if (value < ranges[i].least || value > ranges[i].most)
			refuse(job, ranges[i].setting,
			       psprintf("Give a number from %d to %d.", ranges[i].least, ranges[i].most));
	}
	for (size_t i = 0; i < lengthof(positive_intervals); i++)
	{
		if (job_microseconds(job, positive_intervals[i], 1) == 0)
			refuse(job, positive_intervals[i], "Give a positive interval, or NULL for no limit.");
	}
	if (job_int(job, "min_rows", 0) > job_int(job, "max_rows", INT_MAX))
		refuse(job, "min_rows", "It cannot be above max_rows.");
	if (!(share >= 0 && share <= 1))
		refuse(job, "max_delete_share", "Give a share from 0 to 1.");
	if (!SplitIdentifierString(job_text(job, "search_path"), ',', &schemas))
		refuse(job, "search_path", "Give a list of schemas, separated by commas.");
}

static void
check_polling(const Job *job)
{
	if (!job_text(job, "poll_interval"))
		return;
	if (job->poll_interval < LEAST_POLL_INTERVAL_US)
		refuse(job, "poll_interval", "Give 10 ms or more, or NULL to stop polling.");
	if (job_text(job, "schedule"))
		refuse_setting(
		    psprintf("job \"%s\" cannot have both schedule and poll_interval", job->name),
		    "Set one of them to NULL in the same statement.");
	if (job->mirror)
		refuse_setting(psprintf("member \"%s\" cannot have poll_interval", job->name),
		               psprintf("Set it to NULL, and give it to mirror \"%s\".", job->mirror));
	if (job_is_polled(job))
		worker_check_role(job->owner, job->name);
}

/* Check that a setting, if it is set, names an HTTP connection that the owner may use. */
static void
check_endpoint(const Job *job, const char *setting)
{
	const char *name = job_text(job, setting);

	if (name &&
	    !connection_is_http(name, job->owner, psprintf("%s of job \"%s\"", setting, job->name)))
		refuse(job, setting, "Name a connection to an http or https address.");
}

static void
check_posts(const Job *job)
{
	foreach_ptr (char, event, job_texts(job, "notify_on"))
		if (!is_among(event, NOTIFY_EVENTS))
			refuse(job, "notify_on", "Choose among: " NOTIFY_EVENTS ".");
	check_endpoint(job, "notify");
	check_endpoint(job, "after_post");
	if (job_text(job, "after_post_body") && !job_text(job, "after_post"))
		ereport(WARNING, errmsg("job \"%s\" has an after_post_body but no after_post", job->name),
		        errhint("Nothing is posted until after_post names an HTTP connection."));
}

void
job_validate(const Job *job)
{
	catalog_require_updated();
	job_check_name("checkpoint_key", job->checkpoint_key);
	check_polling(job);
	for (int i = 0; i < job->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(job->columns, i);

		if (!column->attisdropped)
			check_by_type(job, NameStr(column->attname), column->atttypid);
	}
	check_values(job);
	check_posts(job);
	if (job_text(job, "ordered_within") && !job_is(job, "kind", "queue"))
		refuse(job, "ordered_within", "That setting is for a queue. Leave it NULL.");
	for (size_t i = 0; i < lengthof(mirror_settings); i++)
		if (job_text(job, mirror_settings[i]) && !job_is(job, "kind", "mirror"))
			refuse(job, mirror_settings[i], "That setting is for a mirror. Leave it NULL.");
	if (job->mirror)
		mirror_validate_member(job);
	job_kind(job)->validate(job);
}
