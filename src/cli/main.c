#include <stdio.h>

int main(void) {
    puts("keylane " KEYLANE_VERSION);
    return 0;
}
