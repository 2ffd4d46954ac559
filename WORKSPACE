workspace(name = "isotrace")

load("//third_party:dependencies.bzl", "isotrace_dependencies")
load("//third_party:stand_ins.bzl", "builtin_rule_stand_ins")

builtin_rule_stand_ins()

isotrace_dependencies()
