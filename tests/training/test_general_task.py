"""What `general` is trained with: varied drawings, and each kind of rule label."""

import json
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from keras_relational.models import from_preset
from serving import model_folder
from serving.common.errors import UserError
from tests.helpers import FIXTURES
from training import puzzles
from training.commands import puzzle_command
from training.data.augmentation import Augmentation, disturbed, varied
from training.data.opening import open_source
from training.tasks.general import value_loss
from training.tasks.rule_labels import rule_labels
from training.tasks.stored_general import fault_shares, fit_and_fault_loss

_EARLIER = FIXTURES / "export-general-v1"
_KEYS = np.arange(200, dtype="int32")


def test_variety_keeps_what_the_panels_share_and_uses_all_eight_poses():
    panels = np.full((len(_KEYS), 4, 40, 40), 250, np.uint8)
    panels[:, :3, 4:10, 11:15] = 0
    changed = np.array(varied(panels, _KEYS)[0]).astype(float)
    ink = np.maximum(220 - changed, 0)
    assert not ink[:, 3].any()
    places = np.arange(40) - 19.5
    y, x = ((ink[:, :3].sum(axis) * places).sum(-1) / ink[:, :3].sum((2, 3)) for axis in (3, 2))
    assert max(np.ptp(y, axis=1).max(), np.ptp(x, axis=1).max()) < 2.5
    assert (
        len(set(zip(y[:, 0] > 0, x[:, 0] > 0, np.abs(y[:, 0]) > np.abs(x[:, 0]), strict=True))) == 8
    )
    batch = Augmentation(varied, 0.25)({"context": panels, "candidates": panels}, _KEYS, 0)
    untouched = (np.array(batch["context"]) == panels).all(axis=(1, 2, 3))
    assert untouched[50:].all() and untouched[:50].mean() < 0.1


def test_labels_of_slots_are_unknown_for_puzzles_that_may_be_mirrored(tmp_path):
    flags = ["--model=general", "--supervision=attributes", "--set=variety=0.5"]
    task = puzzle_command.plan("raven", flags, tmp_path).make_task()
    batch = task.held_out("test", range(4))
    shown = np.array(task.prepare(batch.inputs, batch.labels, _KEYS[:4])[1]["attributes"])
    assert (shown[:2] == -1).all() and (shown[2:] == batch.labels["attributes"][2:]).all()


def test_a_fault_is_where_a_candidate_differs_from_the_answer():
    candidates = np.full((1, 3, 80, 80), 255, np.uint8)
    candidates[0, 0, :16, 64:] = 0
    candidates[0, 0, 16:32, :16] = 255 - 85
    shares = np.array(fault_shares(candidates, np.array([1]), 5))[0]
    expected = np.zeros((3, 25))
    expected[0, [4, 5]] = 0.9, 0.1
    np.testing.assert_allclose(shares, expected, atol=1e-4)


def surprise(logit):
    return np.logaddexp(0, -logit)


def either(logits):
    return np.logaddexp.reduce(np.ravel(logits))


def planned(tmp_path, *flags):
    flags = ["--model=general", "--curriculum=uniform", *flags]
    return puzzle_command.plan("pgm", flags, tmp_path)


def one_puzzle(task):
    """Its one rule is on the second attribute, and is the third relation."""
    rng = np.random.default_rng(0)
    outputs = {"logits": rng.normal(size=(1, 3)), "relations": rng.normal(size=(1, 3, 2, 7, 5))}
    labels = {
        "membership": [[name == "shape color OR" for name in task.categories]],
        "rules": [[1, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0]],
    }
    outputs, labels = ({k: np.float32(v) for k, v in x.items()} for x in (outputs, labels))
    found = task.measure(outputs, labels | {"answers": np.array([2], "int32")})
    scores = np.array([either(x[:, 1, 2]) for x in outputs["relations"][0]])
    choosing = either(outputs["logits"]) - outputs["logits"][0, 2]
    return float(found.objective[0]) - choosing, scores, outputs["relations"][0, 2]


def test_triples_must_pick_the_answer_and_be_named(tmp_path):
    task = planned(tmp_path).make_task()
    added, scores, right = one_puzzle(task)
    naming = sum(
        surprise(either(right[:, a, r]) * (1 if (a, r) == (1, 2) else -1))
        for a, r in np.ndindex(7, 5)
    )
    assert added == pytest.approx(either(scores) - scores[2] + naming / 2, 1e-4)
    assert task.examine(None) == {"rule_labels": "triples"}


def test_twelve_bits_leave_one_triple_to_pick_the_answer(tmp_path):
    task = planned(tmp_path, "--set=rule_labels=bits").make_task()
    added, scores, right = one_puzzle(task)
    # The heads: a shape's size, colour, type, number and position, and a line's colour and type.
    on = [right[:, :5], right[:, [1, 5]], right[:, :, 2]]
    off = [right[:, heads] for heads in ([5, 6], [3], [4], [0], [2, 6])]
    off += [right[:, :, relation] for relation in (0, 1, 3, 4)]
    naming = sum(surprise(either(x)) for x in on) + sum(surprise(-either(x)) for x in off)
    assert added == pytest.approx(either(3 * scores) - 3 * scores[2] + naming / 2, 1e-4)
    assert task.examine(None) == {"rule_labels": "bits"}


def test_rules_in_plain_words_must_all_hold_and_each_candidate_is_judged_alone(tmp_path):
    task = puzzles.plan(["--variant=wide", "--curriculum=uniform"], tmp_path).make_task()
    rng, bits = np.random.default_rng(0), np.zeros((1, 2 * 8 * 14), "float32")
    shapes = {"logits": (1, 3), "fit": (1, 3), "relations": (1, 3, 2, 8, 14)}
    outputs = {name: np.float32(rng.normal(size=shape)) for name, shape in shapes.items()}
    bits[0, [5, 130]], bits[0, :3] = 1, -1
    labels = {"rules": bits, "answers": np.int32([1]), "candidate_count": np.int32([2])}
    logits, fit, rules = (x[0, :2] for x in outputs.values())
    rules = rules.reshape(2, -1)
    scores = -surprise(rules[:, 5]) - surprise(rules[:, 130])
    naming = sum(surprise(rules[1, x] * (1 if x in (5, 130) else -1)) for x in range(3, 224))
    expected = either(logits) - logits[1] + either(scores) - scores[1] + naming / 2
    expected += 0.3 * (surprise(-fit[0]) + surprise(fit[1]))
    assert float(task.measure(outputs, labels).objective[0]) == pytest.approx(expected, 1e-4)
    assert set(task.build_model().output) == {*shapes, "breaks"}

    labels["breaks"] = np.float32([[[1, 0], [0, 0], [1, 1]]])
    outputs["breaks"] = np.float32([[[1, 2], [3, 4], [5, 6]]])
    expected += 0.5 * surprise(np.array([1, -2, -3, -4])).sum()
    assert float(task.measure(outputs, labels).objective[0]) == pytest.approx(expected, 1e-4)


def test_known_values_teach_which_panels_differ_and_by_how_much():
    rng = np.random.default_rng(0)
    differences, numbers = rng.normal(size=(4, 4)), 9 * rng.normal(size=(4, 2))
    codes, levels = [0, 1, 1, -1], [0, 3, 4, -1]
    values = np.float32([codes, levels, [-1] * 4]).T[None, :, None]
    outputs = {"differences": differences, "numbers": numbers}
    found = value_loss({name: np.float32(x)[None, None] for name, x in outputs.items()}, values)
    signs = np.where(np.not_equal.outer(codes[:3], codes[:3]), 1, -1)
    explained = max(np.corrcoef(levels[:3], x)[0, 1] ** 2 for x in numbers[:3].T)
    expected = surprise(signs * differences[:3, :3]).mean() + 1 - explained
    assert float(found[0]) == pytest.approx(expected, 1e-3)


@pytest.mark.parametrize("name", ["latent", "pyramid"])
def test_a_retired_model_resumes_but_starts_no_run(tmp_path, name):
    with pytest.raises(UserError, match="no longer trained; use --model general"):
        puzzle_command.plan("raven", [f"--model={name}"], tmp_path)
    flags = ["--supervision=answers", "--curriculum=uniform", f"--out={tmp_path}"]
    job = puzzle_command.plan("raven", ["--model=len", *flags])
    job.folder.checkpoints.mkdir(parents=True)
    (job.folder.checkpoints / "1.npz").touch()
    job.folder.write_config(replace(job.config, model=name))
    again = puzzle_command.plan("raven", flags)
    job.folder.check(again.config)
    assert again.make_task().held_out("val", [0]).inputs["context"].shape == (1, 8, 160, 160)


def test_held_out_triples_are_not_taught_to_fail():
    assert len(rule_labels(open_source("pgm", regime="attr.rels")).covers) == 35 - 7


def test_one_raven_rule_can_name_two_heads():
    source = open_source("raven")
    labels = rule_labels(source)
    row = labels.from_categories[source.categories.index("number/position constant")]
    named = [(labels.attributes[x // 4], labels.relations[x % 4]) for x in np.flatnonzero(row)]
    assert named == [("number", "constant"), ("position", "constant")]


def test_bits_of_unknown_meaning_name_no_heads():
    source = Mock(description={}, categories=("a", "b"), label_bits={"rules": 12})
    assert rule_labels(source) is None


def test_colours_are_disturbed_as_greys_are():
    colours = np.random.default_rng(0).integers(256, size=(4, 2, 20, 20, 3), dtype="uint8")
    whole, green = (np.array(disturbed(x, _KEYS[:4])[0], int) for x in (colours, colours[..., 1]))
    assert np.abs(whole[..., 1] - green).max() <= 1 and (whole != colours).mean() > 0.5


def test_dark_paper_gets_no_white_border_when_it_is_moved():
    dark = np.full((20, 2, 40, 40), 30, np.uint8)
    moved = np.array(disturbed(dark, _KEYS[:20])[0])
    assert not np.ptp(moved, axis=(1, 2, 3)).any()


def test_the_earlier_design_is_tuned_from_answers_as_it_is(tmp_path):
    flags = ["--family=mixed", f"--init={_EARLIER}", "--curriculum=uniform"]
    job, start = puzzles.plan(flags, tmp_path), from_preset(_EARLIER, outputs="all")
    assert job.config.supervision == "answers"
    assert job.make_task().build_model(start).count_params() == start.count_params()
    with pytest.raises(UserError, match="use --supervision answers"):
        puzzles.plan([*flags, "--supervision=rules"], tmp_path).make_task().build_model(start)


def test_a_tuned_model_keeps_its_size_and_its_bins(tmp_path):
    with pytest.raises(UserError, match="leave out --size"):
        planned(tmp_path, f"--init={_EARLIER}", "--size=compact")
    task = planned(tmp_path, f"--init={_EARLIER}", "--set=bins=8").make_task()
    with pytest.raises(UserError, match="--set bins: the --init model keeps its design"):
        task.build_model(from_preset(_EARLIER, outputs="all"))


@pytest.mark.parametrize("family, supervision", [("pgm", "rules"), ("raven", "answers")])
def test_tuning_takes_only_the_labels_that_the_heads_are_named_after(tmp_path, family, supervision):
    start = shutil.copytree(FIXTURES / "export-v1", tmp_path / "start")
    heads = {"model": "general", "heads": rule_labels(open_source(family)).names}
    model_folder.write_card(start, model_folder.read_card(start) | heads)
    assert planned(tmp_path, f"--init={start}").config.supervision == supervision


def test_the_same_command_finds_a_run_of_the_earlier_compact_design(tmp_path):
    job = planned(tmp_path)
    job.folder.checkpoints.mkdir(parents=True)
    (job.folder.checkpoints / "1.npz").touch()
    job.folder.write_config(job.config)
    stored = json.loads(job.folder.config.read_text())
    del stored["settings"]["bins"]
    job.folder.config.write_text(json.dumps(stored))
    again = planned(tmp_path)
    job.folder.check(again.config)
    assert again.make_task().held_out("val", [0]).inputs["context"].shape == (1, 8, 64, 64)


def test_a_resumed_run_of_an_earlier_design_keeps_its_labels(tmp_path):
    def added(task, outputs, labels):
        outputs, labels = ({k: np.float32(v) for k, v in x.items()} for x in (outputs, labels))
        outputs, labels = {"logits": np.zeros((1, 2), "float32"), **outputs}, {**labels, **answer}
        return float(task.measure(outputs, labels).objective[0]) - np.log(2)

    answer = {"answers": np.int32([1])}
    compact = added(planned(tmp_path).make_task(), {"rules": [[1, 2]]}, {"rules": [[1, 0]]})
    assert compact == pytest.approx((surprise(1) + surprise(-2)) / 2, 1e-4)

    flags = ["--family=mixed", "--supervision=attributes", "--set=attribute_weight=3"]
    task = puzzles.plan([*flags, "--curriculum=uniform"], tmp_path).make_task()
    outputs = {"faults": np.zeros((1, 2, 25)), "candidate_rules": [[[9], [1]]]}
    labels = {"candidates": np.zeros((1, 2, 80, 80)), "rules": [[1]], "attributes": [[1, -1]]}
    deep = added(task, outputs | {"attributes": [[2, 7]]}, labels)
    assert deep == pytest.approx(np.log(2) + surprise(1) + 3 * (3.5 * 0.6 - 2) / 2, 1e-4)


def test_a_stored_design_goes_on_learning_the_fit_and_the_faults():
    candidates = np.full((1, 3, 80, 80), 255, np.uint8)
    candidates[0, 1, :16, :16] = 0
    outputs = {"logits": np.float32([[1, -2, 9]]), "faults": np.zeros((1, 3, 25), "float32")}
    labels = {"answers": np.int32([0]), "candidate_count": np.int32([2]), "candidates": candidates}
    expected = (surprise(1) + surprise(2)) / 2 + 0.2 * np.log(25)
    assert np.array(fit_and_fault_loss(outputs, labels)) == pytest.approx([expected], 1e-4)


def test_the_device_shrinks_raven_as_the_scorer_does(tmp_path):
    flags = ["--model=general", "--supervision=answers", "--curriculum=uniform"]
    task = puzzle_command.plan("raven", [*flags, "--set=drawing=device"], tmp_path).make_task()
    on_host = task.held_out("test", [0]).inputs["context"]
    assert task.choose_feeding(False, False, None, None).on_device
    scenes = task.held_out("test", [0])
    inputs, _ = task.prepare(scenes.inputs, scenes.labels, None)
    assert on_host.shape == (1, 8, 80, 80)
    assert np.abs(np.array(inputs["context"], int) - on_host).max() <= 2


def test_too_many_bins_are_the_users_mistake(tmp_path):
    with pytest.raises(UserError, match=r"--set.*at most 1024"):
        planned(tmp_path, "--set=projection_dim=3").make_task().build_model()


def test_a_fault_of_our_own_is_not_blamed_on_the_user(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_relational.models.build", Mock(side_effect=ValueError("our fault")))
    flags = ["--model=general", "--curriculum=uniform"]
    with pytest.raises(ValueError, match=r"^our fault"):
        puzzle_command.plan("raven", flags, tmp_path).make_task().build_model()
