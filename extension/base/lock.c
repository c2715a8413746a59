#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "base/lock.h"
#include "base/xact.h"
#include "compat.h"

/* This is less than the shortest poll_interval, so a waiter finds the gap between two polls. */
#define RETRY_MS 4

/* Make the lock tag for a name, from its 64-bit hash. */
static LOCKTAG
tag_of(LockKind kind, const char *name)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) name, strlen(name), 0);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (hash >> 32), (uint32) hash, kind);
	return tag;
}

void
lock_take(LockKind kind, const char *name, LockSpan span)
{
	LOCKTAG tag = tag_of(kind, name);

	(void) LockAcquire(&tag, ExclusiveLock, span == FOR_SESSION, false);
}

bool
lock_try(LockKind kind, const char *name, LockSpan span)
{
	LOCKTAG tag = tag_of(kind, name);

	return LockAcquire(&tag, ExclusiveLock, span == FOR_SESSION, true) != LOCKACQUIRE_NOT_AVAIL;
}

bool
lock_take_within(LockKind kind, const char *name, int milliseconds)
{
	for (int waited = 0; !lock_try(kind, name, FOR_TRANSACTION); waited += RETRY_MS)
	{
		if (waited >= milliseconds)
			return false;
		xact_sleep(RETRY_MS);
	}
	return true;
}

bool
lock_is_mine(LockKind kind, const char *name)
{
	LOCKTAG tag = tag_of(kind, name);

	return LockHeldByMe(&tag, ExclusiveLock, false);
}

void
lock_release(LockKind kind, const char *name)
{
	LOCKTAG tag = tag_of(kind, name);

	if (lock_is_mine(kind, name))
		(void) LockRelease(&tag, ExclusiveLock, true);
}

/* List the granted LockInstanceData for the tag or, with any_name, for any lock of its kind. */
static List *
find_held(const LOCKTAG *tag, bool any_name)
{
	LockData *table = GetLockStatusData();
	List *held = NIL;

	for (int i = 0; i < table->nelements; i++)
	{
		const LockInstanceData *lock = &table->locks[i];
		LOCKTAG found = lock->locktag;

		if (any_name)
		{
			found.locktag_field2 = tag->locktag_field2;
			found.locktag_field3 = tag->locktag_field3;
		}
		if (lock->holdMask != 0 && memcmp(&found, tag, sizeof(LOCKTAG)) == 0)
			held = lappend(held, memcpy(palloc(sizeof(*lock)), lock, sizeof(*lock)));
	}
	pfree(table->locks);
	pfree(table);
	return held;
}

static List *
find_holders(const LOCKTAG *tag, bool any_name)
{
	List *pids = NIL;

	foreach_ptr (LockInstanceData, lock, find_held(tag, any_name))
		pids = lappend_int(pids, lock->pid != 0 ? lock->pid : -1);
	return pids;
}

int
lock_holder(LockKind kind, const char *name)
{
	LOCKTAG tag = tag_of(kind, name);
	List *pids = find_holders(&tag, false);

	return pids == NIL ? 0 : linitial_int(pids);
}

List *
lock_holders(LockKind kind)
{
	LOCKTAG tag = tag_of(kind, "");

	return find_holders(&tag, true);
}

static LOCKTAG
tag_of_number(LockKind kind, uint32 number)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, number, kind);
	return tag;
}

void
lock_publish(LockKind kind, uint32 number)
{
	LOCKTAG tag = tag_of_number(kind, number);

	(void) LockAcquire(&tag, ExclusiveLock, true, false);
}

void
lock_withdraw(LockKind kind, uint32 number)
{
	LOCKTAG tag = tag_of_number(kind, number);

	(void) LockRelease(&tag, ExclusiveLock, true);
}

uint32
lock_published(LockKind kind)
{
	LOCKTAG tag = tag_of_number(kind, 0);
	List *held = find_held(&tag, true);

	return held ? ((LockInstanceData *) linitial(held))->locktag.locktag_field3 : 0;
}
