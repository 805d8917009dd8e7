"""The tuning knobs behind `--set KEY=VALUE`.

A task's settings inherit from its parts', so `config.json` stores every key in one flat table.
The classes' docstrings give the keys' meanings to `--help` and to the manual's reference.
"""

from training.settings.curricula import SHARED_TEACHER as SHARED_TEACHER
from training.settings.loop import EncoderSettings as EncoderSettings
from training.settings.loop import LoopSettings as LoopSettings
from training.settings.tasks import SetSettings as SetSettings
from training.settings.tasks import Settings as Settings
from training.settings.tasks import SpriteSettings as SpriteSettings
