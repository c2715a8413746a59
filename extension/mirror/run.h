/* What the files of this folder share about a mirror at work. */
#ifndef TIDEMARK_MIRROR_RUN_H
#define TIDEMARK_MIRROR_RUN_H

#include "dialect/design.h"
#include "mirror/roster.h"
#include "sync/group.h"

/* Runs one of the queries of the session's DesignDialect. */
#define fetch_list(session, list)                                                                  \
	session_query(session, dialect_of((session)->kind)->design->list, 0)

/*
 * Returns the Entries that take part in the group's run, and notes the tables that do not. A run
 * that is not ad hoc adds members for new tables. found gets the whole roster.
 */
extern List *mirror_call_roll(SyncGroup *group, Roster **found);

/* Warns of what the roll has found, takes the snapshot, and opens the members of an ad hoc run. */
extern Roster *mirror_open_members(SyncGroup *group);

/* Makes one attempt at a run, even inside the caller's transaction. */
extern void mirror_attempt(Run *run);

/* In rest.c: passing over the members that have not changed. */
typedef struct Rest Rest;

/* Call once the snapshot is taken. Decides which of these Entries' members rest. */
extern Rest *rest_begin(SyncGroup *group, const List *entries);

/* Opens the member at this place among those entries, unless it rests. */
extern void rest_open(Rest *rest, SyncGroup *group, Job *member, int place);

/*
 * Call the first when all rows are written, before the snapshot ends, and the second after the last
 * commit.
 */
extern void rest_note_source(Rest *rest);
extern void rest_store(Rest *rest);

/* In check.c: returns the errors and warnings that check_job has for a member. */
extern List *mirror_inspect_member(Sync *sync);

/* In departed.c: unties the copies of tables that are gone from those that are still mirrored. */
extern void departed_untie(SyncGroup *group, const Roster *roster);

/* In design.c: what copy_schema carries over. */
typedef struct Designs Designs;

/* Reads from the source what the tables that are new, or not yet complete, are to get. */
extern Designs *designs_read(SyncGroup *group);

/* Shapes the member's table if it is about to be created, and returns what it is then owed. */
extern Owed designs_shape_table(const Designs *designs, Sync *sync);

/* Once the rows have been committed: adds the defaults, indexes and foreign keys that are owed. */
extern void designs_build(const Designs *designs);

/* The name that an index of the source gets on the member's table. */
extern char *designs_index_name(const Sync *sync, const char *name);

/* The member that reads the table with this id, or NULL. */
extern Sync *member_reading(const SyncGroup *group, const char *id);

/* The target column that the stored source column of this name goes to unchanged, or NULL. */
extern Column *member_destination(const Sync *sync, const char *name);

/* In uncopied.c: notes what the source has and the target lacks, beside rows. */
extern void uncopied_note(const SyncGroup *group, const Roster *roster, Severity severity);

/* In counters.c: moves the target's sequences and identities past its rows and the source's own. */
extern void counters_advance(const SyncGroup *group, const Roster *roster);

/* Whether two rows of list_counters are sequences of the same name, in corresponding schemas. */
extern bool counters_are_namesakes(const Roster *roster, const TextResult *source, int row,
                                   const TextResult *target, int other);

#endif
