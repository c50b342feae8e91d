// The agents of a scenario. Each works through turns of one growing conversation and retries as the
// Vercel AI SDK does. They do no I/O: a carrier carries their requests, and brings the answers.
//
// Once the scenario's time is up no agent starts another call, but those under way are followed
// to their end, so that a turn that was about to be lost still counts.
#pragma once

#include "rehearsal/fake_provider.h"
#include "rehearsal/timeline.h"

struct swarm;

// An agent has one request open at most.
struct carrier {
    void *context;
    void (*send)(void *context, const struct prompt *prompt, enum kl_priority priority);
    // The agent gives up on its request, and takes no answer to it.
    void (*cancel)(void *context, size_t agent);
};

struct answer {
    bool finished;
    int status;             // 200 for a stream that began and then failed; 0 for no reply at all
    int64_t retry_after_ms; // 0 where the reply states none
    bool has_exit;
    enum kl_exit exit;
};

// The agents begin when the timeline moves. Borrows all but `carrier`.
struct swarm *swarm_new(const struct scenario *scenario, uint64_t seed, struct timeline *timeline,
                        struct carrier carrier, struct tally *tally);
void swarm_free(struct swarm *swarm);

// Calls no function of the carrier before it returns.
void swarm_answer(struct swarm *swarm, size_t agent, struct answer answer);

// True once time is up and every call has ended.
bool swarm_is_done(const struct swarm *swarm);

// When the agent that has gone longest without a finished call last had one; 0 if it never has.
// Poisoned agents do not count.
int64_t swarm_hungriest_ms(const struct swarm *swarm);
