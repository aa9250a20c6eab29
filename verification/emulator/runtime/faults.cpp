// Says what went wrong on the device, and on which of the library's own lines.
#include <cxxabi.h>

#include <cstdarg>
#include <cstdio>
#include <map>

#include "machine.h"

std::string text(const char* format, ...) {
    char buffer[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    return buffer;
}

// Inside a function of CUDA's headers, it is the line that called it.
static Site place_of(const Lane& lane) {
    Site place = module.sites[lane.site];
    for (Frame* frame = lane.frame; !place.file && frame->caller; frame = frame->caller)
        place = module.sites[frame->return_site];
    return place;
}

static std::string kernel_name() {
    const char* mangled = running->kernel->name;
    std::string name = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr) ?: mangled;
    for (std::string noise : {"void ", "(anonymous namespace)::"})
        if (name.rfind(noise, 0) == 0) name.erase(0, noise.size());
    return name.substr(0, name.find_first_of("<("));
}

[[noreturn]] static void fail_at(const Lane& lane, const char* kind, const std::string& message) {
    Site place = place_of(lane);
    fail_call(kind, place.file ?: "", place.line, "%s", message.c_str());
}

void fault(const Lane& lane, const char* kind, const std::string& what) {
    Triple block = lane.block->ctaid;
    fail_at(lane, kind, text("in %s, thread %u of block %u ", kernel_name().c_str(), lane.warpid * 32 + lane.laneid,
                             (block.z * grid.nctaid.y + block.y) * grid.nctaid.x + block.x) + what);
}

void unsupported_instruction(Thread* thread, const char* name) {
    fail_at(lane_of(thread), "unsupported", text("the emulator does not support %s", name));
}

void unsupported_call(const char* name) {
    fail_call("unsupported", nullptr, 0, "the emulator does not support %s", name);
}

struct ThreadGroup { const Lane* first; u64 count; };

// The threads that have not ended, by what they do and on which line. Those that run come first.
static std::map<std::pair<State, u32>, ThreadGroup> thread_groups() {
    std::map<std::pair<State, u32>, ThreadGroup> found;
    for (Cluster* cluster : resident_clusters)
        for (Block& block : cluster->blocks)
            for (Lane& lane : block.lanes)
                if (lane.state != State::ENDED)
                    found.try_emplace({lane.state, place_of(lane).line}, ThreadGroup{&lane, 0}).first->second.count++;
    return found;
}

void deadlock() {
    auto stuck = thread_groups();
    std::string message = "deadlock in " + kernel_name();
    int listed = 0;
    for (auto& [what, group] : stuck) {
        auto [state, line] = what;
        const char* doing = state <= State::PARKED ? "spinning on memory that nobody will change"
                            : state == State::AT_BLOCK ? "waiting for the rest of the block"
                            : state == State::AT_CLUSTER ? "waiting for the rest of the cluster"
                            : "waiting for other lanes of the warp";
        if (listed < 4)
            message += text("%s %lu %s %s (line %u)", listed++ ? "," : ":", group.count,
                            group.count == 1 ? "thread is" : "threads are", doing, line);
    }
    fail_at(*stuck.begin()->second.first, "deadlock", message);
}

void out_of_budget() {
    if (resident_clusters.empty()) fail_call("budget", nullptr, 0, "it was still making CUDA calls");
    fail_at(*thread_groups().begin()->second.first, "budget", kernel_name() + " was still running");
}
