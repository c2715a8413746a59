#include "postgres.h"

#include "catalog/pg_type.h"
#include "port/pg_bitutils.h"

#include "rows/value.h"
#include "sync/narrow.h"

#define FIRST_RANGES 1024
#define LATER_RANGES 8192

/* A range is not cut into parts with fewer rows than this. So few rows in all are just read. */
#define SMALLEST_RANGE 32
#define FEW_ROWS 2048

/*
 * A hash of a bigint that every server computes alike, and many times as fast as a digest. The
 * moduli are primes below 2^31, so no product overflows, and the result is an int, which adds up
 * faster.
 */
#define INTEGER_HASH                                                                               \
	"CAST((%1$s %% 2147483647 * 1103515245 + 11) %% 2147483647 * "                                 \
	"(%1$s %% 2147483629) %% 2147483587 AS int)"

typedef struct Side
{
	const Source *source;
	Range rows;
	Grid grid;
	const char *hash;
} Side;

/* Whether values of the two columns that read alike are the same after the job's conversion. */
static bool
are_alike(const SyncPlan *plan, const Column *from, const Column *to)
{
	if (from->disguise || to->disguise)
		return false;
	if (type_holds_text(from->wire) && plan->nuls == NUL_STRIP)
		return false;
	return from->wire == to->wire || (grid_can_use(from) && grid_can_use(to)) ||
	       (type_is_string(from->wire) && type_is_string(to->wire));
}

/* Whether two values that a comparison takes for one key, as 1.0 and 1.00, also hash alike. */
static bool
has_one_spelling(const Column *from, const Column *to)
{
	if (to->wire == NUMERICOID)
		return from->typmod >= 0 && to->typmod >= 0;
	return to->wire != BPCHAROID || from->wire == BPCHAROID;
}

/* Returns the KeyForm that suits both columns, which are alike, or -1 if there is none. */
static int
common_form(const Column *from, const Column *to)
{
	if (type_is_string(from->wire))
		return from->wire == BPCHAROID || to->wire == BPCHAROID ? KEY_TRIMMED : KEY_TEXT;
	if (from->wire == TIMESTAMPOID)
		return column_counts_milliseconds(from) || column_counts_milliseconds(to)
		           ? KEY_MILLISECONDS
		           : KEY_MICROSECONDS;
	if (grid_can_use(from) || from->wire == NUMERICOID)
		return KEY_NUMBER;
	return from->wire == UUIDOID ? KEY_UUID : from->wire == DATEOID ? KEY_DATE : -1;
}

/* Sets a side's grid and hash. forms are for the key, where the servers are of different kinds. */
static void
choose_hashes(Side *side, const List *key, const List *compared, const List *forms)
{
	const HashDialect *dialect = side->source->dialect->hash;
	char *qualifier = select_qualifier(side->source);

	if (list_length(key) == 1 && grid_can_use(linitial(key)))
	{
		side->grid.integer = linitial(key);
		side->hash = psprintf(INTEGER_HASH, grid_place(side->source, &side->grid));
	}
	else
		side->hash = side->grid.key_hash =
		    forms ? dialect->key(qualifier, key, forms) : dialect->row(qualifier, key);
	if (list_length(compared) > list_length(key))
		side->hash = dialect->row(qualifier, compared);
}

/* Returns false if the two servers cannot be made to hash these columns alike. */
static bool
prepare(const SyncPlan *plan, Side *source, Side *target, const List *key, const List *compared)
{
	bool same_kind = source->source->dialect == target->source->dialect;
	List *from = plan_sources(plan, compared);
	bool keys_repeat = !plan->identity.key_is_unique || plan->identity.mode == MODE_APPEND;
	List *forms = NIL;

	if (!from || (!same_kind && list_length(compared) > list_length(key)))
		return false;
	foreach_ptr (Column, to, compared)
	{
		const Column *column = list_nth(from, foreach_current_index(to));

		if (!are_alike(plan, column, to) ||
		    (!same_kind && (column->is_cast || to->is_cast) && column->wire != TIMESTAMPOID))
			return false;

		/* The rows that share a key must be judged together, and so must share a range. */
		if (keys_repeat && list_member_ptr(key, to) && !has_one_spelling(column, to))
			return false;
	}
	foreach_ptr (Column, to, same_kind ? NIL : key)
		forms = lappend_int(forms, common_form(linitial(plan_sources(plan, list_make1(to))), to));
	if (list_member_int(forms, -1))
		return false;
	choose_hashes(source, plan_sources(plan, key), from, forms);
	choose_hashes(target, key, compared, forms);
	return true;
}

/* Has a side look only at these ranges from now on. */
static void
confine(Side *side, HashRanges ranges)
{
	ChosenRanges *chosen = palloc(sizeof(ChosenRanges));

	*chosen = (ChosenRanges){side->grid, ranges};
	side->rows.within = chosen;
}

/* How many times the ranges that differ are worth halving. */
static int
halvings(HashRanges differing, int shift)
{
	int64 rows = ranges_count_rows(differing);
	int64 parts = rows > FEW_ROWS ? Min(rows / SMALLEST_RANGE, LATER_RANGES) / differing.count : 0;

	return parts < 4 ? 0 : Min(pg_leftmost_one_pos64(parts), shift);
}

Narrowing
narrow(Sync *sync, const Source *table, const List *key, const List *compared)
{
	Side source = {sync->source, .rows = {capture_all_rows(sync->capture), .pick = sync->pick}};
	Side target = {.source = table};
	int64 agreed = 0;
	int64 rows;
	int bits;

	if (!prepare(sync->plan, &source, &target, key, compared) ||
	    !grid_fit(&target.grid, table, &target.rows, FIRST_RANGES))
		return (Narrowing){0};
	do
	{
		HashRanges ours, theirs, differing;

		source.grid.shift = target.grid.shift;
		if (!ranges_fetch(table, &target.rows, &target.grid, target.hash, &ours) ||
		    !ranges_fetch(sync->source, &source.rows, &source.grid, source.hash, &theirs))
			return (Narrowing){0};
		if (sync->pick)
			ours = ranges_among(ours, theirs);
		differing = ranges_differing(ours, theirs);
		for (int i = 0; i < ours.count; i++)
			agreed += ranges_find(differing, ours.items[i].number) ? 0 : ours.items[i].rows;
		confine(&source, differing);
		confine(&target, differing);
		rows = ranges_count_rows(differing);
		bits = halvings(differing, target.grid.shift);
		target.grid.shift -= bits;
	} while (bits > 0);

	/* Where most rows must be read anyway, a long list of ranges would only slow the servers. */
	if (rows > agreed && rows > FEW_ROWS && !sync->pick)
		return (Narrowing){0};
	return (Narrowing){source.rows.within, target.rows.within, agreed};
}
