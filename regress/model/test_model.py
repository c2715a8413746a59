"""Fixed seeds, and the scripts of faults that other seeds have found.

To repeat a failure, save the script that it prints, and `make torture T='--script /full/path'`.
"""

from pathlib import Path

import pytest

from .case import Case
from .draw import FIRST_SEEDS, draw
from .mirror import mirror_failure
from .outbox import queue_failure
from .report import failure_of
from .servers import Servers

SEEDS_PER_TEST = 20

# In found.txt, a blank line ends each script, and a comment before it says what must hold.
FOUND = dict(each.removeprefix("# ").split("\n", 1)
             for each in Path(__file__).with_name("found.txt").read_text().split("\n\n"))


@pytest.fixture
def servers(cluster, other_cluster, mssql):
    return Servers(cluster, other_cluster, mssql)


@pytest.mark.tds_server
@pytest.mark.time_limit(600)
@pytest.mark.parametrize("first", [
    start + n * SEEDS_PER_TEST for start in sorted({1, *FIRST_SEEDS.values()}) for n in range(2)])
def test_the_target_holds_what_the_model_says(servers, first):
    for seed in range(first, first + SEEDS_PER_TEST):
        if failure := failure_of(servers, draw(seed)):
            pytest.fail(f"seed {seed}: {failure}", pytrace=False)


@pytest.mark.tds_server
@pytest.mark.time_limit(600)
@pytest.mark.parametrize("seeds", [range(1, 11), range(1001, 1011), [87, 125, 172]],
                         ids=["first", "polled or parallel", "once failing"])
def test_a_mirror_of_any_tables_shows_only_states_of_its_source(servers, seeds):
    for seed in seeds:
        if failure := mirror_failure(servers, seed):
            pytest.fail(f"seed {seed}: {failure}", pytrace=False)


@pytest.mark.tds_server
def test_a_queue_handles_each_row_once_and_each_lane_in_order(servers):
    for seed in range(1, 13):
        if failure := queue_failure(servers, seed):
            pytest.fail(f"seed {seed}: {failure}", pytrace=False)


@pytest.mark.tds_server
def test_faults_that_were_found_stay_mended(servers):
    for name, script in FOUND.items():
        if failure := failure_of(servers, Case.parse(script), shrinks=False):
            pytest.fail(f"{name} {failure}", pytrace=False)
