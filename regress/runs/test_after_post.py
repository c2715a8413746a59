"""after_post: a post to another system after each run that has changed rows."""

import pytest

from support import SqlError, wait_until
from support.jobs import job_owner, local_job, on_each_row, settle, status
from support.polling import await_poll, edit
from support.webhook import SECRET_PATH, Reply, Webhook

BODY = {"cause": 'it\'s "new" é', "n": [1, None]}


@pytest.fixture
def api(db):
    db.sql(f"ALTER DATABASE {db.name} SET tidemark.retry_delay = '20ms'")
    with Webhook() as webhook:
        db.create_connection("api", webhook.url)
        yield webhook


def bodies(db, api):
    settle(db)
    return [post.body for post in api.posts]


def test_the_body_is_posted_as_it_is_after_each_run_that_changed_rows(db, api):
    local_job(db, after_post="api", after_post_body=BODY, notify_format="teams")
    db.run("copy")
    db.run("copy")
    db.sql("INSERT INTO copy_in VALUES (4)")
    db.run("copy")
    assert bodies(db, api) == [BODY, BODY]


def test_with_no_body_the_runs_figures_are_posted(db, api):
    local_job(db, after_post="api")
    db.run("copy")
    (body,) = bodies(db, api)
    assert body.items() >= dict(job="copy", event="after_post", run_id=1, rows_inserted=3).items()


def test_a_run_that_is_rolled_back_posts_nothing(db, api):
    local_job(db, after_post="api")
    db.sql("BEGIN; CALL tidemark.run('copy'); ROLLBACK")
    assert bodies(db, api) == []


def test_rows_of_a_failed_run_are_posted_for_by_the_next_success(db, api):
    local_job(db, after_post="api", after_post_body=BODY, after_sql="SELECT 1 / 0")
    db.run_error("copy")
    assert bodies(db, api) == []
    edit(db, after_sql=None)
    assert db.run("copy")["rows_inserted"] == 0
    assert bodies(db, api) == [BODY]


def test_a_post_is_retried_with_the_same_key(db, api):
    api.replies = [Reply(503), Reply(429)]
    local_job(db, after_post="api", after_post_body=BODY)
    db.run("copy")
    assert bodies(db, api) == [BODY] * 3
    assert len({post.headers["Idempotency-Key"] for post in api.posts}) == 1
    assert status(db)["detail"] is None


def test_a_refused_post_shows_in_status_and_the_next_run_sends_it_again(db, api):
    api.replies = [Reply(404, f'{{"error": "no job at {SECRET_PATH}"}}')]
    with Webhook() as slack:
        db.create_connection("slack", slack.url)
        local_job(db, after_post="api", notify="slack")
        db.run("copy")
        settle(db)
        assert len(slack.posts) == 1
        assert status(db)["detail"] == (
            'after_post not delivered: the webhook answered 404 ({"error": "no job at ***"})')
        db.run("copy")
        settle(db)
    assert (status(db)["detail"], [post.status for post in api.posts]) == (None, [404, 200])


def test_a_body_with_nowhere_to_go_is_warned_of(db):
    local_job(db, after_post_body=BODY)
    assert 'job "copy" has an after_post_body but no after_post' in "".join(db.notices)


def test_taking_after_post_away_ends_its_error(db, api):
    api.usual = Reply(401)
    local_job(db, after_post="api")
    db.run("copy")
    settle(db)
    edit(db, after_post=None)
    assert status(db)["detail"] is None


@pytest.mark.parametrize("call", ["verify('m', repair => true)", "retry_rejects('m')",
                                  "retry_rejects('m.public.lines')"])
def test_rows_that_a_repair_or_a_retry_loads_are_posted_for_by_the_next_run(ends, api, call):
    ends.shop()
    ends.target.sql("ALTER TABLE lines ADD CONSTRAINT stop CHECK (id <> 100)")
    ends.load(after_post="api", after_post_body=BODY, on_bad_row="reject")
    ends.target.sql("ALTER TABLE lines DROP CONSTRAINT stop")
    if "verify" in call:
        ends.db.sql("DELETE FROM tidemark.rejected_row")
    ends.db.sql(f"SELECT tidemark.{call}")
    assert ends.run()["rows_inserted"] == 0
    assert bodies(ends.db, api) == [BODY, BODY]


def test_drop_job_warns_of_a_post_that_is_still_to_be_sent(db, api):
    api.usual = Reply(429, headers={"Retry-After": "3600"})
    local_job(db, after_post="api")
    db.run("copy")
    assert "after_post that was not delivered" in db.psql("SELECT tidemark.drop_job('copy')")


def test_a_busy_polled_job_posts_once_a_minute_and_after_its_last_change(db, api):
    local_job(db, after_post="api", poll_interval="10 ms")
    wait_until(lambda: db.rows("SELECT 1 FROM tidemark.alert WHERE state = 'sent'"))
    for id in 4, 5, 6:
        db.sql("INSERT INTO copy_in VALUES (%s)", id)
        await_poll(db, polls=2)
    assert db.rows("""SELECT state, due_at > min(created_at) OVER () + '1 minute'
                      FROM tidemark.alert ORDER BY id""") == [("sent", False), ("pending", True)]
    db.sql("UPDATE tidemark.alert SET due_at = now(); SELECT tidemark.housekeep()")
    assert [body["watermark"] for body in bodies(db, api)] == ["3", "6"]


def test_a_mirror_posts_once_for_all_its_tables(ends, api):
    ends.shop()
    ends.mirror(after_post="api", after_post_body=BODY)
    on_each_row(ends.target, "lines", "RAISE 'not yet'")
    ends.db.run_error("m")
    on_each_row(ends.target, "lines", "NULL")
    ends.run()
    ends.run()
    assert bodies(ends.db, api) == [BODY]


def test_after_post_names_an_http_connection_that_the_owner_may_use(db, api, pg_source):
    for value, words in [(api.url, "not an address"), ("source", "http or https"),
                         ("no", "not exist")]:
        with pytest.raises(SqlError, match=words) as error:
            db.create_job("copy", source_table="t", target_table="u", after_post=value)
        assert SECRET_PATH not in str(error.value)
    with pytest.raises(SqlError, match="permission denied"):
        local_job(job_owner(db), after_post="api")
    local_job(db, after_post="api")
    with pytest.raises(SqlError, match="used by 1 job"):
        db.call("drop_connection", "api")
