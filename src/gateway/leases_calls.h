// What a dispatcher asks of leases. A call may have to wait for the disk or for other gateways.
#pragma once

#include "gateway/leases.h"
#include "store/ledger.h"

enum lease_verb {
    LEASE_GRANT,
    LEASE_SHOW,
    LEASE_RENEW,
    LEASE_END,
};

enum lease_result {
    LEASE_IS_LIVE,
    LEASE_HAS_ENDED,
    LEASE_UNKNOWN,
    LEASE_NOT_ADMITTED,  // see `admission`
    LEASE_STATE_TROUBLE, // it cannot be put on disk, or the disk cannot be read
    LEASE_CLUSTER_TROUBLE,
    LEASE_SHUTTING_DOWN,
};

// Embed it, zeroed. It must last until `on_done`, which comes exactly once, perhaps from inside
// leases_call().
struct lease_call {
    enum lease_verb verb;
    // For a grant: all but the id, with strings that leases_call() copies. For the others: the id.
    struct kl_lease_terms terms;
    bool completed; // for an end
    bool abandoned; // set it when the caller has left, and a grant is taken back
    void (*on_done)(struct lease_call *call, enum lease_result result);

    // A lease that is live or has ended, as a JSON object that lacks its closing brace. Free it.
    struct buffer lease;
    const char *token; // of a live lease, if this process knows it; valid during `on_done`
    enum kl_exit exit; // of one that has ended
    char label[KL_LABEL_SIZE];

    enum kl_admission admission;
    int retry_after;     // with KL_NO_WORKER_LANE and KL_TOO_MANY_WORKERS
    uint64_t holder;     // with KL_CLAIM_HELD; 0 if it is not known
    const char *trouble; // with LEASE_STATE_TROUBLE: the store's, which may be empty

    // The rest is private.
    struct leases *leases;
    struct list link;
    struct catch_up catch_up;
    struct ledger_query query; // whose job also serves to wait for the disk
    char id[LEASE_ID_SIZE];
    char claim[KL_CLAIM_SIZE];
    char model[KL_MODEL_NAME_SIZE];
};

void leases_call(struct leases *leases, struct lease_call *call);
