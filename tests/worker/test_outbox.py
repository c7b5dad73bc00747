from hypothesis import given
from hypothesis import strategies as st

from plimsoll.core.events import Failed, Text, TokenLogprob
from plimsoll.worker.outbox import Outbox


def written(steps):
    """Each step is its seconds and the requests that write in it. Gives what was sent, and when."""
    now, sent = [0.0], []
    outbox = Outbox(lambda report: sent.append((now[0], report)), lambda: now[0])
    for token, (seconds, writers) in enumerate(steps):
        outbox.before_step(may_be_long=False)
        now[0] += seconds
        for request_id in writers:
            outbox.post(request_id, Text(f"{token},", (TokenLogprob(token, b"", 0),)))
    for request_id in range(3):
        outbox.post(request_id, Failed("Over."))
    return sent


@given(st.lists(st.tuples(st.sampled_from([0.001, 0.02, 1]), st.sets(st.integers(0, 2))), max_size=30))
def test_every_piece_arrives_in_order_before_the_end(steps):
    sent = written(steps)
    for request_id in range(3):
        tokens = [token for token, (_, writers) in enumerate(steps) if request_id in writers]
        *texts, last = (report for _, report in sent if report.id == request_id)
        assert last.event == Failed("Over.")
        assert "".join(report.event.text for report in texts) == "".join(f"{token}," for token in tokens)
        assert [each.token for report in texts for each in report.event.logprobs] == tokens
        assert len(texts) == len(tokens)


def test_a_fast_reply_is_sent_a_dozen_times_a_second_and_a_slow_one_token_by_token():
    times = [at for at, _ in written([(0.004, {0})] * 250)]
    assert times[0] == 0.004 and 12 <= len(set(times)) <= 15
    assert [at for at, _ in written([(1, {0})] * 4)][:4] == [1, 2, 3, 4]
