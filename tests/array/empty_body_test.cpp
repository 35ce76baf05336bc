#include "support/support.hpp"

#include <fstream>

TEST_CASE("a branch that does nothing gets a kernel, without which older drivers hang", "[graph][conditional]") {
    const auto flag = kiln::ones<bool>({});
    const auto nothing = kiln::capture([] {});
    const bool holds_empty_graph = GENERATE(false, true);
    const auto branch = kiln::capture([&] {
        kiln::if_then(flag, [&] {
            if (holds_empty_graph) nothing.launch();
        });
    });
    branch.launch();
    kiln::context::current().synchronize();

    if (!test::is_simulated()) return;  // the real driver draws graphs in its own way
    const test::scratch_folder folder;
    branch.save_dot(folder.path("branch.dot"));
    std::ifstream drawing{folder.path("branch.dot")};
    int kernels = 0;
    for (std::string line; std::getline(drawing, line);) kernels += line.find("KERNEL") != std::string::npos ? 1 : 0;
    CHECK(kernels == 2);  // one sets the condition
}
