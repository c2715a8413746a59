/*
 * Several syncs that work as one: the members of a mirror. They share a session to each end, read
 * the source in one snapshot, and commit all of their rows and checkpoints in one transaction.
 *
 *     1. Each is loaded, parents before their children.
 *     2. Each removes its rows that are gone, children before their parents.
 *     3. Changes that a constraint has kept out so far are settled together (settle.c).
 *
 * Until its first load has ended, a group also commits after each batch, while no change waits.
 */
#ifndef TIDEMARK_SYNC_GROUP_H
#define TIDEMARK_SYNC_GROUP_H

#include "sync/conflict.h"

/* A foreign key of the target between two members, or from one to itself. */
typedef struct Link
{
	const ForeignKey *key;
	Sync *child;
	Sync *parent;
} Link;

/* A sync's part in its group. */
struct Membership
{
	List *keys;     /* the Links that it is at either end of */
	List *outgoing; /* for each that leads to another member, the List of its Columns */
	List *cascades; /* a Cascade for each that would take a delete to another member */
	List *deferred; /* the quoted names of those that are checked only at a commit */
	RejectTracker *rejects;
	Blocked *waiting;  /* its changes that wait for other tables, or NULL */
	bool knows_growth; /* both ends had the same keys, and the target still has those */
	int64 growth;      /* if so, how many more rows the source has now */
	bool is_pending;   /* it has done something since the last commit */
};

struct SyncGroup
{
	Run *run;
	Session *source;
	Session *target;
	List *syncs; /* parents first, once it is arranged */
	List *links;
	Run *current;       /* the member's run whose table an error names; may be NULL */
	bool is_consistent; /* it reads one snapshot */
	bool commits_batches;
	bool has_cascaded;       /* a foreign key's ON UPDATE action has changed rows */
	int64 resting_rows;      /* of the members that the run passes over, as they have not changed */
	RunCounts counts_before; /* the run's, from earlier attempts */
	const char *refused_lift; /* a hint, once the target has refused to put off a key's checks */
	List *switched_off;       /* the Links that are out of force for the moment */
	MemoryContext memory;
};

/* Connects to both ends of the run's job. */
extern SyncGroup *group_create(Run *run);

/* Calls work, and puts the current table's name before the message of an error. */
extern void group_run(SyncGroup *group, void (*work)(SyncGroup *, void *), void *argument);

/*
 * Takes the source's snapshot if it can, for these TableInfos. From here to group_commit(), only
 * the group commits.
 */
extern void group_begin(SyncGroup *group, const List *tables);

/* Opens a member's sync, as the last of the group's. */
extern Sync *group_open(SyncGroup *group, Job *member);

/* Takes a member through sync_prepare(). If its table is new, owed goes into its checkpoint. */
extern void group_prepare(Sync *sync, Owed owed);

/* Finds the target's foreign keys, and orders the members by them. Call once all tables exist. */
extern void group_arrange(SyncGroup *group);

/* The three steps above. */
extern void group_sync(SyncGroup *group);

/* Takes a member through a step, in memory that is freed unless a change or a finding needs it. */
extern void group_take_step(Sync *sync, void (*step)(Sync *, void *), void *argument);

/* For a group that has made changes in its own way: the third step, and the guard on deletes. */
extern void group_complete(SyncGroup *group);

/* Ends the snapshot, and commits. The transaction is no longer held. */
extern void group_commit(SyncGroup *group);

/* The same before any row has been written, for a group that is then given up. */
extern void group_interrupt(SyncGroup *group);

/* After either: commits what has since been done to a member's table, with its checkpoint. */
extern void group_commit_member(Sync *sync);

/* Hands the sessions back. */
extern void group_close(SyncGroup *group);

/* The member whose target table has this id, or NULL. */
extern Sync *group_find(const SyncGroup *group, const char *id);

/* The rest is for the files of this folder. */

extern void group_offer_commit(Sync *sync);
extern void group_report_progress(SyncGroup *group);

/* Whether this member has no max_delete_share of its own, and so counts towards the group's. */
extern bool group_guards_share(const Sync *sync);

/* Whether a change with this error is left to a later run, whatever on_bad_row says. */
extern bool group_sets_aside(const SyncGroup *group, const ErrorData *error);

/* In group_order.c: adjusts a member's delete, so that it takes no other row with it. */
extern void group_guard_delete(const Sync *sync, Write *write);

/* In settle.c: */

/* Adds what is left of a pass to the member's changes that wait. */
extern void settle_later(Applier *applier, Changes left);

/* Makes the changes that wait. The first refuses what it cannot make; the second lets it wait. */
extern void settle(SyncGroup *group);
extern void settle_if_possible(SyncGroup *group);

/* Returns the Blocked of each member that has any, in the group's order. */
extern List *settle_waiting(const SyncGroup *group);

#endif
