/* What a run does for all that its watermark cannot see. */
#ifndef TIDEMARK_UPKEEP_H
#define TIDEMARK_UPKEEP_H

#include "sync/context.h"

/* Notes, or refuses, columns that have come or gone since the last run. Changes nothing. */
extern void upkeep_inspect(Sync *sync);

/* Gives the target the columns that it lacks. Call it before fit_record(). */
extern void upkeep_before(Sync *sync);

/* Fills new columns, and looks for deleted rows. */
extern void upkeep_after(Sync *sync);

#endif
