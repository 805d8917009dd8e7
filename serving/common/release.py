"""The release's number, for installs that have no `keras_relational` to ask."""

#: A test holds it equal to `keras_relational.__version__`.
VERSION = "0.1.0"
