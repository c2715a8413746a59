/* The part of a plan that is about rows which end: replace, history and on_delete. */
#ifndef TIDEMARK_PLAN_LIFETIME_H
#define TIDEMARK_PLAN_LIFETIME_H

#include "sync/plan.h"

extern void plan_validate_lifetime(const Job *job);

/* Sets began and ended, once the columns are mapped. */
extern void plan_choose_lifetime(SyncPlan *plan, const Job *job, const Target *target);

/* Sets what a history needs, once the key and the tie-breakers are chosen. */
extern void plan_choose_versions(SyncPlan *plan, const Source *source, const Target *target);

#endif
