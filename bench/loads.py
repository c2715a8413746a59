"""First loads from PostgreSQL."""

import time

from support.memory import PeakMemory

from .peers import logical_replication, pgcopydb
from .race import Contender, Figure, Result, expect, nothing, race, speed_ratio, time_ratio
from .relay import SlowLink
from .stage import Stage
from .tables import ARTICLES, INDEXED_ORDERS, ORDERS, Layout

ROWS = 2_000_000
LINK_MEGABYTES = 10


def _peers(stage: Stage, table: str, layout: Layout) -> tuple[Contender, Contender]:
    upsert = layout.upsert("copy", f"SELECT * FROM peer.{table}")
    return (stage.peer_load("binary COPY pipe", table, layout, lambda: stage.pipe(table, "copy")),
            stage.peer_load("postgres_fdw, ON CONFLICT", table, layout,
                            lambda: stage.target.sql(upsert)))


def _verify(stage: Stage, rows: int) -> Contender:
    stage.new_job("verified", source_table="orders", target_table="verified")
    stage.empty_target("verified", ORDERS)
    stage.target.run("verified")
    found: list[tuple[int, ...]] = []
    query = "SELECT missing, different, extra FROM tidemark.verify('verified')"
    return Contender("tidemark verify", rows, lambda: found.append(stage.target.row(query)),
                     check=lambda: expect(found.pop(), (0, 0, 0), "what verify found"),
                     prepare=stage.settle)


def first(stage: Stage) -> Result:
    stage.source_table("orders", ORDERS, stage.scaled(ROWS))
    deferring = stage.first_load("tidemark, defer_indexes", "orders", ORDERS, defer_indexes=True)
    ours = stage.first_load("tidemark", "orders", ORDERS)
    pipe, fdw = _peers(stage, "orders", ORDERS)
    replication = logical_replication(stage, "orders", ORDERS, ours.rows)
    clone = pgcopydb(stage, "orders", ORDERS, ours.rows)
    verify = _verify(stage, ours.rows)
    contenders = [deferring, ours, pipe, replication, clone, fdw, verify]
    race(contenders, stage.rounds)
    return Result("First load, key only", contenders, [
        time_ratio(deferring, pipe, at_most=0.85), time_ratio(ours, pipe, at_most=1.15),
        speed_ratio(deferring, replication), speed_ratio(deferring, clone), speed_ratio(ours, fdw),
        time_ratio(verify, ours, at_most=1)])


def indexes(stage: Stage) -> Result:
    def pipe_and_build() -> None:
        stage.target.sql(f"CREATE TABLE copy ({INDEXED_ORDERS.definitions})")
        stage.pipe("indexed", "copy")
        stage.target.sql(INDEXED_ORDERS.indexing("copy"))

    stage.source_table("indexed", INDEXED_ORDERS, stage.scaled(ROWS // 2))
    deferring = stage.first_load("tidemark, defer_indexes", "indexed", INDEXED_ORDERS,
                                 defer_indexes=True)
    one, two = (stage.first_load(f"tidemark, parallelism {writers}", "indexed", INDEXED_ORDERS,
                                 parallelism=writers) for writers in (1, 2))
    pipe = stage.peer_load("binary COPY pipe, indexes afterwards", "indexed", None, pipe_and_build)
    replication = logical_replication(stage, "indexed", INDEXED_ORDERS, one.rows)
    clone = pgcopydb(stage, "indexed", INDEXED_ORDERS, one.rows)
    contenders = [deferring, one, two, pipe, replication, clone]
    race(contenders, stage.rounds)
    return Result("First load, four indexes", contenders, [
        time_ratio(deferring, pipe, at_most=1.15), speed_ratio(deferring, one),
        speed_ratio(deferring, replication), speed_ratio(deferring, clone),
        speed_ratio(two, one, at_least=1.5)])


def wide(stage: Stage) -> Result:
    stage.source_table("articles", ARTICLES, stage.scaled(ROWS // 10))
    ours = stage.first_load("tidemark", "articles", ARTICLES)
    pipe, fdw = _peers(stage, "articles", ARTICLES)
    race([ours, pipe, fdw], stage.rounds)
    return Result("First load of wide rows of text", [ours, pipe, fdw],
                  [time_ratio(ours, pipe, at_most=1.15), speed_ratio(ours, fdw)])


def parallel(stage: Stage) -> Result:
    stage.source_table("distant", ORDERS, stage.scaled(ROWS // 4))
    with SlowLink(stage.source.cluster.port, LINK_MEGABYTES * 1_000_000) as link:
        stage.target.create_connection("slow", stage.source.url(link.port), username=stage.role,
                                       password=stage.source.password)
        one, four = (stage.first_load(f"tidemark, parallelism {streams}", "distant", ORDERS,
                                      source="slow", parallelism=streams) for streams in (1, 4))
        race([one, four], stage.rounds)
    return Result(f"First load over a link of {LINK_MEGABYTES} MB/s a connection", [one, four],
                  [speed_ratio(four, one)])


def with_peak_memory(stage: Stage, contender: Contender, peaks: list[float]) -> Contender:
    load, prepare = contender.work, contender.prepare

    def work() -> None:
        with PeakMemory(stage.target.pid) as peak:
            load()
        peaks.append(peak.megabytes)

    def in_new_session() -> None:
        stage.target.close()
        prepare()

    contender.work, contender.prepare = work, in_new_session
    return contender


def _flushing(stage: Stage, contender: Contender) -> Contender:
    """Returns a contender for the same loads, timed until a checkpoint has put them on disk."""
    flushed, check = Contender(contender.name, contender.rows, nothing, nothing), contender.check

    def flush_and_check() -> None:
        start = time.perf_counter()
        stage.settle()
        flushed.seconds.append(contender.seconds[-1] + time.perf_counter() - start)
        check()

    contender.check = flush_and_check
    return flushed


def scale(stage: Stage) -> Result:
    stage.source_table("orders", ORDERS, stage.scaled(ROWS))
    stage.source_table("many_orders", ORDERS, stage.scaled(ROWS) * 10)
    small_peaks: list[float] = []
    large_peaks: list[float] = []
    small = with_peak_memory(stage, stage.first_load("tidemark", "orders", ORDERS), small_peaks)
    large = with_peak_memory(
        stage, stage.first_load("tidemark, ten times the rows", "many_orders", ORDERS), large_peaks)
    small_flushed, large_flushed = _flushing(stage, small), _flushing(stage, large)
    small_pipe, large_pipe = (_peers(stage, table, ORDERS)[0]
                              for table in ("orders", "many_orders"))
    large_pipe.name += ", ten times the rows"

    # The large loads are too long to take as often as the rest.
    for _ in range(max(stage.rounds - 1, 1)):
        for contender in small, small_pipe, large, small, small_pipe, large_pipe:
            contender.run()
    return Result("Ten times the rows", [small, large, small_pipe, large_pipe], [
        Figure("time of the large load / the small", large.median / small.median, at_most=11),
        Figure("the same, each with the checkpoint that puts it on disk",
               large_flushed.median / small_flushed.median),
        Figure("time of the large pipe / the small", large_pipe.median / small_pipe.median),
        Figure("private MB of backend and connector, small", max(small_peaks), at_most=128),
        Figure("private MB of backend and connector, large", max(large_peaks), at_most=128)])
