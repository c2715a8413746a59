/* What a queue's run notes for people: its last poll, its dead items, and no old outcomes. */
#ifndef TIDEMARK_QUEUE_LEDGER_H
#define TIDEMARK_QUEUE_LEDGER_H

#include "run/run.h"

extern void ledger_open(const Job *job, bool off_hours);
extern void ledger_note_poll(const Job *job);

/* Queues one alert for all dead items that none has covered. Returns their number. */
extern int64 ledger_report_dead(Run *run);

/* Whether the run has lasted a minute, and another is waiting to follow it. */
extern bool ledger_next_run_is_overdue(const Run *run);

/* Now and then, deletes the done items that are older than tidemark.keep_history. */
extern void ledger_prune(const Job *job);

#endif
