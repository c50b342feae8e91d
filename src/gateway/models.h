// The model names that callers may send.
#pragma once

#include "gateway/routes.h"

// GET /v1/models, in a form that both the OpenAI and the Anthropic SDKs read.
void models_serve(const struct route_call *call);

// Appends "auto, glm-5.3, gpt-*", for a message.
void models_append_names(struct buffer *out, const struct config *config);
