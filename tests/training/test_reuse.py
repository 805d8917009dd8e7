"""Steps that reuse a batch while the host makes the next."""

from collections import Counter
from threading import Event

from tests.training.toy import ResidentTask, ToyTask, toy_config, toy_trainer, train
from training.loop.batches import ReusedBatches


def test_a_busy_host_is_waited_for_only_once_every_batch_is_used_up():
    free = Event()

    def make(mixture, number):
        assert number == 10 or free.wait(30)
        return [number]

    batches = ReusedBatches(make, most_uses=3)
    assert [batches.take(None, step) for step in (10, 11, 12)] == [[10]] * 3
    free.set()
    uses = Counter(batches.take(None, step)[0] for step in range(13, 200))
    assert 10 not in uses and max(uses.values()) <= 3 and batches.new == 1 + len(uses)


def test_a_run_with_reuse_learns_and_counts_its_new_examples():
    history = train(ToyTask(), toy_config({"reuse": 4}, steps=40)).history
    assert history[-1]["val_loss"] < history[0]["val_loss"]
    assert 10 * 16 <= sum(x["new_examples"] for x in history) <= 40 * 16


def test_reuse_warns_where_the_set_is_on_the_device(capsys):
    toy_trainer(ResidentTask(), toy_config({"reuse": 4}))
    assert "--set reuse has no effect, since the training set is" in capsys.readouterr().err
