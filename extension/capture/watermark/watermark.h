/*
 * The watermark capture. It reads rows in the order of a column that rises with each change, such
 * as updated_at, and then of its tie-breakers. Its state is a position in that order.
 *
 * A position alone would miss some rows. Each kind has a file:
 *
 *   - A row that commits late, below the position: writers.c lists the open transactions, and
 *     passes.c reads again from the floor of each once it ends. rules/progress.h has the rules.
 *   - A row that another job loads into the source, with its old watermark: upstream.c.
 *   - A row that joins the highest group, has no watermark, or lies in the future: watch.c.
 *
 * proof.c and trial.c decide whether the list of open transactions can be trusted. This header is
 * private to the folder.
 */
#ifndef TIDEMARK_CAPTURE_WATERMARK_WATERMARK_H
#define TIDEMARK_CAPTURE_WATERMARK_WATERMARK_H

#include "capture/capture.h"
#include "rules/progress.h"

/* Rows that no position tracks, and whose fingerprint is therefore compared from run to run. */
typedef struct Watch
{
	Digest digest;
	Ticks next_check; /* many rows are not compared on every run */
	bool warned;
} Watch;

typedef struct WatermarkState
{
	CaptureState common;
	Position start;        /* rows up to here are not wanted */
	Position read;         /* the furthest that runs have read, which is what users see */
	Progress progress;     /* the cursor, the bound and the floors */
	Position load_through; /* a load in key order takes the rows up to here */
	Position group;        /* the rows with this watermark, up to this position, */
	Digest group_digest;   /* had this digest */
	Watch unstamped;
	Watch future;
	Ticks list_tried; /* when the list of open transactions last passed its trial */
	char *doubt;      /* Doubt.cause. A change in it makes a run write, so that status shows it. */
} WatermarkState;

/* A table that the source's rows come from. */
typedef struct Origin
{
	char *schema; /* NULL if unknown */
	char *name;
} Origin;

/* Why the source cannot prove that no row is still to come. */
typedef struct Doubt
{
	char *cause; /* NULL if it can */
	const char *remedy;
} Doubt;

typedef struct Watermark
{
	Capture capture;
	WatermarkState *state; /* the same as capture.state */
	Column *column;
	List *ties;
	Policy policy;
	Position start; /* the state's, but the beginning in a read of all rows */
	Mark upper;     /* what upper_bound_query gave */

	/* Set by proof.c. */
	List *origins;
	TableInfo *xid_table; /* the table that has the watermark, if its rows show who wrote them */
	Doubt doubt;

	/* What this attempt's passes keep until they complete. */
	Mark lowest_read;
	Watch unstamped;
	Watch future;
} Watermark;

typedef enum StampKind
{
	STAMP_ANY,
	STAMP_SET, /* not NULL, and between the two positions */
	STAMP_NULL,
	STAMP_FUTURE /* as STAMP_SET, and later than the source's clock */
} StampKind;

/* Rows chosen by their watermark. */
typedef struct Stamps
{
	StampKind kind;
	Position after;
	Position through; /* no limit if its mark is unknown */
	uint64 since_xid; /* if set, this transaction or a later one wrote them */
} Stamps;

/* Rows that are in a state, unless an earlier Grade has them. */
typedef struct Grade
{
	RowState state;
	Stamps rows;
} Grade;

/* select.c */

/* The Condition that chooses these rows, and the rows that such a Condition of a pass chooses. */
extern const Condition *stamps_condition(const Watermark *watermark, Stamps rows);
extern Stamps stamps_of_pass(const Pass *pass);

/*
 * The Condition for a pass that loads these rows. Where rows may share a key, it keeps one that a
 * later row has superseded from replacing that row in the target.
 */
extern const Condition *stamps_to_load(const Watermark *watermark, Stamps rows);

/* Takes every row, whatever the job's start, and grades it by the first Grade that has it. */
extern const Condition *stamps_graded(const Watermark *watermark, List *grades);

/* probe.c */

/* The highest value that a row stamped by now can have. */
extern Mark watermark_clock(const Watermark *watermark);

/* Sets upper, and returns false if upper_bound_query lets no row through. */
extern bool watermark_fetch_upper(Watermark *watermark);

/* The position of a row that has these values, as text, in the watermark and the tie-breakers. */
extern Position watermark_position(const Watermark *watermark, const List *values);

/* The highest or the lowest position among the rows. Its mark is unknown if there is no row. */
extern Position watermark_extreme(const Watermark *watermark, Stamps rows, bool highest);
#define watermark_highest(watermark, ...) watermark_extreme(watermark, __VA_ARGS__, true)

/* The lowest watermark among the late rows, up to a limit. Needs xid_table. */
extern Mark watermark_lowest_late(const Watermark *watermark, LateRows late, Position limit);
extern Digest watermark_digest(const Watermark *watermark, Stamps rows);

/* proof.c: sets origins, xid_table and doubt. */
extern void watermark_weigh_proof(Watermark *watermark);

/*
 * trial.c: sets doubt if the list of open transactions fails a trial. One that passed is not
 * repeated for a while, unless forced.
 */
extern void watermark_try_list(Watermark *watermark, bool force);

/* Says what the job assumes for lack of proof, and why. The cause is NULL if it assumes nothing. */
extern Doubt watermark_assumption(const Watermark *watermark);

/*
 * writers.c and upstream.c: each lists Writers that may yet commit rows below the bound that was
 * just read. The first also sets the observation's xids.
 */
extern List *watermark_list_writers(const Watermark *watermark, Observation *seen);
extern List *watermark_list_upstream(const Watermark *watermark, const Observation *seen);

/* Where the source is read in one snapshot: returns a writer for those that both of them miss. */
extern List *watermark_list_after_snapshot(const Watermark *watermark, const List *listed,
                                           const Observation *seen);
extern bool writer_is_of_snapshot(const Writer *writer);

/* Sets the name, cut to fit. */
extern void writer_set_name(Writer *writer, const char *name);

/* watch.c: steps the cursor back if the last run's highest group has changed, and notes the new. */
extern void watch_group(Watermark *watermark, Position top);

/* Each returns a list of no Pass or one. */
extern List *watch_unstamped(Watermark *watermark);
extern List *watch_future(Watermark *watermark, bool after_other_rows);

/* These are routines of the capture, from state.c, passes.c and row_state.c. */
extern void watermark_code_state(Codec codec, CaptureState *common);
extern void watermark_summarize(const Capture *capture, CheckpointRow *row);
extern List *watermark_plan_passes(Capture *capture);
extern const Condition *watermark_load_condition(Capture *capture);
extern const Condition *watermark_grade_rows(const Capture *capture);
extern RowState watermark_judge_unstamped(const Capture *capture);
extern bool watermark_will_load(const Capture *capture, RowState state);

#endif
