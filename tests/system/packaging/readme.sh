# The commands of README.md and docs/performance.md, in a new copy of the checkout and with no GPU.
source "$(dirname "$0")/common.sh"

# The tests are too long to run twice, so that command need only be the one that CI starts with.
commands=$(documented README.md)
expect "the command that tests" "$(sed -n 's/ *#.*//; /run test/p' <<<"$commands")" "$(grep '^\./run' kiln/.ci/run)"
benchmarks=$(documented docs/performance.md)

cd kiln
export LD_LIBRARY_PATH= CUDA_VISIBLE_DEVICES=
demos=$(bash -euc "$(grep '^\./run demo' <<<"$commands")")
expect_in "what the demos print" "$demos" "Priced "
expect_in "what the demos print" "$demos" "Its area is 1.5"

# With no GPU, only the host's build is timed.
results=$(bash -euc "$(grep -v '^\./run \(demo\|test\)' <<<"$commands")")
expect_in "the results" "$results" "| host_build (s)"
expect_in "the results" "$results" "| host_build_compiled (s)"
bash -euxc "$benchmarks"
