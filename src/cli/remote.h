// Calls a running gateway from a command: at the settings' LISTEN address, with ADMIN_TOKEN where
// that is set, else TOKEN. Get the settings with settings_for_client().
//
//     SCOPED_BUFFER(error);
//     SCOPED_JSON(reply) = remote_call(config, "GET", "/admin/keys", &error);
//     if (!reply)
//         return command_failure("%.*s", SLICE_ARGS(buffer_slice(&error)));
#pragma once

#include "config/config.h"

#include <jansson.h>

#define SCOPED_JSON(name) json_auto_t *name

// Waits for the reply, a JSON object with status 200. For anything else it returns NULL, and
// appends to `error` what went wrong and what to do about it. `target` is a path with its query.
MUST_CHECK json_t *remote_call(const struct config *config, const char *method, const char *target,
                               struct buffer *error);

// Appends "?name=value" or "&name=value" to a target, with the value percent-encoded.
void remote_add_parameter(struct buffer *target, const char *name, slice value);

// A member of an object in a reply; 0 or "" if it is missing, null or of another type.
long long remote_number(const json_t *object, const char *name);
const char *remote_text(const json_t *object, const char *name);

// Appends text from a reply with '?' for each character that a terminal would act on.
void remote_append_printable(struct buffer *out, const char *text);

// Prints a reply for --json.
void remote_print_json(const json_t *reply);
