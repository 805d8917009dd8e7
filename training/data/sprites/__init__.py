"""dSprites (Matthey et al.): drawn from its latents, or read from its files."""

from training.data.sprites.collection import Sprites, colors, generated_sprites
from training.data.sprites.drawing import draw
from training.data.sprites.files import read_sprites, write_sprites
from training.data.sprites.latents import LATENTS

__all__ = [
    "LATENTS",
    "Sprites",
    "colors",
    "draw",
    "generated_sprites",
    "read_sprites",
    "write_sprites",
]
