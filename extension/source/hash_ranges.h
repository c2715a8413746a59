/*
 * Hashes of ranges of a table's keys, which the server computes. They show where rows differ, at
 * the cost of one short row for each range.
 *
 * Each row has a place, a bigint. That is an integer column of its key where there is one, so that
 * neighbours share a range and an index finds them. Otherwise it is a hash of the key. A Grid cuts
 * the places into ranges of one width, a power of two. A range's hash is the sum of its rows'
 * hashes, so two ranges merge by addition.
 */
#ifndef TIDEMARK_SOURCE_HASH_RANGES_H
#define TIDEMARK_SOURCE_HASH_RANGES_H

#include "dialect/hash.h"
#include "source/select.h"

/* The most ranges that are ever fetched. */
#define MOST_RANGES 65536

#define WIDEST_SHIFT 62

typedef struct Grid
{
	const Column *integer; /* the place, in which NULL counts as 0; or else */
	const char *key_hash;  /* the SQL for it */
	int shift;             /* a range's number is the place / 2^shift, rounded toward zero */
} Grid;

typedef struct HashRange
{
	int64 number;
	int64 rows;
	uint64 hash;
} HashRange;

/* In the order of their numbers. A range with no rows is left out. */
typedef struct HashRanges
{
	HashRange *items;
	int count;
} HashRanges;

/* Some ranges of a grid. */
struct ChosenRanges
{
	Grid grid;
	HashRanges ranges;
};

static inline int64
range_of_place(int64 place, int shift)
{
	return place / (INT64CONST(1) << shift);
}

/* Whether the column can be a Grid's integer. */
extern bool grid_can_use(const Column *column);

/* Returns the SQL for a row's place. */
extern char *grid_place(const Source *source, const Grid *grid);

/* Sets the shift so that the rows fall into about so many ranges at most. False if none does. */
extern bool grid_fit(Grid *grid, const Source *source, const Range *rows, int ranges);

/*
 * Has the server count the rows of each range, and add up this SQL for their hashes. Returns false
 * if there are more than MOST_RANGES.
 */
extern bool ranges_fetch(const Source *source, const Range *rows, const Grid *grid,
                         const char *hash, HashRanges *ranges);

/* Appends a test that the row is in one of the ranges. */
extern void ranges_write_test(SelectBuilder *builder, const ChosenRanges *chosen);

/* The rest is in range_sets.c, and needs no server. */

extern HashRanges ranges_allocate(int room);
extern int64 ranges_count_rows(HashRanges ranges);

/* Returns the index of the first range whose number is not below this one. */
extern int ranges_search(HashRanges ranges, int64 number);

/* Returns the range with this number, or NULL. */
extern HashRange *ranges_find(HashRanges ranges, int64 number);

/* Makes the ranges 2^bits times as wide, in place. */
extern void ranges_merge(HashRanges *ranges, int bits);

/* Returns those of the ranges whose numbers the others have too. */
extern HashRanges ranges_among(HashRanges ranges, HashRanges others);

/* Returns the ranges in which the two differ, each with the larger of its counts. */
extern HashRanges ranges_differing(HashRanges a, HashRanges b);

#endif
