#include "findings.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <array>
#include <cstdarg>
#include <map>
#include <set>
#include <vector>

#include "call.h"

std::recursive_mutex findings_mutex;

struct CountedFinding { Kind kind; Where places[2]; Finding finding; u64 number, count, reported; };

static std::map<std::array<u64, 5>, CountedFinding> findings;
static std::vector<CountedFinding*> changed_findings;

Finding* count_finding(Kind kind, u32 variant, Where first, Where second) {
    if (ignores_findings) return nullptr;
    auto key_of = [](Where place) { return std::pair<u64, u64>(u64(place.file), place.file ? place.line : place.stack); };
    auto [low, high] = std::minmax({key_of(first), key_of(second)});
    auto [at, is_new] = findings.try_emplace({u64(kind) << 32 | variant, low.first, low.second, high.first, high.second});
    CountedFinding& counted = at->second;
    if (is_new) counted = {kind, {first, second}, {}, findings.size()};
    if (counted.count++ == counted.reported) changed_findings.push_back(&counted);
    return is_new ? &counted.finding : nullptr;
}

void report_findings() {
    const char* kinds[] = {"race", "uninitialized", "out_of_bounds", "misaligned", "use_after_free", "barrier", "deadlock", "assertion", "api_error", "leak"};
    std::lock_guard lock(findings_mutex);
    for (CountedFinding* each : changed_findings) {
        const Finding& finding = each->finding;
        std::string details = each->reported ? "" : text(
            R"(, "kind": "%s", "is_warning": %s, "texts": [%s, %s, %s], "places": [%s, %s], "labels": [%s, %s])", kinds[each->kind],
            finding.is_warning ? "true" : "false", as_json(finding.summary).c_str(), as_json(finding.reason).c_str(), as_json(finding.remedy).c_str(),
            as_json(each->places[0]).c_str(), as_json(each->places[1]).c_str(), as_json(finding.labels[0]).c_str(), as_json(finding.labels[1]).c_str());
        add_report(R"({"finding": %lu, "count": %lu%s})", each->number, each->count, details.c_str());
        each->reported = each->count;
    }
    changed_findings.clear();
}

void forget_findings() { findings.clear(), changed_findings.clear(); }

void add_note(const std::string& note) {
    static std::set<std::string> reported;
    std::lock_guard lock(findings_mutex);
    if (module.checks && reported.insert(note).second) add_report(R"({"note": %s})", as_json(note).c_str());
}

static std::vector<std::string> stacks = {""};

// The program's own frames, as offsets for addr2line.
u32 host_stack() {
    static std::map<std::vector<void*>, u32> numbers;
    if (!module.checks) return 0;
    std::vector<void*> frames(48);
    frames.resize(backtrace(frames.data(), frames.size()));
    std::lock_guard lock(findings_mutex);
    auto [at, is_new] = numbers.try_emplace(frames, stacks.size());
    if (!is_new) return at->second;
    std::string& offsets = stacks.emplace_back();
    bool is_exact = false;  // Only the frame that a signal interrupted has no return address.
    for (void* frame : frames) {
        Dl_info found = {};
        link_map* object = nullptr;
        dladdr1(frame, &found, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
        if (object && !*object->l_name) offsets += text("%lx ", u64(frame) - object->l_addr - !is_exact);
        is_exact = object && *object->l_name && !found.dli_sname && std::string(object->l_name).find("libc.") != std::string::npos;
    }
    return at->second;
}

std::string mention(Where place) {
    return place.file ? text("%s:%u", place.file, place.line) : "<at " + stacks[place.stack] + ">";
}

std::string text(const char* format, ...) {
    char* buffer;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&buffer, format, arguments) < 0) return format;
    va_end(arguments);
    std::string found = buffer;
    return free(buffer), found;
}

std::string as_json(const std::string& plain) {
    std::string quoted = "\"";
    for (u8 byte : plain) quoted += byte < ' ' || byte == '"' || byte == '\\' ? text("\\u%04x", byte) : std::string(1, byte);
    return quoted + '"';
}

std::string as_json(Where place) {
    return place.file ? text("[%s, %u]", as_json(place.file).c_str(), place.line) : as_json(stacks[place.stack]);
}

std::string plain_name(const char* symbol) {
    std::string mangled = symbol, name;
    mangled.erase(std::min(mangled.size(), mangled.find("$unit")));
    char* demangled = mangled.rfind("_Z", 0) ? nullptr : abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr);
    int depth = 0;
    for (char each : demangled ? demangled : mangled) {
        depth += each == '<' || each == '(';
        if (!depth) each == ':' || each == ' ' ? name.clear() : name.push_back(each);
        depth -= each == '>' || each == ')';
    }
    return free(demangled), name;
}
