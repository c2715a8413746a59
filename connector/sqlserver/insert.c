/*
 * A load by INSERT statements, for Babelfish. It wants a bulk load to end with a token that FreeTDS
 * leaves out, and that SQL Server does without.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "sqlserver.h"

/* Below the server's 2,098 and 1,000, and few enough to parse quickly. */
#define MAX_PARAMETERS 2000
#define MAX_ROWS 200
#define MAX_BYTES (4 * 1024 * 1024)

typedef struct Insert
{
	Buffer sql;
	const char *parameters[MAX_PARAMETERS];
	int nparameters;
	int nrows;
	size_t text_bytes;
} Insert;

bool
sqlserver_takes_bulk_loads(void)
{
	static const Query probe = {
	    .formats = "t",
	    .sql = "DECLARE @one int; SELECT @one = 1 WHERE @@VERSION LIKE 'Babelfish%'"};
	static int64_t is_babelfish = -1;

	if (is_babelfish < 0)
	{
		int64_t matched = sqlserver_driver.query(&probe);

		is_babelfish = failed() ? -1 : matched;
	}
	return is_babelfish == 0;
}

static void
add_text(Insert *insert, const char *text, size_t size)
{
	if (size == 0)
		buffer_printf(&insert->sql, "N''");
	else if (memchr(text, '\0', size))
		fail("22P05", "the text holds U+0000, which Babelfish cannot store");
	else
	{
		insert->parameters[insert->nparameters++] = memcpy(allocate(size + 1), text, size);
		insert->text_bytes += size;
		buffer_printf(&insert->sql, "@p%d", insert->nparameters);
	}
}

static void
add_number(Buffer *sql, ValueType type, const char *bytes, size_t size)
{
	union
	{
		uint32_t four;
		uint64_t eight;
		float as_float;
		double as_double;
	} bits;

	if (type == VALUE_BOOL && size == 1)
		buffer_printf(sql, "%d", bytes[0] != 0);
	else if (type == VALUE_INT2 && size == 2)
		buffer_printf(sql, "%d", (int16_t) wire_get16(bytes));
	else if (type == VALUE_INT4 && size == 4)
		buffer_printf(sql, "%" PRId32, (int32_t) wire_get32(bytes));
	else if (type == VALUE_INT8 && size == 8)
		buffer_printf(sql, "%" PRId64, (int64_t) wire_get64(bytes));
	else if (type == VALUE_FLOAT4 && size == 4)
	{
		bits.four = wire_get32(bytes);
		buffer_printf(sql, "%.16e", (double) bits.as_float);
	}
	else if (type == VALUE_FLOAT8 && size == 8)
	{
		bits.eight = wire_get64(bytes);
		buffer_printf(sql, "%.16e", bits.as_double);
	}
	else
		fail("22P03", "a value of type %u has %zu bytes", type, size);
}

static void
add_value(Insert *insert, ValueType type, const char *bytes, size_t size)
{
	if (!bytes)
		buffer_printf(&insert->sql, "NULL");
	else if (type == VALUE_TEXT)
		add_text(insert, bytes, size);
	else if (type != VALUE_BYTEA)
		add_number(&insert->sql, type, bytes, size);
	else
	{
		buffer_printf(&insert->sql, "0x");
		for (size_t i = 0; i < size; i++)
			buffer_printf(&insert->sql, "%02X", (unsigned char) bytes[i]);
	}
}

static void
add_row(Insert *insert, const Load *load, FrameReader *rows)
{
	if (insert->nrows++ == 0)
		buffer_printf(&insert->sql, "INSERT INTO %s VALUES ", load->destination);
	else
		buffer_printf(&insert->sql, ", ");
	for (int i = 0; i < load->ncolumns; i++)
	{
		size_t size;
		const char *bytes = frame_field(rows, &size);

		buffer_printf(&insert->sql, i == 0 ? "(" : ", ");
		add_value(insert, load->types[i], bytes, size);
	}
	buffer_printf(&insert->sql, ")");
}

/* Returns the number of rows. */
static int
flush(Insert *insert)
{
	int nrows = insert->nrows;

	if (nrows > 0 && !failed())
		sqlserver_driver.query(
		    &(Query){"t", insert->sql.data, insert->nparameters, insert->parameters});
	for (int i = 0; i < insert->nparameters; i++)
		free((void *) insert->parameters[i]);
	buffer_free(&insert->sql);
	*insert = (Insert){0};
	return nrows;
}

int64_t
sqlserver_insert_load(const Load *load)
{
	Insert insert = {0};
	FrameReader rows;
	int64_t loaded = 0;

	if (load->ncolumns > MAX_PARAMETERS)
		fail("54011", "a load takes at most %d columns", MAX_PARAMETERS);
	while (!failed() && load_next_rows(&rows))
		while (!failed() && rows.left > 0 && frame_bytes(&rows, 2))
		{
			add_row(&insert, load, &rows);
			if (insert.nrows == MAX_ROWS || insert.nparameters + load->ncolumns > MAX_PARAMETERS ||
			    insert.sql.size + insert.text_bytes > MAX_BYTES)
				loaded += flush(&insert);
		}
	return loaded + flush(&insert);
}
