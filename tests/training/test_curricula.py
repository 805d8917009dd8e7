"""Each curriculum's weights or choices against its definition."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from serving import UserError
from tests.data.augmenting import augmented
from tests.helpers import FIXTURES
from tests.training.toy import ToyTask, toy_config, toy_trainer, train
from training import curricula
from training.commands.puzzle_command import plan
from training.common import hashing
from training.curricula import Examples, Feedback
from training.curricula.weighing import keeping
from training.data.opening import open_source
from training.loop.batches import training_batch
from training.runs import checkpoint
from training.settings import Settings
from training.tasks.puzzles import PuzzleTask

RULES = ("shape size XOR", "line color progression", "shape type OR", "shape color progression")


def build(name, **settings):
    return curricula.build(name, RULES, Settings(**settings), 0)


def examples(losses, progress=0.5, kinds=None):
    losses = np.array(losses, float)
    kinds = np.zeros(len(losses), int) if kinds is None else kinds
    return Examples(progress, losses, np.exp(-losses), np.eye(4, dtype=bool)[kinds])


def feedback(progress, accuracy=0.5):
    return Feedback(progress, *np.ones((4, 4)), np.full(4, accuracy))


def mixtures(curriculum, lessons):
    found = []
    for lesson in range(1, lessons + 1):
        found.append(curriculum.mixture().tolist())
        curriculum.observe(feedback(lesson / lessons))
    return found


@pytest.mark.parametrize("order", ["3, 4, 3 + 4", "Shape_type or,4,3+shape colour progression"])
def test_a_fixed_schedule_gives_each_stage_an_equal_part(order):
    stages = [[0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0.5, 0.5]]
    assert mixtures(build("fixed", order=order), 6) == [x for x in stages for _ in range(2)]


@pytest.mark.parametrize("order", ["", "5", "1,,2", "0", "size XOR"])
def test_an_order_of_unknown_categories_is_refused(order):
    with pytest.raises(UserError, match=r"is no category.*1 is shape size XOR"):
        curricula.check("fixed", RULES, Settings(order=order))


def test_easy_to_hard_widens_to_all():
    third, even = 1 / 3, [0.25] * 4
    by_relation = [[0, 0.5, 0, 0.5], [0, third, third, third], even, even]
    assert mixtures(build("easy-to-hard"), 4) == by_relation
    by_order = [[1, 0, 0, 0], [0.5, 0, 0.5, 0], even, even]
    assert mixtures(build("easy-to-hard", order="1, 3"), 4) == by_order


@given(st.lists(st.lists(st.floats(0, 9), min_size=5, max_size=5), min_size=1, max_size=6))
def test_weights_follow_their_formulas(batches):
    built = {name: build(name) for name in ("self-paced", "hard-mining", "focal")}
    average = sorted(batches[0])[3]  # the 75th percentile of five
    for losses in batches:
        average = 0.9 * average + (1 - 0.9) * sorted(losses)[3]
        found = {name: x.weigh(examples(losses)).tolist() for name, x in built.items()}
        assert found["self-paced"] == [loss <= average for loss in losses]
        assert found["hard-mining"] == [loss >= average for loss in losses]
        assert found["focal"] == pytest.approx([(1 - np.e**-loss) ** 2 for loss in losses])


@pytest.mark.parametrize(
    "progress, expected",
    [(0.18, [1] * 5), (0.19, [1, 1, 1, 0, 0]), (0.89, [1, 1, 1, 0, 0]), (0.9, [1, 1, 1, 0.75, 0])],
)
def test_mentornets_predefined_weights(progress, expected):
    curriculum = build("mentornet-pd", loss_percentile=50)
    assert curriculum.weigh(examples([0, 1, 2, 2.25, 4], progress)) == pytest.approx(expected)


def test_the_keeping_policy_and_its_gradient():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(3, 4)), rng.normal(size=5 * 12 + 13)

    def logits(w):
        return np.tanh(features @ w[:48].reshape(4, 12) + w[48:60]) @ w[60:72] + w[72]

    chance, gradient = keeping(weights, features)
    np.testing.assert_allclose(chance, 1 / (1 + np.exp(-logits(weights))))
    slopes = [(logits(weights + d) - logits(weights - d)) / 2e-6 for d in 1e-6 * np.eye(73)]
    np.testing.assert_allclose(gradient, np.transpose(slopes), atol=1e-6)


def test_learning_to_teach_learns_to_drop_what_does_harm():
    curriculum, kinds, accuracy, kept = build("learning-to-teach"), np.arange(32) % 2, 0.0, []
    for _ in range(1000):
        kept.append(curriculum.weigh(examples(np.ones(32), kinds=kinds)))
        accuracy += 1e-4 * (kept[-1] @ (1 - 2 * kinds))
        curriculum.observe(feedback(0.5, accuracy))
    assert np.mean(kept[:10]) == pytest.approx(1 / (1 + np.exp(-2)), abs=0.05)
    assert np.mean(np.array(kept)[-50:, 1::2]) < 0.3 < 0.8 < np.mean(np.array(kept)[-50:, ::2])


def test_weights_scale_each_examples_gradient():
    task, settings = ToyTask(), {"optimizer": "sgd", "momentum": 0.0, "clip_norm": 0.0}
    trainer = toy_trainer(task, toy_config(settings, curriculum="focal"))
    w, b = trainer.model.get_weights()
    next(trainer.train())
    batch = training_batch(task, np.full(4, 0.25), 16, seed=0, step=0)
    x = batch.inputs["x"]
    error = 1 / (1 + np.exp(-x @ w - b)) - batch.labels["y"][:, None]
    expected = w - 0.1 * (x.T @ (error**2 * error) / 16 + 2e-3 * w)
    np.testing.assert_allclose(trainer.model.get_weights()[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "name, settings",
    [
        ("fixed", {"order": "1, 2, all"}),
        ("mentornet-pd", {}),
        ("learning-to-teach", {}),
        ("ddpg", {"teacher": str(FIXTURES / "teacher-v1.npz"), "teacher_updates": 1}),
        ("ddpg", {"lesson_steps": 20}),
        ("ado", {}),
        ("aioli", {}),
    ],
)
def test_a_resumed_curriculum_ends_as_an_unbroken_one(name, settings, tmp_path):
    config = toy_config(settings, curriculum=name, steps=30)
    trainer = toy_trainer(ToyTask(), config)
    for _ in trainer.train():
        if trainer.step == 17:
            checkpoint.save(tmp_path, trainer.checkpoint())
    resumed = toy_trainer(ToyTask(), config, checkpoint.load_newest(tmp_path))
    list(resumed.train())
    for part in ("model", "curriculum"):
        np.testing.assert_equal(*(getattr(x.checkpoint(), part) for x in (resumed, trainer)))


def test_random_labels_reach_their_categories_training_puzzles_alone():
    source = open_source("pgm", triples=RULES[:2], most_rules=1)
    clean, noisy = (
        PuzzleTask(source, "len", "compact", "answers", Settings(random_labels=names))
        for names in ("", source.categories[1])
    )
    drawn = [augmented(x, [0, 1] * 24).labels["answers"] for x in (clean, noisy)]
    assert (drawn[0] == drawn[1])[::2].all() and (drawn[0] == drawn[1])[1::2].mean() < 0.4
    np.testing.assert_equal(*(x.held_out("val", range(9)).labels for x in (clean, noisy)))


@pytest.mark.parametrize("drawing", ["host", "device"])
def test_a_share_of_the_labels_can_be_random(drawing):
    source = open_source("pgm", triples=RULES[:1], most_rules=1)
    answers = []
    for share in (0, 0.5):
        settings = Settings(random_labels="all", random_label_share=share, drawing=drawing)
        task = PuzzleTask(source, "len", "compact", "answers", settings)
        task.choose_feeding(gpu=False, xla=False, examples=None, earlier_size=None)
        batch = training_batch(task, np.ones(1), 64, seed=0, step=0)
        keys = hashing.derive(np.arange(64, dtype="uint32"), 0)
        answers.append(np.array(task.prepare(batch.inputs, batch.labels, keys)[1]["answers"]))
    assert np.mean(answers[0] != answers[1]) == pytest.approx(0.5 * 7 / 8, abs=0.2)


class OnlyFirst(curricula.Uniform):
    def __init__(self, categories, seed):
        super().__init__(len(categories))

    def mixture(self):
        return np.eye(4)[0]


class TooMuch(OnlyFirst):
    def mixture(self):
        return np.ones(4)


class Undecided(curricula.Curriculum):
    def __init__(self, categories, seed):
        pass


class Loose(OnlyFirst):
    """Answers in other types than the loop's, and goes wrong after the third lesson."""

    lessons = 0

    def mixture(self):
        return [np.float32(1 / 3)] * 3 + [0 if self.lessons < 3 else np.nan]

    def observe(self, feedback):
        self.lessons += 1
        return {"lessons": np.float32(2)} if self.lessons == 2 else None


def test_a_users_curriculum_may_answer_loosely_but_is_checked_every_lesson():
    trainer = toy_trainer(ToyTask(), toy_config(curriculum=f"{__name__}:Loose"))
    with pytest.raises(UserError, match="4 shares that sum to 1"):
        list(trainer.train())
    records = json.loads(json.dumps(trainer.history))
    assert [record.get("teacher_lessons") for record in records] == [None, 2, None]


@pytest.mark.parametrize("steps, warned", [(400, True), (600, False)])
def test_a_run_too_short_for_its_order_is_warned_of(steps, warned, capsys):
    plan("pgm", ["--curriculum=fixed", "--set=order=1,2,1+2", f"--steps={steps}"])
    assert ("--set lesson_steps=133" in capsys.readouterr().err) == warned


def test_a_users_curriculum_decides_what_is_drawn():
    task = ToyTask()
    train(task, toy_config(curriculum=f"{__name__}:OnlyFirst", steps=3))
    assert np.unique(task.drawn).tolist() == [0]


@pytest.mark.parametrize(
    "name, cause",
    [
        (f"{__name__}:TooMuch", "4 shares that sum to 1"),
        (f"{__name__}:Missing", "has no function or class Missing"),
        ("no_such_module:Own", "No module named"),
        (f"{__name__}:Undecided", r"has no mixture\(\)"),
        ("builtins:slice", r"has no mixture\(\)"),
    ],
)
def test_a_faulty_plug_in_is_named(name, cause):
    with pytest.raises(UserError, match=cause):
        build(name)


class Bare:
    """A user's curriculum need not derive from ours."""

    def __init__(self, categories, seed):
        self.mixture = curricula.Uniform(len(categories)).mixture

    observe = get_state = set_state = dict


class BareHalving(Bare):
    def weigh(self, examples):
        return examples.loss / 2


class Halving(OnlyFirst):
    weigh = BareHalving.weigh


@pytest.mark.parametrize("name", ["Bare", "OnlyFirst", "BareHalving", "Halving"])
def test_a_plug_in_weighs_only_if_it_has_its_own_weigh(name):
    built = curricula.build(f"{__name__}:{name}", 4, Settings(), 0)
    assert built.weighs == ("Halving" in name)
    assert built.weigh(examples([4, 6])).tolist() == ([2, 3] if built.weighs else [1, 1])


def test_orders_take_a_users_own_categories(capsys):
    named = curricula.build("fixed", ["2", "1"], Settings(order="1"), 0)
    assert named.mixture().tolist() == [0, 1]
    unknown = curricula.build("easy-to-hard", ["grow", "turn"], Settings(), 0)
    assert unknown.mixture().tolist() == [0.5, 0.5] and "--set order" in capsys.readouterr().err
