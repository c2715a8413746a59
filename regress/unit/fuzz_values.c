/* SQL Server's values decode to what independent arithmetic says, and garbage does no harm. */
#include <errno.h>
#include <iconv.h>

#include <sybdb.h>

#include "connector/sqlserver/text.h"
#include "connector/sqlserver/value.h"
#include "fuzz.h"

static Buffer field;

/* The field's bytes, followed by a zero byte; NULL if the value is refused. */
static const char *
decode(int tds_type, bool binary, const void *bytes, size_t size, int scale)
{
	Value value = {fuzz_exact_copy(bytes, size), size, scale};

	field.size = 0;

	bool decoded = value_add_field(&field, value_codec(tds_type), binary, &value);

	free((void *) value.bytes);
	CHECK(!decoded || wire_get32(field.data) == field.size - 4, "a field's length");
	*buffer_reserve(&field, 1) = '\0';
	return decoded ? field.data + 4 : NULL;
}

static void
try_garbage(void)
{
	const ValueCodec *codec = value_codec((int) fuzz_below(256));
	unsigned char bytes[sizeof(DBNUMERIC)];

	if (!codec)
		return;
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (unsigned char) (fuzz_below(3) ? fuzz_below(3) * 19 : fuzz_bits());
	decode(codec->tds_type, fuzz_below(2), bytes,
	       codec->size && fuzz_below(8) ? codec->size : fuzz_below(sizeof(bytes)),
	       (int) fuzz_below(9));
}

/* The digit of PostgreSQL's binary numeric that is worth ten to that power. */
static int
numeric_digit(const char *numeric, int power)
{
	int group = (power + 40) / 4 - 10;
	int index = (int16_t) wire_get16(numeric + 2) - group;
	int value = index >= 0 && index < wire_get16(numeric) ? wire_get16(numeric + 8 + 2 * index) : 0;

	for (int i = 4 * group; i < power; i++)
		value /= 10;
	return value % 10;
}

static void
try_decimal(void)
{
	/* FreeTDS's own table of sizes, by precision, less the sign. */
	static const int sizes[] = {0,  1,  1,  2,  2,  3,  3,  3,  4,  4,  5,  5,  5,
	                            6,  6,  7,  7,  8,  8,  8,  9,  9,  10, 10, 10, 11,
	                            11, 12, 12, 13, 13, 13, 14, 14, 15, 15, 15, 16, 16};
	int precision = 1 + (int) fuzz_below(38);
	int scale = (int) fuzz_below((size_t) precision + 1);
	DBNUMERIC numeric = {(unsigned char) precision, (unsigned char) scale, {fuzz_below(2)}};
	char digits[40] = "0";

	for (int i = 1; i <= precision; i++)
	{
		unsigned carry = fuzz_below(2) ? (unsigned) fuzz_below(10) : 0;

		digits[i] = (char) ('0' + carry);
		for (int at = sizes[precision]; at > 0; at--, carry >>= 8)
			numeric.array[at] = (unsigned char) (carry += numeric.array[at] * 10u);
	}

	int whole = precision + 1 - scale;
	int zeros = (int) strspn(digits, "0");
	int skipped = zeros < whole ? zeros : whole - 1;
	bool negative = numeric.array[0] && digits[zeros];
	char expected[48];

	snprintf(expected, sizeof(expected), "%s%.*s%s%s", negative ? "-" : "", whole - skipped,
	         digits + skipped, scale ? "." : "", digits + whole);
	CHECK(strcmp(decode(SYBDECIMAL, false, &numeric, sizeof(numeric), 0), expected) == 0, expected);

	const char *binary = decode(SYBDECIMAL, true, &numeric, sizeof(numeric), 0);

	CHECK((wire_get16(binary + 4) != 0) == negative && wire_get16(binary + 6) == scale, expected);
	for (int i = 0; i <= precision; i++)
		CHECK(numeric_digit(binary, whole - 1 - i) == digits[i] - '0', expected);
}

/* SQL Server rounds to the nearest tick, so both forms must lead back to the same one. */
static void
try_datetime(void)
{
	DBDATETIME stamp = {36524, (DBINT) fuzz_below(300 * 86400)};
	int64_t microseconds =
	    (int64_t) wire_get64(decode(SYBDATETIME, true, &stamp, sizeof(stamp), 0));
	const char *text = decode(SYBDATETIME, false, &stamp, sizeof(stamp), 0);
	long seconds = strtol(text + 11, NULL, 10) * 3600 + strtol(text + 14, NULL, 10) * 60 +
	               strtol(text + 17, NULL, 10);

	CHECK(llabs(microseconds * 3 - stamp.dttime * INT64_C(10000)) <= 1, text);
	CHECK(strncmp(text, "2000-01-01T", 11) == 0 && strlen(text) == 23, text);
	CHECK(seconds * 300 + (strtol(text + 20, NULL, 10) * 3 + 5) / 10 == stamp.dttime, text);
}

/* In pieces of any size, as FreeTDS reads them off the network. */
static size_t
convert_in_pieces(const unsigned char *in, size_t size, unsigned char *out, size_t room)
{
	unsigned char *start = out;

	for (size_t left = 0; size > 0;)
	{
		size_t more = 1 + fuzz_below(size);

		left += more;
		size -= more;
		CHECK(text_from_utf16(&in, &left, &out, &room) != E2BIG, "room");
	}
	return (size_t) (out - start);
}

static void
try_text(iconv_t reference)
{
	static const unsigned units[] = {0, 'a', ' ', 0xE9, 0x20AC, 0xFFFF, 0xD83C, 0xDFFC, 0xDBFF};
	unsigned char utf16[24];
	unsigned char utf8[48];
	char expected[48];
	size_t size = 2 * fuzz_below(sizeof(utf16) / 2);
	Buffer back = {0};

	for (size_t i = 0; i < size; i += 2)
	{
		unsigned unit = i > 0 && utf16[i - 1] == 0xD8 && fuzz_below(8) ? 0xDFFC : fuzz_pick(units);

		utf16[i] = (unsigned char) unit;
		utf16[i + 1] = (unsigned char) (unit >> 8);
	}

	char *in = (char *) utf16;
	char *out = expected;
	size_t in_left = size;
	size_t room = sizeof(expected);
	bool valid = iconv(reference, &in, &in_left, &out, &room) == 0;
	const unsigned char *text = (const unsigned char *) decode(
	    SYBTEXT, true, utf8, convert_in_pieces(utf16, size, utf8, sizeof(utf8)), 0);
	size_t text_size = field.size - 4;

	CHECK((text[0] == WIRE_INVALID_TEXT) == !valid, "the mark");
	CHECK(text_add_utf16(&back, text + !valid, text_size - !valid), "the rest is UTF-8");
	if (valid)
		CHECK(text_size == (size_t) (out - expected) && memcmp(text, expected, text_size) == 0 &&
		          back.size == size && memcmp(back.data, utf16, size) == 0,
		      "the round trip");
	buffer_free(&back);
}

int
main(int argc, char **argv)
{
	iconv_t reference = iconv_open("UTF-8", "UTF-16LE");

	for (long round = fuzz_start(argc, argv, 50000); round > 0; round--)
	{
		for (int i = 0; i < 20; i++)
			try_garbage();
		try_decimal();
		try_datetime();
		try_text(reference);
	}
	iconv_close(reference);
	buffer_free(&field);
	return 0;
}
