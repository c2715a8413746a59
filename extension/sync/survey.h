/* Looks at the source, moves the floors, and decides what a run must read. */
#ifndef TIDEMARK_SURVEY_H
#define TIDEMARK_SURVEY_H

#include "sync/pass.h"

/* Returns Passes, in order. What it changes in the checkpoint is safe to commit with any batch. */
extern List *survey_passes(Sync *sync);

#endif
