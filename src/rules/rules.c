// The failover rules. Freestanding: it includes nothing of libc or of the project.
#include "keylane/rules.h"

// KL_OK for a code that says no more than the status does.
static enum kl_kind kind_of_zai_code(int code) {
    if (code == 1302)
        return KL_RATE;
    if (code == 1305 || code == 1312)
        return KL_OVERLOAD;
    if (code == 1113 || (code >= 1308 && code <= 1321))
        return KL_QUOTA;
    return KL_OK;
}

static enum kl_kind kind_of_status(int status) {
    if (status == 429)
        return KL_RATE;
    if (status == 402)
        return KL_QUOTA;
    if (status == 401 || status == 403)
        return KL_AUTH;
    if (status == 404 || status == 410 || status / 100 == 3)
        return KL_MODEL;
    if (status == 408 || status == 409 || status == 425)
        return KL_OVERLOAD;
    if (status / 100 == 4)
        return KL_REQUEST;
    return status / 100 == 2 ? KL_OK : KL_OVERLOAD;
}

enum kl_kind kl_error_kind(int status, int zai_code) {
    enum kl_kind kind = kind_of_zai_code(zai_code);
    return kind != KL_OK ? kind : kind_of_status(status);
}

// The first clear bit from `position` on, or some position not below `end`. It reads a word at a
// time, so that a pool of 1024 keys costs little more than one of 10.
static int first_clear(const uint32_t *mask, int position, int end) {
    while (position < end) {
        uint32_t clear = ~mask[position / 32] >> (position % 32);
        if (clear)
            return position + __builtin_ctz(clear);
        position += 32 - position % 32;
    }
    return position;
}

int kl_next_lane(enum kl_kind kind, const uint32_t *tried_mask, int pool, int pool_size,
                 int cursor) {
    if (kind == KL_REQUEST)
        return KL_GIVE_UP;
    if (kind == KL_CONTEXT)
        return KL_NEXT_POOL;
    int position = first_clear(tried_mask, cursor + 1, pool_size);
    if (position >= pool_size)
        position = first_clear(tried_mask, 0, pool_size);
    if (position >= pool_size || (position == cursor && kind != KL_OK))
        return KL_NEXT_POOL;
    return (pool - 1) * KL_POOL_STRIDE + position;
}

bool kl_pool_overloaded(int distinct_keys, int window_seconds) {
    return distinct_keys >= KL_OVERLOAD_KEYS && window_seconds <= KL_OVERLOAD_WINDOW_SECONDS;
}

int kl_cooldown_seconds(enum kl_kind kind, int strikes) {
    if (kind == KL_QUOTA || kind == KL_AUTH || kind == KL_MODEL)
        return KL_QUOTA_REST_SECONDS;
    if (kind != KL_RATE && kind != KL_OVERLOAD)
        return 0;
    int seconds = KL_FIRST_REST_SECONDS;
    for (; strikes > 0 && seconds < KL_LONGEST_REST_SECONDS; strikes--)
        seconds *= 2;
    return seconds;
}
