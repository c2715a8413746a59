/* A job's definition. Its settings are the columns of sync_job, and are read by name. */
#ifndef TIDEMARK_JOB_H
#define TIDEMARK_JOB_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "datatype/timestamp.h"

#include "base/list.h"

#define MAX_JOB_NAME_BYTES 200

/* How many numbers a polled job may keep in memory from one poll to the next. */
#define POLL_NOTES 2

typedef struct Job
{
	char *name;
	int version;
	Oid owner;
	char *checkpoint_key; /* the setting, or else the job's name */
	char *mirror;         /* that it is a member of, or NULL */
	char *lock_key;      /* the checkpoint whose lock guards its own: its mirror's, if it has one */
	int64 poll_interval; /* in microseconds; 0 if it has none */
	HeapTuple row;       /* its row of sync_job */
	TupleDesc columns;

	/* What a member gets from its mirror's exclude_columns and computed_columns; see mirror/. */
	List *mirror_excludes;  /* names, of which its table may have none */
	List *mirror_masks;     /* JobPairs, likewise */
	List *mirror_additions; /* JobPairs */
} Job;

/* Load a job. Raises an error unless it exists and the current user has its owner's privileges. */
extern Job *job_load(const char *name);

/* The same, but for a member it loads its mirror, since that is what runs. */
extern Job *job_load_runnable(const char *name);

/* Load a mirror's members, in the order of their names. */
extern List *job_members(const Job *mirror);

/* Load a job without checking rights, for tidemark's own workers. Returns NULL if there is none. */
extern Job *job_find(const char *name);

/* Make a Job from a row of sync_job. The row is not copied. */
extern Job *job_from_row(HeapTuple row, TupleDesc columns);

/* Raise an error unless the current user has the privileges of the job's owner. */
extern void job_check_rights(const Job *job);

/* Use the job's search_path, and fixed formats for values, until xact_leave(). */
extern void job_use_settings(const Job *job);

/* Read a setting by name. One that is NULL gives NULL, NIL, false or the fallback. */
extern char *job_text(const Job *job, const char *setting);
extern List *job_texts(const Job *job, const char *setting);
extern bool job_bool(const Job *job, const char *setting);
extern int job_int(const Job *job, const char *setting, int fallback);
extern double job_real(const Job *job, const char *setting, double fallback);
extern int64 job_microseconds(const Job *job, const char *setting, int64 fallback);

/* A member of a setting that is a JSON object of strings. */
typedef struct JobPair
{
	char *key;
	char *value;
} JobPair;

/* Read such a setting as JobPairs. For its errors, key and value say what the two sides are. */
extern List *job_pairs(const Job *job, const char *setting, const char *key, const char *value);
#define job_mappings(job) job_pairs(job, "mappings", "source column", "target column")
#define job_computed_columns(job) job_pairs(job, "computed_columns", "target column", "expression")

/* Whether a poller is to serve the job. */
static inline bool
job_is_polled(const Job *job)
{
	return job->poll_interval > 0 && job_bool(job, "enabled");
}

/* Whether a setting has this value, as text. */
extern bool job_is(const Job *job, const char *setting, const char *value);

/*
 * Lock a checkpoint, or its mirror's, until the transaction ends. Raises if a run is using it, but
 * gives a poll a moment to end.
 */
extern void checkpoint_lock_for_edit(const char *checkpoint_key);

#endif
