"""The keys of `--set`: their types, the warning for one without effect, and the runs' names."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import pytest
from pydantic import ValidationError

from training import sets, sprites
from training.commands import puzzle_command
from training.commands.request import Request
from training.common.overrides import checked, split_pairs
from training.data.families import pgm
from training.data.families.pgm import PgmSettings
from training.data.pgm import PgmGenerator
from training.settings import Settings

#: The folders of runs, as the first release named them.
RELEASED_NAMES = {
    "pgm": ("pgm-slots-compact-attributes-ddpg-seed0"),
    "raven --variant raven-fair --seed 3": ("raven-raven-fair-slots-compact-attributes-ddpg-seed3"),
    "pgm --regime extrapolation --model len --curriculum uniform --batch-size 8 "
    "--set learning_rate=1 --set triples=Shape-Colour-AND,line_type_or": (
        "pgm-extrapolation-len-compact-attributes-uniform-seed0-9b776c4f"
    ),
    "raven --set random_labels=all --set teacher=new": (
        "raven-slots-compact-attributes-ddpg-seed0-4da908a1"
    ),
    "pgm --model vae-wren --set beta=2 --set pretrain_seed=5": (
        "pgm-vae-wren-compact-attributes-ddpg-seed0-1d4982ad"
    ),
    "pgm --model mlrn-p --size paper --set pretrain_steps=10": (
        "pgm-mlrn-p-paper-rules-ddpg-seed0-5471b6a3"
    ),
    "sets --set clip_norm=2": ("sets-comparator-compact-seed0-e45b5c54"),
    "sprites --attribute color --set encoder=cnn": (
        "sprites-colour-comparator-compact-seed0-25c0241f"
    ),
}


def plan(command):
    task, *argv = command.split()
    others = {"sets": sets.plan, "sprites": sprites.plan}
    return others.get(task, partial(puzzle_command.plan, task))(argv, Path("runs"))


@pytest.mark.parametrize("command", RELEASED_NAMES)
def test_a_command_finds_the_folders_that_the_first_release_made(command):
    assert plan(command).folder.path.name == RELEASED_NAMES[command]


def test_text_becomes_the_keys_type():
    pairs = [
        "learning_rate=1",
        " lesson_steps = 7",
        "distractors=Line-Colour,shape_size",
        "order=1",
    ]
    overrides = checked(split_pairs(pairs), Settings)
    assert list(overrides.values()) == [1.0, 7, "shape size,line color", "1"]
    assert [type(value) for value in overrides.values()] == [float, int, str, str]


@pytest.mark.parametrize("wrong", [{"rate": 1}, {"wear": 2}, {"schedule": "never"}])
def test_python_gets_the_same_checks(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        Settings(**wrong)
    with pytest.raises(ValidationError):
        replace(Settings(), **wrong)


def test_the_generators_defaults_are_those_that_a_run_records():
    recorded = asdict(PgmSettings())
    assert recorded.pop("distractor_mean") is PgmGenerator().distractor_mean is None
    assert PgmGenerator(**pgm.FAMILY.convert(recorded)) == PgmGenerator()


@pytest.mark.parametrize(
    "command, key, reason",
    [
        ("pgm --model len", "outliers=0.9", "the model is len"),
        ("pgm --model slots", "outliers=0.9", None),
        ("pgm --curriculum uniform", "teacher_noise=9", "the curriculum is uniform"),
        ("pgm --set teacher=paper", "teacher_noise=9", None),
        ("pgm --model len --size paper", "teacher_noise=9", None),
        (
            "pgm",
            "teacher_noise=9",
            "the practised teacher does not learn during a run; --set teacher=paper does",
        ),
        ("pgm --supervision answers", "rule_weight=2", "the supervision is answers"),
        ("pgm --supervision rules", "rule_weight=2", None),
        ("pgm --supervision rules", "attribute_weight=2", "the supervision is rules"),
        ("pgm --model wren", "beta=2", "pretrain_steps is 0"),
        ("pgm --model vae-wren", "beta=2", None),
        ("pgm --model len --size paper", "beta_2=0.9", "the optimizer is sgd"),
        ("sets --set optimizer=sgd", "beta_2=0.9", "the optimizer is sgd"),
        ("sprites --set pretrain_steps=0", "beta=2", "pretrain_steps is 0"),
    ],
)
def test_a_key_that_nothing_reads_gets_a_warning(command, key, reason, capsys):
    plan(f"{command} --set {key}").warn_of_unread()
    warning = f"warning: --set {key.partition('=')[0]} has no effect, since {reason}\n"
    assert capsys.readouterr().err == (warning if reason else "")


def test_a_request_records_the_command_that_repeats_it():
    settings = {"distraction": 0, "triples": "shape size AND"}
    request = Request(model="len", regime="interpolation", epochs=2, seed=4, settings=settings)
    asked, typed = puzzle_command.plan_request("pgm", request), request.words()
    repeated = puzzle_command.plan("pgm", typed)
    assert (asked.config, asked.folder.path) == (repeated.config, repeated.folder.path)
    assert asked.config.command.startswith("python -m training.pgm --regime interpolation --model")
