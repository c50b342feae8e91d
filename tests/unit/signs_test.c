// A reply for each sign, and replies that only look like one. The kinds are model-labelled.
#include "unit.h"

#include "providers/signs.h"
#include "replies.h"

#define CODE(code) "{\"error\":{\"code\":\"" code "\",\"message\":\"No.\"}}"
#define TYPE(type) "{\"error\":{\"type\":\"" type "\",\"message\":\"No.\"}}"
#define SAYS(words) "{\"error\":{\"message\":\"" words "\"}}"
#define BOTH(code, words) "{\"error\":{\"code\":\"" code "\",\"message\":\"" words "\"}}"
#define WITH(fields) "{\"error\":{\"message\":\"No.\"," fields "}}"
#define MINIMAX(code) "{\"base_resp\":{\"status_code\":" #code ",\"status_msg\":\"no\"}}"
#define GOOGLE(detail) "[" WITH("\"status\":\"RESOURCE_EXHAUSTED\",\"details\":[" detail "]") "]"

static const struct example {
    enum kl_kind kind;
    int status;
    const char *body;
    enum provider provider;
    const char *headers;
} examples[] = {
    {KL_OVERLOAD, 403, "", .headers = "cf-mitigated: challenge"},
    {KL_OVERLOAD, 403, "<html>Forbidden</html>"},
    {KL_OVERLOAD, 429, "{\"cloudflare_error\":true}"},
    {KL_OVERLOAD, 403, "error code: 1010"},
    {KL_OVERLOAD, 429, "error code: 1015"},
    {KL_OVERLOAD, 404, "", .headers = "nvcf-status: errored"},
    {KL_RATE, 429, "{\"cloudflare_error\":false}"},
    {KL_RATE, 429, "Too Many Requests"},
    {KL_AUTH, 401, "error code: 1010"},
    {KL_AUTH, 401, "{\"cloudflare_error\":true}"},
    {KL_OVERLOAD, 202, ""},
    {KL_RATE, 200, WITH("\"code\":429"), .headers = "cf-mitigated: challenge"},
    {KL_AUTH, 401, "<html>Unauthorized</html>"},
    {KL_MODEL, 404, "404 page not found"},
    {KL_MODEL, 302, "<html>Moved</html>"},
    {KL_REQUEST, 400, "", .headers = "nvcf-status: errored"},

    {KL_CONTEXT, 200, CODE("context_length_exceeded")},
    {KL_CONTEXT, 400, WITH("\"metadata\":{\"error_type\":\"context_length_exceeded\"}")},
    {KL_CONTEXT, 500, TYPE("exceed_context_size_error")},
    {KL_CONTEXT, 400, CODE("3051"), PROVIDER_MISTRAL},
    {KL_CONTEXT, 429, BOTH("rate_limit_exceeded", "Request too large on tokens per min")},
    {KL_CONTEXT, 400, SAYS("This model's maximum context length is 8 tokens, and that's it")},
    {KL_CONTEXT, 400, SAYS("prompt is too long: 9 > 8")},
    {KL_CONTEXT, 400, SAYS("input length and `max_tokens` exceed context limit: 9 + 1 > 8")},
    {KL_CONTEXT, 400, SAYS("Your request exceeded model token limit: 8")},
    {KL_CONTEXT, 400, SAYS("context window exceeds limit (2013)"), PROVIDER_MINIMAX},
    {KL_CONTEXT, 400, SAYS("The input token count (9) exceeds the maximum (8).")},
    {KL_CONTEXT, 400, SAYS("Range of input length should be [1, 8]")},
    {KL_CONTEXT, 400, SAYS("max_tokens must be at least 1, got -4.")},
    {KL_CONTEXT, 200, SAYS("Your input exceeds the context window of this model.")},
    {KL_CONTEXT, 400, SAYS("The prompt exceeded the context length")},
    {KL_CONTEXT, 400, SAYS("The prompt (9) is longer than the maximum model length of 8")},
    {KL_CONTEXT, 400, SAYS("Please reduce the length of the messages or completion.")},
    {KL_CONTEXT, 400, SAYS("the request exceeds the available context size")},
    {KL_CONTEXT, 400, SAYS("The input (9 tokens) is longer than the model's context length (8)")},
    {KL_CONTEXT, 400, SAYS("However, the model's context length is only 8 tokens")},
    {KL_CONTEXT, 400, SAYS("Input length 9 exceeds maximum allowed token size 8")},
    {KL_CONTEXT, 400, SAYS("This model's maximum prompt length is 8")},
    {KL_CONTEXT, 400, SAYS("Input token length too long")},
    {KL_CONTEXT, 400, SAYS("Input is too long for this model")},
    {KL_CONTEXT, 400,
     WITH("\"metadata\":{\"raw\":\"{\\\"error\\\":{\\\"message\\\":\\\"prompt is too "
          "long\\\"}}\"}")},
    {KL_CONTEXT, 422, SAYS("`inputs` tokens + `max_new_tokens` must be <= 8. Given: 9")},
    {KL_REQUEST, 400, SAYS("max_tokens must be at least 1, got 0.")},
    {KL_REQUEST, 400, SAYS("The tools exceed 128. They are no part of the context window")},
    {KL_REQUEST, 400, SAYS("It exceeds the maximum, says the input token count")},
    {KL_REQUEST, 413, BOTH("request_too_large", "Request too large")},

    {KL_REQUEST, 200, CODE("content_filter")},
    {KL_REQUEST, 403, WITH("\"metadata\":{\"error_type\":\"content_policy_violation\"}")},
    {KL_REQUEST, 200, CODE("data_inspection_failed")},
    {KL_REQUEST, 200, CODE("DataInspectionFailed")},
    {KL_REQUEST, 200, CODE("bio_policy")},
    {KL_REQUEST, 200, WITH("\"code\":403,\"metadata\":{\"error_type\":\"refusal\"}")},
    {KL_REQUEST, 403, WITH("\"metadata\":{\"reasons\":[\"violence\"]}")},
    {KL_REQUEST, 403, WITH("\"metadata\":{\"patterns\":[\"usage limit\"]}")},
    {KL_REQUEST, 403, SAYS("This model requires moderation, and your input was flagged")},
    {KL_REQUEST, 403, SAYS("Blocked by a guardrail")},
    {KL_REQUEST, 403, SAYS("Request blocked: prompt injection patterns detected")},
    {KL_REQUEST, 200, "{\"code\":500,\"msg\":\"404 NOT_FOUND\",\"success\":false}", PROVIDER_ZAI},
    {KL_REQUEST, 422, "{\"detail\":[{\"msg\":\"Bad\",\"input\":\"prompt is too long\"}]}"},

    // The caller's own words close no key.
    {KL_REQUEST, 400, SAYS("credit balance is too low: Extra inputs are not permitted")},
    {KL_REQUEST, 400, SAYS("Unrecognized request argument supplied: valid api key")},
    {KL_REQUEST, 400, SAYS("Invalid value: 'credit balance is too low'.")},
    {KL_REQUEST, 400, SAYS("Invalid value: 'it's no valid api key'.")},
    {KL_REQUEST, 400, SAYS("Unknown name \\\"a \\\\\\\" valid api key\\\"")},
    {KL_REQUEST, 400, SAYS("`prompt is too long` is no role")},
    {KL_REQUEST, 400, SAYS("Cut short: 'model not exist")},
    {KL_REQUEST, 400, WITH("\"failed_generation\":\"credit balance is too low\"")},
    {KL_REQUEST, 400, SAYS("At most 5 images per day; mind the usage limit (1008)")},
    {KL_REQUEST, 200, WITH("\"code\":400,\"detail\":\"Too many images (1008)\"")},
    {KL_REQUEST, 400, SAYS("prompt is too long: Extra inputs are not permitted")},
    {KL_REQUEST, 400, SAYS("Unknown tool credit balance is too low")},
    {KL_REQUEST, 400, SAYS("Invalid value for role: maximum context length")},
    {KL_REQUEST, 400, SAYS("Tool names must be unique: credit balance is too low")},
    {KL_REQUEST, 400, SAYS("Error: no result for this call: model not found")},
    {KL_REQUEST, 400, SAYS("Could not fetch the image: incorrect API key")},
    {KL_REQUEST, 403, SAYS("Moderation: maximum context length")},
    {KL_REQUEST, 403, SAYS("Your input was flagged for: usage limit")},
    {KL_REQUEST, 403, WITH("\"metadata\":{\"flagged_input\":\"usage limit\"}")},
    {KL_REQUEST, 400, BOTH("1301", "Unsafe words: prompt is too long")},
    {KL_MODEL, 400, SAYS("credit balance is too low is not a valid model ID")},
    // Nor do the model's words end its request.
    {KL_OVERLOAD, 500, SAYS("Failed to parse input at pos 0: The prompt is too long, sorry")},
    {KL_OVERLOAD, 200, SAYS("The tool call is broken: I have reached my usage limit")},
    // The provider's own words still count.
    {KL_QUOTA, 400, SAYS("BadRequestError: Your credit balance is too low: buy more")},
    {KL_QUOTA, 429, SAYS("Over the limit: tokens per day")},
    {KL_MODEL, 404, SAYS("404: Model with id 'a' not found")},
    {KL_CONTEXT, 400, SAYS("'max_tokens' is too large: 9. The maximum context length is 8")},
    {KL_CONTEXT, 400, BOTH("1210", "It exceeds the maximum context length")},
    {KL_CONTEXT, 400, SAYS("{\\\"message\\\":\\\"prompt is too long\\\"}")},
    {KL_QUOTA, 429, "{\"title\":\"Insufficient balance\"}"},
    {KL_QUOTA, 429, "data: " CODE("1113") "\n\n"},
    {KL_QUOTA, 429, "event: error\ndata:" CODE("1113") "\n\n"},

    // Each under a status that says otherwise.
    {KL_AUTH, 200, CODE("1000"), PROVIDER_ZAI},
    {KL_AUTH, 200, CODE("1001"), PROVIDER_ZAI},
    {KL_AUTH, 200, CODE("1002"), PROVIDER_ZAI},
    {KL_AUTH, 200, CODE("1003"), PROVIDER_ZAI},
    {KL_AUTH, 200, CODE("1004"), PROVIDER_ZAI},
    {KL_AUTH, 200, CODE("1005"), PROVIDER_ZAI},
    {KL_AUTH, 200, CODE("1110")},
    {KL_AUTH, 200, CODE("1111")},
    {KL_AUTH, 200, CODE("1112")},
    {KL_AUTH, 200, CODE("1121")},
    {KL_OVERLOAD, 429, CODE("1100")},
    {KL_OVERLOAD, 429, CODE("1120")},
    {KL_OVERLOAD, 429, CODE("1200")},
    {KL_OVERLOAD, 429, CODE("1230")},
    {KL_OVERLOAD, 429, CODE("1234")},
    {KL_REQUEST, 200, CODE("1210")},
    {KL_REQUEST, 200, CODE("1212")},
    {KL_REQUEST, 200, CODE("1213")},
    {KL_REQUEST, 200, CODE("1214")},
    {KL_REQUEST, 200, CODE("1215")},
    {KL_REQUEST, 200, CODE("1222")},
    {KL_REQUEST, 200, CODE("1231")},
    {KL_REQUEST, 200, CODE("1300"), PROVIDER_ZAI},
    {KL_REQUEST, 200, CODE("1301")},
    {KL_MODEL, 200, CODE("1211")},
    {KL_MODEL, 200, CODE("1220")},
    {KL_MODEL, 200, CODE("1221")},
    {KL_CONTEXT, 200, CODE("1261")},
    {KL_RATE, 200, CODE("1303")},
    {KL_QUOTA, 200, CODE("1304")},

    {KL_OVERLOAD, 200, MINIMAX(1000)},
    {KL_OVERLOAD, 400, MINIMAX(1001)},
    {KL_OVERLOAD, 400, SAYS("system error (1033)"), PROVIDER_MINIMAX},
    {KL_OVERLOAD, 429, SAYS("busy (2064)")},
    {KL_RATE, 200, MINIMAX(1002)},
    {KL_RATE, 200, MINIMAX(1041)},
    {KL_RATE, 200, MINIMAX(2045)},
    {KL_RATE, 500, CODE("2062"), PROVIDER_MINIMAX},
    {KL_AUTH, 200, MINIMAX(1004)},
    {KL_AUTH, 200, MINIMAX(2049)},
    {KL_QUOTA, 200, MINIMAX(1008)},
    {KL_QUOTA, 200, MINIMAX(2053)},
    {KL_QUOTA, 429, SAYS("window spent (2056)")},
    {KL_REQUEST, 200, MINIMAX(1026)},
    {KL_REQUEST, 200, MINIMAX(1027)},
    {KL_REQUEST, 200, MINIMAX(1042)},
    {KL_REQUEST, 200, MINIMAX(2013)},
    {KL_MODEL, 200, MINIMAX(2061)},
    {KL_MODEL, 200, MINIMAX(2069)},
    {KL_OVERLOAD, 200, MINIMAX(7777)},
    {KL_RATE, 429, SAYS("window spent (2056)"), PROVIDER_OPENAI},
    {KL_RATE, 429, SAYS("window spent [2056)")},
    {KL_RATE, 429, SAYS("window spent (2056]")},

    // Numbers collide.
    {KL_AUTH, 200, "{\"code\":1002,\"msg\":\"no\",\"success\":false}", PROVIDER_ZAI},
    {KL_AUTH, 200, "{\"code\":401,\"msg\":\"no\",\"success\":false}", PROVIDER_ZAI},
    {KL_QUOTA, 429, SAYS("[1308][Spent][20261102]"), PROVIDER_ZAI},
    {KL_QUOTA, 429, WITH("\"code\":1113")},
    {KL_RATE, 429, CODE("1113"), PROVIDER_MISTRAL},
    {KL_RATE, 429, CODE("1002")},
    {KL_AUTH, 401, SAYS("Rate limit (1002)"), PROVIDER_OPENAI},
    {KL_RATE, 429, CODE("1300")},
    {KL_RATE, 200, CODE("1300"), PROVIDER_MISTRAL},
    {KL_RATE, 429, BOTH("1302", "usage limit per day"), PROVIDER_ZAI},
    {KL_REQUEST, 400, CODE("1300"), PROVIDER_ZAI},
    {KL_REQUEST, 400, CODE("1500"), PROVIDER_ZAI},

    {KL_OVERLOAD, 429, CODE("Throttling.ServiceOverloaded")},
    {KL_OVERLOAD, 429, CODE("no_capacity")},
    {KL_OVERLOAD, 429, TYPE("capacity_exceeded")},
    {KL_OVERLOAD, 429, CODE("NoCapacity")},
    {KL_OVERLOAD, 429, SAYS("That model is currently overloaded")},
    {KL_OVERLOAD, 498, ""},
    {KL_OVERLOAD, 429, WITH("\"availability\":{\"code\":\"capacity_exhausted\"}")},
    {KL_OVERLOAD, 429, "{\"message\":\"Busy\",\"code\":\"queue_exceeded\"}"},
    {KL_OVERLOAD, 400, WITH("\"metadata\":{\"error_type\":\"provider_unavailable\"}")},
    {KL_OVERLOAD, 429, CODE("Throttling.ResourceExhausted")},
    {KL_OVERLOAD, 429, CODE("3505"), PROVIDER_MISTRAL},
    {KL_OVERLOAD, 400, "{\"detail\":\"Function id 'x': DEGRADED function cannot be invoked\"}"},
    {KL_OVERLOAD, 400, "{\"detail\":\"Function id 'x' is DEGRADED\"}", PROVIDER_NVIDIA},
    {KL_OVERLOAD, 429, SAYS("ResourceExhausted: Worker local total request limit reached")},
    {KL_OVERLOAD, 429, SAYS("m is temporarily rate-limited upstream")},
    {KL_OVERLOAD, 429, WITH("\"metadata\":{\"provider_code\":\"rate_limited\"}")},
    {KL_OVERLOAD, 402, WITH("\"metadata\":{\"raw\":\"No money\"}")},
    {KL_OVERLOAD, 401, WITH("\"metadata\":{\"raw\":{\"message\":\"Bad key\"}}")},
    {KL_RATE, 429, WITH("\"metadata\":{\"raw\":\"Slower\",\"is_byok\":true}")},
    {KL_REQUEST, 400, SAYS("A degraded image")},
    {KL_REQUEST, 400, SAYS("DEGRADED function"), PROVIDER_OPENAI},

    {KL_QUOTA, 429, BOTH("throttling", "hour allocated quota exceeded")},
    {KL_QUOTA, 429, BOTH("insufficient_quota", "week allocated quota exceeded"),
     PROVIDER_DASHSCOPE},
    {KL_QUOTA, 429, SAYS("month allocated quota exceeded")},
    {KL_QUOTA, 429, SAYS("Free allocated quota exceeded.")},
    {KL_QUOTA, 429, BOTH("insufficient_quota", "The free quota is spent"), PROVIDER_DASHSCOPE},
    {KL_QUOTA, 429, BOTH("insufficient_quota", "Free allocated quota exceeded"),
     PROVIDER_DASHSCOPE},
    {KL_RATE, 429, CODE("insufficient_quota"), PROVIDER_DASHSCOPE},
    {KL_RATE, 429, BOTH("insufficient_quota", "Allocated quota exceeded, please raise it")},
    {KL_RATE, 429, BOTH("insufficient_quota", "See model-studio/error-code#token-limit")},
    {KL_QUOTA, 429, TYPE("usage_limit_reached")},
    {KL_RATE, 402, WITH("\"metadata\":{\"reason\":\"in_flight_budget_exhausted\"}")},
    {KL_QUOTA, 429, TYPE("insufficient_quota")},
    {KL_QUOTA, 429, CODE("credit_balance_exhausted")},
    {KL_QUOTA, 400, CODE("billing_hard_limit_reached")},
    {KL_QUOTA, 429, CODE("billing_not_active")},
    {KL_QUOTA, 429, CODE("organization_spend_limit_exceeded")},
    {KL_QUOTA, 429, CODE("project_spend_limit_exceeded")},
    {KL_QUOTA, 429, CODE("organization_usage_limit_exceeded")},
    {KL_QUOTA, 429, TYPE("exceeded_current_quota_error")},
    {KL_QUOTA, 400, CODE("blocked_api_access")},
    {KL_QUOTA, 400, CODE("Arrearage")},
    {KL_QUOTA, 403, CODE("AllocationQuota.FreeTierOnly")},
    {KL_QUOTA, 429, CODE("PrepaidBillOverdue")},
    {KL_QUOTA, 429, CODE("PostpaidBillOverdue")},
    {KL_QUOTA, 429, CODE("BudgetLimitExceeded")},
    {KL_QUOTA, 429, CODE("CommodityNotPurchased")},
    {KL_QUOTA, 429, CODE("1300"), PROVIDER_MISTRAL, "x-ratelimit-limit-req-minute: 0"},
    {KL_QUOTA, 429, "", PROVIDER_MISTRAL, "x-ratelimit-limit-tokens-minute: 0"},
    {KL_RATE, 429, "", PROVIDER_MISTRAL, "x-ratelimit-limit-tokens-minute: 1"},
    {KL_QUOTA, 402, SAYS("You can only afford 12 tokens")},

    {KL_QUOTA, 429,
     GOOGLE("{\"violations\":[{\"quotaId\":\"APerMinute\"},{\"quotaId\":\"APerDay\"}]}")},
    {KL_QUOTA, 429, SAYS("free-models-per-day, which is not per minute")},
    {KL_RATE, 429, GOOGLE("{\"violations\":[{\"quotaId\":\"APerMinute\"}]}")},
    {KL_RATE, 429, SAYS("free-models-per-min. Pay for 1000 per day")},
    {KL_RATE, 429, SAYS("3 requests per min. Pay for 1000 per day")},
    {KL_RATE, 403, SAYS("At the concurrent request limit")},
    {KL_QUOTA, 429, SAYS("Requests per day are over the limit")},
    {KL_RATE, 429, SAYS("1 request per second. Pay for 1000 per day")},
    {KL_RATE, 429, SAYS("Slow down. Buy a monthly plan. It has a higher limit")},
    {KL_QUOTA, 429, SAYS("Tokens per hour limit exceeded")},
    {KL_QUOTA, 429, SAYS("The daily token limit is reached")},
    {KL_QUOTA, 429, SAYS("Past the spend cap")},
    {KL_QUOTA, 400, SAYS("insufficient balance (1008)")},
    {KL_QUOTA, 400, SAYS("Insufficient credits")},
    {KL_RATE, 200, SAYS("Rate limit exceeded")},
    {KL_RATE, 200, SAYS("Too many requests")},
    {KL_QUOTA, 429, SAYS("TPD rate limit reached")},
    {KL_QUOTA, 429, SAYS("Over the limit (TPD)")},
    {KL_QUOTA, 429, SAYS("Over the limit (RPD)")},
    {KL_QUOTA, 200, "{\"error\":\"you've reached your session usage limit\"}"},
    {KL_QUOTA, 429, SAYS("Past the spending cap")},
    {KL_QUOTA, 429, SAYS("Insufficient balance")},
    {KL_QUOTA, 429, BOTH("RESOURCE_EXHAUSTED", "Your prepayment credits are depleted.")},
    {KL_QUOTA, 429, SAYS("Rate limit of 50 per 86400s exceeded")},
    {KL_QUOTA, 403, SAYS("Key limit exceeded (total limit)")},
    {KL_QUOTA, 429, "{\"error\":\"session limit reached\"}", PROVIDER_OLLAMA},
    {KL_QUOTA, 429, "{\"error\":\"weekly limit reached\"}"},
    {KL_QUOTA, 429, "{\"error\":\"monthly limit reached\"}"},
    {KL_QUOTA, 403, TYPE("access_terminated_error")},
    {KL_QUOTA, 400, SAYS("Your credit balance is too low")},
    {KL_QUOTA, 400, SAYS("You have reached your specified workspace API usage limits.")},
    {KL_RATE, 429, GOOGLE("{\"@type\":\"type.googleapis.com/google.rpc.RetryInfo\"}")},
    {KL_RATE, 429, BOTH("RESOURCE_EXHAUSTED", "You exceeded your current quota")},
    {KL_OVERLOAD, 429, GOOGLE(""), PROVIDER_GEMINI},
    {KL_RATE, 503, CODE("slow_down")},

    {KL_MODEL, 403, CODE("model_not_found")},
    {KL_MODEL, 400, CODE("model_decommissioned")},
    {KL_MODEL, 400, TYPE("invalid_model")},
    {KL_MODEL, 400, CODE("unknown_model")},
    {KL_MODEL, 400, CODE("model_terms_required")},
    {KL_MODEL, 400, SAYS("The supported API model names are a or b, but you passed c.")},
    {KL_MODEL, 403, "{\"error\":\"this model requires a subscription\"}"},
    {KL_MODEL, 404, SAYS("Model with id 'a' not found")},
    {KL_MODEL, 404, "File not found."},
    {KL_QUOTA, 402, WITH("\"availability\":{\"retryable\":true}")},
    {KL_OVERLOAD, 404, WITH("\"availability\":{\"retryable\":true}")},
    {KL_MODEL, 200, CODE("DeploymentNotFound")},
    {KL_MODEL, 403, CODE("model_permission_blocked_org")},
    {KL_MODEL, 403, CODE("Model.AccessDenied")},
    {KL_MODEL, 400, CODE("1500"), PROVIDER_MISTRAL},
    {KL_MODEL, 400, SAYS("Model Not Exist")},
    {KL_MODEL, 400, SAYS("The model `a` does not exist.")},
    {KL_MODEL, 400, SAYS("Model does not exist")},
    {KL_MODEL, 400, SAYS("model \\\"a\\\" not found")},
    {KL_MODEL, 400, SAYS("Model not found: a")},
    {KL_MODEL, 400, SAYS("Invalid model name passed in model=a")},
    {KL_MODEL, 400, SAYS("a/b is not a valid model ID")},
    {KL_MODEL, 403, SAYS("This model is not available in your region")},
    {KL_MODEL, 403, WITH("\"availability\":{\"retryable\":false}")},
    {KL_MODEL, 404, SAYS("No endpoints found for a/b.")},
    {KL_REQUEST, 404, SAYS("No endpoints found that support image input")},
    {KL_REQUEST, 404, CODE("previous_response_not_found")},
    {KL_REQUEST, 404, SAYS("Item with id 'rs_1' not found.")},
    {KL_REQUEST, 404, SAYS("Vector store with id 'vs_1' not found.")},
    {KL_REQUEST, 404, SAYS("File not found: file_01")},
    {KL_REQUEST, 404, SAYS("No such File object: file-1")},
    {KL_REQUEST, 404, SAYS("Files [file-1] were not found")},
    {KL_REQUEST, 404, SAYS("No endpoints found that can handle the requested parameters.")},
    {KL_REQUEST, 404, WITH("\"metadata\":{\"error_type\":\"image_not_found\"}")},
    {KL_REQUEST, 403, SAYS("You do not have permission to access the File a")},
    {KL_REQUEST, 404, SAYS("No allowed providers are available for the selected model.")},
    {KL_REQUEST, 404, WITH("\"availability\":{\"code\":\"constraint_filtered\"}")},
    {KL_REQUEST, 400, BOTH("FAILED_PRECONDITION", "The File a is not in an ACTIVE state")},
    {KL_REQUEST, 200, CODE("image_too_large")},
    {KL_REQUEST, 200, CODE("failed_to_download_image")},
    {KL_RATE, 429, CODE("image_rate_limit")},

    {KL_AUTH, 400, CODE("invalid_api_key")},
    {KL_AUTH, 200, CODE("wrong_api_key")},
    {KL_AUTH, 400, WITH("\"details\":[{\"reason\":\"API_KEY_INVALID\"}]")},
    {KL_AUTH, 200, CODE("unsupported_country_region_territory")},
    {KL_AUTH, 400, WITH("\"status\":\"FAILED_PRECONDITION\""), PROVIDER_GEMINI},
    {KL_AUTH, 400, SAYS("API key not valid. Please pass a valid API key.")},
    {KL_AUTH, 400, SAYS("API key expired. Please renew the API key.")},
    {KL_AUTH, 400, "{\"error\":\"Incorrect API key provided: xa***\"}"},
    {KL_AUTH, 429, CODE("access_terminated")},
    {KL_AUTH, 400, CODE("organization_restricted")},
    {KL_AUTH, 400, SAYS("This organization has been disabled.")},
    {KL_AUTH, 403, "{\"title\":\"Forbidden\"}", PROVIDER_NVIDIA},

    // A phrase closes no key under a status that it is not known under.
    {KL_REQUEST, 422, SAYS("insufficient balance")},
    {KL_REQUEST, 422, SAYS("insufficient credit")},
    {KL_REQUEST, 422, SAYS("valid API key")},
    {KL_REQUEST, 422, SAYS("incorrect API key")},
    {KL_REQUEST, 422, SAYS("API key expired")},
    {KL_REQUEST, 422, SAYS("organization has been disabled")},
    {KL_REQUEST, 422, SAYS("credit balance is too low")},
    {KL_RATE, 429, CODE("AnotherDay")},

    // Inside a 200, a type stands for a status.
    {KL_RATE, 200, TYPE("rate_limit_error")},
    {KL_RATE, 200, CODE("RateLimitReached")},
    {KL_RATE, 200, TYPE("too_many_requests")},
    {KL_RATE, 200, "{\"message\":\"Slower\",\"code\":\"token_quota_exceeded\"}"},
    {KL_RATE, 200, CODE("limit_requests")},
    {KL_RATE, 200, CODE("limit_burst_rate")},
    {KL_RATE, 200, CODE("Throttling.Concurrency")},
    {KL_RATE, 200, WITH("\"http_status\":429")},
    {KL_RATE, 200, "{\"errors\":[{\"code\":429}],\"success\":false}"},
    {KL_AUTH, 200, TYPE("authentication_error")},
    {KL_QUOTA, 200, TYPE("billing_error")},
    {KL_QUOTA, 200, TYPE("payment_required")},
    {KL_AUTH, 200, TYPE("permission_error")},
    {KL_MODEL, 200, TYPE("not_found_error")},
    {KL_REQUEST, 200, TYPE("request_too_large")},
    {KL_REQUEST, 200, TYPE("invalid_request_error")},
    {KL_REQUEST, 200, TYPE("BadRequestError")},
    {KL_REQUEST, 200, WITH("\"code\":400")},
    {KL_OVERLOAD, 200, WITH("\"code\":399")},
    {KL_OVERLOAD, 200, WITH("\"code\":599,\"type\":\"rate_limit_error\"")},
    {KL_RATE, 200, WITH("\"code\":600,\"type\":\"rate_limit_error\"")},
    {KL_OVERLOAD, 200, WITH("\"code\":\"server_error\",\"type\":\"invalid_request_error\"")},
    {KL_OVERLOAD, 200, TYPE("api_error")},
    {KL_OVERLOAD, 500, TYPE("invalid_request_error")},
};

static void play(struct played *played, const struct example *example) {
    play_reply(played, (struct test_reply){.provider = example->provider,
                                           .status = example->status,
                                           .headers = example->headers,
                                           .body = example->body});
}

TEST(each_example_gets_its_kind) {
    SCOPED(played_free) struct played played = {0};
    for (const struct example *each = examples; each < examples + COUNT_OF(examples); each++) {
        play(&played, each);
        if (played.reply.verdict.kind != each->kind)
            fail_msg("%d %s: kind %d", each->status, each->body, played.reply.verdict.kind);
    }
}

static const struct sign *sign_of(const struct example *example) {
    SCOPED(played_free) struct played played = {0};
    play(&played, example);
    struct clues clues;
    refusal_gather(&clues, &played.reply.head, slice_of(example->body));
    int status = example->status == 200 ? status_implied_by(&clues) : example->status;
    return sign_find(example->provider, status, &clues);
}

TEST(each_sign_has_an_example) {
    bool decided[256] = {0};
    assert_true(sign_count <= COUNT_OF(decided));
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct sign *sign = sign_of(&examples[i]);
        if (sign)
            decided[sign - signs] = true;
    }
    for (size_t row = 0; row < sign_count; row++)
        if (!decided[row])
            fail_msg("no example for row %zu", row);
}

TEST(a_403_is_unexplained_only_without_a_sign) {
    static const struct {
        struct example example;
        bool is_unexplained;
    } cases[] = {
        {{KL_AUTH, 403, SAYS("Forbidden")}, true},
        {{KL_AUTH, 403, ""}, true},
        {{KL_AUTH, 401, ""}},
        {{KL_AUTH, 403, SAYS("Invalid API key")}},
        {{KL_AUTH, 403, SAYS("This organization has been disabled")}},
        {{KL_AUTH, 403, CODE("1000"), PROVIDER_ZAI}},
        {{KL_AUTH, 403, "", PROVIDER_NVIDIA}},
        {{KL_OVERLOAD, 403, WITH("\"metadata\":{\"raw\":\"No\"}")}},
    };
    SCOPED(played_free) struct played played = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        play(&played, &cases[i].example);
        assert_int_equal(played.reply.verdict.kind, cases[i].example.kind);
        assert_int_equal(played.reply.verdict.unexplained_403, cases[i].is_unexplained);
    }
}

TEST(a_404_may_be_about_the_route_alone) {
    static const struct {
        bool maybe_wrong_route;
        enum api api;
        int status;
        const char *body;
    } cases[] = {
        {true, API_MESSAGES, 404, "404 page not found"},
        {true, API_RESPONSES, 404, ""},
        {true, API_CHAT, 404, SAYS("This model is only supported in v1/responses")},
        {true, API_CHAT, 404, SAYS("This model is not supported in the v1/chat/completions")},
        {false, API_CHAT, 404, "404 page not found"},
        {false, API_MESSAGES, 404, SAYS("model: a")},
        {false, API_RESPONSES, 404, CODE("DeploymentNotFound")},
        {false, API_RESPONSES, 410, ""},
    };
    SCOPED(played_free) struct played played = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        play_reply(&played, (struct test_reply){.api = cases[i].api,
                                                .status = cases[i].status,
                                                .body = cases[i].body});
        assert_int_equal(played.reply.verdict.kind, KL_MODEL);
        assert_int_equal(played.reply.verdict.maybe_wrong_route, cases[i].maybe_wrong_route);
    }
}

TEST(a_cause_holds_only_our_words) {
    static const struct {
        struct example example;
        const char *cause;
    } cases[] = {
        {{.status = 429, CODE("1305")}, "zai code 1305"},
        {{.status = 400, CODE("1261")}, "zai code 1261"},
        {{.status = 429, CODE("1399"), PROVIDER_ZAI}, "http 429"},
        {{.status = 503, CODE("sk-secret")}, "http 503"},
        {{.status = 200, MINIMAX(1008)}, "minimax code 1008"},
        {{.status = 200, CODE("no_capacity")}, "error inside http 200"},
        {{.status = 200, ""}, "empty reply"},
        {{.status = 200, "<html>"}, "reply not json"},
    };
    SCOPED(played_free) struct played played = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        play(&played, &cases[i].example);
        assert_string_equal(played.reply.verdict.cause, cases[i].cause);
    }
}

TEST(a_rejection_keeps_the_providers_words) {
    SCOPED(played_free) struct played played = {0};
    const struct verdict *verdict = &played.reply.verdict;
    play_reply(&played, (struct test_reply){.status = 422, .body = SAYS("No \\\"x\\\".")});
    assert_int_equal(verdict->status, 422);
    assert_slice_equal(verdict->body, SAYS("No \\\"x\\\"."));
    assert_slice_equal(verdict->message, "No \"x\".");

    play_reply(&played, (struct test_reply){
                            .api = API_MESSAGES,
                            .wants_stream = true,
                            .status = 200,
                            .body = "event: error\ndata: " TYPE("request_too_large") "\n\n"});
    assert_int_equal(verdict->status, 413);
    assert_slice_equal(verdict->body, "{\"type\":\"error\",\"error\":{\"type\":"
                                      "\"request_too_large\",\"message\":\"No.\"}}");

    play_reply(&played, (struct test_reply){.status = 200, .body = MINIMAX(2013)});
    assert_int_equal(verdict->status, 400);
    assert_slice_equal(verdict->body,
                       "{\"error\":{\"message\":\"request_rejected: no\",\"type\":\"invalid_"
                       "request_error\",\"param\":null,\"code\":\"request_rejected\"}}");

    play_reply(&played, (struct test_reply){.status = 413});
    assert_slice_equal(verdict->message, "http 413");
}

TEST(an_overflow_inside_a_200_becomes_a_400) {
    SCOPED(played_free) struct played played = {0};
    const struct verdict *verdict = &played.reply.verdict;
    play_reply(
        &played,
        (struct test_reply){
            .status = 200,
            .body = "{\"choices\":[{\"finish_reason\":\"model_context_window_exceeded\"}]}"});
    assert_int_equal(verdict->status, 400);
    assert_slice_equal(value_member(value_member(verdict->body, SLICE("error")), SLICE("code")),
                       "\"context_too_long\"");
    assert_slice_equal(verdict->message, "finish reason model_context_window_exceeded");

    play_reply(&played,
               (struct test_reply){.status = 200, .body = BOTH("500", "prompt is too long")});
    assert_int_equal(verdict->status, 400);

    play_reply(&played, (struct test_reply){.status = 200, .body = ""});
    assert_int_equal(verdict->body.size, 0);
}

TEST(a_huge_or_deep_error_is_still_judged) {
    SCOPED_BUFFER(body);
    buffer_printf(&body, "{\"code\":\"1113\",\"message\":\"%5000d\",\"msg\":\"%05000d\"", 1, 1);
    for (int i = 0; i < 100; i++)
        buffer_append(&body, SLICE(",\"type\":\"t\",\"msg\":\"m\""));
    for (int i = 0; i < 100000; i++)
        buffer_append(&body, i ? SLICE("{\"error\":") : SLICE(",\"error\":"));
    buffer_append(&body, (slice){"", 1});
    SCOPED(played_free) struct played played = {0};
    play_reply(&played, (struct test_reply){.status = 429, .body = body.data});
    assert_int_equal(played.reply.verdict.kind, KL_QUOTA);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_example_gets_its_kind),
        cmocka_unit_test(each_sign_has_an_example),
        cmocka_unit_test(a_403_is_unexplained_only_without_a_sign),
        cmocka_unit_test(a_404_may_be_about_the_route_alone),
        cmocka_unit_test(an_overflow_inside_a_200_becomes_a_400),
        cmocka_unit_test(a_cause_holds_only_our_words),
        cmocka_unit_test(a_rejection_keeps_the_providers_words),
        cmocka_unit_test(a_huge_or_deep_error_is_still_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
