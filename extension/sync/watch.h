/* Rows that a position cannot track. A fingerprint of each kind tells when to read them again. */
#ifndef TIDEMARK_WATCH_H
#define TIDEMARK_WATCH_H

#include "sync/pass.h"

/* Steps the cursor back if the last run's top group has changed, and watches the new one. */
extern void watch_group(Sync *sync, Position top);

/* Each returns a list of no Pass or one. */
extern List *watch_unstamped(Sync *sync);
extern List *watch_future(Sync *sync, bool after_other_rows);

#endif
