workspace(name = "isotrace")

load("//third_party:dependencies.bzl", "isotrace_dependencies")
load("//third_party:mpi.bzl", "mpi")
load("//third_party:stand_ins.bzl", "builtin_rule_stand_ins")

builtin_rule_stand_ins()

isotrace_dependencies()

mpi(
    name = "mpich",
    package = "mpich",
)

# Tests may run as root, on fewer cores than ranks, and on a machine without ssh.
mpi(
    name = "openmpi",
    options = "--allow-run-as-root --map-by :OVERSUBSCRIBE --bind-to none --prtemca plm_ssh_agent false",
    package = "openmpi",
)
