// What one JSON document of a reply holds, be it an event or a whole body. Each dialect has a file
// that reads its own fields; findings.c reads the ones that they share.
#pragma once

#include "keylane/rules.h"
#include "providers/api.h"
#include "providers/cursor.h"

// A finish reason other than a normal one.
struct finish {
    const char *reason;
    const char *cause;
    enum kl_kind kind;
    bool is_standard; // clients know it, so it is an answer even when no output came before
};

// As the provider states them. Each event overrides only the ones that it has.
struct token_counts {
    uint64_t input;
    uint64_t cache_read;
    uint64_t cache_written;
    uint64_t output;
};

struct findings {
    slice error;      // what to judge, if the document reports a failure
    bool has_payload; // it has the fields of an answer or of its dialect's events
    bool is_hollow;   // it has no fields, or its choices are empty
    bool progressed;
    bool has_output;
    bool is_last; // the event that ends a stream of Messages or Responses

    uint64_t begun_choices;    // a bit for each choice that it speaks of
    uint64_t finished_choices; // those with a finish reason; other dialects have choice 0 alone
    const struct finish *finish;

    uint64_t response_name;
    struct token_counts *tokens; // updated in place

    // For the readers' own use.
    slice document;
    slice type;
    bool looks_like_error; // it has the fields of an error that has no envelope
};

// False if `document` is not a JSON object. `event_name` stands in for a missing `type`.
MUST_CHECK bool findings_read(struct findings *findings, enum dialect dialect, slice event_name,
                              slice document, struct token_counts *tokens);

// Each reads the members of an object that the cursor has entered.
void chat_read(struct findings *findings, struct cursor *cursor);
void messages_read(struct findings *findings, struct cursor *cursor);
void responses_read(struct findings *findings, struct cursor *cursor);

// Reads the value of a member that is not particular to a dialect: type, usage, or an error.
void findings_read_shared(struct findings *findings, slice key, struct cursor *cursor);

// `reason` is a JSON value, perhaps empty; `choices` has the bit of the choice that it ends.
void findings_note_finish(struct findings *findings, slice reason, uint64_t choices);
