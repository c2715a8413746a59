/*
 * Single writes to the target. Each takes all of a batch or none of it, and leaves the transaction
 * usable. Those whose argument is the Applier, as a void pointer, also serve in a Bisection.
 */
#ifndef TIDEMARK_SYNC_STORE_H
#define TIDEMARK_SYNC_STORE_H

#include "sync/apply.h"

/* The columns by which the target is searched for each row; NIL if rows are just added. */
extern const List *store_match_columns(const Applier *applier);

/* Writes source rows and returns NULL, or returns why it cannot. */
extern ErrorData *store_rows(void *argument, Batch *rows);

/* Inserts source rows without looking for them in the target, and raises if it cannot. */
extern void store_new_rows(Applier *applier, Batch *rows);

/*
 * Deletes the rows that have these values of identity_full_key(), in the target's types, or marks
 * them as ended where the job keeps those. Returns an error that is a conflict, and raises others.
 */
extern ErrorData *store_deletes(void *argument, Batch *keys);

/*
 * Does a write of which only the method and the parking are given, with source rows or else with
 * keys. Returns false if the target refuses it.
 */
extern bool store_detour(Applier *applier, Write write, Batch *batch, bool of_keys,
                         RunCounts *counts);

/* Rejects a batch's one row, or raises an error that names it. */
extern void store_refuse_row(void *argument, Batch *batch, const ErrorData *error);

/* The same for a key that cannot be deleted. In place of a reject, the run warns. */
extern void store_refuse_delete(void *argument, Batch *key, const ErrorData *error);

#endif
