"""The generator of matrices in no fixed style."""

import hashlib
from collections import Counter
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from serving.formats import read_puzzles
from training.data.__main__ import main
from training.data.dice import Dice
from training.data.drawn import CATEGORIES, DrawnGenerator, outlines, rules
from training.data.drawn.figures import FIGURES
from training.data.drawn.laws import Attribute, laws_of
from training.data.drawn.pen import Pen, Style
from training.data.opening import open_source

SHAPES = {3: (2, 2), 5: (2, 3), 8: (3, 3)}


@cache
def scenes():
    return [DrawnGenerator().scene("train", index) for index in range(3000)]


def obeys(rule, kind, lines):
    """The rules as a person would state them, for lines `(count, length)` of values."""
    before, after = lines[:, :-1], lines[:, 1:]
    if rule == "constancy":
        return (before == after).all()
    if rule == "distribution":
        return all(sorted(line) == sorted(set(lines[0])) for line in lines)
    if rule == "progression":
        return len(np.unique(after - before)) == 1
    if kind == "angle":
        kept = after - before if rule == "rotation" else after + before
        return len(np.unique(kept % 8)) == 1
    if kind == "pose":
        matrices = np.array([outlines.posed(np.eye(2), pose) for pose in range(8)])
        moves = np.rint(np.linalg.inv(matrices[before]) @ matrices[after]).reshape(-1, 2, 2)
        return (moves == moves[0]).all() and (np.linalg.det(moves[0]) > 0) == (rule == "rotation")
    if lines.shape[1] == 2:
        return len(np.unique(before & ~after)) == len(np.unique(after & ~before)) == 1
    a, b, c = lines.T
    results = (a + b, a - b) if rule == "arithmetic" else (a | b, a & b, a ^ b, a & ~b)
    return any((result == c).all() for result in results)


def completes(scene, candidate):
    for name, attribute in scene.figure.attributes.items():
        values = [panel[name] for panel in (*scene.context, candidate)]
        rows, plan = np.reshape(values, SHAPES[len(scene.context)]), scene.plans.get(name)
        if plan is None and len(set(values)) > 1:
            return False
        if plan and not obeys(plan.rule, attribute.kind, rows.T if plan.by_columns else rows):
            return False
    return True


def test_the_answer_alone_obeys_the_rules():
    for scene in scenes()[:1000]:
        fitting = [i for i, x in enumerate(scene.candidates) if completes(scene, x)]
        assert fitting == [scene.answer], scene


@pytest.mark.parametrize(
    "attribute, rows, expected",
    [
        (Attribute("number", 9), [(1, 2), (3, 4)], {4, 6}),  # one more, or twice as many
        (Attribute("angle", 8), [(7, 1), (0, 2)], {0, 2}),  # turned, or mirrored
        (Attribute("parts", 3), [(1, 2, 3), (3, 6, 7)], {5, 7}),  # either, or just one of them
        (Attribute("name", 4), [(0, 1, 2), (1, 2, 0), (2, 0, 1)], {1}),
    ],
)
def test_rival_readings_are_found(attribute, rows, expected):
    assert rules.endings(attribute, rows) == expected


def test_no_law_gives_one_opening_two_ends():
    for attribute in {x for scene in scenes() for x in scene.figure.attributes.values()}:
        for law in (*laws_of(attribute, 2), *laws_of(attribute, 3)):
            assert len(law.end_of) == len(law.lines)


def test_the_candidates_alone_tell_nothing():
    """Guesses by place, by the values, and by how much a candidate shares with the others."""
    right = Counter()
    for scene in scenes():
        values = np.array([list(candidate.values()) for candidate in scene.candidates])
        shared = (values[:, None] == values).sum(axis=(1, 2))
        clues = {"place": np.arange(len(values)), "value": values[:, 0], "shared": shared}
        for name, clue in clues.items():
            for extreme in (np.min, np.max):
                tied = clue == extreme(clue)
                right[name, extreme] += tied[scene.answer] / tied.sum() / len(scenes())
    chance = np.mean([1 / len(scene.candidates) for scene in scenes()])
    assert list(right.values()) == pytest.approx([chance] * 6, abs=0.02)


@pytest.mark.parametrize("name", FIGURES)
def test_every_change_of_a_value_shows(name):
    for seed in range(6):
        dice = Dice(name, seed)
        figure, style = FIGURES[name](dice), Style.random(dice)
        base = {key: dice.pick(attribute.values) for key, attribute in figure.attributes.items()}
        for key, attribute in figure.attributes.items():
            panels = []
            for value in dice.sample(attribute.values, min(9, len(attribute.values))):
                pen = Pen(style, Dice(0))
                figure.draw(pen, **{**base, key: value})
                panels.append(pen.panel().astype(int))
            for a, b in combinations(panels, 2):
                assert (np.abs(a - b) > 30).sum() >= 20, (seed, key, base)


def test_every_shape_count_and_category_comes_up():
    assert {(len(x.context), len(x.candidates)) for x in scenes()} == {
        (context, candidates) for context in SHAPES for candidates in range(4, 9)
    }
    assert {len(scene.plans) for scene in scenes()} == {1, 2, 3}
    assert set().union(*(scene.categories for scene in scenes())) == set(CATEGORIES)


def test_version_1_never_changes():
    told = [(x.figure_name, x.context, x.candidates, x.answer, x.style) for x in scenes()[:300]]
    assert hashlib.sha256(repr(told).encode()).hexdigest()[:16] == "4c5380f1bda45cd9"
    brightness = np.mean([np.concatenate(scene.draw()).mean() for scene in scenes()[:100]])
    assert brightness == pytest.approx(216.514, abs=0.01)


def test_batches_come_by_category_and_match_the_written_files(tmp_path):
    source = open_source("drawn", side=96)
    drawn = source.draw(range(len(CATEGORIES)), np.random.default_rng(0))
    assert drawn.membership.diagonal().all()
    assert source.description["context_panels"] == [3, 5, 8]

    assert main(["generate", "drawn", "--count=5", "--split=test", f"--out={tmp_path}"]) == 0
    batch, files = source.take("test", range(5)), list(read_puzzles(tmp_path))
    assert batch.labels["answers"].tolist() == [puzzle.answer for puzzle in files]
    for row, puzzle in enumerate(files):
        c, n = batch.inputs["context_count"][row], batch.labels["candidate_count"][row]
        np.testing.assert_array_equal(batch.inputs["context"][row, :c], puzzle.context)
        np.testing.assert_array_equal(batch.inputs["candidates"][row, :n], puzzle.candidates)
