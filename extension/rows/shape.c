#include "postgres.h"

#include "rows/shape.h"

bool
shape_is_unique(const Shape *shape, const List *columns)
{
	for (int i = 0; i < list_length(shape->indexes); i++)
	{
		const TableIndex *index = list_nth(shape->indexes, i);

		if (index->unique && list_difference_ptr(index->columns, columns) == NIL)
			return true;
	}
	return false;
}

bool
shape_is_indexed(const Shape *shape, const List *columns)
{
	for (int i = 0; i < list_length(shape->indexes); i++)
		if (list_member_ptr(columns,
		                    linitial(((TableIndex *) list_nth(shape->indexes, i))->columns)))
			return true;
	return false;
}
