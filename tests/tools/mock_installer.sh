#!/usr/bin/env bash
# Stands in for micromamba, mamba or conda. It notes each call in $MOCK_STATE/calls, and installs a
# Bazel that prints its arguments. MOCK_BEHAVIOUR may be `fail`, or `wait` for $MOCK_STATE/go.
set -eu

echo "${0##*/} $*" >>"$MOCK_STATE/calls"
while [[ $1 != --prefix ]]; do shift; done
prefix=$2

# Like the real ones, it refuses a folder that is in the way.
mkdir "$prefix" "$prefix/bin"
touch "$MOCK_STATE/started"
case ${MOCK_BEHAVIOUR:-} in
  fail) echo "the network is down" && exit 1 ;;
  wait) until [[ -e $MOCK_STATE/go ]]; do sleep 0.02; done ;;
esac

cat >"$prefix/bin/bazel-real" <<'BAZEL'
#!/usr/bin/env bash
printf '[%s]' "$CC" "$@"
exit "${MOCK_BAZEL_STATUS:-0}"
BAZEL
chmod +x "$prefix/bin/bazel-real"
