#include "gateway/access.h"

// SDKs differ in where they put their API key, and Claude Code may fill two places.
enum {
    CREDENTIAL_PLACES = 3
};

struct credentials {
    slice shown[CREDENTIAL_PLACES];
};

static struct credentials credentials_of(struct headers headers) {
    slice bearer = headers_find(headers, SLICE("authorization"));
    bool is_bearer = slice_equals_nocase(slice_cut(&bearer, ' '), SLICE("bearer"));
    return (struct credentials){{is_bearer ? slice_trim(bearer) : (slice){0},
                                 headers_find(headers, SLICE("x-api-key")),
                                 headers_find(headers, SLICE("api-key"))}};
}

static bool shows(const struct credentials *credentials, const struct secret *token) {
    for (size_t i = 0; token && i < CREDENTIAL_PLACES; i++)
        if (secret_matches(token, credentials->shown[i]))
            return true;
    return false;
}

static slice lease_token_of(const struct credentials *credentials) {
    for (size_t i = 0; i < CREDENTIAL_PLACES; i++)
        if (slice_starts_with(credentials->shown[i], SLICE(LEASE_TOKEN_PREFIX)))
            return credentials->shown[i];
    return (slice){0};
}

// With no token, only this keeps a web page from spending the keys: a page can send a call across
// origins, or point its own name at loopback. Returns why the call looks like that, or NULL.
static const char *web_page_sign(const struct gateway *gateway, struct headers headers) {
    slice host = headers_find(headers, SLICE("host"));
    // With no token we listen on loopback, so the usual Host, our own address, needs no parsing.
    bool is_our_address = slice_equals(host, slice_of(http_server_address(gateway->server)));
    if (host.data && !is_our_address && !authority_is_loopback(host))
        return "The Host header is not a loopback address. Set KEYLANE_TOKEN to allow other names.";
    slice origin = headers_find(headers, SLICE("origin"));
    slice scheme = SLICE("http://");
    bool is_own = slice_starts_with(origin, scheme) &&
                  slice_equals_nocase(slice_skip(origin, scheme.size), host);
    if (origin.data && !is_own)
        return "The call comes from a foreign Origin. Without KEYLANE_TOKEN, no web page may call.";
    return NULL;
}

static struct admittance check_lease(const struct gateway *gateway, enum access access,
                                     slice token) {
    if (access != ACCESS_MODELS)
        return (struct admittance){401, "A lease's api_key opens only the model routes."};
    struct lease_tokens *tokens = gateway->lease_tokens;
    uint64_t lease = tokens ? tokens->look_up(tokens, token) : 0;
    if (!lease)
        return (struct admittance){401, LEASE_IS_OVER, .lease_unknown = true};
    return (struct admittance){.lease = lease};
}

struct admittance access_check(const struct gateway *gateway, enum access access,
                               struct headers headers) {
    const struct settings *settings = &gateway->config->settings;
    struct credentials credentials = credentials_of(headers);
    bool needs_admin = access == ACCESS_ADMIN && settings->admin_token;
    if (needs_admin && shows(&credentials, settings->admin_token))
        return (struct admittance){0};

    const char *sign = settings->token ? NULL : web_page_sign(gateway, headers);
    if (sign)
        return (struct admittance){403, sign};
    if (access == ACCESS_ANYONE)
        return (struct admittance){0};

    slice lease_token = lease_token_of(&credentials);
    if (lease_token.size)
        return check_lease(gateway, access, lease_token);
    if (needs_admin)
        return (struct admittance){401,
                                   "Send the gateway's KEYLANE_ADMIN_TOKEN as a bearer token."};
    if (settings->token && !shows(&credentials, settings->token))
        return (struct admittance){401, "Send the gateway's KEYLANE_TOKEN as your API key."};
    return (struct admittance){0};
}
