"""The three packages each describe the families and the models. Here they are held together."""

import pytest

from keras_relational import models
from keras_relational.models.slots.families import FAMILIES as SLOT_FAMILIES
from serving.formats.npz import from_arrays
from serving.formats.puzzle import PANEL_SIDE
from training.common.overrides import keys_of
from training.curricula.table import KINDS
from training.data.families.table import FAMILIES
from training.data.opening import open_source
from training.settings import Settings
from training.settings.curricula import CurriculumSettings
from training.solvers.table import SOLVERS


def test_training_and_the_library_agree_on_every_model():
    assert set(SOLVERS) == set(models.SPECS)
    arguments = {"latents": "latents", "projections": "projections", "combiner": "dense"}
    for name, solver in SOLVERS.items():
        spec = models.SPECS[name]
        assert tuple(solver.recipes) == spec.sizes, name
        assert solver.slots == (name in models.SLOT_NAMES), name
        families = spec.families or (SLOT_FAMILIES if solver.slots else ())
        assert set(solver.families or ()) == set(families), name
        assert solver.eight_candidates == spec.eight_candidates, name
        assert (solver.slots, solver.any_matrix) == (
            "explain" in spec.takes,
            "colour" in spec.takes,
        )
        assert solver.side == (models.GENERAL_SIDE if solver.any_matrix else PANEL_SIDE), name
        for key, argument in arguments.items():
            assert (key in solver.reads) == (argument in spec.takes), (name, key)
        for recipe in solver.recipes.values():
            Settings(**{**recipe.settings, **solver.fine_tuning})


def test_every_key_of_the_curricula_has_a_reader():
    assert {key for kind in KINDS.values() for key in kind.reads} == {*keys_of(CurriculumSettings)}


def test_families_name_models_that_serve_them():
    assert {name for name, family in FAMILIES.items() if family.has_slots} == set(SLOT_FAMILIES)
    for family in FAMILIES.values():
        for model in filter(None, (family.model, family.labelled_model)):
            assert family.name in (SOLVERS[model].families or FAMILIES)


@pytest.mark.parametrize("name", SLOT_FAMILIES)
def test_a_familys_labels_fit_its_slot_model_and_its_files(name):
    source, known = open_source(name, by_slot=True), SLOT_FAMILIES[name]
    batch = source.take("test", range(14))
    rules = (len(known.directions), len(known.attributes[0]), len(known.relations))
    assert batch.labels["relations"].shape[1:] == rules
    assert batch.labels["objects"].max() < known.values
    assert batch.inputs["context"].shape[1:] == (8, FAMILIES[name].side, FAMILIES[name].side)
    for index, bits in enumerate(batch.labels["rules"]):
        served = from_arrays(source.arrays(source.generator.scene("test", index)), "puzzle.npz")
        assert served.family == name and served.meta_target.tolist() == bits.tolist()
        words = {word for rule in served.rules for word in rule.replace("/", " ").split()}
        assert {word for word, bit in zip(known.rule_bits, bits, strict=True) if bit} == words
