/* Turns rows as the source sent them into rows as the target takes them. */
#ifndef TIDEMARK_CONVERT_H
#define TIDEMARK_CONVERT_H

#include "rows/batch.h"
#include "rows/column.h"

typedef enum NulPolicy
{
	NUL_UNCHECKED, /* the source's text is known to be valid, and holds no U+0000 */
	NUL_REFUSE,
	NUL_STRIP,
	NUL_KEEP
} NulPolicy;

typedef struct Converter Converter;

/* Raises if a pair of types cannot be converted. Zoneless times are taken to be in time_zone. */
extern Converter *converter_create(const List *from, const List *to, NulPolicy nuls,
                                   const char *time_zone);

/*
 * Drops any fields past the converter's columns. Returns the batch itself if there is nothing to
 * do. A value that would change raises a data exception, with its column_name set.
 */
extern Batch *converter_apply(Converter *converter, Batch *batch, int64 *stripped);

#endif
