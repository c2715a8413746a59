#include "postgres.h"

#include "catalog/pg_type.h"

#include "rows/column.h"
#include "rows/value.h"
#include "text/name.h"

List *
column_names(const List *columns)
{
	List *names = NIL;

	foreach_ptr (Column, column, columns)
		names = lappend(names, column->name);
	return names;
}

bool
column_can_name_shard(const Column *column)
{
	return column->computation && column->computation->constant &&
	       (type_is_string(column->wire) || column->wire == INT2OID || column->wire == INT4OID ||
	        column->wire == INT8OID || column->wire == UUIDOID);
}

bool
columns_take_null(const List *columns)
{
	foreach_ptr (Column, column, columns)
		if (column->nullable)
			return true;
	return false;
}

List *
columns_varying(const List *columns)
{
	List *varying = NIL;

	foreach_ptr (Column, column, columns)
		if (!column->computation || !column->computation->is_constant)
			varying = lappend(varying, column);
	return varying;
}

List *
columns_stored(const List *columns)
{
	List *stored = NIL;

	foreach_ptr (Column, column, columns)
		stored = column->computation ? list_concat_unique_ptr(stored, column->computation->inputs)
		                             : list_append_unique_ptr(stored, column);
	return stored;
}

Column *
column_find(const List *columns, const char *typed)
{
	List *names = column_names(columns);
	int index = name_find(names, typed);

	list_free(names);
	return index < 0 ? NULL : list_nth(columns, index);
}

List *
columns_find(const List *columns, const List *names)
{
	List *found = NIL;

	foreach_ptr (char, name, names)
		found = lappend(found, column_find(columns, name));
	return list_member_ptr(found, NULL) ? NIL : found;
}

Column *
column_require(const List *columns, const char *typed, const char *setting, const char *table)
{
	Column *column = column_find(columns, typed);

	if (!column)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("column \"%s\", named in %s, does not exist in %s", typed, setting, table),
		        errdetail("Its columns are %s.", names_join(column_names(columns))),
		        errhint("Correct %s with UPDATE tidemark.sync_job.", setting));
	return column;
}

Oid
column_field_type(const Column *column)
{
	return column->verbatim ? TEXTOID : column->wire;
}

int
column_index(const List *columns, const Column *column)
{
	for (int i = 0; i < list_length(columns); i++)
		if (list_nth(columns, i) == column)
			return i;
	return -1;
}
