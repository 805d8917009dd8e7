"""RAVEN (Zhang et al., 2019), and its variants with fairer wrong answers."""

from functools import partial

from training.data.families.family import Versions, slotted_family
from training.data.generated import open_generated
from training.data.raven import RavenGenerator, to_xml
from training.data.raven.generator import VARIANTS
from training.data.raven.regimes import REGIMES

FAMILY = slotted_family(
    name="raven",
    generate=partial(open_generated, "raven"),
    title="RAVEN",
    regimes=Versions(tuple(REGIMES), RavenGenerator.regime),
    variants=Versions(tuple(VARIANTS), RavenGenerator.variant),
    tfds="generated_raven",
    companions=lambda scene: {".xml": to_xml(scene)},
)
