/* Watermark values: known texts, round trips against the C library's calendar, and random text. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "rules/mark.h"

#define UNIX_TO_2000 946684800

static const MarkType number = {MARK_NUMBER, 38, 1, "-infinity", "0"};
static const MarkType cents = {MARK_NUMBER, 2, 1, "-999.99", "999.99"};
static const MarkType rowversion = {MARK_ROWVERSION, 0, 1, "0x0000000000000000", "0"};
static const MarkType date = {MARK_DATE, 0, TICKS_PER_DAY, "-infinity", "infinity"};
static const MarkType local = {MARK_LOCAL_TIME, 7, 1, "-infinity", "infinity"};
static const MarkType datetime = {MARK_LOCAL_TIME, 3, 1, "1753-01-01T00:00:00", "9998-12-31"};
static const MarkType instant = {MARK_INSTANT, 6, 10, "-infinity", "infinity"};

static int failures = 0;

static void
expect(const MarkType *type, const char *typed, const char *wanted)
{
	char text[MARK_TEXT_SIZE] = "refused";
	Mark mark;

	if (mark_parse(type, typed, &mark))
		mark_format(type, mark, text);
	if (strcmp(text, wanted) != 0)
		failures += fprintf(stderr, "\"%s\" gave %s, not %s\n", typed, text, wanted) > 0;
}

static void
known_texts(void)
{
	expect(&number, " +12.500 ", "12.5");
	expect(&number, "-0.25", "-0.25");
	expect(&number, "99999999999999999999999999999999999999",
	       "99999999999999999999999999999999999999");
	expect(&number, "199999999999999999999999999999999999999", "refused");
	expect(&number, "1,000", "refused");
	expect(&number, "", "refused");
	expect(&cents, "-1.239", "-1.24");
	expect(&cents, "-5000", "-999.99");
	expect(&rowversion, "0x7d1", "0x00000000000007D1");
	expect(&rowversion, "2001", "0x00000000000007D1");
	expect(&date, "20251231", "2025-12-31");
	expect(&date, "0044-03-15 BC", "0044-03-15 BC");
	expect(&date, "2025-02-29", "refused");
	expect(&date, "03/04/2026", "refused");
	expect(&local, "2025/12/31 8:05", "2025-12-31T08:05:00");
	expect(&local, "9999-12-31 23:59:59.9999999", "9999-12-31T23:59:59.9999999");
	expect(&local, "2025-12-31 24:00", "refused");
	expect(&local, "-infinity", "-infinity");
	expect(&datetime, "2026-01-01T00:00:00.8369", "2026-01-01T00:00:00.836");
	expect(&datetime, "0001-01-01", "1753-01-01T00:00:00");
	expect(&instant, "2026-01-01 00:00:00.5 +05:45", "2025-12-31T18:15:00.5+00:00");
	expect(&instant, "1883-01-01 00:00:00-04:56:02", "1883-01-01T04:56:02+00:00");
}

static void
calendar(void)
{
	for (time_t second = -62135596800; second < 253402300800; second += 86400 * 37 + 3671)
	{
		char wanted[MARK_TEXT_SIZE];
		struct tm time;
		Mark mark;

		gmtime_r(&second, &time);
		snprintf(wanted, sizeof(wanted), "%04d-%02d-%02dT%02d:%02d:%02d", time.tm_year + 1900,
		         time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec);
		expect(&local, wanted, wanted);
		if (!mark_parse(&local, wanted, &mark) ||
		    mark.whole != (Wide) (second - UNIX_TO_2000) * TICKS_PER_SECOND)
			failures += fprintf(stderr, "%s is another instant\n", wanted) > 0;
	}
}

/* Whatever is accepted must be written in a form that reads back as itself. */
static void
random_texts(void)
{
	static const char *const pieces[] = {
	    "2026", "-", "01", "9",   "12",  ":",   ".",       "T",          " ",        "Z",
	    "+",    "/", "0x", " BC", "-01", ":00", "9999999", "2026-01-01", "-infinity"};
	static const MarkType *const types[] = {&number, &cents, &date, &local, &instant};
	unsigned seed = 1;

	for (int round = 0; round < 300000; round++)
	{
		const MarkType *type = types[rand_r(&seed) % 5];
		char typed[128] = "";
		char text[MARK_TEXT_SIZE];
		Mark mark;

		for (int count = rand_r(&seed) % 9, used = 0; count > 0; count--)
			used += snprintf(typed + used, sizeof(typed) - used, "%s",
			                 pieces[rand_r(&seed) % (sizeof(pieces) / sizeof(*pieces))]);
		if (!mark_parse(type, typed, &mark))
			continue;
		mark_format(type, mark, text);
		expect(type, text, text);
	}
}

int
main(void)
{
	known_texts();
	calendar();
	random_texts();
	return failures > 0;
}
