"""A flag for the command line. Skylib has one too, but would be a further dependency."""

def _choice_flag_impl(ctx):
    if ctx.build_setting_value not in ctx.attr.values:
        fail("--{} must be one of {}.".format(ctx.label, ", ".join(ctx.attr.values)))
    return []

choice_flag = rule(
    implementation = _choice_flag_impl,
    attrs = {"values": attr.string_list()},
    build_setting = config.string(flag = True),
)
