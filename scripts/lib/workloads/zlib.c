/* Compresses and expands one text with every level and strategy, and prints checksums. */
#include <stdio.h>

#include "zlib.h"

enum { SIZE = 70000 };
static unsigned char text[SIZE], packed[2 * SIZE], unpacked[SIZE];

static void round_trip(int level, int strategy, int window) {
    z_stream in = {.next_in = text, .avail_in = SIZE / 2, .next_out = packed, .avail_out = sizeof packed};
    deflateInit2(&in, level, Z_DEFLATED, window, 8, strategy);
    deflate(&in, Z_SYNC_FLUSH);
    in.avail_in = SIZE / 2;
    int status = deflate(&in, Z_FINISH);
    printf("%d %lu %lu %lx", status, in.total_out, deflateBound(&in, SIZE), crc32(0, packed, in.total_out));
    z_stream out = {.next_in = packed, .avail_in = in.total_out, .next_out = unpacked};
    inflateInit2(&out, window);
    for (status = Z_OK; status == Z_OK; status = inflate(&out, Z_NO_FLUSH))
        out.avail_out = SIZE - out.total_out < 1000 ? SIZE - out.total_out : 1000;
    printf(" %d %lx", status, adler32(1, unpacked, SIZE));
    printf(" %d %d\n", deflateEnd(&in), inflateEnd(&out));
}

int main(void) {
    unsigned state = 1;
    for (int i = 0; i < SIZE; i++) {
        state = state * 1103515245 + 12345;
        text[i] = i > 300 && state >> 29 ? text[i - 1 - i / 40 % 250] : 'a' + (state >> 16) % 23;
    }
    for (int level = 0; level <= 9; level += 3)
        for (int strategy = Z_DEFAULT_STRATEGY; strategy <= Z_FIXED; strategy++)
            round_trip(level, strategy, strategy % 2 ? 15 + 16 : 15);
    return 0;
}
