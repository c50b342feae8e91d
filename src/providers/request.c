// Reads the top-level fields of a request.
//
// For a body that is valid JSON we must see the same `model` as the provider will, or a caller
// could have a key spent on a model that its pool does not offer. So keys are compared decoded,
// and a second `model` is refused.
#include "providers/request.h"

#include "providers/conversation.h"

struct reading {
    struct request_scan *scan;
    enum api api;
    struct cursor cursor;
    slice model; // as written; its `data` is NULL until it is seen
    uint64_t cache_key;
    struct opening opening;
};

static uint64_t name_of_string(slice value) {
    return value_is_string(value) && !value_is_empty(value) ? name_of(value_unquoted(value)) : 0;
}

static void read_plain_field(struct reading *reading, slice key, slice value) {
    struct request_scan *scan = reading->scan;
    if (IS(key, "stream")) {
        scan->stream = IS(value, "true");
    } else if (IS(key, "prompt_cache_key") || IS(key, "session_id")) {
        reading->cache_key += name_of_string(value);
    } else if (reading->api == API_RESPONSES && IS(key, "previous_response_id")) {
        scan->previous_response = name_of_string(value);
        scan->bound_to_account |= scan->previous_response != 0;
    } else if (reading->api == API_RESPONSES && IS(key, "conversation")) {
        slice id = value_is_string(value) ? value : value_member(value, SLICE("id"));
        reading->cache_key += name_of_string(id);
        scan->bound_to_account |= !value_is_empty(value);
    }
}

static void read_field(struct reading *reading, slice key, bool needs_opening) {
    struct cursor *cursor = &reading->cursor;
    bool is_responses = reading->api == API_RESPONSES;
    if (is_responses ? IS(key, "input") : needs_opening && IS(key, "messages"))
        opening_read_messages(&reading->opening, cursor, is_responses);
    else if (needs_opening && (IS(key, "system") || IS(key, "instructions")))
        opening_read_instructions(&reading->opening, cursor);
    else
        read_plain_field(reading, key, cursor_take(cursor));
}

// Some servers match keys in any case of letters, so "Model" would override our choice there.
static bool names_the_model(slice key) {
    return slice_equals_nocase(key, SLICE("model"));
}

static const char *read_fields(struct reading *reading, bool needs_opening) {
    slice key;
    for (int fields = 1; cursor_next_key(&reading->cursor, &key); fields++) {
        if (fields > REQUEST_MAX_FIELDS)
            return "the body has more than 1024 top-level fields";
        if (!names_the_model(key))
            read_field(reading, key, needs_opening);
        else if (reading->model.data)
            return "the body has more than one \"model\" field";
        else if (!IS(key, "model"))
            return "the \"model\" field must be spelled in lower case";
        else
            reading->model = cursor_take(&reading->cursor);
    }
    if (cursor_finish(&reading->cursor))
        return NULL;
    return reading->cursor.fault == CURSOR_TOO_DEEP
               ? "the body's JSON is nested more than 512 levels deep"
               : "the body is not valid JSON: it is malformed, cut short or followed by more";
}

static const char *decode_model(struct request_scan *scan, slice value) {
    if (IS(value, "null"))
        return NULL;
    if (!value_is_string(value))
        return "the \"model\" field must be a string";
    slice name = value_decode(value, scan->model, sizeof scan->model);
    if (name.size > REQUEST_MAX_MODEL)
        return "the model's name is longer than 256 bytes";
    for (size_t i = 0; i < name.size; i++)
        if ((unsigned char)name.data[i] < ' ' || name.data[i] == 0x7f)
            return "the model's name holds a control character";
    return NULL;
}

const char *request_scan(struct request_scan *scan, enum api api, struct headers headers,
                         slice body) {
    *scan = (struct request_scan){0};
    struct reading reading = {.scan = scan, .api = api, .cursor = cursor_over(without_bom(body))};
    if (cursor_peek(&reading.cursor) != '{')
        return body.size ? "the body is not a JSON object" : "the body is empty, not a JSON object";
    cursor_enter(&reading.cursor, '{');
    const char *inside = reading.cursor.at;
    bool has_fields = cursor_peek(&reading.cursor) != '}';

    bool converses = api == API_CHAT || api == API_MESSAGES || api == API_RESPONSES;
    uint64_t session = conversation_from_headers(headers);
    const char *problem = read_fields(&reading, converses && !session);
    if (problem)
        return problem;
    uint64_t stated = session ? session : reading.cache_key;
    scan->conversation = stated ? stated : opening_name(&reading.opening);
    scan->bound_to_account |= api == API_RESPONSES && reading.opening.holds_account_state;

    scan->model_offset = (size_t)((reading.model.data ? reading.model.data : inside) - body.data);
    scan->model_size = reading.model.size;
    if (reading.model.data)
        return decode_model(scan, reading.model);
    scan->model_prefix = SLICE("\"model\":");
    scan->model_suffix = has_fields ? SLICE(",") : SLICE("");
    return NULL;
}
