/*
 * A pass is one stream of rows, with what to do with them. A run is a few passes in a row. Captures
 * plan those that read the source; repairs, retries and checks for deletes make their own.
 */
#ifndef TIDEMARK_CAPTURE_PASS_H
#define TIDEMARK_CAPTURE_PASS_H

#include "source/reader.h"
#include "source/select.h"

typedef struct Capture Capture;

/* Which rows a pass reads. The first two may be split among several connections. */
typedef enum PassScope
{
	SCOPE_WHOLE,   /* all of them, from the start each time */
	SCOPE_BY_KEY,  /* all of them, in key order, resuming from the state's KeyLoad */
	SCOPE_CHANGES, /* those after a watermark's cursor, which in a first run are all */
	SCOPE_SOME     /* any other selection */
} PassScope;

/* What the target does with them. */
typedef enum PassAction
{
	ACTION_LOAD,   /* writes rows that no run has read before */
	ACTION_RELOAD, /* the same, but it may have some of them already */
	ACTION_REPAIR, /* overwrites whatever it has for each row */
	ACTION_RETRY,  /* the same, for rejected rows, whose position a row of another job may have */
	ACTION_DELETE, /* deletes, flags or ends the rows that have their keys, as the job says */
	ACTION_DELETE_COPIES /* removes rows that it has too often, ahead of writing them once */
} PassAction;

/*
 * A pass of a history gives this grade to each row whose key a later row of the source has too.
 * Any other row is the one that its key should end up with.
 */
#define GRADE_SUPERSEDED 9

typedef struct Pass
{
	PassScope scope;
	PassAction action;
	Range range;
	List *order; /* of Column */

	/* If set, the part of the range that counts for min_rows and max_rows. */
	const Condition *unread;

	bool one_commit; /* it cannot resume from part way; advance may clear this */
	bool superseded; /* all of its rows count as GRADE_SUPERSEDED */
	bool of_rejects; /* its rows may have been rejected before, which then counts for nothing new */

	/* If set, the range is of this and not of the job's source, whose columns it has. */
	Source *source;

	/*
	 * If set, it replays rows that were read before. To delete, it gives keys in the target's
	 * types.
	 */
	Reader *reader;

	/*
	 * Optional. Each moves the capture's state, which then commits with the rows: the first past a
	 * batch, whose last row has these values in the order, and the second past the whole pass.
	 */
	void (*advance)(Capture *capture, struct Pass *pass, const List *values);
	void (*complete)(Capture *capture, struct Pass *pass);

	/* Optional. Sees each batch once the target has been given it. */
	void (*note_rows)(Capture *capture, const Reader *reader, const Batch *rows);

	MemoryContext memory; /* for pass_keep() */
} Pass;

static inline bool
pass_reads_all(const Pass *pass)
{
	return pass->scope == SCOPE_WHOLE || pass->scope == SCOPE_BY_KEY;
}

static inline bool
pass_deletes(const Pass *pass)
{
	return pass->action == ACTION_DELETE || pass->action == ACTION_DELETE_COPIES;
}

/* Returns a copy of the description, with its memory. */
extern Pass *pass_make(Pass description);

/* Copies values that the state will point to, so that they outlive their batch. Resets memory. */
extern List *pass_keep(MemoryContext memory, const List *values);

#endif
