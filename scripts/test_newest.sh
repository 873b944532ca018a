#!/usr/bin/env bash
# Test the built wheel on the newest Python, with the newest release of every dependency: `make test-newest`.
# Any arguments name the tests to run in place of the usual share, such as tests/suite/test_suites.py.
set -euo pipefail
cd "$(dirname "$0")/.."

# The newest Python for which all our dependencies have wheels. conda-forge's solver cannot choose it, since
# its own builds of them come later. Raise it once numba, usually the last, supports the next one.
version=3.15

checkout=$PWD
environment=$checkout/.venv-newest
python=${NEWEST_PYTHON:-}
unset PYTHONPATH
export FAIRBENCH_OFFLINE=1

if [ -z "$python" ]; then
  prefix=$checkout/.venv-python-$version
  python=$prefix/bin/python
  if [ ! -x "$python" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "This needs Python $version. Run \`make test-newest NEWEST_PYTHON=/path/to/python$version\`," \
        "or install micromamba, which then gets it from conda-forge." >&2
      exit 1
    fi
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "python=$version"
  fi
fi

# Start afresh, or pip would keep the versions that it installed last time.
"$python" -m venv --clear "$environment"
PATH=$environment/bin:$PATH
mkdir "$environment/work"
cd "$environment/work" # in the checkout, Python would import the source and not the wheel
pip wheel --quiet --no-deps "$checkout"
wheel=$(echo ./*.whl)

# First what a user gets from `pip install .`, with none of the tests' packages.
pip install --quiet "$wheel"
python --version
pip freeze
fairbench run streaming
python -c '
import sys, fairbench
cells = fairbench.load("results/streaming").cells
print(cells.status.value_counts().to_string())
sys.exit(0 if set(cells.status) == {"ok"} else "Every cell should be ok.")'

pip install --quiet --prefer-binary "$wheel[test]"
# Workers import the learners that the tests define. This link lets them, and keeps the source out of reach.
ln -s "$checkout/tests" tests
chosen=()
for path in "$@"; do
  chosen+=("$checkout/$path")
done
if [ $# -eq 0 ]; then
  chosen=("$checkout/tests")
  # These are slow, and test our own logic more than our use of libraries.
  for name in analysis report/test_{terminal,main_table}.py \
    methods/test_{nested_parts,wrappers}.py protocols/test_shift_and_noise.py results/test_untrusted_folders.py \
    standard/test_editions.py plugins/test_{acs,adaptive_trees,cart_splits,chunks,online_groups}.py; do
    chosen+=("--ignore=$checkout/tests/$name")
  done
fi
FAIRBENCH_TEST_NEWEST=1 PYTHONPATH=$PWD pytest --numprocesses 2 -m "not slow" "${chosen[@]}"
