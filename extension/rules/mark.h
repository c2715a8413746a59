/*
 * A watermark's value. Dates, times, integers, decimals and rowversions all sort as numbers do, so
 * these are compared here, exactly. Tie-breakers are not: only the source compares those.
 *
 * Like the rest of this folder, this is plain C that needs no server.
 */
#ifndef TIDEMARK_MARK_H
#define TIDEMARK_MARK_H

#include <stdbool.h>
#include <stdint.h>

/* Time is counted in ticks of 100 ns since 2000-01-01, PostgreSQL's epoch. */
typedef int64_t Ticks;

#define TICKS_PER_MICROSECOND INT64_C(10)
#define TICKS_PER_SECOND INT64_C(10000000)
#define TICKS_PER_MINUTE (60 * TICKS_PER_SECOND)
#define TICKS_PER_HOUR (60 * TICKS_PER_MINUTE)
#define TICKS_PER_DAY (24 * TICKS_PER_HOUR)

/* palloc aligns to 8 bytes, and the compiler would assume 16. */
__extension__ typedef __int128 Wide __attribute__((aligned(8)));

/* The zeroed value is "the beginning", which is below every other. */
typedef struct Mark
{
	bool known;
	Wide whole;    /* rounded down; ticks, for a date or time */
	Wide fraction; /* in units of 10^-38 */
} Mark;

#define MARK_BEGINNING ((Mark){0})
#define MARK_TEXT_SIZE 96

typedef enum MarkKind
{
	MARK_NONE,
	MARK_NUMBER,
	MARK_ROWVERSION,
	MARK_DATE,
	MARK_LOCAL_TIME,
	MARK_INSTANT
} MarkKind;

typedef struct MarkType
{
	MarkKind kind;
	int digits;          /* after the point */
	int64_t step;        /* a value less this is a lower value of the type */
	const char *lowest;  /* the type's own limits, as text */
	const char *highest; /* for numbers; anything above, such as NaN, counts as the future */
} MarkType;

typedef struct Zone
{
	bool stated;
	Ticks offset; /* east of Greenwich */
} Zone;

static inline bool
mark_is_time(const MarkType *type)
{
	return type->kind >= MARK_DATE;
}

static inline bool
mark_is_zoneless(const MarkType *type)
{
	return type->kind == MARK_DATE || type->kind == MARK_LOCAL_TIME;
}

extern Mark mark_of(Wide whole);
extern int mark_compare(Mark a, Mark b);
extern Mark mark_min(Mark a, Mark b);
extern Mark mark_max(Mark a, Mark b);
extern Mark mark_minus(Mark mark, Wide amount);

/* Reads a year-first date and time, as it stands on the clock, and its zone if it states one. */
extern bool mark_parse_time(const char *text, Mark *mark, Zone *zone);
extern bool mark_parse(const MarkType *type, const char *text, Mark *mark);
extern Mark mark_highest(const MarkType *type);

/* Rounds down to the type's digits, and up to its lowest value. Both servers read the result. */
extern void mark_format(const MarkType *type, Mark mark, char text[MARK_TEXT_SIZE]);

#endif
