#include "postgres.h"

#include "miscadmin.h"

#include "base/memory.h"
#include "base/xact.h"
#include "protocol.h"
#include "session/cache.h"
#include "text/array.h"

typedef struct CachedSession
{
	Session *session;
	Oid user;
	bool in_use;
} CachedSession;

struct SessionCache
{
	MemoryContext memory;
	List *sessions;                       /* of CachedSession */
	Session *shared[SESSION_CLAIMER + 1]; /* by role */
	char *snapshot_refusal;
};

SessionCache *
session_cache_create(void)
{
	MemoryContext memory = memory_create("tidemark sessions");
	SessionCache *cache = MemoryContextAllocZero(memory, sizeof(SessionCache));

	cache->memory = memory;
	return cache;
}

void
session_cache_close(SessionCache *cache)
{
	MemoryContextDelete(cache->memory);
}

static void
evict(SessionCache *cache, CachedSession *cached)
{
	if (cache->shared[cached->session->role] == cached->session)
		cache->shared[cached->session->role] = NULL;
	session_close(cached->session);
	cache->sessions = list_delete_ptr(cache->sessions, cached);
	pfree(cached);
}

static void
ping(void *session)
{
	session_command(session, "SELECT 1");
}

/* Returns an idle session that still answers, or NULL. Its server may have gone meanwhile. */
static CachedSession *
find_idle(SessionCache *cache, const char *connection, SessionRole role)
{
	foreach_ptr (CachedSession, cached, list_copy(cache->sessions))
	{
		if (cached->in_use || cached->user != GetUserId() || cached->session->role != role ||
		    strcmp(cached->session->connection, connection) != 0)
			continue;
		if (!xact_try(ping, cached->session))
			return cached;
		evict(cache, cached);
	}
	return NULL;
}

Session *
session_acquire(SessionCache *cache, const char *connection, SessionRole role)
{
	CachedSession *cached;

	if (cache->shared[role] && text_equal(cache->shared[role]->connection, connection))
		return cache->shared[role];

	/* A session on this database costs nothing to open. */
	if (!connection)
		return session_open(NULL, role);
	if (!(cached = find_idle(cache, connection, role)))
	{
		MemoryContext outer = MemoryContextSwitchTo(cache->memory);
		Session *session = session_open(connection, role);

		cached = palloc(sizeof(CachedSession));
		*cached = (CachedSession){session, GetUserId(), false};
		cache->sessions = lappend(cache->sessions, cached);
		MemoryContextSwitchTo(outer);
	}
	cached->in_use = true;
	return cached->session;
}

Session *
session_share(SessionCache *cache, const char *connection, SessionRole role)
{
	cache->shared[role] = NULL;
	return cache->shared[role] = session_acquire(cache, connection, role);
}

void
session_unshare(SessionCache *cache, SessionRole role)
{
	Session *session = cache->shared[role];

	cache->shared[role] = NULL;
	session_release(cache, session);
}

void
session_release(SessionCache *cache, Session *session)
{
	if (session == cache->shared[SESSION_READER] || session == cache->shared[SESSION_WRITER])
		return;
	Assert(session->answer == ANSWER_ENDED && !session->snapshot);
	foreach_ptr (CachedSession, cached, cache->sessions)
		cached->in_use &= cached->session != session;
}

void
session_cache_release_all(SessionCache *cache)
{
	cache->shared[SESSION_READER] = cache->shared[SESSION_WRITER] = NULL;
	foreach_ptr (CachedSession, cached, cache->sessions)
		session_release(cache, cached->session);
}

void
session_cache_empty(SessionCache *cache)
{
	while (cache->sessions)
		evict(cache, linitial(cache->sessions));
}

void
session_discard(SessionCache *cache, Session *session)
{
	foreach_ptr (CachedSession, cached, list_copy(cache->sessions))
		if (cached->session == session)
			evict(cache, cached);
}

/*
 * A writer or a claimer may be inside a transaction, which closing it rolls back. A reader is kept
 * unless it has a snapshot, its answer is unfinished, or the network itself is in doubt.
 */
void
session_cache_reclaim(SessionCache *cache, const ErrorData *error)
{
	bool link_failed = ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION;

	foreach_ptr (CachedSession, cached, list_copy(cache->sessions))
		if (link_failed || cached->session->snapshot || cached->session->answer != ANSWER_ENDED ||
		    (cached->in_use && cached->session->role != SESSION_READER))
			evict(cache, cached);
		else
			cached->in_use = false;
	cache->shared[SESSION_READER] = cache->shared[SESSION_WRITER] = NULL;
}

bool
session_cache_give_up_snapshots(SessionCache *cache, const ErrorData *error)
{
	if (cache->snapshot_refusal ||
	    strcmp(unpack_sql_state(error->sqlerrcode), WIRE_SNAPSHOT_REFUSED) != 0)
		return false;
	cache->snapshot_refusal = MemoryContextStrdup(cache->memory, error->message);

	/* A reader's session keeps its isolation level. */
	session_cache_empty(cache);
	return true;
}

const char *
session_cache_snapshot_refusal(const SessionCache *cache)
{
	return cache->snapshot_refusal;
}
