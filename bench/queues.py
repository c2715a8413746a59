"""A queue table in the target's database, with a handler that notes each item."""

from .race import Contender, Result, Step, expect, race, speed_ratio
from .stage import Stage

ITEMS = 100_000

# Inside the server, so that it pays for no round trips.
SET_UP = """
    CREATE TABLE tasks (id bigint PRIMARY KEY, status text NOT NULL, note text);
    CREATE INDEX ON tasks (id) WHERE status = 'NEW';
    CREATE TABLE handled (id bigint);
    CREATE FUNCTION handle(item jsonb) RETURNS void LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO handled VALUES ((item ->> 'id')::bigint); END $$;
    CREATE PROCEDURE one_by_one() LANGUAGE plpgsql AS $$
    DECLARE
        item jsonb;
    BEGIN
        LOOP
            UPDATE tasks SET status = 'PROCESSED' WHERE id = (
                SELECT id FROM tasks WHERE status = 'NEW' ORDER BY id LIMIT 1
                FOR UPDATE SKIP LOCKED)
            RETURNING to_jsonb(tasks) INTO item;
            EXIT WHEN NOT FOUND;
            PERFORM handle(item);
            COMMIT;
        END LOOP;
    END $$"""


def _contender(stage: Stage, name: str, items: int, work: Step) -> Contender:
    def prepare() -> None:
        stage.target.sql(f"""
            TRUNCATE tasks, handled;
            INSERT INTO tasks SELECT g, 'NEW', md5(g::text) FROM generate_series(1, {items}) g""")
        stage.target.sql("VACUUM ANALYZE tasks")
        stage.settle()

    def check() -> None:
        expect(stage.target.row("""
            SELECT count(*), count(DISTINCT id) FROM handled JOIN tasks USING (id)
            WHERE status = 'PROCESSED'"""), (items, items), "the count of handled items")

    return Contender(name, items, work, check, prepare)


def queue(stage: Stage) -> Result:
    target, items = stage.target, stage.scaled(ITEMS)
    target.sql(SET_UP)
    target.call("create_queue", "tasks", source_table="tasks", handler="handle")
    ours = _contender(stage, "tidemark", items, lambda: target.run("tasks"))
    loop = _contender(stage, "SKIP LOCKED loop", items // 10,
                      lambda: target.sql("CALL one_by_one()"))
    race([ours, loop], stage.rounds)
    return Result("A queue with a trivial handler", [ours, loop],
                  [speed_ratio(ours, loop, at_least=5)])
