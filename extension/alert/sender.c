/*
 * The sender: the worker that posts the alerts in the outbox. Each webhook gets its alerts in
 * order, so an alert that must be retried holds back later ones for that webhook, but for no other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "alert/alert.h"
#include "base/config.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/xact.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "session/http.h"

/*
 * The lock, the entry point and the backend type call the sender "courier". They cannot change,
 * since users see them, and a process that still runs an older library relies on them.
 */
#define SENDER_LOCK "courier"
#define POST_TIMEOUT_MS 10000
#define LONGEST_RETRY_AFTER_S SECS_PER_DAY
#define POLL_MS 500

/* The oldest pending alert of each webhook. */
#define OLDEST_PENDING                                                                             \
	"(SELECT DISTINCT ON (connection) id, due_at FROM tidemark.alert WHERE state = 'pending'"      \
	" ORDER BY connection, id) first"

/* The format that job j last had for the webhook of alert a. It may have another webhook by now. */
#define WEBHOOK_FORMAT                                                                             \
	"coalesce((SELECT definition->>'notify_format' FROM tidemark.sync_job_version"                 \
	"  WHERE job_name = j.name AND definition->>'notify' = a.connection"                           \
	"  ORDER BY version DESC LIMIT 1), j.notify_format)"

PGDLLEXPORT void tidemark_courier_main(Datum argument);

/* One attempt to post an alert. */
typedef struct Delivery
{
	const char *id;
	const char *connection;
	const char *body;
	const char *key; /* the Idempotency-Key */
	bool is_after_post;
	Oid owner;
	int attempts;
	HttpReply reply;
} Delivery;

static const char *
body_in(const char *format, const char *message, const char *json)
{
	if (strcmp(format, "slack") == 0)
		return body_for_slack(message);
	return strcmp(format, "teams") == 0 ? body_for_teams(message) : json;
}

/*
 * Take the next alert that is due, or return false. Its attempt is counted and its next one put off
 * in advance, so that an alert which kills the sender is not retried in a tight loop.
 */
static bool
take_next(Delivery *delivery)
{
	TextResult *alert = catalog_query(
	    "UPDATE tidemark.alert a SET attempts = attempts + 1,"
	    "  due_at = clock_timestamp() + $1::int * interval '1 ms' "
	    "FROM tidemark.sync_job j WHERE j.name = a.job_name AND a.id = ("
	    "  SELECT id FROM " OLDEST_PENDING
	    " WHERE due_at <= clock_timestamp() ORDER BY due_at LIMIT 1) "
	    "RETURNING a.id, a.connection, j.owner::oid, a.attempts,"
	    "  CASE a.event WHEN 'after_post' THEN 'json' ELSE " WEBHOOK_FORMAT " END, a.message,"
	    "  CASE a.event WHEN 'after_post' THEN a.facts ELSE a.facts || jsonb_build_object('text', a.message) END,"
	    "  a.id || '-' || (extract(epoch FROM a.created_at) * 1000000)::bigint, a.event = 'after_post'",
	    1, int_text(config_retry_delay_ms));

	Assert(lock_is_mine(LOCK_SERVICE, SENDER_LOCK));
	if (alert->nrows == 0)
		return false;
	*delivery = (Delivery){
	    .id = result_text(alert, 0, 0),
	    .connection = result_text(alert, 0, 1),
	    .owner = result_int(alert, 0, 2),
	    .attempts = result_int(alert, 0, 3),
	    .body =
	        body_in(result_text(alert, 0, 4), result_text(alert, 0, 5), result_text(alert, 0, 6)),
	    .key = result_text(alert, 0, 7),
	    .is_after_post = result_bool(alert, 0, 8),
	};
	return true;
}

/* Post the alert, with the rights of the job's owner. None of the owner's code runs here. */
static void
post(void *argument)
{
	Delivery *delivery = argument;
	HttpClient *client;
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(delivery->owner,
	                       security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	client = http_open(delivery->connection);
	delivery->reply =
	    http_post(client, delivery->body,
	              list_make1(psprintf("Idempotency-Key: %s", delivery->key)), POST_TIMEOUT_MS);
	SetUserIdAndSecContext(user, security);
}

/*
 * Describe a failed post. An API explains a refusal in the reply's body, so an after_post shows it,
 * with secrets masked. A chat server's body is shown only if it is one word, as Slack's reasons
 * are.
 */
static const char *
describe_refusal(const Delivery *delivery)
{
	const HttpReply *reply = &delivery->reply;
	size_t length = strspn(reply->body, "abcdefghijklmnopqrstuvwxyz_");
	bool is_one_word = length <= 40 && reply->body[length] == '\0';

	if (reply->status == 0)
		return reply->reason;
	if (reply->body[0] != '\0' && (delivery->is_after_post || is_one_word))
		return psprintf("the webhook answered %d (%s)", reply->status, reply->body);
	return psprintf("the webhook answered %d", reply->status);
}

/* Mark the alert as sent or failed. After a transient error it is retried, for up to a day. */
static void
record_result(const Delivery *delivery, const ErrorData *error)
{
	int status = delivery->reply.status;
	bool sent = !error && status >= 200 && status < 300;
	bool is_transient = error ? error_is_transient(error) : http_status_is_transient(status);
	const char *problem = sent ? NULL : error ? error_text(error) : describe_refusal(delivery);
	long pause_ms = Max(config_backoff_ms(delivery->attempts),
	                    Min(delivery->reply.retry_after, LONGEST_RETRY_AFTER_S) * 1000L);
	TextResult *alert = catalog_query(
	    "UPDATE tidemark.alert SET error = $2, due_at = clock_timestamp() + $4::int * interval '1 ms',"
	    "  state = CASE WHEN $2 IS NULL THEN 'sent'"
	    "    WHEN $3::boolean AND created_at > now() - interval '1 day' THEN 'pending'"
	    "    ELSE 'failed' END "
	    "WHERE id = $1::bigint RETURNING state = 'failed', job_name",
	    4, delivery->id, problem, bool_text(is_transient), int_text(pause_ms));

	Assert(sent == (problem == NULL));
	if (alert->nrows > 0 && result_bool(alert, 0, 0))
		ereport(WARNING, errmsg("%s of tidemark job \"%s\" was not delivered: %s",
		                        delivery->is_after_post ? "the after_post" : "an alert",
		                        result_text(alert, 0, 1), problem));
}

/* The sender's entry point. It posts alerts until none is due, and exits. */
void
tidemark_courier_main(Datum argument)
{
	Delivery delivery;

	(void) worker_begin();
	if (!lock_try(LOCK_SERVICE, SENDER_LOCK, FOR_SESSION))
		return;
	xact_enter(XACT_WORKER);
	while (take_next(&delivery))
	{
		ErrorData *error;

		xact_commit();
		xact_declare_passive();
		error = xact_try(post, &delivery);
		record_result(&delivery, error);
		xact_commit();

		/* This also closes the HTTP client. */
		MemoryContextReset(CurrentMemoryContext);
	}
	xact_leave();
}

static long
next_alert_in(void)
{
	return task_due_in(catalog_query(
	    "SELECT extract(epoch FROM min(due_at) - clock_timestamp()) FROM " OLDEST_PENDING, 0));
}

static BackgroundWorkerHandle *sender = NULL;

/* Whether a sender is running. One that an earlier dispatcher started shows only by its lock. */
static bool
sender_is_running(void)
{
	return (sender && worker_is_alive(sender)) || lock_holder(LOCK_SERVICE, SENDER_LOCK) != 0;
}

/* Start a sender if an alert is due and none is running. */
static void
launch_sender(void *unused)
{
	if (next_alert_in() != 0 || sender_is_running())
		return;
	if (sender)
		pfree(sender);
	sender = worker_launch(
	    &(WorkerSpec){.type = "tidemark courier", .function = "tidemark_courier_main"},
	    TopMemoryContext);
}

/* Return the time until the next alert is due, or until we look again at a running sender. */
static long
sender_due_in(void)
{
	long due_ms = next_alert_in();

	return due_ms != NEVER_DUE && sender_is_running() ? POLL_MS : due_ms;
}

const Task sender_task = {launch_sender, sender_due_in};
