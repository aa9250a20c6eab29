// The program's view of files. It runs in a scratch folder, with links to what it may read. Whatever
// it writes lands in that folder, under any name, so the user's own files stay as they are.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "api.h"

namespace fs = std::filesystem;

std::string refused_file;
static fs::path scratch;

void link_readable_files() {
    std::error_code ignored;  // A link that fails shows when its file is opened.
    std::ifstream links(".kernelforge-links");
    for (std::string name, target; getline(links, name, '\0') && getline(links, target, '\0');)
        fs::create_directories(fs::path(name).parent_path(), ignored), fs::create_symlink(target, name, ignored);
    scratch = fs::current_path();
}

// Where the program's own version of a file is, if it has or is to have one.
static std::string redirected(const char* name, bool writes, bool keeps_content) {
    if (scratch.empty() || !name) return name ?: "";
    std::error_code error;
    fs::path real = fs::weakly_canonical(fs::absolute(name, error), error);
    bool is_outside = !error && !real.empty() && real.native().rfind(scratch.native() + "/", 0) && real.native().rfind("/dev/", 0) && real.native().rfind("/proc/", 0);
    fs::path own = scratch / ".written" / real.relative_path();
    if (!is_outside || !(writes || fs::is_regular_file(own, error))) return name;
    if (writes && !fs::exists(own, error)) {
        fs::create_directories(own.parent_path(), error);
        if (std::ifstream before(keeps_content ? real : "", std::ios::binary); before) std::ofstream(own, std::ios::binary) << before.rdbuf();
        add_note(text("What it wrote to %s went to a scratch folder", name));
    }
    return own;
}

static void note_refusal(const char* name) {
    int cause = errno;
    if (cause == EACCES) add_note(text("It was not allowed to open %s; name that file among its arguments", (refused_file = name).c_str()));
    errno = cause;
}

#define STREAM_OPENER(function)                                                                      \
    EXPORT FILE* own_##function(const char*, const char*) __asm__(#function);                        \
    FILE* own_##function(const char* name, const char* mode) {                                       \
        static auto real = reinterpret_cast<decltype(&own_##function)>(dlsym(RTLD_NEXT, #function)); \
        FILE* opened = real(redirected(name, strpbrk(mode, "wa+"), *mode != 'w').c_str(), mode);     \
        return opened ?: (note_refusal(name), opened);                                               \
    }
#define DESCRIPTOR_OPENER(function)                                                                  \
    EXPORT int own_##function(const char*, int, mode_t) __asm__(#function);                          \
    int own_##function(const char* name, int flags, mode_t mode) {                                   \
        int opened = openat(AT_FDCWD, redirected(name, flags & O_ACCMODE, !(flags & O_TRUNC)).c_str(), flags, mode); \
        return opened < 0 ? note_refusal(name), opened : opened;                                     \
    }

STREAM_OPENER(fopen)
STREAM_OPENER(fopen64)
DESCRIPTOR_OPENER(open)
DESCRIPTOR_OPENER(open64)
