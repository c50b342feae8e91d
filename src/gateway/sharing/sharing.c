// Opens and closes sharing, follows the link, and hands each line from the store to its reader.
#include "gateway/sharing/parts.h"

static const struct {
    slice verb;
    line_reader *read;
} READERS[] = {
    {SLICE_INIT("lanes"), lanes_read_calls},
    {SLICE_INIT("granted"), lanes_read_granted},
    {SLICE_INIT("refused"), lanes_read_refused},
    {SLICE_INIT("contest"), lanes_read_contest},
    {SLICE_INIT("hint"), facts_read_hint},
    {SLICE_INIT("fact"), facts_read_fact},
    {SLICE_INIT("lease"), registry_read_lease},
    {SLICE_INIT("claimed"), registry_read_claimed},
    {SLICE_INIT("verdict"), registry_read_verdict},
    {SLICE_INIT("ended"), registry_read_ended},
    {SLICE_INIT("overruled"), registry_read_overruled},
};

static struct sharing *sharing_of(struct link *link) {
    return CONTAINER_OF(link, struct sharing, link);
}

static bool update_keys(struct sharing *sharing) {
    if (!shared_keys_update(&sharing->keys, sharing->gateway->config, sharing->link.salt))
        return false;
    sharing->link.roster.self.keys = sharing->keys.list_name;
    lanes_on_new_keys(sharing);
    return true;
}

// ---- Catching up ----

static void catch_up(struct arbiter *arbiter, struct catch_up *catch_up) {
    list_push_back(&CONTAINER_OF(arbiter, struct sharing, arbiter)->catch_ups, &catch_up->link);
}

static void finish_catch_ups(struct list *catch_ups) {
    while (!list_is_empty(catch_ups)) {
        struct catch_up *first = CONTAINER_OF(catch_ups->next, struct catch_up, link);
        list_remove(&first->link);
        first->on_done(first);
    }
}

// Once a batch that was sent after the question has come back, so has all that came before it.
static void advance_catch_ups(struct sharing *sharing) {
    struct link *link = &sharing->link;
    if (link->state == LINK_DOWN || link->confirmed >= sharing->catch_up_batch)
        finish_catch_ups(&sharing->sent_catch_ups);
    if (link->state == LINK_DOWN)
        finish_catch_ups(&sharing->catch_ups);
    if (!list_is_empty(&sharing->sent_catch_ups) || list_is_empty(&sharing->catch_ups) ||
        !sharing_is_linked(sharing) || gateway_now(sharing->gateway) < (int64_t)link->gathered_at)
        return;
    list_move_all(&sharing->catch_ups, &sharing->sent_catch_ups);
    sharing->catch_up_batch = link->sent + 1;
    link_poke(link);
}

// ---- The link ----

static void on_welcome(struct link *link) {
    struct sharing *sharing = sharing_of(link);
    if (!update_keys(sharing)) {
        link_drop(link, LINK_NO_MEMORY);
        return;
    }
    lanes_on_welcome(sharing);
    facts_on_welcome(sharing);
    registry_on_welcome(sharing);
}

static void on_line(struct link *link, slice verb, struct words *words) {
    for (size_t i = 0; i < COUNT_OF(READERS); i++)
        if (slice_equals(verb, READERS[i].verb))
            READERS[i].read(sharing_of(link), words);
}

static void on_news(struct link *link) {
    struct sharing *sharing = sharing_of(link);
    enum link_state before = sharing->state;
    bool has_new_roster = sharing->roster_changes != link->roster_changes;
    sharing->state = link->state;
    sharing->roster_changes = link->roster_changes;
    if (before == LINK_UP && link->state != LINK_UP) {
        shares_on_link_lost(sharing);
        lanes_on_link_lost(sharing);
    }
    health_on_news(sharing);
    if (has_new_roster)
        health_on_new_roster(sharing);
    if (link->state == LINK_DOWN)
        registry_on_link_down(sharing);
    if (before != link->state || has_new_roster)
        lanes_reconsider(sharing);
    gateway_settle(sharing->gateway);
}

static bool on_turn(struct link *link) {
    struct sharing *sharing = sharing_of(link);
    advance_catch_ups(sharing);
    lanes_on_turn(sharing);
    registry_on_turn(sharing);
    return sharing_has_waiters(sharing);
}

// Only a welcome tells what is known of the keys and models that are new here.
static void on_reload(struct observer *observer) {
    struct sharing *sharing = CONTAINER_OF(observer, struct sharing, observer);
    if (update_keys(sharing))
        link_rejoin(&sharing->link);
    else
        link_drop(&sharing->link, LINK_NO_MEMORY);
    lanes_reconsider(sharing);
}

// ---- Opening and closing ----

static void name_member(const struct gateway *gateway, char name[MEMBER_NAME_SIZE]) {
    char host[UV_MAXHOSTNAMESIZE] = "";
    uv_os_gethostname(host, &(size_t){sizeof host});
    for (char *c = host; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    snprintf(name, MEMBER_NAME_SIZE, "%.80s:%u", host, http_server_port(gateway->server));
}

static void attach(struct sharing *sharing) {
    sharing->first_config = config_retain(sharing->gateway->config);
    sharing->arbiter = (struct arbiter){lanes_acquire, lanes_release, catch_up};
    sharing->gateway->arbiter = &sharing->arbiter;
    sharing->observer = (struct observer){
        .on_notice = facts_on_notice, .on_binding = facts_on_binding, .on_reload = on_reload};
    gateway_observe(sharing->gateway, &sharing->observer);
    registry_open(sharing);
}

static struct sharing *sharing_new(struct gateway *gateway, struct leases *leases) {
    struct sharing *sharing = malloc(sizeof *sharing);
    if (!sharing)
        return NULL;
    *sharing = (struct sharing){.gateway = gateway, .leases = leases, .degraded_since = -1};
    struct list *lists[] = {&sharing->catch_ups, &sharing->sent_catch_ups, &sharing->keys_to_retry,
                            &sharing->lease_questions};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    for (enum lane_stage stage = 0; stage < LANE_STAGES; stage++)
        list_init(&sharing->lanes[stage]);
    return sharing;
}

struct sharing *sharing_open(struct gateway *gateway, struct leases *leases, struct buffer *error) {
    static const struct link_role ROLE = {on_welcome, on_line, on_news, on_turn};
    char name[MEMBER_NAME_SIZE];
    name_member(gateway, name);
    struct sharing *sharing = sharing_new(gateway, leases);
    if (!sharing || !update_keys(sharing) ||
        !link_open(&sharing->link, gateway->loop, gateway->config->settings.redis, name, &ROLE)) {
        sharing_free(sharing);
        buffer_append(error, SLICE("There is no memory or randomness to join the cluster with."));
        return NULL;
    }
    attach(sharing);
    return sharing;
}

void sharing_close(struct sharing *sharing) {
    if (!sharing)
        return;
    list_remove(&sharing->observer.link);
    link_close(&sharing->link);
}

void sharing_free(struct sharing *sharing) {
    if (!sharing)
        return;
    lanes_free(sharing);
    registry_free(sharing);
    shared_keys_free(&sharing->keys);
    config_release(sharing->first_config);
    free(sharing);
}
