#include "cluster/script.h"

#include "base/embedded.h"

extern const struct embedded_file CLUSTER_SCRIPTS[];

// A store's Lua has no `require`. So each file becomes a function, which is handed those that it
// uses as `...`.
static const struct {
    const char *name;
    const char *file;
    const char *uses;
} PARTS[] = {
    {"run", "run.lua", ""},
    {"lanes", "lanes.lua", "run"},
    {"members", "members.lua", "run, lanes"},
    {"facts", "facts.lua", "run"},
    {"leases", "leases.lua", "run, members"},
    {"result", "main.lua", "run, lanes, members, facts, leases"},
};

void script_append(struct buffer *out) {
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        slice text = embedded_find(CLUSTER_SCRIPTS, slice_of(PARTS[i].file));
        buffer_printf(out, "local %s = (function(...) %.*s end)(%s)\n", PARTS[i].name,
                      SLICE_ARGS(text), PARTS[i].uses);
    }
    buffer_append(out, SLICE("return result\n"));
}
