"""Real puzzles of any number, prepared once into tar shards with an SQLite index."""

from training.data.shards.feeds import Feed, path_feed
from training.data.shards.preparing import prepare
from training.data.shards.reading import ShardedPuzzles

__all__ = ["Feed", "ShardedPuzzles", "path_feed", "prepare"]
