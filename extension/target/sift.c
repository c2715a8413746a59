/*
 * Takes the rows that a local table has already, value for value, out of a batch. An upsert's
 * statements would look each of them up twice to change nothing, and take three times as long.
 *
 * Rows are dropped only if their stored bytes are the same. All else is left to the statements.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/memory.h"
#include "compat.h"
#include "rows/value.h"
#include "target/target.h"

/* Sifting stops, as not worth its cost, once it has kept so many rows more than it has dropped. */
#define PATIENCE 64

typedef struct Sieve
{
	Relation table;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	int nfields;
	AttrNumber *attributes; /* by field */
	Decoder *decoders;
	Datum *values;
	int nkeys;
	int key_fields[INDEX_MAX_KEYS];
	ScanKeyData keys[INDEX_MAX_KEYS];
} Sieve;

/* Finds the column of each field. Returns false unless each stores its wire type as it is. */
static bool
find_attributes(Sieve *sieve, const List *columns)
{
	foreach_ptr (Column, column, columns)
	{
		int field = foreach_current_index(column);
		AttrNumber number = get_attnum(RelationGetRelid(sieve->table), column->name);
		Form_pg_attribute attribute =
		    number > 0 ? TupleDescAttr(RelationGetDescr(sieve->table), number - 1) : NULL;

		if (!attribute || column->is_cast || attribute->atttypid != column->wire ||
		    attribute->atttypmod != column->typmod)
			return false;
		sieve->attributes[field] = number;
		decoder_init(&sieve->decoders[field], column->wire, column->typmod);
	}
	return true;
}

/* Sets the scan keys, if the index is a unique B-tree on just the columns that rows match by. */
static bool
fit_index(Sieve *sieve, Relation index, const Write *write)
{
	sieve->nkeys = IndexRelationGetNumberOfKeyAttributes(index);
	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisunique ||
	    !index->rd_index->indisvalid || !index->rd_index->indimmediate ||
	    RelationGetIndexPredicate(index) || sieve->nkeys != list_length(write->match))
		return false;
	for (int i = 0; i < sieve->nkeys; i++)
	{
		Oid type = index->rd_opcintype[i];
		int field = 0;

		while (field < sieve->nfields &&
		       sieve->attributes[field] != index->rd_index->indkey.values[i])
			field++;
		if (field == sieve->nfields ||
		    !list_member_ptr(write->match, list_nth(write->columns, field)))
			return false;
		sieve->key_fields[i] = field;
		ScanKeyEntryInitialize(&sieve->keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber,
		                       InvalidOid, index->rd_indcollation[i],
		                       get_opcode(get_opfamily_member(index->rd_opfamily[i], type, type,
		                                                      BTEqualStrategyNumber)),
		                       0);
	}
	return true;
}

static bool
open_index(Sieve *sieve, const Write *write)
{
	List *indexes = RelationGetIndexList(sieve->table);

	for (int i = 0; i < list_length(indexes); i++)
	{
		sieve->index = index_open(list_nth_oid(indexes, i), AccessShareLock);
		if (fit_index(sieve, sieve->index, write))
			return true;
		index_close(sieve->index, AccessShareLock);
	}
	return false;
}

/* Whether reading the heap shows just what a SELECT by this user would. */
static bool
can_read_directly(Relation table)
{
	return table->rd_rel->relkind == RELKIND_RELATION && !table->rd_rel->relrowsecurity &&
	       !table->rd_rel->relhasrules && !table->rd_rel->relhassubclass &&
	       pg_class_aclcheck(RelationGetRelid(table), GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

/* Whether the row in the slot has these values. Comparing may detoast, into the scratch context. */
static bool
is_same(const Sieve *sieve, const Field *fields, MemoryContext scratch)
{
	TupleTableSlot *slot = sieve->slot;
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	bool same = true;

	slot_getallattrs(slot);
	for (int i = 0; same && i < sieve->nfields; i++)
	{
		int at = sieve->attributes[i] - 1;
		Form_pg_attribute attribute = TupleDescAttr(slot->tts_tupleDescriptor, at);

		same = slot->tts_isnull[at] == (fields[i].length < 0) &&
		       (slot->tts_isnull[at] || datum_image_eq(slot->tts_values[at], sieve->values[i],
		                                               attribute->attbyval, attribute->attlen));
	}
	MemoryContextSwitchTo(outer);
	return same;
}

/* Puts the row that is stored right after the last one found into the slot, if it is visible. */
static bool
fetch_neighbour(Sieve *sieve)
{
	ItemPointerData next = sieve->slot->tts_tid;

	if (TTS_EMPTY(sieve->slot) || sieve->table->rd_tableam != GetHeapamTableAmRoutine())
		return false;
	ItemPointerSetOffsetNumber(&next, OffsetNumberNext(ItemPointerGetOffsetNumber(&next)));
	return table_tuple_fetch_row_version(sieve->table, &next, GetActiveSnapshot(), sieve->slot);
}

/* Puts the row that has the scan's key into the slot, and returns whether there is any. */
static bool
fetch_by_key(Sieve *sieve)
{
	index_rescan(sieve->scan, sieve->keys, sieve->nkeys, NULL, 0);
	return index_getnext_slot(sieve->scan, ForwardScanDirection, sieve->slot);
}

/*
 * Rows tend to come in the order in which they were loaded, so most need no search of the index.
 * Values go into the scratch context. The scan must not, as it keeps what it allocates.
 */
static bool
has_row(Sieve *sieve, const Field *fields, MemoryContext scratch)
{
	MemoryContext outer;

	for (int i = 0; i < sieve->nkeys; i++)
		if (fields[sieve->key_fields[i]].length < 0)
			return false;
	MemoryContextReset(scratch);
	outer = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < sieve->nfields; i++)
		if (fields[i].length >= 0)
			sieve->values[i] = decoder_read(&sieve->decoders[i], fields[i]);
	MemoryContextSwitchTo(outer);
	for (int i = 0; i < sieve->nkeys; i++)
		sieve->keys[i].sk_argument = sieve->values[sieve->key_fields[i]];
	return (fetch_neighbour(sieve) && is_same(sieve, fields, scratch)) ||
	       (fetch_by_key(sieve) && is_same(sieve, fields, scratch));
}

static Batch *
sift(Sieve *sieve, Batch *batch)
{
	MemoryContext scratch = memory_create("tidemark row");
	Batch *kept = batch_create(batch->nfields);
	int64 dropped = 0;

	for (BatchScan scan = batch_scan(batch); batch_next(&scan);)
	{
		bool sifts = kept->count < dropped + PATIENCE;

		CHECK_FOR_INTERRUPTS();
		if (!sifts && dropped == 0)
			return batch;
		if (sifts && has_row(sieve, scan.fields, scratch))
			dropped++;
		else
			batch_add(kept, scan.row, scan.next, scan.fields);
	}
	return kept;
}

Batch *
sift_batch(const Write *write, Batch *batch)
{
	int nfields = batch->nfields;
	Sieve sieve = {.nfields = nfields,
	               palloc(sizeof(AttrNumber) * nfields),
	               palloc(sizeof(Decoder) * nfields),
	               palloc(sizeof(Datum) * nfields)};

	if (write->method != WRITE_UPSERT || write->ended || write->may_match_twice ||
	    write->table->is_distributed || batch->count < PATIENCE)
		return batch;
	sieve.table = table_open(atooid(write->table->id), AccessShareLock);
	if (can_read_directly(sieve.table) && find_attributes(&sieve, write->columns) &&
	    open_index(&sieve, write))
	{
		CommandCounterIncrement();
		PushActiveSnapshot(GetTransactionSnapshot());
		sieve.slot = table_slot_create(sieve.table, NULL);
		sieve.scan =
		    compat_begin_index_scan(sieve.table, sieve.index, GetActiveSnapshot(), sieve.nkeys);
		batch = sift(&sieve, batch);
		index_endscan(sieve.scan);
		ExecDropSingleTupleTableSlot(sieve.slot);
		PopActiveSnapshot();
		index_close(sieve.index, NoLock);
	}
	table_close(sieve.table, NoLock);
	return batch;
}
