"""Link flags for the libraries that bundle.sh packs."""

# The helpers for 16-bit floats come from the static library, since an older system's libgcc_s
# lacks them. Unlike -static-libgcc, this leaves the unwinder shared.
PORTABLE_LINKOPTS = ["-l:libgcc.a"]
