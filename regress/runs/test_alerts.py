"""What reaches a webhook, and when."""

import pytest

from support import wait_until
from support.jobs import Gate, loaded, local_job, on_each_row, settle, status, workers
from support.webhook import SECRET_PATH, Reply, Webhook


@pytest.fixture
def slack(db):
    db.sql(f"ALTER DATABASE {db.name} SET tidemark.retry_delay = '20ms'")
    with Webhook() as webhook:
        db.create_connection("slack", webhook.url)
        yield webhook


def received(db, webhook):
    settle(db)
    return webhook.texts()


def events(db):
    return db.column("SELECT event FROM tidemark.alert ORDER BY id")


def break_job(db, message="trouble"):
    on_each_row(db, "copy_out", f"RAISE '{message}'")


def test_success_gives_the_job_the_count_and_the_watermark_only_when_rows_moved(db, slack):
    local_job(db, notify="slack")
    db.run("copy")
    db.run("copy")
    assert received(db, slack) == [
        'tidemark job "copy" synced 3 rows (3 inserted, run 1), watermark 3']
    assert slack.posts[0].path == SECRET_PATH
    assert slack.posts[0].headers["Content-Type"].startswith("application/json")


def test_other_receivers_get_plain_json(db, slack):
    local_job(db, notify="slack", notify_format="json")
    db.run("copy")
    db.sql("INSERT INTO copy_in VALUES (4)")
    break_job(db, "a <b>")
    db.run_error("copy")
    settle(db)
    success, failure = (post.body for post in slack.posts)
    assert success.items() >= dict(database=db.name, job="copy", event="success", run_id=1,
                                   rows_inserted=3, watermark="3", error=None).items()
    assert (failure["event"], failure["sqlstate"]) == ("failure", "P0001")
    assert "a <b>" in failure["error"]


def test_a_job_that_keeps_failing_is_reported_once_and_its_recovery_too(db, slack):
    local_job(db, notify="slack")
    break_job(db)
    for _ in range(5):
        db.run_error("copy")
    db.sql("DELETE FROM copy_in")
    db.run("copy")
    db.run("copy")
    failure, recovery = received(db, slack)
    assert failure.startswith('tidemark job "copy" failed (run 1): ') and "trouble" in failure
    assert recovery.startswith('tidemark job "copy" recovered, and synced 0 rows')


def test_a_long_failure_is_reported_again_after_a_while(db, slack):
    local_job(db, notify="slack")
    break_job(db)
    db.run_error("copy")
    db.run_error("copy")
    db.sql("UPDATE tidemark.sync_job_state SET failure_reported_at = now() - interval '7 hours'")
    db.run_error("copy")
    assert "failed 3 times in a row" in received(db, slack)[1]
    assert events(db) == ["failure", "failure"]


def test_retries_within_a_run_make_no_noise(db, slack):
    local_job(db, notify="slack")
    db.sql("CREATE SEQUENCE tries; SET tidemark.retry_delay = '10ms'")
    on_each_row(db, "copy_out", "IF nextval('tries') < 3 THEN RAISE connection_failure; END IF")
    assert db.run("copy")["attempts"] == 3
    assert events(db) == ["success"]


@pytest.mark.parametrize("notify_on, expected", [
    (["failure"], ["failure", "recovery"]), (["Success"], ["success", "success"]), ("{}", [])])
def test_notify_on_chooses_the_alerts(db, slack, notify_on, expected):
    local_job(db, notify="slack", notify_on=notify_on)
    db.run("copy")
    db.sql("INSERT INTO copy_in VALUES (4)")
    break_job(db)
    db.run_error("copy")
    on_each_row(db, "copy_out", "NULL")
    db.run("copy")
    assert events(db) == expected


def test_a_guard_alerts_and_a_cancel_does_not(db, slack):
    local_job(db, notify="slack")
    gate = Gate(db, "copy_out")
    db.call("start", "copy")
    gate.wait_for()
    db.call("cancel", "copy")
    assert received(db, slack) == []
    db.sql("UPDATE tidemark.sync_job SET max_rows = 1")
    db.run_error("copy")
    assert "max_rows" in received(db, slack)[0]


def test_a_run_that_is_rolled_back_sends_nothing(db, slack):
    local_job(db, notify="slack")
    db.sql("BEGIN; CALL tidemark.run('copy'); ROLLBACK")
    assert events(db) == []


def test_a_run_that_died_with_its_server_is_reported(db, slack):
    local_job(db, notify="slack")
    gate = Gate(db, "copy_out")
    db.call("start", "copy")
    db.cluster.crash(gate.wait_for()[0])
    db.call("housekeep")
    assert "failed (run 1): the run was interrupted" in slack.wait_for(1)[0]


def test_a_job_that_stops_succeeding_is_reported_once_as_stale(db, slack):
    local_job(db, rows=0, notify="slack", stale_after="1 hour")
    local_job(db, "off", notify="slack", stale_after="1 ms", enabled=False)
    db.run("copy")
    db.sql("UPDATE tidemark.sync_job SET stale_after = '700 ms' WHERE name = 'copy'")
    assert 'job "copy" is stale: its last success was at' in slack.wait_for(1)[0]
    wait_until(lambda: not workers(db), "the dispatcher to have nothing left to watch")
    assert status(db)["health"] == "stale"
    db.sql("UPDATE tidemark.sync_job SET stale_after = '1 hour' WHERE name = 'copy'")
    db.run("copy")
    assert events(db) == ["stale", "recovery"]


def test_a_hanging_webhook_holds_up_no_run(db, slack):
    local_job(db, notify="slack")
    slack.open.clear()
    db.run("copy")
    wait_until(lambda: slack.posts, "the first post")
    db.sql("INSERT INTO copy_in VALUES (4)")
    assert db.call("wait", db.call("start", "copy")) == "succeeded"
    assert (loaded(db), len(slack.posts)) == ([1, 2, 3, 4], 1)
    slack.open.set()
    assert len(received(db, slack)) == 2


def test_alerts_keep_their_order_through_faults_and_honour_retry_after(db, slack):
    local_job(db, notify="slack")
    slack.replies = [Reply(429, "rate_limited", {"Retry-After": "1"}), Reply(503)]
    db.run("copy")
    db.sql("INSERT INTO copy_in VALUES (4)")
    db.run("copy")
    assert [text[-1] for text in received(db, slack)] == ["3", "4"]
    assert [post.status for post in slack.posts] == [429, 503, 200, 200]
    assert slack.posts[1].time - slack.posts[0].time >= 1
    keys = [post.headers["Idempotency-Key"] for post in slack.posts]
    assert keys[0] == keys[1] == keys[2] != keys[3]


def test_a_webhook_that_is_down_holds_up_no_other(db, slack):
    with Webhook() as down:
        down.usual = Reply(429, headers={"Retry-After": "3600"})
        db.create_connection("down", down.url)
        local_job(db, "first", notify="down")
        local_job(db, notify="slack")
        db.run("first")
        db.run("copy")
        assert '"copy"' in slack.wait_for(1)[0]


@pytest.mark.parametrize("code", [302, 400, 403, 404, 410])
def test_a_refusal_is_never_retried_and_a_redirect_never_followed(db, slack, code):
    local_job(db, notify="slack")
    slack.replies = [Reply(code, "no_service", {"Location": slack.url + "/elsewhere"})]
    db.run("copy")
    settle(db)
    assert len(slack.posts) == 1
    assert db.row("SELECT state, attempts FROM tidemark.alert") == ("failed", 1)
    assert status(db)["detail"] == f"alert not delivered: the webhook answered {code} (no_service)"


def test_an_alert_is_given_up_after_a_day(db, slack):
    local_job(db, notify="slack")
    slack.usual = Reply(500)
    db.run("copy")
    db.sql("UPDATE tidemark.alert SET created_at = now() - interval '25 hours'")
    settle(db)
    assert db.value("SELECT state FROM tidemark.alert") == "failed"


def test_delivery_survives_a_restart(db, slack):
    local_job(db, notify="slack")
    slack.usual = Reply(503)
    db.run("copy")
    wait_until(lambda: slack.posts, "the first post")
    db.cluster.stop(immediate=True)
    slack.usual = Reply()
    db.cluster.start()
    db.call("housekeep")
    assert len(received(db, slack)) == 1


def test_text_from_an_error_cannot_mention_or_link(db, slack):
    local_job(db, notify="slack")
    break_job(db, '<!channel> <http://x.test|a> & @here www.x.test "é" [a](b) ' + "long " * 9000)
    db.run_error("copy")
    (text,) = received(db, slack)
    assert '&lt;!channel&gt; &lt;http://x.test|a&gt; &amp; @here www.x.test "é"' in text.replace(
        "\u200b", "")
    assert not any(live in text for live in ("<", ">", "@here", "://", "www.", "]("))
    assert len(text) < 4000
    assert slack.posts[0].body["mrkdwn"] is False


def test_teams_gets_an_adaptive_card_whose_text_is_no_markup(db, slack):
    local_job(db, notify="slack", notify_format="Teams")
    break_job(db, '**a** "b" <at>c</at> [d](e) {{DATE(f)}}')
    db.run_error("copy")
    settle(db)
    (post,) = slack.posts
    (card,) = post.body["attachments"]
    (block,) = card["content"]["body"]
    (run,) = block["inlines"]
    assert card["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert [part["type"] for part in (post.body, card["content"], block, run)] == [
        "message", "AdaptiveCard", "RichTextBlock", "TextRun"]
    assert '**a** "b" <at>c</at> [d]\u200b(e) {\u200b{DATE(f)}}' in run["text"]


def test_a_waiting_alert_keeps_the_format_of_its_own_webhook(db, slack):
    local_job(db, notify="slack")
    slack.replies = [Reply(429, headers={"Retry-After": "3600"})]
    db.run("copy")
    wait_until(lambda: status(db)["detail"], "the first attempt")
    with Webhook() as teams:
        db.create_connection("teams", teams.url)
        db.sql("UPDATE tidemark.sync_job SET notify = 'teams', notify_format = 'teams'")
        db.sql("UPDATE tidemark.alert SET due_at = now(); SELECT tidemark.housekeep()")
        settle(db)
    assert slack.posts[1].body == slack.posts[0].body


def test_replacing_a_webhooks_connection_sends_its_waiting_alerts_at_once(db, slack):
    local_job(db, notify="slack")
    slack.usual = Reply(429, headers={"Retry-After": "3600"})
    db.run("copy")
    wait_until(lambda: status(db)["detail"], "the first attempt")
    with Webhook() as new:
        db.create_connection("slack", new.url, replace=True)
        assert "synced 3 rows" in new.wait_for(1)[0]
