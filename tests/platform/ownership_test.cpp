#include "support/support.hpp"

#include <kiln/platform/draft_file.hpp>

#include <csignal>

#include <grp.h>
#include <sys/wait.h>

namespace fs = std::filesystem;
using kiln::detail::disk_cache, kiln::detail::draft_file;

namespace {

constexpr uid_t stranger = 54321;
constexpr gid_t their_group = 54322;
const std::string key(64, 'a');

void give_away(const std::string& path) {
    if (chown(path.c_str(), stranger, their_group) != 0) SKIP("only root can make files of another user");
}

bool is_strangers(const std::string& path) {
    struct stat info{};
    return stat(path.c_str(), &info) == 0 && info.st_uid == stranger && info.st_gid == their_group;
}

std::ptrdiff_t entries_in(const std::string& folder) { return std::distance(fs::directory_iterator{folder}, {}); }

void save(const std::string& path, const std::string& contents) {
    draft_file file{path};
    file.write(contents);
    file.commit();
}

/// The status of a forked process that does `work`.
int status_after(const std::function<void()>& work) {
    const pid_t process = fork();
    if (process == 0) {
        try {
            work();
        } catch (const kiln::error&) {
            _exit(1);
        }
        _exit(0);
    }
    int status = -1;
    waitpid(process, &status, 0);
    return status;
}

}  // namespace

TEST_CASE("a cache folder or entry that others may write to is not used", "[platform]") {
    const test::scratch_folder folder;
    disk_cache cache{folder.path(), 1000};
    const mode_t usual = umask(0);
    cache.store(key, "code");
    umask(usual);
    REQUIRE(cache.find(key) == "code");

    const fs::perms opened = GENERATE(fs::perms::group_write, fs::perms::others_write);
    SECTION("the entry, which is then replaced") {
        fs::permissions(folder.path(key + ".kiln"), opened, fs::perm_options::add);
        CHECK_FALSE(cache.find(key));
        cache.store(key, "own code");
        CHECK(cache.find(key) == "own code");
    }
    SECTION("the folder") {
        fs::permissions(folder.path(), opened, fs::perm_options::add);
        CHECK_FALSE(cache.find(key));
        cache.store(std::string(64, 'b'), "more");
        CHECK(entries_in(folder.path()) == 1);
    }
}

TEST_CASE("a cache folder or entry that another user owns is not used", "[platform]") {
    const test::scratch_folder folder;
    disk_cache cache{folder.path(), 1000};
    cache.store(key, "code");
    give_away(folder.path(GENERATE(key + ".kiln", "")));
    CHECK_FALSE(cache.find(key));
}

TEST_CASE("an oversized cache entry is a miss, and is not read", "[platform]") {
    const test::scratch_folder folder;
    disk_cache cache{folder.path(), UINT64_MAX};
    cache.store(key, std::string(2000, 'x'));
    CHECK_FALSE(disk_cache{folder.path(), 1000}.find(key));
    fs::resize_file(folder.path(key + ".kiln"), std::uint64_t{1} << 40);  // it takes no room
    CHECK_FALSE(cache.find(key));
}

TEST_CASE("root leaves no cache in a user's home", "[platform]") {
    const test::scratch_folder home;
    give_away(home.path());
    disk_cache{home.path(".cache/kiln"), 1000}.store(key, "code");
    CHECK(entries_in(home.path()) == 0);
}

TEST_CASE("a saved file keeps its owner and its group", "[platform][unsanitized]") {
    const test::scratch_folder folder;
    const std::string path = folder.write("a.npy", "the old contents");
    give_away(path);
    SECTION("when root saves it") { save(path, "new"); }
    SECTION("when a member of its group does") {
        fs::permissions(folder.path(), fs::perms::all);
        fs::permissions(path, fs::perms::group_write, fs::perm_options::add);
        CHECK(status_after([&] {
                  if (chdir(folder.path().c_str()) == 0 && setgroups(1, &their_group) == 0 && setuid(stranger + 2) == 0)
                      save("a.npy", "new");
              }) == 0);
    }
    CHECK(is_strangers(path));
    CHECK(kiln::detail::read_file(path) == "new");
    CHECK(entries_in(folder.path()) == 1);
}

TEST_CASE("a later save removes the drafts of killed ones, and no others", "[platform][unsanitized]") {
    const test::scratch_folder folder;
    const int status = status_after([&] {
        const draft_file file{folder.path("killed.npy")};
        file.write(std::string{"half"});
        std::raise(SIGKILL);
    });
    REQUIRE(WIFSIGNALED(status));

    // As on a file system where drafts have names.
    folder.write(".kiln-draft-1-0", "abandoned");
    const auto held = kiln::detail::open_file(folder.write(".kiln-draft-2-0", "slow"), O_RDWR);
    kiln::detail::drafts::mark_in_use(held);
    for (const fs::path& file : fs::directory_iterator{folder.path()})
        fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::minutes{2});
    folder.write(".kiln-draft-3-0", "recent");

    save(folder.path("a.npy"), "new");
    CHECK(fs::exists(folder.path(".kiln-draft-2-0")));
    CHECK(fs::exists(folder.path(".kiln-draft-3-0")));
    CHECK(entries_in(folder.path()) == 3);
}
