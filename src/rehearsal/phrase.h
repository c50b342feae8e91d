// Reads the words, numbers and times of one line of a scenario. Case and spacing do not matter.
// Each function consumes what it has read; after a false return the rest is of no further use,
// except with phrase_word and phrase_sign, which then consume nothing.
#pragma once

#include "rehearsal/scenario.h"

// An underscore reads as a hyphen.
MUST_CHECK bool phrase_word(slice *rest, const char *word);
bool phrase_sign(slice *rest, char sign);
bool phrase_starts_with_number(slice rest);

MUST_CHECK bool phrase_count(slice *rest, struct range allowed, int64_t *count);
// "3" or "1-4".
MUST_CHECK bool phrase_counts(slice *rest, struct range allowed, struct range *counts);

// "50ms", "1.5s", "3m" or "1h"; seconds where there is no unit.
MUST_CHECK bool phrase_time(slice *rest, struct range allowed, int64_t *ms);
// "2s" or "0.75-2.25s".
MUST_CHECK bool phrase_times(slice *rest, struct range allowed, struct range *ms);

// "25%", as 0.25.
MUST_CHECK bool phrase_share(slice *rest, double *share);
// "4" or "12%".
MUST_CHECK bool phrase_portion(slice *rest, struct portion *portion);
