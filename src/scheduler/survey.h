// One look at all the routes of a request's line, as that request sees them.
#pragma once

#include "scheduler/parts.h"

// A route that is in service for the request. Each member outranks those after it; lower is better.
struct offer {
    int refusals; // 0 until the request has left the route.
    bool worn;    // The pool has refused it so often that its other models are a poor bet.
    int tier;
    int rung; // A free lane of any load, then each level above those.
    // 1 if it is not the pool that just refused, or the model of its home; 2 if the request would
    // have left it, but for its dead keys.
    int detour;
    int level;
    int distance; // Going round from the last pick.
    int route;    // Its place in the line.
};

struct survey {
    // What is asked.
    struct kl_scheduler *scheduler;
    const struct kl_ticket *ticket;
    const struct key *pin;
    struct slot *home;
    const struct key *last_key; // That refused it.
    uint64_t shunned;           // Levels that it does not take.
    bool forgiving;             // A key that had one lane too many does not count as tried.

    // What is found.
    bool live; // Whether there is a best offer.
    struct offer best;
    bool home_is_welcome; // Its home's model is in service, and the request has not left it.
    int trial;            // The closed route that is longest due for one, or -1.
    bool untried;         // Some untried key is in service, if only for a trial.
    bool hopeful;         // Or will return in time.
    bool healthy;         // Some untried key of an open route does not rest.
};

#pragma GCC visibility push(hidden)

// Fills in what is found, and leaves the keys that the request must avoid out of their routes'
// counts and ranks until kl_survey_end().
void kl_survey_begin(struct survey *survey);
void kl_survey_end(const struct survey *survey);

// The next key at this level of the route.
struct slot *kl_survey_slot(const struct survey *survey, const struct route *route, int level);
// The best level at which the request may try a closed route.
int kl_trial_level(const struct survey *survey, const struct route *route);

#pragma GCC visibility pop
