/*
 * What a queue's run records besides the outcome of each item: its row in queue_state, and alerts
 * for dead items. Old items are pruned here too.
 */
#ifndef TIDEMARK_QUEUE_STATE_H
#define TIDEMARK_QUEUE_STATE_H

#include "run/run.h"

/* Create the queue's row if it is missing, and record whether this run is outside active_hours. */
extern void queue_state_open(const Job *job, bool off_hours);

/* Warn if this server has failed over since the last run, and so may have lost claimed rows. */
extern void queue_notice_failover(Run *run);

/*
 * Return how many items are done that no run has counted. Workers commit items by themselves and
 * the leader stores their number once a second, so a run that is interrupted leaves out its last
 * ones.
 */
extern int64 queue_count_unrecorded(const Run *run);

/* Record the time of a poll, which tidemark.status shows. */
extern void queue_record_poll(const Run *run);

/* Queue one alert for all dead items that have not been reported, and return their number. */
extern int64 queue_report_dead(Run *run);

/* Whether the run has lasted a minute, and another is waiting to follow it. */
extern bool queue_next_run_is_overdue(const Run *run);

/* Delete done items older than tidemark.keep_history, at most once in that time or in an hour. */
extern void queue_prune_items(const Job *job);

#endif
