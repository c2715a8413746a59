/* A target on another server, and the row that it holds of its checkpoint. */
#ifndef TIDEMARK_TARGET_REMOTE_H
#define TIDEMARK_TARGET_REMOTE_H

#include "dialect/stage.h"
#include "target/target.h"

extern Target *remote_target_create(const Dialect *dialect, const char *job_key);

/* The table that holds the row, as named in SQL. The target's own must exist. */
extern char *remote_checkpoint_table(const Target *target);
extern bool remote_checkpoint_table_exists(Target *target);

/* Changes nothing. Fills in the generation, which is 0 if there is no row yet, and the state. */
extern CheckpointRow remote_checkpoint_fetch(Target *target);

/* Outside a transaction: creates the table and the row, where they are missing. */
extern void remote_checkpoint_provide(Target *target);

/* Each raises unless the row is still in the generation that was last fetched or stored. */
extern void remote_checkpoint_lock(Target *target);
extern void remote_checkpoint_store(Target *target, const CheckpointRow *row);

/* Removes the row that an earlier table of this name has left. */
extern void remote_checkpoint_forget(Target *target);

#endif
