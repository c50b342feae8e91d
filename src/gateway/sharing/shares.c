// What a gateway may start while the cluster is degraded. Each key's lanes are dealt out among the
// members, alike on all of them, so that none needs to hear from another.
#include "gateway/sharing/parts.h"

enum {
    // A gateway that has no call at all borrows a lane for a request that has waited this long.
    IDLE_BORROW_MS = 2000,
    BORROW_CHECK_MS = 500,
};

static struct dealt_key dealt_as(const struct sharing *sharing, const struct shared_key *key,
                                 int lanes) {
    return (struct dealt_key){key->identity, (size_t)(key - sharing->keys.all), lanes};
}

// The calls that others had beyond their shares when the link was lost. Nobody can say when they
// end, and any member's share may be where they sit, so for a while all make room for them.
static int old_excess(const struct sharing *sharing, const struct shared_key *key,
                      struct dealt_key dealt) {
    int excess = 0;
    struct words words = {buffer_slice(&key->old_calls)};
    while (sharing->old_calls_end && wire_has_more(&words)) {
        uint64_t member = wire_id(&words);
        int calls = (int)wire_number(&words, MAX_CALLS);
        int share = roster_share(&sharing->link.roster, member, dealt);
        if (member != sharing->link.roster.self.id && calls > share)
            excess += calls - share;
    }
    return excess;
}

bool shares_have_room(const struct sharing *sharing, const struct shared_key *key, int lanes) {
    const struct roster *roster = &sharing->link.roster;
    struct dealt_key dealt = dealt_as(sharing, key, lanes);
    return key->own_calls + old_excess(sharing, key, dealt) <
           roster_share(roster, roster->self.id, dealt);
}

static bool is_borrowing_open(const struct sharing *sharing) {
    return sharing->link.state == LINK_DOWN && !sharing->old_calls_end && !sharing->borrowed_lane;
}

// With more gateways than a key has lanes, some have no share of it, and it may be the only key
// that can serve a request. Rather than fail that, a long outage risks one call too many at a time.
bool shares_may_borrow(const struct sharing *sharing, const struct shared_key *key,
                       const struct lane_claim *claim) {
    const struct roster *roster = &sharing->link.roster;
    int64_t patience = sharing->gateway->config->topology.options.wait_ms / 2;
    if (list_is_empty(&sharing->lanes[LANE_HELD]))
        patience = MIN(patience, IDLE_BORROW_MS);
    return is_borrowing_open(sharing) && key->own_calls == 0 &&
           roster_share(roster, roster->self.id, dealt_as(sharing, key, claim->lanes)) == 0 &&
           gateway_now(sharing->gateway) - claim->since >= patience;
}

void shares_on_link_lost(struct sharing *sharing) {
    // A link that comes and goes has nothing new to tell of what others do meanwhile.
    if (sharing->degraded_since >= 0)
        return;
    sharing->old_calls_end = gateway_now(sharing->gateway) + MEMBER_GONE_MS;
    for (size_t i = 0; i < sharing->keys.count; i++) {
        struct shared_key *key = &sharing->keys.all[i];
        buffer_clear(&key->old_calls);
        buffer_append(&key->old_calls, buffer_slice(&key->calls));
    }
}

bool shares_advance(struct sharing *sharing, int64_t now) {
    if (sharing->old_calls_end && now >= sharing->old_calls_end) {
        sharing->old_calls_end = 0;
        return true;
    }
    if (!is_borrowing_open(sharing) || now < sharing->borrow_check_at ||
        !sharing_has_waiters(sharing))
        return false;
    sharing->borrow_check_at = now + BORROW_CHECK_MS;
    return true;
}
