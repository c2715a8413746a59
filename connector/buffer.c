#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "buffer.h"

static void *
or_exit(void *memory)
{
	if (memory == NULL)
	{
		fputs("tidemark-connector: out of memory\n", stderr);
		_exit(1);
	}
	return memory;
}

void *
allocate(size_t size)
{
	return or_exit(calloc(1, size + 1));
}

void
buffer_grow(Buffer *buffer, size_t more)
{
	size_t needed = buffer->size + more + 1;
	size_t ample = buffer->capacity + buffer->capacity / 2 + 64;

	buffer->capacity = needed > ample ? needed : ample;
	buffer->data = or_exit(realloc(buffer->data, buffer->capacity));
}

void
buffer_free(Buffer *buffer)
{
	free(buffer->data);
	*buffer = (Buffer){0};
}

void
buffer_add_string(Buffer *buffer, const char *text)
{
	size_t size = text ? strlen(text) : 0;

	buffer_add32(buffer, text ? (uint32_t) size : UINT32_MAX);
	if (text)
		buffer_add(buffer, text, size + 1);
}

void
buffer_printf(Buffer *buffer, const char *format, ...)
{
	va_list arguments;
	size_t room = 64;

	for (;;)
	{
		va_start(arguments, format);
		int size = vsnprintf(buffer_reserve(buffer, room), room, format, arguments);
		va_end(arguments);

		if (size < 0)
			return;
		if ((size_t) size < room)
		{
			buffer->size += (size_t) size;
			return;
		}
		room = (size_t) size + 1;
	}
}
