/* The fast way into a plain local table, for rows that are known to be new. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "commands/copy.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "target/target.h"

#define WAL_FLUSH_BYTES (2 * 1024 * 1024)

/* The signature, the flags, and the length of the header's extension. */
static const char header[19] = "PGCOPY\n\377\r\n";

typedef struct Feed
{
	Spool *rows;
	Chunk rest;
	XLogRecPtr flush_asked;
} Feed;

/* The rows of the COPY that is under way. It is global, since COPY's callback takes no argument. */
static Feed *feed = NULL;

/* There is one feed, so a write from inside a COPY, as by a column's default, goes the slow way. */
bool
copy_can_take(const Write *write)
{
	return write_is_plain_copy(write) && !feed;
}

/* Has the WAL writer flush what there is so far, so that the commit has little left to wait for. */
static void
flush_wal_meanwhile(void)
{
	if (XactLastRecEnd < feed->flush_asked + WAL_FLUSH_BYTES)
		return;
	feed->flush_asked = XactLastRecEnd;
	XLogSetAsyncXactLSN(XactLastRecEnd);
}

/* Gives COPY the next bytes. The batch is complete beforehand, so an end is never a broken read. */
static int
read_feed(void *buffer, int least, int most)
{
	size_t size;

	if (feed->rest.size == 0 && !spool_next(feed->rows, &feed->rest))
		return 0;
	flush_wal_meanwhile();
	size = Min(feed->rest.size, (size_t) most);
	memcpy(buffer, feed->rest.data, size);
	feed->rest.data += size;
	feed->rest.size -= size;
	return (int) size;
}

/* Opens the table, with the checks that CopyFrom leaves to its caller. */
static Relation
open_checked(const TableInfo *info)
{
	Relation table = table_open(atooid(info->id), RowExclusiveLock);
	AclResult usage =
	    object_aclcheck(NamespaceRelationId, RelationGetNamespace(table), GetUserId(), ACL_USAGE);

	if (usage != ACLCHECK_OK)
		aclcheck_error(usage, OBJECT_SCHEMA, info->schema);
	PreventCommandIfReadOnly("COPY FROM");
	if (table->rd_rel->relrowsecurity || table->rd_rel->relhasrules || table->trigdesc)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("%s gained a trigger, rule or policy during the run", info->label),
		        errhint("Run the job again."));
	return table;
}

/* Returns the column's number, or raises if it is gone or has another type now. */
static AttrNumber
find_unchanged(Relation table, const Column *column)
{
	AttrNumber number = get_attnum(RelationGetRelid(table), column->name);

	if (number > 0)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
		int32 typmod = attribute->atttypmod;

		if (getBaseTypeAndTypmod(attribute->atttypid, &typmod) == column->wire &&
		    typmod == column->typmod)
			return number;
	}
	target_refuse_changed_column(column);
	return InvalidAttrNumber;
}

int64
copy_batch(const Write *write, Batch *batch)
{
	Relation table = open_checked(write->table);
	ParseState *parse = make_parsestate(NULL);
	List *options = list_make1(makeDefElem("format", (Node *) makeString("binary"), -1));
	Feed own = {batch->rows, {header, sizeof(header)}, XactLastRecEnd};
	Bitmapset *written = NULL;
	List *names = NIL;
	volatile uint64 rows = 0;

	foreach_ptr (Column, column, write->columns)
	{
		names = lappend(names, makeString(column->name));
		written = bms_add_member(written, find_unchanged(table, column) -
		                                      FirstLowInvalidHeapAttributeNumber);
	}
	compat_add_copy_target(parse, table, written);

	spool_rewind(batch->rows);
	feed = &own;
	PG_TRY();
	{
		CopyFromState state =
		    BeginCopyFrom(parse, table, NULL, NULL, false, read_feed, names, options);

		rows = CopyFrom(state);
		EndCopyFrom(state);
	}
	PG_FINALLY();
	{
		feed = NULL;
	}
	PG_END_TRY();
	table_close(table, NoLock);
	CommandCounterIncrement();
	return (int64) rows;
}
