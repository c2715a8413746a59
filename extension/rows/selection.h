/* Some of the fields of a row, such as its key. */
#ifndef TIDEMARK_SELECTION_H
#define TIDEMARK_SELECTION_H

#include "rows/batch.h"
#include "rows/column.h"

typedef uint64 (*FieldHasher)(uint64 hash, const Column *column, Field field);

typedef struct Selection
{
	const List *columns;
	int *fields; /* where each is in the row */
	FieldHasher *hashers;
} Selection;

/* Two hashes, so that no two of a few billion keys will share them. */
typedef struct KeyHash
{
	uint64 halves[2];
} KeyHash;

extern Selection selection_make(const List *columns, const List *among);

/* Of the values, so a type's padding and trailing zeros do not count. It is stored. */
extern uint64 selection_hash(const Selection *selection, const Field *fields, uint64 seed);
extern KeyHash selection_key(const Selection *selection, const Field *fields);

/* Appends the fields as a row of their own. */
extern void selection_write(const Selection *selection, const Field *fields, StringInfo out);
extern Batch *selection_batch(const Selection *selection, const Batch *batch);

#endif
