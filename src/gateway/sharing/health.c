// What an operator is told of the cluster: in the log, and through sharing_view().
#include "gateway/sharing/parts.h"

static void describe_trouble(const struct sharing *sharing, char *text, size_t size) {
    const struct roster *roster = &sharing->link.roster;
    if (!sharing->link.is_proven)
        snprintf(text, size,
                 "The store cannot be used: %s. This gateway serves on its share of the lanes, "
                 "as 1 of %d known, and refuses new claims.",
                 sharing->link.cause, roster->count);
    else
        snprintf(text, size,
                 "The store does not hear from %d of %d gateways. Each keeps to its share of the "
                 "lanes until they are back, or are counted as gone after %d s.",
                 roster_away_count(roster), roster->count, MEMBER_GONE_MS / 1000);
}

// An outage ends only when the link has proved itself, so one that comes and goes is one outage.
void health_on_news(struct sharing *sharing) {
    const struct link *link = &sharing->link;
    if (link->state == LINK_DOWN && !sharing->is_cut_off) {
        sharing->is_cut_off = true;
        sharing->counters.outages++;
        LOG(LOG_WARNING, "the cluster's store cannot be used", LOG_TEXT("why", link->cause));
    } else if (link->is_proven && sharing->is_cut_off) {
        sharing->is_cut_off = false;
        LOG(LOG_INFO, "the cluster's store is back");
    }
    if (!sharing->is_cut_off && !sharing_is_degraded(sharing))
        sharing->degraded_since = -1;
    else if (sharing->degraded_since < 0)
        sharing->degraded_since = gateway_now(sharing->gateway);
}

void health_on_new_roster(struct sharing *sharing) {
    int members = sharing->link.roster.count;
    int away = roster_away_count(&sharing->link.roster);
    if (members != sharing->logged_members || away != sharing->logged_away)
        LOG(away ? LOG_WARNING : LOG_INFO, "cluster", LOG_NUMBER("members", members),
            LOG_NUMBER("away", away));
    sharing->logged_members = members;
    sharing->logged_away = away;
}

bool sharing_view(const struct gateway *gateway, struct sharing_view *view) {
    if (!gateway->arbiter)
        return false;
    const struct sharing *sharing = CONTAINER_OF(gateway->arbiter, struct sharing, arbiter);
    const struct roster *roster = &sharing->link.roster;
    *view = (struct sharing_view){.degraded = sharing->degraded_since >= 0,
                                  .member_count = roster->count,
                                  .counters = sharing->counters};
    view->counters.messages_sent = sharing->link.sent;
    view->counters.messages_received = sharing->link.messages_received;
    if (view->degraded) {
        view->degraded_ms = gateway_now(gateway) - sharing->degraded_since;
        describe_trouble(sharing, view->trouble, sizeof view->trouble);
    }
    for (int i = 0; i < roster->count; i++) {
        memcpy(view->members[i].name, roster->members[i].name, MEMBER_NAME_SIZE);
        view->members[i].self = roster->members[i].id == roster->self.id;
        view->members[i].away = roster->members[i].is_away;
    }
    return true;
}
