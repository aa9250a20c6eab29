// Reports each access and fence, up to as many as its setting says.
#include <cstdlib>

#include "machine.h"

static struct Recorder : Observer {
    using Observer::Observer;
    int left;

    void record(const char* kind, const Site& site) {
        const char* orderings[] = {"weak", "volatile", "mmio", "relaxed", "acquire", "release", "acq_rel", "sc"};
        const char* scopes[] = {"no_scope", "cta", "cluster", "gpu", "sys"};
        add_report(R"({"line": %u, "seen": "%s %s %s", "opcode": "%s"})", site.line, kind, orderings[site.ordering], scopes[site.scope], site.opcode);
    }

    void on_begin(const char* settings) override { left = atoi(settings); }
    void on_fence(Lane&, const Site& site) override { record("fence", site); }

    bool on_access(const MemoryAccess& access) override {
        record(access.kind == READ ? "read" : access.kind == WRITE ? "write" : "atomic", access.site());
        return --left > 0;
    }
} recorder("Recorder");
