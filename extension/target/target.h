/* Where a job's rows go. */
#ifndef TIDEMARK_TARGET_H
#define TIDEMARK_TARGET_H

#include "dialect/dialect.h"
#include "rows/batch.h"
#include "run/run.h"

typedef struct Target Target;

typedef struct TargetRoutines
{
	/* Writes the whole batch in the open transaction. After an error, undo it with xact_try(). */
	void (*write)(Target *target, Write *write, Batch *batch, RunCounts *counts);
} TargetRoutines;

struct Target
{
	const TargetRoutines *routines;
	Session *session;
	const Dialect *dialect;
	TableName *name;
	Shape *shape; /* NULL until the table exists */
};

extern const TargetRoutines local_target_routines;

/* Checks the target's settings. Contacts no server. */
extern void target_validate(const Job *job);

extern Target *target_open(const Job *job);
extern void target_create(Target *target, const NewTable *table);
extern bool target_is_empty(Target *target);

/* What the database calls itself, as in Facts.database. */
extern char *target_database(Target *target);

/* Runs a user's statements, in the open transaction. */
extern void target_execute(Target *target, const char *sql);

/* For the routines: runs the statements that take write->batch into the table. */
extern void target_run_steps(Target *target, const Write *write, int64 rows, RunCounts *counts);

#endif
