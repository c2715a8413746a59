"""The guide's hand-offs, against loopback servers that stand in for dbt Cloud and Snowflake.

They follow the vendors' OpenAPI files: openapi-v2.yaml of dbt-labs/dbt-cloud-openapi-spec, and
sqlapi.yaml of snowflakedb/snowflake-rest-api-specs.
"""

import json
import re
from urllib.parse import urlsplit

import pytest

from support import REPOSITORY, sql_blocks
from support.jobs import settle, status
from support.webhook import Reply, Webhook

PAGE = "docs/guide-hand-offs.md"


class Api(Webhook):
    """Answers each post with what `judge` makes of its path, headers and body."""

    def _answer(self, request):
        self._request = request
        super()._answer(request)

    def reply_to(self, body):
        return Reply(self.judge(urlsplit(self._request.path), self._request.headers, body), "{}")

    def receiving(self, block):
        """The block with this server in place of the vendor's host."""
        return re.sub(r"https://[^/']*", f"http://{urlsplit(self.url).netloc}", block)


class DbtCloud(Api):
    def judge(self, url, headers, body):
        if url.path != "/api/v2/accounts/1234/jobs/5678/run/":
            return 404
        if headers.get_all("Authorization") not in (["Token your-dbt-token"],
                                                    ["Bearer your-dbt-token"]):
            return 401
        return 200 if headers["Content-Type"] == "application/json" and body.get("cause") else 400


class Snowflake(Api):
    def judge(self, url, headers, body):
        if url.path != "/api/v2/statements":
            return 404
        if (headers.get_all("Authorization") != ["Bearer your-snowflake-token"] or
                headers["X-Snowflake-Authorization-Token-Type"] != "PROGRAMMATIC_ACCESS_TOKEN"):
            return 401
        if headers["Content-Type"] != "application/json":
            return 415
        if not (headers["User-Agent"] and headers["Accept"] == "application/json" and
                body.get("statement")):
            return 400
        return 202 if url.query == "async=true" else 200


def test_each_hand_off_reaches_its_next_step(db):
    job, after_job, to_dbt, to_snowflake, listen = sql_blocks(PAGE)
    db.psql(job + after_job)
    settle(db)
    assert db.rows("TABLE totals") == [(1, 300)]

    with DbtCloud() as dbt, Snowflake() as snowflake:
        for api, block, accepted in (dbt, to_dbt, 200), (snowflake, to_snowflake, 202):
            db.psql(api.receiving(block))
            settle(db)
            assert [post.status for post in api.posts] == [accepted]
        printed = db.psql(listen)
        settle(db)
    payload = json.loads(re.search(r'payload "({"job": "orders".*})"', printed)[1])
    shown = json.loads(re.search(r"```json\n(.*)", (REPOSITORY / PAGE).read_text())[1])
    assert {**payload, "run_id": shown["run_id"]} == shown
    assert status(db, "orders")["detail"] is None


@pytest.mark.parametrize("server, right, wrong, answer", [
    (DbtCloud, "/run/", "/runs/", 404), (DbtCloud, "Token {password}", "{password}", 401),
    (DbtCloud, '"cause"', '"reason"', 400), (Snowflake, "/statements", "/statement", 404),
    (Snowflake, "-Token-Type", "", 401), (Snowflake, '"statement"', '"sql"', 400)])
def test_a_mistake_in_an_example_is_refused_and_shows_in_status(db, server, right, wrong, answer):
    job, _, to_dbt, to_snowflake, _ = sql_blocks(PAGE)
    example = to_dbt if server is DbtCloud else to_snowflake
    with server() as api:
        db.psql(job + api.receiving(example).replace(right, wrong))
        settle(db)
    detail = status(db, "orders")["detail"]
    assert detail == f"after_post not delivered: the webhook answered {answer} ({{}})"
