// Numbers of about 155 bits, held as the sum of three doubles, for the rare results that need them.
#pragma once
#include "portable.h"

typedef struct { double part[3]; } triple;

FORMULA triple triple_of(double x) {
    triple a = {{x, 0, 0}};
    return a;
}

FORMULA double nearest_double(triple a) { return (a.part[0] + a.part[1]) + a.part[2]; }

// What rounding takes from one part is found exactly (Knuth's two-sum), and added to the next.
FORMULA triple plus_double(triple a, double b) {
    for (int i = 0; i < 3; i++) {
        double sum = a.part[i] + b, b_kept = sum - a.part[i];
        b = (a.part[i] - (sum - b_kept)) + (b - b_kept);
        a.part[i] = sum;
    }
    return a;
}

// a + b * c. fma finds what rounding takes from the product, which itself must not be fused.
FORMULA triple plus_product(triple a, double b, double c) {
    double product = fma(b, c, 0.0);
    return plus_double(plus_double(a, product), fma(b, c, -product));
}

RARE triple triple_sum(triple a, triple b) {
    for (int i = 0; i < 3; i++) a = plus_double(a, b.part[i]);
    return a;
}

RARE triple triple_product(triple a, triple b) {
    triple c = triple_of(0);
    for (int rank = 0; rank < 3; rank++)
        for (int i = 0; i <= rank; i++) c = plus_product(c, a.part[i], b.part[rank - i]);
    return c;
}

// Long division, with a double for a digit.
RARE triple triple_quotient(triple a, double b) {
    triple c;
    for (int i = 0; i < 3; i++) {
        c.part[i] = nearest_double(a) / b;
        a = plus_product(a, -c.part[i], b);
    }
    return c;
}

// A Taylor series from its term of degree n on. The next is term * t * n! / (n + step)!.
RARE triple taylor_series(triple term, triple t, int n, int step) {
    triple sum = term;
    do {
        n += step;
        term = triple_quotient(triple_product(term, t), step == 1 ? n : n * (n - 1));
        sum = triple_sum(sum, term);
    } while (fabs(term.part[0]) > 0x1p-160 * fabs(sum.part[0]));
    return sum;
}

// y less its whole turns, for any finite y. Multiplying by 1 / 2 pi, a piece at a time, and
// dropping the whole part of each product leaves the fraction of a turn (Payne and Hanek, 1983).
RARE triple within_half_a_turn(double y) {
    const uint64_t inverse_turn[] = {  // 52 bits each
        0x28be60db93910, 0x54a7f09d5f47d, 0x4d377036d8a56, 0x64f10e4107f94, 0x58eaf7aef1586,
        0xdc91b8e909374, 0xb801924bba827, 0x464873f877ac7, 0x2c4a69cfba208, 0xd7d4baed1213a,
        0x671c09ad17df9, 0x04e64758e60d4, 0xce7d272117e2e, 0xf7e4a0ec7fe25, 0xfff7816603fbc,
        0xbc462d6829b47, 0xdb4d9fb3c9f2c, 0x26dd3d18fd9a7, 0x97fa8b5d49eeb, 0x1faf97c5ecf41,
        0xce7de294a4ba9, 0xafed7ec47e357, 0x421580cc11bf1, 0xedaeafc33ef08};
    const triple turn = {{0x1.921fb54442d18p+2, 0x1.1a62633145c07p-52, -0x1.f1976b7ed8fbcp-108}};
    if (fabs(y) < 3) return triple_of(y);
    triple turns = triple_of(0);
    for (int i = 0; i < 24 && fabs(y) > 0x1p-170; i++) {
        y *= 0x1p-52;
        double piece = (double)inverse_turn[i], high = fma(y, piece, 0.0);
        double low = fma(y, piece, -high);
        turns = plus_double(plus_double(turns, high - rint(high)), low - rint(low));
    }
    turns.part[0] -= rint(turns.part[0]);
    return triple_product(triple_quotient(turns, 1), turn);  // dividing puts the parts in order
}

FORMULA triple minus_square(triple r) {
    return triple_product(r, triple_product(r, triple_of(-1)));
}

FORMULA triple triple_expm1(double x) { return taylor_series(triple_of(x), triple_of(x), 1, 1); }

FORMULA triple triple_sine(triple r) { return taylor_series(r, minus_square(r), 1, 2); }

FORMULA triple triple_cosine_less_one(triple r) {
    triple t = minus_square(r);
    return taylor_series(triple_quotient(t, 2), t, 2, 2);
}
