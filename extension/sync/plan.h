/* Which source column goes where, and by what rows are matched. Worked out afresh for each run. */
#ifndef TIDEMARK_PLAN_H
#define TIDEMARK_PLAN_H

#include "rows/convert.h"
#include "source/source.h"
#include "target/target.h"

typedef struct SyncPlan
{
	bool appends;
	bool replaces;
	bool rejects;        /* bad rows are set aside */
	List *writes;        /* target columns, one for each of the source's columns */
	List *key;           /* of the target */
	List *position;      /* the target columns that hold a row's position exactly, or NIL */
	List *repeat_key;    /* those and the key: by these an append knows a row that it has loaded */
	List *identity;      /* source columns by which to name a row in a message */
	List *left_out;      /* source columns that the target does not have */
	List *lacking;       /* columns to add to it */
	Column *began;       /* valid_from */
	Column *ended;       /* valid_to or deleted_at */
	bool key_is_unique;  /* in the source */
	NewTable *new_table; /* set if the target is missing; writes is then its columns */
	NulPolicy nuls;
	Converter *converter;
} SyncPlan;

extern void plan_validate(const Job *job);

/* Also sets the source's columns and tie-breakers. */
extern SyncPlan *plan_make(const Job *job, Source *source, const Target *target);

/* The target column that a source column goes to, or NULL. */
extern Column *plan_destination(const SyncPlan *plan, const Source *source, const Column *column);

/* The same for several; NIL unless each goes to one. */
extern List *plan_destinations(const SyncPlan *plan, const Source *source, const List *columns);

/* For rows of just the source columns that go to these. */
extern Converter *plan_converter(const SyncPlan *plan, const Source *source, const List *to);

#endif
