/*
 * A capture finds the rows that a sync must read. It looks at the source and at the state that it
 * stored last time, and plans passes (pass.h). It never writes a row: sync/ reads each pass, writes
 * its batches, and commits the capture's state with each of them.
 *
 * An attempt at a run calls the routines in this order:
 *
 *     open, choose_position, resume, plan_passes, then summarize before each commit
 *
 * If the run creates the target or adds columns to it, it plans again after resume: choose_position
 * is called once more, and the identity is replaced. check_job calls check in place of plan_passes.
 * Comparisons, repairs and retries of rejected rows call the routines from grade_rows on.
 *
 * To add a capture, fill in a CaptureRoutines as full/full.c does, and list it in choice.c.
 */
#ifndef TIDEMARK_CAPTURE_CAPTURE_H
#define TIDEMARK_CAPTURE_CAPTURE_H

#include "capture/pass.h"
#include "capture/state.h"
#include "catalog/checkpoint_row.h"
#include "rows/identity.h"
#include "run/run.h"

/* Where a source row stands against the checkpoint. verify judges a difference by it. */
typedef enum RowState
{
	ROW_SETTLED,     /* runs have read it, so the target should have it */
	ROW_UNSETTLED,   /* runs have passed it, but may have done so before it committed */
	ROW_AHEAD,       /* no run has reached it */
	ROW_UNWANTED,    /* it lies before the job's start */
	ROW_SUPERSEDED,  /* a later row has its key, perhaps in another spelling */
	ROW_UNPOSITIONED /* it has no position, and loses to any row of its key that has one */
} RowState;

/* What the sync knows of its checkpoint and its target, as a capture takes up its state. */
typedef struct Resumption
{
	const CheckpointRow *set_to; /* the position from set_checkpoint, if that is new; or NULL */
	bool target_has_rows;        /* of this job's */
	bool target_is_unaccounted;  /* it may hold rows that the state knows nothing of */
	bool target_is_as_loaded; /* for a replace: nothing shows that it differs from the last load */
	bool shares_fate; /* the state is in the source's own database, and is restored with it */
} Resumption;

/* Why a capture cannot read a source, in whole sentences. */
typedef struct Obstacle
{
	const char *cause;
	const char *remedy; /* NULL if only another capture will do */
} Obstacle;

/* A capture at work. Each kind may make this the first member of a larger structure. */
struct Capture
{
	const CaptureRoutines *routines;
	Run *run;
	Source *source;
	const RowIdentity *identity; /* set after choose_position */
	CaptureState *state;         /* set before resume */
	bool was_chosen;             /* by capture => 'auto', from what the source offers */
	bool has_changed;            /* its state, outside its own passes */

	/* It finds every change with no help from the application, and mends its own gaps. */
	bool is_exact;

	/* The routines set the rest, where they have such things. */
	List *position; /* source columns that order its reads: one that rises, then tie-breakers */
	List *origins;  /* folded names of the tables behind the source */
	Column *change_column; /* its value differs between two versions of a row */
	bool continues;        /* its passes go on from an earlier run's, and do not start afresh */
	bool plans_again; /* plan_passes is to be called once more, after the passes that it gave */
	char *shape;      /* text that changes when values may have, unseen by the capture */
	const char *shape_causes; /* what changes it, in words that follow "its columns" */
};

struct CaptureRoutines
{
	const char *name; /* stored in the checkpoint */
	bool incremental; /* it reads only what has changed, and not every row on each run */
	Size state_size;  /* of a structure that starts with a CaptureState */

	/* Raises if the job's settings do not suit this capture. The source has no session. */
	void (*validate)(const Job *job, const Source *source);

	/* Reads or writes its own part of the state. The names of its members are stored. */
	void (*code_state)(Codec codec, CaptureState *state);

	/*
	 * Returns a new Capture, zeroed but for what it knows, after calling source_read_facts(). Or
	 * else it sets the obstacle, and returns NULL.
	 */
	Capture *(*open)(const Job *job, Source *source, Obstacle *obstacle);

	/* Optional. Sets position, given the source columns that go to the target's key. */
	void (*choose_position)(Capture *capture, List *source_key);

	/* Takes up its state, which fits the source. Raises if it cannot go on from there. */
	void (*resume)(Capture *capture, const Resumption *resumption);

	/* Tries its statements, and notes for check_job what it guarantees and what it lacks. */
	void (*check)(Capture *capture);

	/* Returns Passes, in order. What it changes in the state must be safe to commit at once. */
	List *(*plan_passes)(Capture *capture);

	/* Optional. The Condition of its load in key order, for a parallel writer to read by. */
	const Condition *(*load_condition)(Capture *capture);

	/* Optional. Whether a run may have work to do although no row of the source has changed. */
	bool (*is_waiting)(const Capture *capture);

	/*
	 * Optional, as a pair. The first returns the identity's source_key of each row that has gone
	 * since the second was last called with has_all, and perhaps of others that the source lacks.
	 * It returns NULL if it cannot tell, and the keys of both sides are then compared.
	 */
	Reader *(*read_deleted)(Capture *capture);
	void (*complete_deletes)(Capture *capture, bool has_all);

	/* Optional. Fills in the columns of sync_checkpoint that show users how far it has got. */
	void (*summarize)(const Capture *capture, CheckpointRow *row);

	/* Optional. Takes every row, and grades it with its RowState. Without it, all are settled. */
	const Condition *(*grade_rows)(const Capture *capture);

	/* Needed if a row can be ROW_UNPOSITIONED: whether all such rows are settled or unsettled. */
	RowState (*judge_unpositioned)(const Capture *capture);

	/* Optional. The state of a row whose first extra is this place, in place of its grade. */
	RowState (*judge_place)(Capture *capture, int64 place);

	/* Needed for appends: whether a later run will give the target such a row as a new one. */
	bool (*will_load)(const Capture *capture, RowState state);

	/*
	 * Only for a capture whose state says what the target holds, and not how far the source has
	 * been read. It forgets what it knew of these rows, and returns whether
	 * that changed the state. Call it through capture_forget_rows().
	 */
	bool (*forget_rows)(Capture *capture, const Reader *reader, const Batch *rows);

	/* Optional. Called when a repair or a retry has changed the target. */
	void (*forget_target)(Capture *capture);
};

extern const CaptureRoutines full_capture;
extern const CaptureRoutines watermark_capture;
extern const CaptureRoutines xmin_capture;
extern const CaptureRoutines tracking_capture;
extern const CaptureRoutines compare_capture;

/* In choice.c: */

/* The capture that has stored a state under this name. Raises if there is none. */
extern const CaptureRoutines *capture_named(const char *name);

/* Raises if the job's settings do not suit its capture. The source has no session. */
extern void capture_validate(const Job *job, const Source *source);

/*
 * Opens the capture that the run's job asks for, or raises if that cannot read the source. auto
 * keeps to the one that it has stored, for as long as that works.
 */
extern Capture *capture_open(Run *run, Source *source, const CaptureState *stored);

/*
 * Whether another run would find nothing, for as long as the rows of the source's table stay as
 * they are.
 */
extern bool capture_can_rest(const Capture *capture);

/* For check_job: notes what auto has chosen, and how to get a better one. */
extern void capture_note_choice(Capture *capture);

/* In capture.c: */

/* Each is a whole validate routine, or part of one. The second also refuses append and replace. */
extern void capture_validate_no_watermark(const Job *job, const Source *source);
extern void capture_validate_keyed(const Job *job, const Source *source);

/* Begins an exact capture's resume. Returns whether it has a position still to be checked. */
extern bool capture_resume_changes(Capture *capture);

/* Returns the pass over what is left of a first load, or NIL. The condition may be NULL. */
extern List *capture_first_load(Capture *capture, const Condition *condition);

/* For check_job: notes the guarantee of an exact capture, with how it finds changes. */
extern void capture_note_exact(Capture *capture, const char *method);

/* For check_job: warns if the source's reads wait for its writers' locks. */
extern void capture_note_waiting_reads(Capture *capture);

/*
 * Call for rows that the target has been given by another way than the capture's own passes, or
 * that it was not given after all. They come from capture_read_all() or from such a pass.
 */
extern void capture_forget_rows(Capture *capture, const Reader *reader, const Batch *rows);

/* The Condition that takes every row, and grades it. May be NULL. */
extern const Condition *capture_all_rows(const Capture *capture);

/* Whether rows can enter or leave the source's filter with no change to them. */
static inline bool
filter_drifts(const Source *source)
{
	return source->filter && source->filter->looks_beyond_row;
}

/* Whether its state tells the rows that runs have read from those that they have not. */
static inline bool
capture_follows_changes(const Capture *capture)
{
	return capture->state->phase == PHASE_FOLLOWING && !capture->state->untrusted;
}

/* The parallelism of its job or, for a member, of its mirror. */
static inline int
capture_parallelism(const Capture *capture)
{
	return job_int(run_root(capture->run)->job, "parallelism", 1);
}

/* The first of the position's columns, or NULL. */
static inline Column *
capture_rising_column(const Capture *capture)
{
	return capture->position ? linitial(capture->position) : NULL;
}

/*
 * Reads these columns of all rows in one statement, whatever the checkpoint says. The range may
 * narrow the read. Rows that may share a key come in the order of their positions. reader_grade()
 * gives each row's RowState.
 */
extern Reader *capture_read_all(const Capture *capture, List *columns, Range range);

/* The rest is in resume.c. */

/*
 * Gives the capture its state: the stored one, or a new one if that is about another source.
 * Raises where going on could skip rows, and notes lesser changes. Returns false if all else that
 * the checkpoint holds must be forgotten too.
 *
 * shares_fate says that the state is stored in the source's own database, and so would have been
 * restored together with it.
 */
extern bool capture_adopt_state(Capture *capture, CaptureState *stored, bool shares_fate);

/*
 * For an exact capture: warns, with the cause, that changes may have been missed. The run then
 * takes the source's present position, and compares all rows of both sides.
 */
extern void capture_distrust(Capture *capture, const char *cause);

/*
 * Call if the target may lack rows or values that runs have passed. An exact capture is distrusted.
 * For any other it notes a gap, whose message is the cause and then the effect.
 */
extern void capture_note_gap(Capture *capture, Gap gap, const char *cause, const char *effect,
                             const char *hint);

/* Ends a load in key order if the key has changed, and returns whether it did. Raises if unsafe. */
extern bool capture_abandon_stale_load(Capture *capture);

/* Records the source as it now is. */
extern void capture_record_source(Capture *capture);

/* A hint that lists the ways to start a job's checkpoint again. */
extern char *capture_restart_hint(const Job *job);

#endif
