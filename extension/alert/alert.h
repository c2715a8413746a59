/*
 * Alerts. Each is written to an outbox, the table tidemark.alert, in the same transaction as the
 * event that it reports. A worker, the sender, posts it later. So a slow webhook holds up no load,
 * and a restart loses no alert.
 */
#ifndef TIDEMARK_ALERT_H
#define TIDEMARK_ALERT_H

#include "bgworker/task.h"
#include "catalog/job.h"

/* Whether the job has a webhook, and its notify_on has the event: success, failure or stale. */
extern bool alert_is_wanted(const Job *job, const char *event);

/* Add an alert to the outbox. The message is plain text, escaped when sent. run_id may be 0. */
extern void alert_queue(const Job *job, int64 run_id, const char *event, const char *message);

/*
 * After a run has succeeded: add the job's after_post to the outbox if rows have changed, or if the
 * last one was given up. The run's rows must commit no later.
 */
extern void alert_queue_after_post(const Job *job, int64 run_id, bool has_changed);

/* After a connection was replaced: make its posts that wait for a retry due at once. */
extern void alert_retry_now(const char *connection);

/* Queue the failure, recovery or success alert that a run's end calls for, if any. */
extern void alert_run_ended(int64 run_id);

/* The dispatcher's task that reports jobs which have not succeeded within stale_after. */
extern const Task stale_task;

/* The dispatcher's task that starts the sender when an alert is due. */
extern const Task sender_task;

/* In body.c: */

/* Build the JSON for a Slack webhook, escaped so that the text cannot mention, link or format. */
extern char *body_for_slack(const char *message);

/* The same for Microsoft Teams: a message with one Adaptive Card. */
extern char *body_for_teams(const char *message);

#endif
