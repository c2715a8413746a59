#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "datatype/timestamp.h"
#include "utils/lsyscache.h"

#include "rows/selection.h"
#include "rows/value.h"

/* A binary numeric starts with four 2-byte words: number of digits, weight, sign and scale. */
#define NUMERIC_HEADER 8
#define NUMERIC_DIGIT 2

#define UNUSED_COLUMN const Column *column pg_attribute_unused()

static uint64
hash_more(uint64 hash, const char *data, int length)
{
	return hash_bytes_extended((const unsigned char *) data, length, hash);
}

/*
 * Hash a numeric's weight, sign and digits, ignoring its scale and any leading or trailing zeros.
 */
static uint64
hash_numeric(uint64 hash, UNUSED_COLUMN, Field field)
{
	const char *first = field.data + NUMERIC_HEADER;
	const char *end = field.data + field.length;
	uint16 header[3];
	int16 place[2];

	if (field.length < NUMERIC_HEADER)
		return hash;
	memcpy(header, field.data, sizeof(header));
	place[0] = (int16) pg_ntoh16(header[1]);
	place[1] = (int16) pg_ntoh16(header[2]);
	for (; end - first >= NUMERIC_DIGIT && !first[0] && !first[1]; first += NUMERIC_DIGIT)
		place[0]--;
	while (end - first >= NUMERIC_DIGIT && !end[-1] && !end[-2])
		end -= NUMERIC_DIGIT;
	if (first == end)
		place[0] = 0;
	return hash_more(hash_more(hash, (char *) place, sizeof(place)), first, (int) (end - first));
}

/*
 * Hash a time in text form, without trailing zeros in its fraction of a second. The target's column
 * may show more digits than the source's.
 */
static uint64
hash_time_text(uint64 hash, UNUSED_COLUMN, Field field)
{
	int point = 0;
	int end;
	int last;

	while (point < field.length && field.data[point] != '.')
		point++;
	for (end = point + 1; end < field.length && isdigit((unsigned char) field.data[end]);)
		end++;
	for (last = Min(end, field.length); last > point && strchr("0.", field.data[last - 1]);)
		last--;
	for (int i = 0; i < field.length; i++)
		if (i < last || i >= end)
			hash = hash_more(hash, field.data + i, 1);
	return hash;
}

/*
 * Hash a timestamp rounded to its column's resolution: a millisecond, or 1/300 s for SQL Server's
 * datetime. Such a tick can arrive with three digits or with six, and both must hash alike.
 */
static uint64
hash_rounded_time(uint64 hash, const Column *column, Field field)
{
	double per_second = strcmp(column->bare_type, "datetime") == 0 ? 300 : 1000;
	int64 time = 0;

	memcpy(&time, field.data, Min((size_t) field.length, sizeof(time)));
	time = (int64) pg_ntoh64(time);
	time = time / USECS_PER_SEC * (int64) per_second +
	       llround((double) (time % USECS_PER_SEC) * per_second / USECS_PER_SEC);
	return hash_more(hash, (char *) &time, sizeof(time));
}

/*
 * Hash an array without its first two words. The second says whether it has a null bitmap, which an
 * array may keep after its last NULL is gone.
 */
static uint64
hash_array(uint64 hash, UNUSED_COLUMN, Field field)
{
	int skipped = Min(field.length, 2 * (int) sizeof(int32));

	return hash_more(hash, field.data + skipped, field.length - skipped);
}

/* Hash a char(n) without its trailing spaces. */
static uint64
hash_padded(uint64 hash, UNUSED_COLUMN, Field field)
{
	field = field_unpadded(field);
	return hash_more(hash, field.data, field.length);
}

/* Choose the hasher for a type whose equal values can differ in their bytes. Otherwise NULL. */
static FieldHasher
hasher_for(const Column *column)
{
	Oid type = column->wire;

	if (column->verbatim && !type_is_string(type))
		return hash_time_text;
	if (type == TIMESTAMPOID && column_counts_milliseconds(column))
		return hash_rounded_time;
	if (type_is_array(type))
		return hash_array;
	return type == NUMERICOID ? hash_numeric : type == BPCHAROID ? hash_padded : NULL;
}

Selection
selection_make(const List *columns, const List *among)
{
	int count = list_length(columns);
	Selection selection = {columns, palloc(sizeof(int) * count),
	                       palloc(sizeof(FieldHasher) * count)};

	for (int i = 0; i < count; i++)
	{
		selection.fields[i] = column_index(among, list_nth(columns, i));
		Assert(selection.fields[i] >= 0);
		selection.hashers[i] = hasher_for(list_nth(columns, i));
	}
	return selection;
}

uint64
selection_hash(const Selection *selection, const Field *fields, uint64 seed)
{
	uint64 hash = seed;

	for (int i = 0; i < list_length(selection->columns); i++)
	{
		Field field = fields[selection->fields[i]];

		if (field.length < 0)
			hash = hash_more(~hash, "", 0);
		else if (selection->hashers[i])
			hash = selection->hashers[i](hash, list_nth(selection->columns, i), field);
		else
			hash = hash_more(hash, field.data, field.length);
	}
	return hash;
}

KeyHash
selection_key(const Selection *selection, const Field *fields)
{
	return (KeyHash){{selection_hash(selection, fields, 1), selection_hash(selection, fields, 2)}};
}

void
selection_write(const Selection *selection, const Field *fields, StringInfo out)
{
	row_start(out, list_length(selection->columns));
	for (int i = 0; i < list_length(selection->columns); i++)
		row_add(out, fields[selection->fields[i]]);
}

Batch *
selection_batch(const Selection *selection, const Batch *batch)
{
	Batch *result = batch_create(list_length(selection->columns));
	BatchScan scan = batch_scan(batch);
	StringInfoData row;

	initStringInfo(&row);
	while (batch_next(&scan))
	{
		resetStringInfo(&row);
		selection_write(selection, scan.fields, &row);
		batch_add_built(result, row.data);
	}
	return result;
}

/* Rows are sorted by their hash, and then from the last to the first. */
Batch *
selection_last_rows(const Selection *selection, const Batch *batch)
{
	Sorter *sorted = sorter_begin();
	Sorter *wanted = sorter_begin();
	BatchScan scan = batch_scan(batch);
	struct
	{
		KeyHash key;
		uint64 from_end; /* with its high byte first */
	} entry, previous = {0};
	int64 number;
	Chunk record;

	for (int64 row = 0; batch_next(&scan); row++)
	{
		entry.key = selection_key(selection, scan.fields);
		entry.from_end = pg_hton64(batch->count - row);
		sorter_add(sorted, (int64) entry.key.halves[0], (Chunk){(char *) &entry, sizeof(entry)});
	}
	for (; sorter_next(sorted, &number, &record); previous = entry)
	{
		memcpy(&entry, record.data, sizeof(entry));
		if (previous.from_end == 0 || memcmp(&entry.key, &previous.key, sizeof(KeyHash)) != 0)
			sorter_add(wanted, batch->count - (int64) pg_ntoh64(entry.from_end), (Chunk){"", 0});
	}
	return batch_pick(batch, wanted);
}
