/* Where a job's rows come from: a table, view or query, on any kind of server. */
#ifndef TIDEMARK_SOURCE_SOURCE_H
#define TIDEMARK_SOURCE_SOURCE_H

#include "catalog/job.h"
#include "dialect/dialect.h"
#include "session/cache.h"
#include "text/query.h"

/* What the source's server said of itself, at the start of this attempt. */
typedef struct Facts
{
	Ticks now;        /* its clock */
	Ticks applied;    /* the same, or on a standby the time up to which it has replayed */
	Ticks utc_offset; /* of its times that have no zone */
	char *database;   /* tells this database from others, across failovers */
	char *fork;       /* changes with a restore or a failover; may be NULL */
	int64 counter;    /* never falls, unless the database goes back in time; 0 if it has none */
	bool standby;
	bool can_list;   /* the session may list open transactions */
	bool reads_wait; /* a read waits for writers' locks */
} Facts;

/*
 * Whether a later session may lack rows that the first one sees. A URL with several hosts may lead
 * it to a replica, or to one that is further behind.
 */
static inline bool
facts_may_lag(const Facts *later, const Facts *first)
{
	return later->standby != first->standby || (first->standby && later->applied < first->applied);
}

typedef struct Source
{
	Session *session;
	const Dialect *dialect;
	TableInfo *table;  /* with its computed columns, and without the withheld ones */
	List *stored_key;  /* the key that it has on the server, even if that is withheld */
	List *withheld;    /* the columns that the job excludes or replaces, whose values stay there */
	Shard shard;       /* if it has columns, only those rows are read */
	bool is_only;      /* it leaves out the tables that inherit from the table */
	UserQuery *query;  /* NULL for a table or view */
	UserQuery *filter; /* may be NULL */
	const char *time_zone; /* of its times that have no zone, if the job names one */
	Facts facts;
	const char *snapshot_refusal; /* why it is read without snapshots, if the server has said so */
	TextResult *trace;            /* remembered by source_trace() */
	List *base_tables;            /* remembered by source_base_tables() */
	List *columns;                /* those to read, which the plan chooses */
} Source;

typedef struct ChosenRanges ChosenRanges;

/* The rows that a user has picked for one call. */
typedef struct Pick
{
	UserQuery *filter;
	List *key; /* if set, also the rows that agree with one of them in these columns */
} Pick;

/* Some of a source's rows, within its filter. The zeroed value is all of them. */
typedef struct Range
{
	const struct Condition *condition; /* what a capture adds; see select.h */
	List *key_after;                   /* values of the source's key; NIL is no limit */
	List *key_through;
	const Column *among; /* if set, this column has one of the values */
	List *values;
	const ChosenRanges *within; /* if set, the key is in one of these; see hash_ranges.h */
	const Pick *pick;           /* may be NULL */
	bool is_empty;              /* no row at all, to try the statement */
} Range;

/* A fingerprint of some rows, whatever their order. */
typedef struct Digest
{
	int64 count;
	uint64 hash;
} Digest;

static inline bool
digests_equal(Digest a, Digest b)
{
	return a.count == b.count && a.hash == b.hash;
}

/* Whether the source's query or its filter has a placeholder. */
static inline bool
source_has_placeholders(const Source *source)
{
	return (source->query && source->query->has_placeholders) ||
	       (source->filter && source->filter->has_placeholders);
}

/* Checks the source's settings, and returns it with its SQL parsed. Contacts no server. */
extern Source *source_validate(const Job *job);

/* Connects, and describes the table or the query. The capture then calls source_read_facts(). */
extern Source *source_open(const Job *job, SessionCache *sessions);

/* Makes the source what it would be with ONLY before its table. Call before using its columns. */
extern void source_leave_out_children(Source *source, const Job *job);

/*
 * Fills in facts, and has the session read from snapshots if it can. With with_rowversion, the
 * counter is the database's latest rowversion.
 */
extern void source_read_facts(Source *source, bool with_rowversion);

extern int64 source_count(const Source *source, const Range *range);
extern Digest source_digest(const Source *source, const Range *range, const List *columns);

/* In computed.c: */

extern void source_validate_computed(const Source *source, const Job *job);

/* Applies exclude_columns and computed_columns to the table, which has just been described. */
extern void source_compute_columns(Source *source, const Job *job);

/* Finds a column for a setting that needs its values, and raises if there is none. */
extern Column *source_require_column(const Source *source, const char *name, const char *setting);

/* In trace.c: */

/* Follows a column through a view or a query. If the server cannot, only the database is known. */
extern Trace source_trace(Source *source, const Column *column);

/* A table that some of the source's columns come from. */
typedef struct BaseTable
{
	TableInfo *table; /* without its columns */
	List *columns;    /* the source's columns that come from it */
	List *names;      /* and their names there */
} BaseTable;

/* Returns the BaseTables that a view or a query can be traced to, and that the session may see. */
extern List *source_base_tables(Source *source);

/* In branch.c: */

/*
 * Keys, each a list of values, that cut the rows after the given key into about that many equal
 * parts. There are fewer, or none, if the table is small.
 */
extern List *source_split_keys(const Source *source, List *after, int parts);

/* The same source, over a new session that belongs to the current memory context. */
extern Source *source_branch(const Source *source);

#endif
