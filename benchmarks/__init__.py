"""Measurements behind the figures in `docs/results.md`. `python -m benchmarks` runs them all."""

import serving  # noqa: F401  It turns ONNX Runtime's telemetry off, also for subprocesses.
