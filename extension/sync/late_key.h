/* A large table that a run creates gets its key after its rows, which is quicker. */
#ifndef TIDEMARK_LATE_KEY_H
#define TIDEMARK_LATE_KEY_H

#include "sync/context.h"

/* Whether the table that is about to be created may do without its key at first. */
extern bool late_key_suits(const Sync *sync);

/* Marks the table, in the transaction that created it. */
extern void late_key_owe(Sync *sync);

/* Each builds the key if it is owed, and commits. Only an empty table may go on without it. */
extern void late_key_before_pass(Sync *sync);
extern void late_key_build(Sync *sync);

#endif
