"""The names in a folder of prepared shards, which training writes and every command reads."""

#: The file that marks such a folder. It is written last.
MANIFEST = "prepared.json"
SHARD = "shard-{:05d}.tar"
SHARD_PATTERN = "shard-*.tar"
INDEX = "index.sqlite"
