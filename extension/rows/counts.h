/* What a run has done to rows so far. */
#ifndef TIDEMARK_ROWS_COUNTS_H
#define TIDEMARK_ROWS_COUNTS_H

typedef struct RunCounts
{
	int64 read;
	int64 inserted;
	int64 updated;
	int64 deleted;
	int64 rejected;
	int64 stripped; /* U+0000 characters that strip_nul removed */
} RunCounts;

static inline RunCounts
counts_add(RunCounts a, RunCounts b)
{
	return (RunCounts){a.read + b.read,       a.inserted + b.inserted, a.updated + b.updated,
	                   a.deleted + b.deleted, a.rejected + b.rejected, a.stripped + b.stripped};
}

static inline RunCounts
counts_subtract(RunCounts a, RunCounts b)
{
	return (RunCounts){a.read - b.read,       a.inserted - b.inserted, a.updated - b.updated,
	                   a.deleted - b.deleted, a.rejected - b.rejected, a.stripped - b.stripped};
}

static inline int64
counts_changed(RunCounts counts)
{
	return counts.inserted + counts.updated + counts.deleted;
}

#endif
