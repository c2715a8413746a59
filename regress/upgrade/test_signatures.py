"""The functions that create jobs repeat the columns of sync_job, and must not drift from them."""

import pytest

# tidemark fills these columns itself.
NOT_SETTINGS = {"kind", "version"}

# Arguments that say what to create, and are not stored.
OWN_ARGUMENTS = {
    "create_job": {"replace"},
    "create_queue": {"replace"},
    "create_mirror": {"preview", "replace"},
    "create_jobs": {"source_schema", "pattern", "target_schema", "preview", "prefix", "watermarks"},
}

# Where create_mirror's default is not that of the column.
MIRROR_DEFAULTS = {"capture": "'auto'::text", "on_delete": "'delete'::text",
                   "on_new_column": "'add'::text", "defer_indexes": "true"}

# The settings of create_job that create_jobs leaves out, most because they differ for each table.
NOT_SHARED = {"name", "source_table", "source_query", "target_table", "mappings", "key",
              "watermark", "tie_breakers", "initial_watermark", "initial_tie_breakers",
              "upper_bound_query", "checkpoint_key", "search_path", "before_sql", "after_sql",
              "exclude_columns", "mirror"}


def settings(db):
    """The type and default of each setting, by name. Only the job's name has no default."""
    columns = db.rows("""
        SELECT attname, atttypid::regtype::text, CASE WHEN attname <> 'name'
            THEN coalesce(pg_get_expr(adbin, adrelid), 'NULL::' || atttypid::regtype) END
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = 'tidemark.sync_job'::regclass AND attnum > 0 AND NOT attisdropped""")
    return {name: declared for name, *declared in columns if name not in NOT_SETTINGS}


def arguments(db, function):
    """The same for the arguments by which a function takes settings."""
    inputs = db.rows("""
        SELECT name, type::regtype::text, pg_get_function_arg_default(oid, place::int)
        FROM pg_proc, unnest(proargtypes::oid[], proargnames) WITH ORDINALITY a (type, name, place)
        WHERE oid = %s::regproc AND place <= pronargs""", f"tidemark.{function}")
    return {name: declared for name, *declared in inputs if name not in OWN_ARGUMENTS[function]}


@pytest.mark.parametrize("function", OWN_ARGUMENTS)
def test_each_argument_has_the_type_and_default_of_its_column(db, function):
    taken, columns = arguments(db, function), settings(db)
    if function == "create_mirror":
        columns |= {name: [columns[name][0], value] for name, value in MIRROR_DEFAULTS.items()}
    assert taken == {name: columns.get(name) for name in taken}


def settings_only_for(db, kind):
    return set(db.column("""
        SELECT attname FROM pg_attribute WHERE attrelid = 'tidemark.sync_job'::regclass
            AND starts_with(col_description(attrelid, attnum), %s)""", f"{kind}:"))


def test_every_setting_can_be_given_when_a_job_is_created(db):
    for_queues, for_mirrors = settings_only_for(db, "Queues"), settings_only_for(db, "Mirrors")
    of_job = set(arguments(db, "create_job"))
    assert of_job == set(settings(db)) - for_queues - for_mirrors
    assert set(arguments(db, "create_queue")) - of_job == for_queues
    assert set(arguments(db, "create_mirror")) - of_job == for_mirrors
    assert of_job - set(arguments(db, "create_jobs")) == NOT_SHARED
