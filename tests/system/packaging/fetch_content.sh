source "$(dirname "$0")/common.sh"

git -C kiln init --quiet
git -C kiln add --all
git -C kiln -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet --message=Snapshot
CXX=clang++-19 build_and_check -DROUTE=FetchContent -DKILN_URL="file://$scratch/kiln" -DKILN_COMMIT="$(git -C kiln rev-parse HEAD)"
check_compiled build
