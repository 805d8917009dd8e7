"""RAVEN (Zhang et al., 2019), and its variants with fairer wrong answers."""

from functools import partial

from training.data.generated import open_generated
from training.data.raven import RavenGenerator, to_xml
from training.data.raven.generator import VARIANTS
from training.families.family import Family, Versions

FAMILY = Family(
    name="raven",
    generate=partial(open_generated, "raven"),
    title="RAVEN",
    variants=Versions(tuple(VARIANTS), RavenGenerator.variant),
    model="latent",
    labelled_model="slots",
    supervision=None,
    any_shape=False,
    has_slots=True,
    own_command=True,
    tfds="generated_raven",
    as_files=True,
    companions=lambda scene: {".xml": to_xml(scene)},
)
