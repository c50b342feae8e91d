// The request scanner against jansson: on any body that jansson reads, the two agree.
#include "fuzz.h"

#include "base/buffer.h"
#include "providers/request.h"
#include "providers/skip.h"

#include <jansson.h>

static json_t *parse(slice text) {
    return json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, NULL);
}

static void check_both_instruction_sets_agree(slice text) {
    for (const char *closer = "\"]}"; *closer; closer++) {
        struct skipped one = skip_past(text.data, text.data + text.size, *closer, 5);
        struct skipped other = skip_past_portably(text.data, text.data + text.size, *closer, 5);
        ASSERT(one.after == other.after && one.too_deep == other.too_deep);
    }
}

static void check_only_the_model_changes(const struct request_scan *scan, slice body,
                                         json_t *expected) {
    SCOPED_BUFFER(sent);
    buffer_append(&sent, slice_take(body, scan->model_offset));
    buffer_append(&sent, scan->model_prefix);
    buffer_append(&sent, SLICE("\"other\""));
    buffer_append(&sent, scan->model_suffix);
    buffer_append(&sent, slice_skip(body, scan->model_offset + scan->model_size));
    json_t *actual = parse(buffer_slice(&sent));
    json_object_set_new(expected, "model", json_string("other"));
    ASSERT(json_equal(actual, expected));
    json_decref(actual);
}

static void compare(const struct request_scan *scan, const char *problem, slice body,
                    json_t *document) {
    if (!json_is_object(document)) {
        ASSERT(problem);
    } else if (problem) {
        ASSERT(strstr(problem, "model") || strstr(problem, "more than"));
    } else {
        const char *model = json_string_value(json_object_get(document, "model"));
        ASSERT(strcmp(scan->model, model ? model : "") == 0);
        ASSERT(scan->stream == json_is_true(json_object_get(document, "stream")));
        check_only_the_model_changes(scan, body, document);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice body = {(const char *)data, size};
    enum api api = take_choice(&body, API_COUNT);
    check_both_instruction_sets_agree(body);
    struct request_scan scan;
    const char *problem = request_scan(&scan, api, (struct headers){0}, body);
    ASSERT(problem || scan.model_offset + scan.model_size < body.size);
    // jansson overlooks a NUL that follows a number or a word.
    json_t *document = memchr(body.data, 0, body.size) ? NULL : parse(body);
    if (document)
        compare(&scan, problem, body, document);
    json_decref(document);
    return 0;
}
