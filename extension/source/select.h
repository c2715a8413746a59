/* The SELECT statements of a source, built the same way for every dialect. */
#ifndef TIDEMARK_SELECT_H
#define TIDEMARK_SELECT_H

#include "source/source.h"

typedef struct Select
{
	const char *list;
	const Range *range;
	const List *order; /* of Column */
	bool descending;
	bool one_row;
} Select;

extern Statement *select_build(const Source *source, const Select *select);

/* The select list that yields these columns' fields. */
extern char *select_fields(const Source *source, const List *columns);

/* All columns of the source's query, with NULL for each placeholder. */
extern char *select_for_description(const Source *source);

extern Statement *select_upper_bound(const Source *source);

#endif
