/* The dispatcher's tasks that are defined in this folder. alert/alert.h declares the others. */
#ifndef TIDEMARK_WORKER_DISPATCHER_H
#define TIDEMARK_WORKER_DISPATCHER_H

#include "bgworker/task.h"

/* Starts a worker for each queued run, oldest first, and fails the runs whose process is gone. */
extern const Task run_workers_task;

/* Lists the jobs that have a poll_interval, and starts the pollers that serve them. */
extern const Task pollers_task;

/* Keeps pg_cron's entries in step with the jobs, and prunes history. */
extern const Task housekeeping_task;

#endif
