"""The tuning knobs behind `--set KEY=VALUE`.

Each part of a run has its keys in a module here. A task's settings inherit from its parts', so
every key is a plain attribute, and `config.json` stores them as one flat table. The classes'
docstrings give the keys' meanings to `--help` and to the manual's reference.
"""

from training.settings.curricula import SHARED_TEACHER as SHARED_TEACHER
from training.settings.loop import LoopSettings as LoopSettings
from training.settings.models import EncoderSettings as EncoderSettings
from training.settings.tasks import SetSettings as SetSettings
from training.settings.tasks import Settings as Settings
from training.settings.tasks import SpriteSettings as SpriteSettings
