/* The rows of one commit. */
#ifndef TIDEMARK_BATCH_H
#define TIDEMARK_BATCH_H

#include "rows/row.h"
#include "rows/spool.h"

typedef struct Batch
{
	Spool *rows;
	int nfields;
	int64 count;
	int64 bytes;
	bool *has_nulls; /* by field */
} Batch;

typedef struct BatchScan
{
	const Batch *batch;
	const char *row; /* the current one, */
	const char *next;
	const char *end;
	Field *fields; /* and its fields */
} BatchScan;

extern Batch *batch_create(int nfields);

/* Adds a row that row_split() has been through. */
extern void batch_add(Batch *batch, const char *row, const char *end, const Field *fields);

/* A batch has one scan at a time. */
extern BatchScan batch_scan(const Batch *batch);
extern bool batch_next(BatchScan *scan);

extern Batch *batch_slice(const Batch *batch, int64 first, int64 count);

#endif
