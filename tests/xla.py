"""Values of `XLA_FLAGS` with which XLA compiles sooner, since most tests run a program briefly."""

_FLAGS = (
    "--xla_backend_optimization_level={} --xla_llvm_disable_expensive_passes=true "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters"
)
#: What every test gets. Programs run nearly as fast as they do for users.
LESS_OPTIMISED = _FLAGS.format(1)
#: For a command that compiles much and runs little. Drawing puzzles is then ten times slower.
UNOPTIMISED = _FLAGS.format(0)
