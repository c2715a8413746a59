/* Loads and stores the checkpoint, of which a remote target holds the copy that counts. */
#ifndef TIDEMARK_MIRROR_H
#define TIDEMARK_MIRROR_H

#include "sync/context.h"

/* Sets sync->checkpoint. Changes nothing on either side. */
extern void mirror_load(Sync *sync);

/* Commits the target's transaction with the checkpoint, and stores it in ours. */
extern void mirror_store(Sync *sync);

#endif
