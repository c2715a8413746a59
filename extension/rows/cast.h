/* A change of type that either keeps the value or raises. */
#ifndef TIDEMARK_CAST_H
#define TIDEMARK_CAST_H

#include "rows/column.h"

typedef struct Cast Cast;

/* Whether every value of the one column is, as it stands, a value of the other. */
extern bool cast_is_needless(const Column *from, const Column *to);

/* Between the wire types. NULL if there is no way that can be checked. */
extern Cast *cast_prepare(const Column *from, const Column *to);

/* Allocates in the current memory context. */
extern Datum cast_apply(Cast *cast, Datum value);

#endif
