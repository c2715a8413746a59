/* Damaged frames are never read past their end, and rows that pass the check can be walked. */
#include "connector/buffer.h"
#include "fuzz.h"

static void
add_row(Buffer *rows, int ncolumns)
{
	buffer_add16(rows, (unsigned) ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		int size = (int) fuzz_below(8) - 1;

		buffer_add32(rows, (uint32_t) size);
		for (; size > 0; size--)
			buffer_add8(rows, fuzz_below(2) ? 0 : 0xFF);
	}
}

/* The slow way to do what frame_count_rows does. */
static int64_t
walk_rows(const char *data, size_t size, int ncolumns)
{
	FrameReader reader = {.next = data, .left = size};
	int64_t rows = 0;

	for (; reader.left > 0 && !reader.failed; rows++)
	{
		const char *count = frame_bytes(&reader, 2);

		if (!count || wire_get16(count) != ncolumns)
			return -1;
		for (int i = 0; i < ncolumns; i++)
			frame_field(&reader, &size);
	}
	return frame_finished(&reader) ? rows : -1;
}

static char *
damaged_copy(Buffer *frame)
{
	static const unsigned char bytes[] = {0, 1, 2, 0x7F, 0x80, 0xFE, 0xFF};

	if (fuzz_below(2))
		frame->size = fuzz_below(frame->size + 1);
	for (size_t n = fuzz_below(3); n > 0 && frame->size > 0; n--)
		frame->data[fuzz_below(frame->size)] = (char) fuzz_pick(bytes);
	return fuzz_exact_copy(frame->data, frame->size);
}

static void
try_rows(void)
{
	Buffer rows = {0};
	int ncolumns = (int) fuzz_below(4);
	int nrows = 1 + (int) fuzz_below(4);

	for (int i = 0; i < nrows; i++)
		add_row(&rows, ncolumns);
	CHECK(frame_count_rows(rows.data, rows.size, ncolumns) == nrows, "whole rows");
	CHECK(frame_count_rows(rows.data, rows.size - 1, ncolumns) == -1, "a cut row");
	CHECK(frame_count_rows(rows.data, rows.size, ncolumns + 1) == -1, "another width");

	char *copy = damaged_copy(&rows);

	CHECK(frame_count_rows(copy, rows.size, ncolumns) == walk_rows(copy, rows.size, ncolumns),
	      "damaged rows");
	free(copy);
	buffer_free(&rows);
}

static void
try_strings(void)
{
	static const char *const strings[] = {NULL, "", "a", "a longer one"};
	Buffer frame = {0};
	size_t count = fuzz_below(5);

	buffer_add32(&frame, (uint32_t) count);
	for (size_t i = 0; i < count; i++)
		buffer_add_string(&frame, fuzz_pick(strings));

	size_t whole = frame.size;
	char *original = fuzz_exact_copy(frame.data, whole);
	char *copy = damaged_copy(&frame);
	FrameReader reader = {.next = copy, .left = frame.size};

	for (int left = frame_count(&reader); left > 0; left--)
	{
		const char *text = frame_string(&reader);

		CHECK(!text || text + strlen(text) < copy + frame.size, "a string's end");
	}
	if (memcmp(copy, original, frame.size) == 0)
		CHECK(frame_finished(&reader) == (frame.size == whole), "a cut frame");
	free(original);
	free(copy);
	buffer_free(&frame);
}

int
main(int argc, char **argv)
{
	for (long round = fuzz_start(argc, argv, 200000); round > 0; round--)
	{
		try_rows();
		try_strings();
	}
	return 0;
}
