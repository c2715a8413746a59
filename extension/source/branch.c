/* Reading one source table over several connections. */
#include "postgres.h"

#include "source/select.h"
#include "source/source.h"

/* Fewer rows than this are not worth a connection. */
#define SMALLEST_PART 1000

/* The key that stands so many rows further on, or NIL. */
static List *
key_further_on(const Source *source, List *after, int64 rows)
{
	const List *key = source->table->key;
	Select select = {select_fields(source, key), &(Range){.key_after = after}, .order = key,
	                 .skip = rows - 1};

	return select_first_row(source, select_build(source, &select), list_length(key));
}

List *
source_split_keys(const Source *source, List *after, int parts)
{
	Source unfiltered = *source;
	int64 rows = source->table->rows;
	List *keys = NIL;

	if (parts == 1)
		return NIL;

	/* Leave the filter out, so that the key's index alone can answer. */
	unfiltered.filter = NULL;
	if (rows < (int64) parts * SMALLEST_PART || after)
		rows = source_count(&unfiltered, &(Range){.key_after = after});
	parts = (int) Min(parts, rows / SMALLEST_PART);
	while (list_length(keys) < parts - 1 &&
	       (after = key_further_on(&unfiltered, after, rows / parts)))
		keys = lappend(keys, after);
	return keys;
}

Source *
source_branch(const Source *source)
{
	Source *branch = palloc(sizeof(Source));
	const Facts *first = &source->facts;

	*branch = *source;
	branch->session = session_open(source->session->connection, SESSION_READER);
	source_read_facts(branch, false);

	if (strcmp(branch->facts.database, first->database) != 0 ||
	    facts_may_lag(&branch->facts, first))
	{
		/* Either may be the odd one, so the next attempt must not use the first session again. */
		source->session->answer = ANSWER_FAILED;
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("connection \"%s\" led two streams to different servers",
		               source->session->connection),
		        errhint("Name one server in its URL, or set parallelism to 1."));
	}
	branch->facts = *first;
	return branch;
}
