"""RAVEN, I-RAVEN and RAVEN-FAIR puzzles, ruled and drawn as the official ones are."""

from training.data.raven.drawing import draw
from training.data.raven.files import parse_xml, to_xml
from training.data.raven.generator import RavenGenerator
from training.data.raven.scene import Scene

__all__ = ["RavenGenerator", "Scene", "draw", "parse_xml", "to_xml"]
