"""The public SQL interface, one fact a line, so that a later version may add lines but drop none.

An object whose comment starts with "Internal" is no part of it.
"""

from support import Database

FUNCTIONS = """
    WITH public AS (
        SELECT *, CASE prokind WHEN 'p' THEN 'procedure ' ELSE 'function ' END || proname AS label
        FROM pg_proc WHERE pronamespace = 'tidemark'::regnamespace
            AND coalesce(obj_description(oid, 'pg_proc'), '') NOT LIKE 'Internal%')
    SELECT line FROM (
        SELECT label, 0 AS place,
               format('%s: needs %s, returns %s%s', label, pronargs - pronargdefaults,
                      CASE WHEN proretset THEN 'a set of ' END, prorettype::regtype) AS line
        FROM public
        UNION ALL
        SELECT label, place,
               format('%s: %s %s %s', label,
                      CASE WHEN mode IN ('o', 't') THEN 'result'
                           WHEN mode = 'b' THEN 'argument and result ' || place
                           ELSE 'argument ' || place END, name, type::regtype)
               || coalesce(' = ' || pg_get_function_arg_default(oid, place::int), '')
        FROM public, unnest(coalesce(proallargtypes, proargtypes::oid[]), proargnames, proargmodes)
            WITH ORDINALITY AS argument (type, name, mode, place)
    ) facts ORDER BY label, place"""

COLUMNS = """
    SELECT format('%s %s: %s %s', CASE relkind WHEN 'v' THEN 'view' ELSE 'table' END, relname,
                  attname, format_type(atttypid, atttypmod))
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE relnamespace = 'tidemark'::regnamespace AND relkind IN ('r', 'v')
        AND coalesce(obj_description(c.oid, 'pg_class'), '') NOT LIKE 'Internal%'
        AND coalesce(col_description(c.oid, attnum), '') NOT LIKE 'Internal%'
    ORDER BY relname, attnum"""

SETTINGS = """
    SELECT concat_ws(' ', 'setting ' || name || ':', vartype, unit)
    FROM pg_settings WHERE name LIKE 'tidemark.%' ORDER BY name"""


def listing(db: Database) -> list[str]:
    db.sql("LOAD 'tidemark'")
    return [line for query in (FUNCTIONS, COLUMNS, SETTINGS) for line in db.column(query)]
