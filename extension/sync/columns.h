/* Columns that have come to the source, or gone from it. */
#ifndef TIDEMARK_COLUMNS_H
#define TIDEMARK_COLUMNS_H

#include "sync/context.h"

/* Notes, or refuses, columns that have come or gone since the last run. Changes nothing. */
extern void columns_inspect(Sync *sync);

/* Gives the target the columns that it lacks. Call it before fit_record(). */
extern void columns_follow(Sync *sync);

#endif
