// Functions of two numbers that make no calls. Between them they need frames, spills, narrow and
// paired accesses, carries, selects and loops.
typedef unsigned u32;
typedef unsigned long long u64;

int arithmetic(u32 a, u32 b) {
    u64 wide = (u64)a * b + ((u64)b << 35) - a;
    u32 mixed = (a << (b & 31)) ^ (u32)((int)wide >> 3) ^ (a >> 7 | a << 25);
    return (wide > 0x123456789ull ? mixed : ~b) + (u32)(wide >> 29) + (signed char)a;
}

int branches(u32 a, u32 b) {
    u32 steps = 0;
    for (u32 n = a % 16 + 3; n != 1 && steps < 12; steps++) {
        if (n & 1)
            n = 3 * n + 1, b ^= n;
        else if ((int)b < 0)
            n /= 2, b = b * 5 + steps;
        else
            n /= 2, b -= a;
    }
    return b + steps;
}

int arrays(u32 a, u32 b) {
    signed char bytes[8];
    unsigned short halves[8];
    u64 words[4];
    for (u32 i = 0; i < 8; i++) {
        bytes[i] = a >> i;
        halves[i] = b * (i + 1);
        words[i & 3] = (u64)a * i + b;
    }
    bytes[a & 7] = b;
    halves[b & 7] += a;
    return bytes[b & 7] + halves[a & 7] * halves[b & 7] + (u32)(words[(a ^ b) & 3] >> 9);
}

#define EIGHT(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7)
#define ALL(f) EIGHT(f, v) EIGHT(f, w) EIGHT(f, x) EIGHT(f, y)
#define START(name) u32 name = a = a * 9 + b;
#define STIR(name) b = name += b ^ b >> 3;
#define TOTAL(name) b = b * 3 ^ name;

int pressure(u32 a, u32 b) {
    u32 rounds = (a & 1) + 2;
    ALL(START)
#pragma nounroll
    while (rounds--) {
        ALL(STIR)
    }
    ALL(TOTAL)
    return b;
}
