// One row for each sign; the first that holds decides, so the order matters. Z.ai's limit codes and
// bare statuses are not here: kl_error_kind has those.
//
// A phrase that closes a key is tied to the statuses that it is known under, since a false match
// would close every key that one request passes through.
#include "providers/signs.h"

// A provider's own signs also hold under the default profile, unless they could mean another thing.
#define ONLY(provider) .providers = 1U << PROVIDER_##provider
#define FROM(provider) ONLY(provider) | 1U << PROVIDER_GENERIC
#define ON(set) .statuses = (set)

enum {
    NO_STATUS = 1 << 0,
    S400 = 1 << 1,
    S403 = 1 << 2,
    S404 = 1 << 3,
    S429 = 1 << 4,
    S498 = 1 << 5,
    LIMITED = S403 | S429 | NO_STATUS,
    REJECTED = S400 | NO_STATUS,
};

const struct sign signs[] = {
    // An edge server refuses our address, which says nothing about the key.
    {KL_OVERLOAD, .mark = MARK_CHALLENGE},
    {KL_OVERLOAD, ON(S403 | S429), .mark = MARK_EDGE},
    {KL_OVERLOAD, ON(S403 | S429), .phrase = "error code: 10"},
    {KL_OVERLOAD, ON(S404), .mark = MARK_BACKEND_DOWN},

    // A code says more than any words do.
    {KL_AUTH, .zai_code = 1000},
    {KL_AUTH, .zai_code = 1001},
    {KL_AUTH, .zai_code = 1002},
    {KL_AUTH, .zai_code = 1003},
    {KL_AUTH, .zai_code = 1004},
    {KL_AUTH, .zai_code = 1005},
    {KL_AUTH, .zai_code = 1110},
    {KL_AUTH, .zai_code = 1111},
    {KL_AUTH, .zai_code = 1112},
    {KL_AUTH, .zai_code = 1121},
    {KL_OVERLOAD, .zai_code = 1100},
    {KL_OVERLOAD, .zai_code = 1120},
    {KL_OVERLOAD, .zai_code = 1200},
    {KL_OVERLOAD, .zai_code = 1230},
    {KL_OVERLOAD, .zai_code = 1234},
    {KL_REQUEST, .zai_code = 1212},
    {KL_REQUEST, .zai_code = 1213},
    {KL_REQUEST, .zai_code = 1214},
    {KL_REQUEST, .zai_code = 1215},
    {KL_REQUEST, .zai_code = 1222},
    {KL_REQUEST, .zai_code = 1231},
    {KL_REQUEST, .zai_code = 1300},
    {KL_REQUEST, .zai_code = 1301},
    {KL_MODEL, .zai_code = 1211},
    {KL_MODEL, .zai_code = 1220},
    {KL_MODEL, .zai_code = 1221},
    {KL_CONTEXT, .zai_code = 1261},
    {KL_RATE, .zai_code = 1303},
    {KL_QUOTA, .zai_code = 1304},

    {KL_OVERLOAD, .minimax_code = 1000},
    {KL_OVERLOAD, .minimax_code = 1001},
    {KL_OVERLOAD, .minimax_code = 1033},
    {KL_OVERLOAD, .minimax_code = 2064},
    {KL_RATE, .minimax_code = 1002},
    {KL_RATE, .minimax_code = 1041},
    {KL_RATE, .minimax_code = 2045},
    {KL_RATE, .minimax_code = 2062},
    {KL_AUTH, .minimax_code = 1004},
    {KL_AUTH, .minimax_code = 2049},
    {KL_QUOTA, .minimax_code = 1008},
    {KL_QUOTA, .minimax_code = 2053},
    {KL_QUOTA, .minimax_code = 2056},
    {KL_REQUEST, .minimax_code = 1026},
    {KL_REQUEST, .minimax_code = 1027},
    {KL_REQUEST, .minimax_code = 1042},
    {KL_MODEL, .minimax_code = 2061},
    {KL_MODEL, .minimax_code = 2069},

    // Moderation, under statuses that would blame the key or the provider.
    {KL_REQUEST, .name = "content_filter"},
    {KL_REQUEST, .name = "content_policy_violation"},
    {KL_REQUEST, .name = "data_inspection_failed"},
    {KL_REQUEST, .name = "DataInspectionFailed"},
    {KL_REQUEST, ON(NO_STATUS), .name = "*_policy"},
    {KL_REQUEST, ON(S403), .name = "refusal"},
    {KL_REQUEST, ON(S403), .mark = MARK_FLAGGED},
    {KL_REQUEST, ON(S403), .phrase = "moderation"},
    {KL_REQUEST, ON(S403), .phrase = "input was flagged"},
    {KL_REQUEST, ON(S403), .phrase = "guardrail"},
    {KL_REQUEST, ON(S403), .phrase = "prompt injection"},
    // A wrong path, inside a 200 and with a code of 500.
    {KL_REQUEST, FROM(ZAI), .phrase = "404 not_found"},
    // These complaints open with the caller's words, unquoted, so no later phrase may match.
    {KL_REQUEST, ON(S400), .phrase = "extra inputs are not permitted"},
    {KL_MODEL, ON(REJECTED), .phrase = "not a valid model"},

    // The prompt is too long. "Request too large" wears a rate limit's code, but never fits.
    {KL_CONTEXT, .name = "context_length_exceeded"},
    {KL_CONTEXT, .name = "exceed_context_size_error"},
    {KL_CONTEXT, FROM(MISTRAL), .name = "3051"},
    {KL_CONTEXT, .name = "rate_limit_exceeded", .phrase = "request too large"},
    {KL_CONTEXT, .phrase = "maximum context length"},
    {KL_CONTEXT, .phrase = "prompt is too long"},
    {KL_CONTEXT, .phrase = "exceed context limit"},
    {KL_CONTEXT, .phrase = "exceeded model token limit"},
    {KL_CONTEXT, .phrase = "context window exceeds limit"},
    {KL_CONTEXT, .phrase = "input token count*exceeds the maximum"},
    {KL_CONTEXT, .phrase = "range of input length"},
    {KL_CONTEXT, .phrase = "max_tokens must be at least 1, got -"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "exceed*context window"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "exceed*context length"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "longer than the maximum model length"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "reduce the length of the messages"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "exceed*context size"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "longer than*context length"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "context length is only"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "exceeds maximum allowed token size"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "maximum prompt length"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "input token length too long"},
    {KL_CONTEXT, ON(REJECTED), .phrase = "input is too long"},
    {KL_CONTEXT, .phrase = "' tokens + ' must be <="},

    // "A bad parameter", which is also said of a prompt that is too long.
    {KL_REQUEST, .zai_code = 1210},
    {KL_REQUEST, .minimax_code = 2013},

    // The provider is full, under statuses that would blame the key or the caller.
    {KL_OVERLOAD, .name = "*overloaded"},
    {KL_OVERLOAD, .name = "no_capacity"},
    {KL_OVERLOAD, .name = "NoCapacity"},
    {KL_OVERLOAD, .name = "*capacity_exceeded"},
    {KL_OVERLOAD, ON(S498)},
    {KL_OVERLOAD, .name = "capacity_exhausted"},
    {KL_OVERLOAD, .name = "queue_exceeded"},
    {KL_OVERLOAD, .name = "provider_unavailable"},
    {KL_OVERLOAD, .name = "Throttling.ResourceExhausted"},
    {KL_OVERLOAD, FROM(MISTRAL), .name = "3505"},
    {KL_OVERLOAD, FROM(NVIDIA), .phrase = "degraded function"},
    {KL_OVERLOAD, ONLY(NVIDIA), ON(S400), .phrase = "degraded"},
    {KL_OVERLOAD, FROM(NVIDIA), ON(S429), .phrase = "resourceexhausted*worker"},
    {KL_OVERLOAD, ON(S429), .phrase = "rate-limited upstream"},
    {KL_OVERLOAD, ON(S429), .phrase = "currently overloaded"},

    // DashScope uses OpenAI's code for an empty balance to mean tokens per minute.
    {KL_QUOTA, ON(LIMITED), .phrase = "hour allocated quota exceeded"},
    {KL_QUOTA, ON(LIMITED), .phrase = "week allocated quota exceeded"},
    {KL_QUOTA, ON(LIMITED), .phrase = "month allocated quota exceeded"},
    {KL_QUOTA, ON(LIMITED), .phrase = "free allocated quota exceeded"},
    {KL_QUOTA, ONLY(DASHSCOPE), ON(LIMITED), .phrase = "free*quota"},
    {KL_RATE, ONLY(DASHSCOPE), .name = "insufficient_quota"},
    {KL_RATE, ON(LIMITED), .phrase = "allocated quota exceeded"},
    {KL_RATE, ON(LIMITED), .phrase = "error-code#token-limit"},

    // Money, by name.
    {KL_RATE, .name = "in_flight_budget_exhausted"},
    {KL_QUOTA, .name = "insufficient_quota"},
    {KL_QUOTA, .name = "credit_balance_exhausted"},
    {KL_QUOTA, .name = "billing_hard_limit_reached"},
    {KL_QUOTA, .name = "billing_not_active"},
    {KL_QUOTA, .name = "*_spend_limit_"},
    {KL_QUOTA, .name = "organization_usage_limit_exceeded"},
    {KL_QUOTA, .name = "usage_limit_reached"},
    {KL_QUOTA, .name = "exceeded_current_quota_error"},
    {KL_QUOTA, .name = "blocked_api_access"},
    {KL_QUOTA, .name = "Arrearage"},
    {KL_QUOTA, .name = "AllocationQuota.FreeTierOnly"},
    {KL_QUOTA, .name = "*paidBillOverdue"},
    {KL_QUOTA, .name = "BudgetLimitExceeded"},
    {KL_QUOTA, .name = "CommodityNotPurchased"},
    {KL_QUOTA, FROM(MISTRAL), ON(S429), .mark = MARK_NO_ALLOWANCE},

    // A limit's window. Texts about a short one often advertise the daily allowance too.
    {KL_QUOTA, ON(LIMITED), .name = "*PerDay", .wait_misleads = true},
    {KL_QUOTA, ON(LIMITED), .phrase = "free-models-per-day"},
    {KL_RATE, ON(LIMITED), .name = "*PerMinute"},
    {KL_RATE, ON(LIMITED), .phrase = "per-min"},
    {KL_RATE, ON(LIMITED), .phrase = "per min"},
    {KL_RATE, ON(LIMITED), .phrase = "per second"},
    {KL_RATE, ON(LIMITED), .phrase = "concurren"},
    {KL_QUOTA, ON(LIMITED), .phrase = "per hour"},
    {KL_QUOTA, ON(LIMITED), .phrase = "per day"},
    {KL_QUOTA, ON(LIMITED), .phrase = "per 86400s"},
    {KL_QUOTA, ON(LIMITED), .phrase = " tpd"},
    {KL_QUOTA, ON(LIMITED), .phrase = "(tpd)"},
    {KL_QUOTA, ON(LIMITED), .phrase = "(rpd)"},
    {KL_QUOTA, ON(LIMITED), .phrase = "usage limit"},
    {KL_QUOTA, ON(LIMITED), .phrase = "spending cap"},
    {KL_QUOTA, ON(LIMITED), .phrase = "spend cap"},
    {KL_QUOTA, ON(LIMITED | S400), .phrase = "insufficient balance"},
    {KL_QUOTA, ON(LIMITED | S400), .phrase = "insufficient credit"},
    {KL_QUOTA, ON(LIMITED), .phrase = "credits are depleted"},
    {KL_QUOTA, ON(S403), .phrase = "key limit exceeded"},
    {KL_QUOTA, ONLY(OLLAMA), ON(S429), .phrase = "session"},
    {KL_QUOTA, ON(LIMITED), .phrase = "daily*limit"},
    {KL_QUOTA, ON(LIMITED), .phrase = "weekly*limit"},
    {KL_QUOTA, ON(LIMITED), .phrase = "monthly*limit"},
    {KL_QUOTA, .name = "access_terminated_error"},
    {KL_QUOTA, ON(REJECTED), .phrase = "credit balance is too low"},
    {KL_QUOTA, ON(REJECTED), .phrase = "specified*api usage limits"},
    // Google's 429 is about shared capacity when it names no quota and no wait.
    {KL_RATE, ON(S429), .name = "*google.rpc."},
    {KL_RATE, ON(S429), .phrase = "exceeded your current quota"},
    {KL_OVERLOAD, FROM(GEMINI), ON(S429), .name = "RESOURCE_EXHAUSTED"},
    {KL_RATE, .name = "slow_down"},
    {KL_RATE, ONLY(MISTRAL), .name = "1300"},
    {KL_RATE, ON(NO_STATUS), .phrase = "rate limit"},
    {KL_RATE, ON(NO_STATUS), .phrase = "too many requests"},

    // The model.
    {KL_OVERLOAD, ON(S403 | S404), .mark = MARK_RETRYABLE},
    {KL_MODEL, .name = "model_not_found"},
    {KL_MODEL, .name = "model_decommissioned"},
    {KL_MODEL, .name = "invalid_model"},
    {KL_MODEL, .name = "unknown_model"},
    {KL_MODEL, .name = "model_terms_required"},
    {KL_MODEL, .name = "DeploymentNotFound"},
    {KL_MODEL, .name = "*model_permission_blocked"},
    {KL_MODEL, .name = "Model.AccessDenied"},
    {KL_MODEL, FROM(MISTRAL), .name = "1500"},
    {KL_MODEL, ON(REJECTED), .phrase = "model not exist"},
    {KL_MODEL, ON(REJECTED), .phrase = "model ' does not exist"},
    {KL_MODEL, ON(REJECTED), .phrase = "model does not exist"},
    {KL_MODEL, ON(REJECTED), .phrase = "model ' not found"},
    {KL_MODEL, ON(REJECTED), .phrase = "model not found"},
    {KL_MODEL, ON(REJECTED), .phrase = "invalid model name"},
    {KL_MODEL, ON(REJECTED), .phrase = "supported api model names"},
    {KL_MODEL, ON(S403), .phrase = "model requires a subscription"},
    {KL_MODEL, ON(S403), .phrase = "model*not available in your region"},
    {KL_MODEL, ON(S403), .mark = MARK_AVAILABILITY},
    {KL_MODEL, ON(S404), .phrase = "model with id"},

    // A complaint about something that this request refers to or asks for must close neither the
    // model nor a key.
    {KL_REQUEST, .name = "previous_response_not_found"},
    {KL_REQUEST, ON(S404 | NO_STATUS), .name = "*image_"},
    {KL_REQUEST, .name = "failed_to_download_image"},
    {KL_REQUEST, ON(S404), .phrase = "with id*not found"},
    {KL_REQUEST, ON(S404), .phrase = "file not found: file"},
    {KL_REQUEST, ON(S404), .phrase = "no such file object"},
    {KL_REQUEST, ON(S404), .phrase = "files [*not found"},
    {KL_REQUEST, ON(S404), .phrase = "no endpoints found that"},
    {KL_REQUEST, ON(S404), .phrase = "no allowed providers"},
    {KL_REQUEST, ON(S404), .name = "constraint_filtered"},
    {KL_REQUEST, ON(S403), .phrase = "permission to access the file"},
    {KL_REQUEST, ON(S400), .phrase = "not in an active state"},

    // The key. A 403 that matches here is explained.
    {KL_AUTH, .name = "invalid_api_key"},
    {KL_AUTH, .name = "wrong_api_key"},
    {KL_AUTH, .name = "API_KEY_INVALID"},
    {KL_AUTH, .name = "access_terminated"},
    {KL_AUTH, .name = "organization_restricted"},
    {KL_AUTH, .name = "unsupported_country_region_territory"},
    {KL_AUTH, FROM(GEMINI), .name = "FAILED_PRECONDITION"},
    {KL_AUTH, ON(REJECTED | S403), .phrase = "valid api key"},
    {KL_AUTH, ON(REJECTED | S403), .phrase = "incorrect api key"},
    {KL_AUTH, ON(REJECTED | S403), .phrase = "api key expired"},
    {KL_AUTH, ON(REJECTED | S403), .phrase = "organization has been disabled"},
    {KL_AUTH, ONLY(NVIDIA), ON(S403)},
};

const size_t sign_count = COUNT_OF(signs);

// Types that say no more than a status does. They count only where there is none, since providers
// put them on errors of every kind; for the same reason the vaguest come last.
static const struct {
    const char *name;
    int status;
} implied_statuses[] = {
    {"*rate_limit", 429},       {"RateLimitReached", 429}, {"too_many_requests", 429},
    {"*_quota_exceeded", 429},  {"limit_requests", 429},   {"limit_burst_rate", 429},
    {"*Throttling", 429},       {"*authentication", 401},  {"billing_error", 402},
    {"payment_required", 402},  {"*permission_", 403},     {"*not_found_error", 404},
    {"request_too_large", 413}, {"server_error", 500},     {"*invalid_", 400},
    {"BadRequestError", 400},
};

static unsigned status_bit(int status) {
    switch (status) {
    case 0:
        return NO_STATUS;
    case 400:
        return S400;
    case 403:
        return S403;
    case 404:
        return S404;
    case 429:
        return S429;
    case 498:
        return S498;
    default:
        return 0;
    }
}

static bool has_name(const struct clues *clues, const char *name) {
    for (size_t i = 0; i < clues->name_count; i++)
        if (*name == '*' ? slice_find_nocase(clues->names[i], slice_of(name + 1)) != NOT_FOUND
                         : slice_equals_nocase(clues->names[i], slice_of(name)))
            return true;
    return false;
}

// Where the error may be a complaint about the request, only its opening can close a key or model.
static slice words_for(const struct sign *sign, int status, const struct clues *clues) {
    bool closes = sign->kind == KL_QUOTA || sign->kind == KL_AUTH || sign->kind == KL_MODEL;
    bool may_complain = status_bit(status) & (REJECTED | S403);
    return closes && may_complain ? words_opening(&clues->words) : words_all(&clues->words);
}

static bool holds(const struct sign *sign, enum provider provider, int status,
                  const struct clues *clues) {
    return (!sign->providers || sign->providers & 1U << provider) &&
           (!sign->statuses || sign->statuses & status_bit(status)) &&
           (!sign->mark || sign->mark & clues->marks) &&
           (!sign->zai_code || sign->zai_code == clues->zai_code) &&
           (!sign->minimax_code || sign->minimax_code == clues->minimax_code) &&
           (!sign->name || has_name(clues, sign->name)) &&
           (!sign->phrase || has_phrase(words_for(sign, status, clues), slice_of(sign->phrase)));
}

const struct sign *sign_find(enum provider provider, int status, const struct clues *clues) {
    for (size_t i = 0; i < sign_count; i++)
        if (holds(&signs[i], provider, status, clues))
            return &signs[i];
    return NULL;
}

int status_implied_by(const struct clues *clues) {
    if (clues->inner_status)
        return clues->inner_status;
    for (size_t i = 0; i < COUNT_OF(implied_statuses); i++)
        if (has_name(clues, implied_statuses[i].name))
            return implied_statuses[i].status;
    return 0;
}
