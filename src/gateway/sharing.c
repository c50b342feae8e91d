#include "gateway/sharing.h"

bool sharing_view(const struct gateway *gateway, struct sharing_view *view) {
    (void)view;
    return gateway->arbiter != NULL;
}
