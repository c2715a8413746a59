"""The model of a queue: rows in a few lanes, some of which the handler refuses.

Each row is new, done, dead or held. A run that is left alone takes the rows in order: one whose
lane has an earlier unfinished item is held if the queue is ordered, and any other is done or dead.
A run that is struck may do any part of that, and the next one does the rest.
"""

from random import Random
from typing import Any

from support import SqlError
from support.jobs import settle, workers
from support.polling import edit
from support.queues import Queue
from support.waiting import wait_until
from support.webhook import Webhook

from .draw import BLOWS, pick
from .execute import BLOW_STATES
from .model import require
from .report import failure_of_play
from .servers import Servers

KINDS: dict[str, float] = {"local": 5, "postgresql": 4, "sqlserver": 1}
REFUSE = "IF id IN (SELECT refused_id FROM refused) THEN RAISE 'refused'; END IF;"

# A queue writes to no checkpoint, so the fuse burns as the leader stores or releases items.
FUSE = """
    CREATE TRIGGER strike AFTER INSERT OR UPDATE ON tidemark.queue_item FOR EACH STATEMENT
        WHEN (current_setting('model.blow', true) <> '') EXECUTE FUNCTION strike()"""


class Play:
    def __init__(self, servers: Servers, api: Webhook, seed: int) -> None:
        self.servers, self.db, self.api, self.random = servers, servers.db, api, Random(seed)
        kind = pick(self.random, KINDS)
        self.queue = Queue(self.db, servers.session(kind, "queue"),
                           None if kind == "local" else f"{kind}_queue")
        self.log = [f"the source is {kind}"]
        self.lanes: dict[int, str] = {}
        self.states: dict[int, str] = {}
        self.refused: set[int] = set()
        self.is_ordered = self.random.random() < 0.7
        self.is_polled = self.random.random() < 0.3

    def ordered_within(self) -> list[str] | None:
        return ["note"] if self.is_ordered else None

    def create(self) -> None:
        self.db.sql(f"CREATE TABLE refused (refused_id int); {FUSE}")
        self.db.create_connection("api", self.api.url)
        self.queue.handler(REFUSE)
        settings: dict[str, Any] = dict(
            ordered_within=self.ordered_within(), batch_size=self.random.choice([1, 3, 100]),
            concurrency=self.random.choice([1, 3]), max_attempts=3, after_post="api")
        self.log.append(f"create_queue with {settings}")
        self.queue.create(**settings)

    def add_rows(self) -> None:
        for id in range(len(self.lanes) + 1, len(self.lanes) + self.random.randint(1, 7)):
            self.lanes[id], self.states[id] = self.random.choice("abc"), "new"
            self.queue.source.sql(
                f"INSERT INTO order_queue VALUES ({id}, 'NEW', '{self.lanes[id]}')")
            if self.random.random() < 0.2:
                self.refused.add(id)
                self.db.sql("INSERT INTO refused VALUES (%s)", id)
            self.log.append(f"row {id} in lane {self.lanes[id]}, refused: {id in self.refused}")

    def rows_that_are(self, state: str) -> list[int]:
        return [id for id in self.states if self.states[id] == state]

    def attend_to_dead_items(self) -> None:
        for id in self.rows_that_are("dead"):
            action = pick(self.random, {"leave": 3, "retry": 1, "mend and retry": 3, "delete": 1})
            self.log.append(f"{action} {id}")
            item = self.queue.item(id)["id"]
            if "mend" in action:
                self.refused.remove(id)
                self.db.sql("DELETE FROM refused WHERE refused_id = %s", id)
            if "retry" in action:
                require(self.db.call("retry_items", "q", [item]) == 1, "no item was retried")
                self.states[id] = "new"
            if action == "delete":
                self.db.sql("DELETE FROM tidemark.queue_item WHERE id = %s", item)
                del self.states[id]

    def strike_a_run(self) -> None:
        blow, at = pick(self.random, BLOWS), self.random.randint(1, 20)
        self.log.append(f"a run gets the blow {blow} at its write {at}")
        self.servers.light_fuse(blow, at)
        try:
            self.queue.run()
        except SqlError as error:
            require((error.pgcode or "08006") in BLOW_STATES[blow], "a run failed", error)
        finally:
            self.servers.put_out_fuse()
            self.db.close()
        wait_until(lambda: not workers(self.db, "queue worker"), "the run's workers to end")

    def run(self) -> None:
        self.log.append("a poll" if self.is_polled else "a run")
        if self.is_polled:
            sqlstate, message = self.servers.poll_once("q")
            require(not sqlstate, "a poll failed", message)
        else:
            self.queue.run()

    def advance_model(self) -> list[int]:
        """Returns the rows that have become done."""
        blocked, done = set(), []
        for id, state in self.states.items():
            if state in ("new", "held"):
                self.states[id] = ("held" if self.is_ordered and self.lanes[id] in blocked else
                                   "dead" if id in self.refused else "done")
                done += [id] * (self.states[id] == "done")
            if self.states[id] != "done":
                blocked.add(self.lanes[id])
        return done

    def judge(self, due: list[int], calls_before: int, posts_before: int) -> None:
        states = self.db.rows("SELECT key[1]::int, state FROM tidemark.queue_item ORDER BY 1")
        require(states == list(self.states.items()), "the items are not as they should be",
                f"{states} for {self.states}")
        require(not self.queue.pending(), "a row was not claimed")
        calls = self.db.column("SELECT id FROM handled ORDER BY n OFFSET %s", calls_before)
        by = {id: lane if self.is_ordered else f"{id:04}" for id, lane in self.lanes.items()}
        require(sorted(calls, key=by.__getitem__) == sorted(due, key=by.__getitem__),
                "a row was lost, doubled or handled out of order", f"{calls} for {due}")

        figures = self.db.row("SELECT rows_updated_total, dead_items, waiting_items "
                              "FROM tidemark.metrics WHERE job_name = 'q'")
        counts = tuple(len(self.rows_that_are(state)) for state in ("done", "dead", "held"))
        require(figures == counts, "the metrics are wrong", f"{figures} for {counts}")
        if not self.is_polled:
            settle(self.db)
            require(bool(due) == (len(self.api.posts) > posts_before), "a post is missing or new")

    def play(self) -> None:
        self.create()
        for _ in range(self.random.randint(3, 6)):
            before = len(self.rows_that_are("done")), len(self.api.posts)
            self.add_rows()
            if self.random.random() < 0.5:
                self.strike_a_run()
            self.run()
            self.judge(self.advance_model(), *before)
            self.attend_to_dead_items()
            if self.random.random() < 0.2:
                self.is_ordered = not self.is_ordered
                self.log.append(f"ordered_within becomes {self.ordered_within()}")
                edit(self.db, "q", ordered_within=self.ordered_within())

    def clean_up(self) -> None:
        self.db.sql("""DROP TRIGGER strike ON tidemark.queue_item; DELETE FROM tidemark.sync_job;
                       SELECT tidemark.drop_connection('api'); DROP TABLE handled, refused""")
        self.db.notices.clear()
        self.queue.source.sql("DROP TABLE order_queue")


def queue_failure(servers: Servers, seed: int) -> str | None:
    """None if the seed passes. Else the fault, and the steps that led to it."""
    with Webhook() as api:
        return failure_of_play(Play(servers, api, seed))
