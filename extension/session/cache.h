/*
 * Keeps remote sessions open between their users, so that one login serves many.
 *
 * A run owns one cache for all of its attempts, or a poller for all of its polls. Nothing else can
 * reach it, so a tidemark function that is called from a run's own SQL has a cache of its own, and
 * cannot close the run's sessions.
 */
#ifndef TIDEMARK_SESSION_CACHE_H
#define TIDEMARK_SESSION_CACHE_H

#include "session/session.h"

typedef struct SessionCache SessionCache;

/* The cache and its sessions belong to the current memory context. */
extern SessionCache *session_cache_create(void);

/* Closes all of its sessions, and frees it. Never raises. */
extern void session_cache_close(SessionCache *cache);

/*
 * Returns a session that nobody else is using: an idle one of the same connection, user and role
 * that still answers, or else a new one. connection is NULL for this database.
 */
extern Session *session_acquire(SessionCache *cache, const char *connection, SessionRole role);

/* Acquires a session that later calls for its connection and role get too, until it is unshared. */
extern Session *session_share(SessionCache *cache, const char *connection, SessionRole role);
extern void session_unshare(SessionCache *cache, SessionRole role);

/* Hands back a session that has no statement running and no transaction open. */
extern void session_release(SessionCache *cache, Session *session);

/* The same for all sessions, shared or not. */
extern void session_cache_release_all(SessionCache *cache);

/* Closes all sessions, but leaves the cache fit for use. */
extern void session_cache_empty(SessionCache *cache);

/* Closes a session that may be in any state. */
extern void session_discard(SessionCache *cache, Session *session);

/* Takes back the sessions whose user this error has ended, and closes those in doubt. */
extern void session_cache_reclaim(SessionCache *cache, const ErrorData *error);

/*
 * Notes an error that says that a source cannot be read from a snapshot. Returns true if that is
 * news. The work should then start again at once, and its sources will do without snapshots.
 */
extern bool session_cache_give_up_snapshots(SessionCache *cache, const ErrorData *error);

/* Returns the message of that error, or NULL if there has been none. */
extern const char *session_cache_snapshot_refusal(const SessionCache *cache);

#endif
